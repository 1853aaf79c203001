// What was spent: by day for all jobs, and turn by turn for one. pxweb words the figures as pxctl does.

import { call } from "./api.js";
import { barChart, figures } from "./charts.js";
import { empty, h, problem, redraw } from "./dom.js";
import { basename, count, money } from "./format.js";

/** @returns {View} */
export function spendView() {
  const content = h("div", "stack");
  const update = async () => {
    try {
      const spending = await call("web.spending");
      redraw(content, spending, () => spendReport(spending));
    } catch (error) {
      redraw(content, error, () => problem(error));
    }
  };
  update();
  return { element: h("div", "page", h("h1", "", "Spend in the last 30 days"), content), update };
}

/** @param {Results["web.spending"]} spending */
function spendReport({ total, days, repos }) {
  if (total.calls === 0) return empty("Nothing spent", h("p", "", "Each request to the model will be counted here."));
  const headings = ["Repository", "Requests", "Cached", "Spent"].map((name) => h("th", "", name));
  const rows = repos.map(([path, { calls, hit_rate: hitRate, spent }]) => {
    const cells = [count(calls), hitRate, spent].map((cell) => h("td", "", cell));
    return h("tr", "", h("td", { title: path }, basename(path) || "px's own checks"), cells);
  });
  const table = h("div", "card", h("table", "", h("tr", "", headings), rows));
  return [totals(total), barChart("Spend by day", [], days, money), table];
}

/** @param {Results["web.cache_use"]} cacheUse */
export function cacheReport({ total, turns, misses }) {
  if (turns.length === 0) return empty("No turns yet");
  const items = misses.map(([label, why]) => h("li", "", h("strong", "", label), " ", why));
  return [
    totals(total),
    barChart("Prompt tokens by turn", ["Cache hits", "Misses"], turns, count),
    items.length > 0 && h("ul", { className: "callout warn", ariaLabel: "Misses" }, items),
  ];
}

/** @param {Figures} total */
function totals(total) {
  return figures([
    ["Spent", total.spent],
    ["Saved by the cache", total.saved],
    ["Prompt cached", total.hit_rate],
    ["Requests", count(total.calls)],
  ]);
}
