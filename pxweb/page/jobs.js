// What the page knows of the jobs, kept fresh.

import { call } from "./api.js";

/** The most that pxd lists. */
export const LIMIT = 2000;

export const jobs = {
  /** @type {Session[] | null} Newest first. Null until the first answer. */
  all: null,
  /** @type {Problem | null} Why the last attempt to list them failed. */
  failure: null,
  /** @type {Map<string, Left>} Why the merge queue left a job, until that job is worked on again. */
  left: new Map(),
};

/** @type {Set<() => void>} */
export const listeners = new Set();

/** How long the page trusts that a job merges. The user may commit at any time. */
const MERGES_LAST = 15_000;

/** @type {{ merges: Map<string, Session>, results: string, at: number }} The last look at the merges. */
let checked = { merges: new Map(), results: "", at: -Infinity };
let timer = 0;
let loading = false;
let outdated = false;

/** Lists the jobs now, and from then on every second or so. */
export async function refresh() {
  outdated = loading;
  if (loading) return;
  loading = true;
  clearTimeout(timer);
  const started = performance.now();
  try {
    jobs.all = await list();
    jobs.failure = null;
    for (const job of jobs.all) if (job.applied || job.state !== "ended") jobs.left.delete(job.id);
  } catch (error) {
    jobs.failure = /** @type {Problem} */ (error);
  }
  loading = false;
  // However long the list is, pxd spends most of its time on other things.
  const pause = Math.max(document.hidden ? 15_000 : 1000, Math.min(5 * (performance.now() - started), 10_000));
  timer = setTimeout(refresh, outdated ? 0 : pause);
  for (const listener of listeners) listener();
}

/** Whether the jobs merge takes git to tell, so that is asked only now and then, and when a result has changed. */
async function list() {
  const ask = async (/** @type {boolean} */ merges) => (await call("session.list", { limit: LIMIT, merges })).sessions;
  if (Date.now() - checked.at < MERGES_LAST) {
    const all = await ask(false);
    for (const job of all) {
      job.merge = checked.merges.get(job.id)?.merge ?? null;
      job.applied ||= checked.merges.get(job.id)?.applied ?? false;
    }
    if (results(all) === checked.results) return all;
  }
  const all = await ask(true);
  checked = { merges: new Map(all.map((job) => [job.id, job])), results: results(all), at: Date.now() };
  return all;
}

/** @param {Session[]} all */
function results(all) {
  return JSON.stringify(all.filter((job) => job.verdict).map((job) => [job.id, job.last_seq, job.applied]));
}
