// Apply all: chooses the jobs, runs the merge queue, and says what it left.

import { call } from "./api.js";
import { checkbox, dialog, toast } from "./dialog.js";
import { badge, button, h, reason, redraw, sentence } from "./dom.js";
import { basename, plural } from "./format.js";
import { jobs, listeners } from "./jobs.js";
import { badges, hasResult } from "./standing.js";

/**
 * The passed jobs that have no pull request, oldest first, which puts a chain in its order.
 * @param {Session[]} shown Newest first.
 */
export function candidates(shown) {
  return shown.filter((job) => hasResult(job) && job.verdict === "passed" && !job.pull_request).toReversed();
}

/** @param {Session[]} shown */
export function applyAll(shown) {
  const choices = candidates(shown).map((job) => {
    const facts = h("span", "row-facts");
    const choice = checkbox(h("span", "row-title", job.title), facts, h("span", "muted", basename(job.repo)));
    choice.input.checked = true;
    return { job, facts, ...choice };
  });
  const showProgress = () => {
    const latest = new Map(jobs.all?.map((job) => [job.id, job]));
    for (const { job, facts } of choices) redraw(facts, latest.get(job.id), () => badges(latest.get(job.id) ?? job));
  };
  /** @param {(job: Session) => boolean} wanted */
  const choose = (wanted) => () => choices.forEach(({ job, input }) => (input.checked = wanted(job)));
  const repair = checkbox("Have the model repair those that conflict or turn the tests red");

  const body = [
    h("p", "muted", "Each job is verified on top of those before it, and becomes one commit on your branch."),
    h(
      "div",
      "actions",
      button(
        "All",
        choose(() => true),
        { kind: "small" },
      ),
      button(
        "Only proven",
        choose((job) => job.proof?.level === "proven"),
        { kind: "small" },
      ),
      button(
        "None",
        choose(() => false),
        { kind: "small" },
      ),
    ),
    h(
      "div",
      "choices",
      choices.map((choice) => choice.element),
    ),
    repair.element,
  ];
  const submit = () =>
    land(
      choices.filter(({ input }) => input.checked).map(({ job }) => job),
      repair.input.checked,
    );
  showProgress();
  listeners.add(showProgress);
  dialog("Apply all", body, { label: "Apply", submit }).addEventListener("close", () => listeners.delete(showProgress));
}

/**
 * @param {Session[]} chosen
 * @param {boolean} repair
 */
async function land(chosen, repair) {
  if (chosen.length === 0) throw { kind: "usage", message: "no job is chosen" };
  const queues = [...new Set(chosen.map((job) => job.repo))].map((repo) => {
    const ids = chosen.filter((job) => job.repo === repo).map((job) => job.id);
    // One repository's trouble must not hide what happened in the others.
    return call("worktree.apply_many", { ids, repair }).catch((/** @type {Problem} */ error) => ({
      applied: [],
      left: ids.map((id) => ({ id, why: error.message, hint: error.hint ?? null, repairable: false })),
    }));
  });
  const results = await Promise.all(queues);
  const applied = `Applied ${plural(results.flatMap((result) => result.applied).length, "job")}`;
  const left = results.flatMap((result) => result.left);
  if (left.length === 0) return toast(`${applied}.`);

  const repairable = left.filter((entry) => entry.repairable);
  for (const entry of repairable) jobs.left.set(entry.id, entry);
  const again = chosen.filter((job) => repairable.some(({ id }) => id === job.id));
  const reasons = left.map(({ id, why, hint, repairable: canRepair }) => {
    const title = chosen.find((job) => job.id === id)?.title ?? id;
    const advice = !canRepair && hint && h("p", "muted", sentence(hint));
    return h("li", "", badge("warn", "left"), " ", h("strong", "", title), reason(why), advice);
  });
  const retry = { label: `Repair ${plural(again.length, "job")} and apply`, submit: () => land(again, true) };
  dialog(`${applied}, and left ${left.length}`, h("ul", "reasons", reasons), again.length > 0 ? retry : undefined);
}
