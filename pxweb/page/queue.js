// The merge queue that pxweb runs: how far it has got, and what it left and why.

import { call } from "./api.js";
import { attempt } from "./dialog.js";
import { button, h, reason, redraw, sentence } from "./dom.js";
import { plural } from "./format.js";
import { jobs } from "./jobs.js";

/**
 * @param {Session[]} chosen
 * @param {boolean} repair
 */
export function startQueue(chosen, repair) {
  const idsIn = (/** @type {string} */ repo) => chosen.filter((job) => job.repo === repo).map((job) => job.id);
  const repositories = [...new Set(chosen.map((job) => job.repo))].map(idsIn);
  return call("web.apply_all", { repositories, repair });
}

export function queueCard() {
  const element = h("section", { className: "queue", ariaLabel: "Merge queue" });
  const update = () => {
    const { queue } = jobs.pending;
    const chosen = (queue?.ids ?? []).flatMap((id) => jobs.all?.find((job) => job.id === id) ?? []);
    const facts = chosen.map(({ id, applied }) => [id, applied]);
    redraw(element, [queue, facts, Boolean(jobs.failure)], () => queue && describe(queue, chosen));
  };
  return { element, update };
}

/**
 * What has been applied is read from the jobs, so it is right also when the queue's own answer never came.
 * @param {Queue} queue
 * @param {Session[]} chosen
 */
function describe(queue, chosen) {
  const reported = queue.results.flatMap((result) => result.applied);
  const applied = chosen.filter((job) => job.applied || reported.includes(job.id));
  if (queue.running) {
    const tally = `Applying ${plural(queue.ids.length, "job")}: ${applied.length} done`;
    return h("div", { className: "callout busy", role: "status" }, h("strong", "", tally));
  }

  const left = chosen.filter((job) => !applied.includes(job));
  const reasons = new Map(queue.results.flatMap((result) => result.left).map((entry) => [entry.id, entry]));
  const repairable = left.filter((job) => reasons.get(job.id)?.repairable);
  const repair = () => attempt(startQueue(repairable, true));
  const buttons = [
    repairable.length > 0 &&
      button(`Repair ${plural(repairable.length, "job")} and apply`, repair, { kind: "primary" }),
    button("Dismiss", () => attempt(call("web.dismiss_queue"))),
  ];
  // Without pxd the list is out of date, and more may have been applied than it says.
  const isKnown = !(queue.error && jobs.failure);
  const items = left.map((job) => leftJob(job, reasons.get(job.id)));
  const repaired = queue.results.flatMap((result) => result.repaired ?? []);
  const repairs = repaired.map(({ id, what }) => {
    const title = chosen.find((job) => job.id === id)?.title ?? id;
    return h("li", "", h("a", { className: "link", href: `#/job/${id}` }, title), reason(what));
  });
  return h(
    "div",
    { className: `callout ${left.length > 0 ? "warn" : "good"}`, role: "status" },
    h("strong", "", isKnown ? headline(applied, left) : "What was applied will show when pxd is back"),
    queue.error && h("p", "", sentence(`the queue was cut short: ${queue.error.message}`)),
    isKnown && items.length > 0 && h("ul", "reasons", items),
    repairs.length > 0 && h("ul", { className: "reasons", ariaLabel: "Repairs" }, repairs),
    h("div", "actions", buttons),
  );
}

/**
 * @param {Session[]} applied
 * @param {Session[]} left
 */
function headline(applied, left) {
  const branches = [...new Set(applied.flatMap((job) => job.applied_to ?? []))];
  const destination = branches.length > 0 ? ` to ${branches.join(" and ")}` : "";
  return `Applied ${plural(applied.length, "job")}${destination}${left.length > 0 ? `, and left ${left.length}` : ""}`;
}

/**
 * @param {Session} job
 * @param {Left | undefined} entry Undefined if the queue was cut short.
 */
function leftJob(job, entry) {
  const advice = entry?.hint && !entry.repairable && h("p", "muted", sentence(entry.hint));
  const link = h("a", { className: "link", href: `#/job/${job.id}` }, job.title);
  return h("li", "", link, entry && reason(entry.why), advice);
}
