// What the user can do with one job.

import { call } from "./api.js";
import { attempt, dialog, field, toast } from "./dialog.js";
import { button, fill, h, inline, problem } from "./dom.js";
import { allows } from "./standing.js";

/**
 * The buttons that the job allows, with its next step set apart.
 * @param {Session} job
 * @param {() => void} write Opens the message to the session.
 */
export function actions(job, write) {
  const { id } = job;
  const kindFor = (/** @type {NextStep[]} */ ...steps) => (job.next && steps.includes(job.next) ? "primary" : "");
  const canApply = allows(job, "apply") || allows(job, "force_apply");
  const canContinue = allows(job, "send") && job.next === "continue";
  return [
    canContinue && button("Continue", () => attempt(send(job, "Go on.")), { kind: "primary" }),
    canApply && button("Apply", () => apply(job), { key: "a", kind: kindFor("apply", "review") }),
    allows(job, "rebase") && button("Rebase", () => rebase(id), { key: "r", kind: kindFor("rebase") }),
    allows(job, "send") && button("Message", write, { key: "m", kind: kindFor("instruct", "add_budget") }),
    allows(job, "cancel") && button("Cancel", () => cancel(id), { key: "x" }),
    allows(job, "discard") && button("Discard", () => discard(id), { key: "d" }),
  ];
}

/**
 * Sends a message, and shows what it leads to.
 * @param {Session} job
 * @param {string} text
 * @param {number | null} budget
 */
export async function send(job, text, budget = null) {
  await call("session.send", { id: job.id, text, budget, detach: job.kind === "run" });
  location.hash = `#/job/${job.id}/steps`;
}

/**
 * It opens at once, so that no key meant for it can land on the page. The suggested message follows.
 * @param {Session} job
 */
function apply(job) {
  const { id } = job;
  const force = allows(job, "force_apply");
  const text = h("textarea", { className: "mono", rows: 8, required: true, disabled: true });
  const failure = h("div");
  call("worktree.message", { id }).then(
    ({ message }) => Object.assign(text, { defaultValue: message, disabled: false }),
    (error) => fill(failure, problem(error)),
  );
  const warning = force && h("div", "callout warn", "The tests have not passed this change.");
  const submit = async () => {
    const message = text.value === text.defaultValue ? null : text.value;
    const { branch, commit } = await call("worktree.apply", { id, force, message });
    toast(commit ? `Applied to ${branch ?? "HEAD"} as \`${commit.slice(0, 8)}\`.` : "Applied, and left uncommitted.");
  };
  const action = force ? { label: "Apply anyway", kind: "danger", submit } : { label: "Apply", submit };
  dialog(`Apply to ${job.merge?.branch ?? "your checkout"}`, [warning, field("Commit message", text), failure], action);
}

/** @param {string} id */
function rebase(id) {
  const about = "px moves the job onto your branch and judges it again. A conflict or a new failure goes to the model.";
  const submit = async () => {
    await call("session.rebase", { id, detach: true });
    location.hash = `#/job/${id}/steps`;
  };
  dialog("Rebase this job?", h("p", "muted", about), { label: "Rebase", submit });
}

/** @param {string} id */
function cancel(id) {
  const about = h("p", "muted", "Its work so far is kept, and a message continues it.");
  dialog("Cancel this job?", about, { label: "Stop it", kind: "danger", submit: () => call("session.cancel", { id }) });
}

/** @param {string} id */
function discard(id) {
  const about = inline(
    "You can undo this for 20 seconds. Then its work is saved under `refs/px/saved/`, and its worktree and branch go.",
  );
  const submit = () => call("web.discard", { id });
  dialog("Discard this job?", h("p", "muted", about), { label: "Discard", kind: "danger", submit });
}
