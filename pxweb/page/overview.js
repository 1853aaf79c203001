// What the main pane shows while no job is open.

import { h, redraw } from "./dom.js";
import { basename, count, money, plural } from "./format.js";
import { jobs } from "./jobs.js";
import { GROUPS } from "./standing.js";

/** @returns {View} */
export function overview() {
  const element = h("div", "page");
  const update = () => {
    const rows = byRepository(jobs.all ?? []);
    redraw(element, rows, () => rows.length > 0 && draw(rows));
  };
  update();
  return { element, update };
}

/** @param {Session[]} all */
function byRepository(all) {
  return [...new Set(all.map((job) => job.repo))].toSorted().map((repo) => {
    const row = { repo, asking: 0, needs_look: 0, ready: 0, working: 0, done: 0, usd: 0 };
    for (const job of all.filter((each) => each.repo === repo)) {
      row[job.group] += 1;
      row.usd += job.usd;
    }
    return row;
  });
}

/** @param {ReturnType<typeof byRepository>} rows */
function draw(rows) {
  const groups = /** @type {Group[]} */ (Object.keys(GROUPS));
  const [asking, toLookAt, ready, working] = groups.map((group) => rows.reduce((sum, row) => sum + row[group], 0));
  const needs = asking + toLookAt;
  let headline = working > 0 ? `${plural(working, "job")} at work` : "All caught up";
  if (ready > 0) headline = `${plural(ready, "job")} ready to apply`;
  if (needs > 0) headline = `${plural(needs, "job")} ${needs === 1 ? "needs" : "need"} you`;

  const headings = ["Repository", ...Object.values(GROUPS), "Cost"].map((name) => h("th", "", name));
  const lines = rows.map((row) => {
    const tallies = groups.map((group) => h("td", "", row[group] ? count(row[group]) : "–"));
    return h("tr", "", h("td", { title: row.repo }, basename(row.repo)), tallies, h("td", "", money(row.usd)));
  });
  const key = (/** @type {string} */ name) => h("kbd", "", name);
  return [
    h("h1", "", headline),
    h("div", "card", h("table", "", h("tr", "", headings), lines)),
    h("p", "muted", key("j"), " and ", key("k"), " go through the jobs, and ", key("?"), " lists the other keys."),
  ];
}
