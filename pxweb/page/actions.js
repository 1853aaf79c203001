// What the user can do with one job.

import { call } from "./api.js";
import { attempt, complain, dialog, field, toast } from "./dialog.js";
import { button, h, inline } from "./dom.js";
import { jobs } from "./jobs.js";
import { atRest, hasResult, obstacle } from "./standing.js";

/**
 * The buttons that make sense now, with the likeliest one set apart.
 * @param {Session} job
 * @param {() => void} write Opens the message to the session.
 */
export function actions(job, write) {
  const { id } = job;
  const isBlocked = Boolean(obstacle(job));
  const applyKind = isAccepted(job) && !isBlocked ? "primary" : "";
  return [
    hasResult(job) && button("Apply", () => apply(job).catch(complain), { key: "a", kind: applyKind }),
    hasResult(job) && button("Rebase", () => rebase(id), { key: "r", kind: isBlocked ? "primary" : "" }),
    takesMessages(job) && button("Message", write, { key: "m" }),
    !atRest(job) && button("Cancel", () => cancel(id), { key: "x" }),
    atRest(job) && job.worktree && button("Discard", () => discard(id), { key: "d" }),
  ];
}

/** @param {Session} job */
export function takesMessages(job) {
  return !atRest(job) || job.kind === "chat" || Boolean(job.worktree);
}

/**
 * @param {string} id
 * @param {Question} question
 */
export function answers(id, question) {
  /** @param {string} answer */
  const give = (answer) => () => attempt(call("session.answer", { id, question: question.id, answer }));
  const isPlan = question.kind === "plan";
  return [
    button(isPlan ? "Carry it out" : "Allow", give("yes"), { kind: "primary" }),
    !isPlan && button("Always allow this here", give("always")),
    button(isPlan ? "Reject" : "Deny", give("no")),
  ];
}

/** @param {Session} job */
function isAccepted(job) {
  return job.verdict === "passed" || job.verdict === "review";
}

/** @param {Session} job */
async function apply(job) {
  const { id } = job;
  const force = !isAccepted(job);
  const suggested = (await call("worktree.message", { id })).message;
  const text = h("textarea", { className: "mono", rows: 8, required: true, value: suggested });
  text.setSelectionRange(0, 0);
  const warning = force && h("div", "callout warn", "The tests have not passed this change.");
  const submit = async () => {
    const message = text.value === suggested ? null : text.value;
    const { branch, commit } = await call("worktree.apply", { id, force, message });
    toast(commit ? `Applied to ${branch ?? "HEAD"} as \`${commit.slice(0, 8)}\`.` : "Applied, and left uncommitted.");
  };
  const action = force ? { label: "Apply anyway", kind: "danger", submit } : { label: "Apply", submit };
  dialog("Apply to your branch", [warning, field("Commit message", text)], action);
}

/** @param {string} id */
function rebase(id) {
  const about = "px moves the job onto your branch and judges it again. A conflict or a new failure goes to the model.";
  const submit = async () => {
    await call("session.rebase", { id, detach: true });
    jobs.left.delete(id);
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
  const about = inline("Its worktree and branch are removed. The work is saved under `refs/px/saved/` first.");
  const submit = async () => {
    const saved = (await call("worktree.discard", { id })).saved_as;
    toast(saved ? `Discarded. The work is saved as \`${saved}\`.` : "Discarded.");
  };
  dialog("Discard this job?", h("p", "muted", about), { label: "Discard", kind: "danger", submit });
}
