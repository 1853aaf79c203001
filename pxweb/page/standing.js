// How a job stands: its group in the inbox, its badges, and what can be done with it.

import { badge } from "./dom.js";
import { moment, plural, spaced } from "./format.js";
import { jobs } from "./jobs.js";

export const GROUPS = { needs: "Needs you", ready: "Ready to apply", working: "Working", done: "Done" };
export const VERDICT_TONES = { passed: "good", review: "warn", partial: "warn", stopped: "warn", failed: "bad" };

/** Waits that do not end by themselves. */
const WAITS_FOR_USER = ["answer", "key", "cache"];
const DAY = 24 * 60 * 60 * 1000;

/**
 * @param {Session} job
 * @returns {keyof typeof GROUPS}
 */
export function groupOf(job) {
  if (!atRest(job)) return job.question || WAITS_FOR_USER.includes(job.waiting?.cause ?? "") ? "needs" : "working";
  if (job.applied || job.kind === "chat" || (job.verdict === "passed" && job.pull_request)) return "done";
  // A job that never began has nothing to discard, so it leaves by itself.
  const neverBegan = isRefused(job) || job.reason === "after";
  if (!job.worktree) return neverBegan && Date.now() - job.updated_at < DAY ? "needs" : "done";
  return job.verdict === "passed" && !obstacle(job) ? "ready" : "needs";
}

/**
 * Orders a group: a job that is held up by a question comes first.
 * @param {Session} a
 * @param {Session} b
 */
export function byUrgency(a, b) {
  return Number(Boolean(asked(b))) - Number(Boolean(asked(a))) || b.created_at - a.created_at;
}

/**
 * What the job wants to know from the user. A model that is blocked says it in its summary.
 * @param {Session} job
 */
export function asked(job) {
  return job.question?.text ?? (job.reason === "blocked" && job.worktree ? job.summary : null);
}

/** @param {Session} job */
export function atRest(job) {
  return job.state === "idle" || job.state === "ended";
}

/** @param {Session} job */
export function isRefused(job) {
  return job.kind !== "chat" && !job.verdict && Boolean(job.error);
}

/**
 * Whether it has changes that could still be applied or rebased.
 * @param {Session} job
 */
export function hasResult(job) {
  return atRest(job) && !job.applied && Boolean(job.worktree) && job.diffstat.files > 0;
}

/**
 * Why a result does not fit the user's branch, if that is known.
 * @param {Session} job
 */
export function obstacle(job) {
  if (!hasResult(job)) return null;
  if (job.merge?.conflicts.length) return `It conflicts with your branch in ${job.merge.conflicts.join(", ")}`;
  const red = job.merge?.clean === false ? "It failed the tests when merged with your branch" : null;
  return jobs.left.get(job.id)?.why ?? red;
}

/**
 * @param {Session} job
 * @returns {[tone: string, label: string]}
 */
export function standing(job) {
  if (job.question) return ["warn", "question"];
  if (job.state === "running") return ["busy", "running"];
  if (!atRest(job)) return [groupOf(job) === "needs" ? "warn" : "plain", job.state];
  if (job.applied) return ["plain", "applied"];
  if (isRefused(job)) return ["bad", "refused"];
  if (job.kind === "chat") return ["plain", "chat"];
  if (job.reason === "answered") return ["plain", "answered"];
  if (!job.worktree && job.reason !== "after") return ["plain", "discarded"];
  if (job.verdict === "stopped" && job.reason) return ["warn", `stopped: ${spaced(job.reason)}`];
  return job.verdict ? [VERDICT_TONES[job.verdict], job.verdict] : ["plain", job.state];
}

/** @param {Session} job */
export function badges(job) {
  const proof = hasResult(job) ? job.proof : null;
  const findings = proof?.findings.length ?? 0;
  return [
    badge(...standing(job)),
    Boolean(job.pull_request) && badge("plain outline", "pull request"),
    job.merge?.clean === false && badge("bad", job.merge.conflicts.length > 0 ? "conflicts" : "red when merged"),
    proof?.level === "proven" && badge("good outline", "proven"),
    proof?.level === "unproven" && job.verdict === "passed" && badge("plain outline", "unproven"),
    findings > 0 && badge("warn outline", plural(findings, "finding")),
  ];
}

/** @param {Waiting} waiting */
export function waitText({ message, until }) {
  return until ? `${message} (goes on ${moment(until)})` : message;
}
