// The top of a job's view: what it asks, what it waits for, or why it needs a look.

import { send } from "./actions.js";
import { call } from "./api.js";
import { attempt } from "./dialog.js";
import { revealed } from "./diff.js";
import { button, h, inline, problem, reason, sentence } from "./dom.js";
import { getDraft, setDraft } from "./drafts.js";
import { jobs } from "./jobs.js";
import { prose } from "./prose.js";
import { VERDICT_TONES, explanation, isBeingDiscarded, needsUser } from "./standing.js";
import { newTaskFrom } from "./task.js";

/**
 * All that `callouts` draws from. They are drawn again only when this changes, as one may hold the keyboard.
 * @param {Session} job
 */
export function calloutFacts(job) {
  return [job.question, job.next, job.error, job.discarded, explanation(job), jobs.pending.discards[job.id]];
}

/**
 * @param {Session} job
 * @param {string} testOutput What the tests said last, if they did not pass.
 */
export function callouts(job, testOutput) {
  const discard = jobs.pending.discards[job.id];
  const ignored = discard?.ignored_in && inline(`Its ignored files are kept for 30 days in \`${discard.ignored_in}\`.`);
  if (job.discarded) return [discarded(job), ignored && h("p", "muted", ignored)];
  if (isBeingDiscarded(job)) return discarding(job.id, discard.stage === "waiting");
  return [discard?.error && notDiscarded(job.id, discard.error), state(job, testOutput)];
}

/**
 * @param {Session} job
 * @param {string} testOutput
 */
function state(job, testOutput) {
  if (job.question) return permission(job.id, job.question);
  if (job.next === "reply") return blocked(job);
  if (job.error) return problem(job.error);
  const why = explanation(job);
  if (!why) return null;
  const isRed = job.verdict === "failed" || job.verdict === "partial";
  const tone = job.verdict === "failed" ? VERDICT_TONES.failed : "warn";
  const output = isRed && testOutput && h("pre", "", testOutput);
  return h("div", `callout ${needsUser(job) ? tone : "plain"}`, reason(why), output);
}

/**
 * @param {string} id
 * @param {Question} question
 */
function permission(id, question) {
  /** @param {string} answer */
  const give = (answer) => () => attempt(call("session.answer", { id, question: question.id, answer }));
  const isPlan = question.kind === "plan";
  const lines = question.detail.split("\n").map((line) => [revealed(line), "\n"]);
  const detail = question.detail && (isPlan ? prose(question.detail) : h("pre", "", lines));
  const answers = [
    button(isPlan ? "Carry it out" : "Allow", give("yes"), { kind: "primary" }),
    !isPlan && button("Always allow this here", give("always")),
    button(isPlan ? "Reject" : "Deny", give("no")),
  ];
  return h("div", "callout warn", h("strong", "", sentence(question.text)), detail, h("div", "actions", answers));
}

/**
 * The question that the model stopped for, with a box for the answer.
 * @param {Session} job
 */
function blocked(job) {
  const draft = `answer-${job.id}`;
  const box = h("textarea", { rows: 3, ariaLabel: "Your answer", placeholder: "Your answer" });
  box.value = getDraft(draft, "");
  const reply = async () => {
    if (!box.value.trim()) return box.focus();
    await send(job, box.value);
    return setDraft(draft, null);
  };
  const sendButton = button("Send the answer", () => attempt(reply()), { kind: "primary" });
  box.addEventListener("input", () => setDraft(draft, box.value || null));
  box.addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
    if (key === "Enter" && (ctrlKey || metaKey)) sendButton.click();
  });
  const content = [
    h("strong", "", "The model asks"),
    prose(job.explanation ?? ""),
    box,
    h("div", "actions", sendButton),
  ];
  return h("section", { className: "callout warn", ariaLabel: "Question" }, content);
}

/**
 * @param {string} id
 * @param {boolean} canUndo
 */
function discarding(id, canUndo) {
  const undo = button("Undo", () => attempt(call("web.undo_discard", { id })), { kind: "primary" });
  const words = canUndo ? "This job will be discarded in a few seconds." : "This job is being discarded.";
  return h("div", "callout plain", h("p", "", words), canUndo && h("div", "actions", undo));
}

/**
 * @param {string} id
 * @param {Problem} error
 */
function notDiscarded(id, error) {
  const callout = problem({ ...error, message: `it was not discarded: ${error.message}` });
  const dismiss = button("Keep it", () => attempt(call("web.undo_discard", { id })));
  callout.append(h("div", "actions", dismiss));
  return callout;
}

/** @param {Session} job */
function discarded(job) {
  const saved = job.saved_as;
  if (!saved) return h("div", "callout plain", h("p", "", "This job was discarded. It had no work to save."));
  const words = inline(`This job was discarded. To get its work back, run \`git switch -c ${job.id} ${saved}\`.`);
  const restart = button("Start a task from its work", () => newTaskFrom(job.repo, saved));
  return h("div", "callout plain", h("p", "", words), h("div", "actions", restart));
}
