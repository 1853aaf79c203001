// Apply all: chooses the jobs for the merge queue.

import { checkbox, dialog } from "./dialog.js";
import { button, h } from "./dom.js";
import { basename } from "./format.js";
import { startQueue } from "./queue.js";
import { allows, badges } from "./standing.js";

/**
 * The passed jobs that are not done with, oldest first, which puts a chain in its order.
 * @param {Session[]} shown Newest first.
 */
export function candidates(shown) {
  // A job that follows another cannot be applied alone, but the queue takes it after that one.
  const isWaiting = (/** @type {Session} */ job) => job.group !== "done" && allows(job, "rebase");
  return shown.filter((job) => job.verdict === "passed" && isWaiting(job)).toReversed();
}

/** @param {Session[]} shown */
export function applyAll(shown) {
  const choices = candidates(shown).map((job) => {
    const destination = h("span", "muted", basename(job.repo), job.merge?.branch && `: ${job.merge.branch}`);
    const choice = checkbox(h("span", "row-title", job.title), h("span", "row-facts", badges(job)), destination);
    choice.input.checked = job.applies_with_all;
    return { job, ...choice };
  });
  /**
   * @param {string} label
   * @param {(job: Session) => boolean} wanted
   */
  const chooser = (label, wanted) => {
    const choose = () => choices.forEach(({ job, input }) => (input.checked = wanted(job)));
    return button(label, choose, { kind: "small" });
  };
  const choosers = [
    chooser("All", () => true),
    chooser("Only proven", (job) => job.proof?.level === "proven"),
    chooser("None", () => false),
  ];
  const list = choices.map((choice) => choice.element);
  const repair = checkbox("Have the model repair those that conflict or turn the tests red");

  const body = [
    h("p", "muted", "Each job is verified on top of those before it, and becomes one commit on the branch beside it."),
    h("div", "actions", choosers),
    h("div", "choices", list),
    repair.element,
  ];
  const submit = () => {
    const chosen = choices.filter(({ input }) => input.checked).map(({ job }) => job);
    return startQueue(chosen, repair.input.checked);
  };
  dialog("Apply all", body, { label: "Apply", submit });
}
