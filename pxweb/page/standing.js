// Words and badges for how a job stands. pxd decides its group, the reason, and what can be done with it.

import { badge } from "./dom.js";
import { moment, plural, spaced } from "./format.js";
import { atRest, jobs } from "./jobs.js";

/** @type {Record<Group, string>} */
export const GROUPS = {
  asking: "Waiting for you",
  needs_look: "Needs a look",
  ready: "Ready to apply",
  working: "At work",
  done: "Done",
};
export const VERDICT_TONES = { passed: "good", review: "warn", partial: "warn", stopped: "warn", failed: "bad" };

/** @param {Session} job */
export function needsUser(job) {
  return job.group === "asking" || job.group === "needs_look";
}

/**
 * Whether the job allows an action. One that is about to be discarded allows none.
 * @param {Session} job
 * @param {Action} action
 */
export function allows(job, action) {
  return job.actions.includes(action) && !isBeingDiscarded(job);
}

/** @param {Session} job */
export function isBeingDiscarded(job) {
  const stage = jobs.pending.discards[job.id]?.stage;
  return stage === "waiting" || stage === "removing";
}

/**
 * Why the job is in its group.
 * @param {Session} job
 */
export function explanation(job) {
  return job.waiting ? waitText(job.waiting) : job.explanation;
}

/**
 * @param {Session} job
 * @returns {[tone: string, label: string]}
 */
export function standing(job) {
  if (job.question) return ["warn", "question"];
  if (job.state === "running") return ["busy", "running"];
  if (!atRest(job)) return [needsUser(job) ? "warn" : "plain", job.state];
  if (job.applied) return ["plain", "applied"];
  if (job.discarded) return ["plain", "discarded"];
  if (job.kind === "chat") return ["plain", "chat"];
  if (job.reason === "answered") return ["plain", "answered"];
  if (job.verdict === "stopped" && job.reason) return ["warn", `stopped: ${spaced(job.reason)}`];
  if (job.verdict) return [VERDICT_TONES[job.verdict], job.verdict];
  return job.error ? ["bad", "refused"] : ["plain", job.diffstat.files > 0 ? "not tested" : job.state];
}

/**
 * The tone and the words of each of a job's badges.
 * @param {Session} job
 */
export function labels(job) {
  if (isBeingDiscarded(job)) return [["plain", "discarding"]];
  /** @type {string[][]} */
  const all = [standing(job)];
  if (jobs.pending.discards[job.id]?.error) all.push(["bad", "not discarded"]);
  const merged = job.steps.filter((step) => step.merged);
  if (job.steps.length > 0) all.push(["plain outline", `${merged.length} of ${job.steps.length} steps`]);
  if (job.pull_request) all.push(["plain outline", "pull request"]);
  if (job.merge?.clean === false) all.push(["bad", job.merge.conflicts.length > 0 ? "conflicts" : "red when merged"]);
  if (!job.proof || job.applied || job.discarded) return all;

  const { level, findings, untested } = job.proof;
  if (level === "proven") all.push(["good outline", "proven"]);
  else if (job.verdict === "passed") all.push(["plain outline", "unproven"]);
  if (findings.length > 0) all.push(["warn outline", plural(findings.length, "finding")]);
  if (untested.length > 0) all.push(["warn outline", plural(untested.length, "untested line")]);
  return all;
}

/** @param {Session} job */
export function badges(job) {
  return labels(job).map(([tone, label]) => badge(tone, label));
}

/** @param {Waiting} waiting */
export function waitText({ message, until }) {
  return until ? `${message} (goes on ${moment(until)})` : message;
}
