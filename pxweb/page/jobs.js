// What the page knows of the jobs, kept fresh.

import { call } from "./api.js";
import { afterClick } from "./dom.js";

/** The most that pxd lists. */
export const LIMIT = 2000;

export const jobs = {
  /** @type {Session[] | null} Newest first. Null until the first answer. */
  all: null,
  /** @type {Problem | null} Why the last attempt to list them failed. */
  failure: null,
  /** @type {Results["web.pending"]} What pxweb is doing for the user, or has just done. */
  pending: { queue: null, discards: {} },
};

/** @type {Set<() => void>} */
export const listeners = new Set();

/** How long the page trusts what it knows of a result. The user may commit, or edit a worktree, at any time. */
const RESULTS_LAST = 15_000;

/** @type {{ jobs: Map<string, Session>, versions: string, at: number }} The last look at the repositories. */
let checked = { jobs: new Map(), versions: "", at: -Infinity };
let timer = 0;
let loading = false;
let outdated = false;
let adoptions = 0;

/** Lists the jobs now, and from then on every second or so. */
export async function refresh() {
  outdated = loading;
  if (loading) return;
  loading = true;
  clearTimeout(timer);
  const started = performance.now();
  try {
    await load();
    jobs.failure = null;
  } catch (error) {
    jobs.failure = /** @type {Problem} */ (error);
  }
  // However long the list is, pxd spends most of its time on other things.
  const pause = Math.max(document.hidden ? 15_000 : 1000, Math.min(5 * (performance.now() - started), 10_000));
  await afterClick();
  loading = false;
  timer = setTimeout(refresh, outdated ? 0 : pause);
  for (const listener of listeners) listener();
}

/**
 * Shows a job as `session.get` has just described it, without waiting for the next list.
 * @param {Session} fresh
 */
export function adopt(fresh) {
  adoptions += 1;
  checked.at = -Infinity;
  jobs.all = jobs.all?.map((job) => (job.id === fresh.id ? fresh : job)) ?? null;
  for (const listener of listeners) listener();
}

/** The list comes second, so that it has all that a queue which has ended did. */
async function load() {
  const pending = await call("web.pending");
  if (jobs.pending.queue?.running && !pending.queue?.running) checked.at = -Infinity;
  try {
    const adoptionsBefore = adoptions;
    const all = await list();
    // A list that was on its way may be older than a job that was adopted meanwhile.
    if (adoptions === adoptionsBefore) jobs.all = all;
    else outdated = true;
  } finally {
    jobs.pending = pending;
  }
}

/** How a result stands takes git to tell, so that is asked only now and then, and when a result has changed. */
async function list() {
  const ask = async (/** @type {boolean} */ merges) => (await call("session.list", { limit: LIMIT, merges })).sessions;
  if (Date.now() - checked.at < RESULTS_LAST) {
    const all = await ask(false);
    if (versions(all) === checked.versions) return all.map((job) => (atRest(job) && checked.jobs.get(job.id)) || job);
  }
  const all = await ask(true);
  checked = { jobs: new Map(all.map((job) => [job.id, job])), versions: versions(all), at: Date.now() };
  return all;
}

/** @param {Session[]} all */
function versions(all) {
  return JSON.stringify(all.filter(atRest).map((job) => [job.id, job.last_seq, job.updated_at]));
}

/** @param {Session} job */
export function atRest(job) {
  return job.state === "idle" || job.state === "ended";
}
