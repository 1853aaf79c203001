// What was spent: by day for all jobs, and turn by turn for one.

import { call } from "./api.js";
import { barChart, figures } from "./charts.js";
import { empty, h, problem, redraw } from "./dom.js";
import { basename, count, hitRate, money, plural, spaced, spent } from "./format.js";

const DAYS = 30;

/** @returns {View} */
export function spendView() {
  const content = h("div", "stack");
  const update = async () => {
    const days = Array.from({ length: DAYS }, (_, index) => daysAgo(DAYS - 1 - index));
    const summary = (/** @type {string} */ by) => call("ledger.summary", { since: days[0].getTime(), by });
    try {
      const [byDay, byRepo] = await Promise.all([summary("day"), summary("repo")]);
      redraw(content, [days, byDay], () => spending(days, byDay, byRepo));
    } catch (error) {
      redraw(content, error, () => problem(error));
    }
  };
  update();
  return { element: h("div", "page", h("h1", "", `Spend in the last ${DAYS} days`), content), update };
}

/**
 * @param {Date[]} days
 * @param {Results["ledger.summary"]} byDay
 * @param {Results["ledger.summary"]} byRepo
 */
function spending(days, byDay, byRepo) {
  if (byDay.calls === 0) return empty("Nothing spent", h("p", "", "Each request to the model will be counted here."));
  // The ledger's days are in the daemon's time zone, so it may have one that the browser's list lacks.
  const keys = [...new Set([...days.map(isoDate), ...byDay.groups.map(({ key }) => key)])].toSorted();
  const bars = keys.map((key) => {
    const day = byDay.groups.find((group) => group.key === key);
    const label = new Date(`${key}T12:00`).toLocaleDateString([], { month: "short", day: "numeric" });
    const text = day ? `${spent(day)} for ${plural(day.calls, "request")}, ${hitRate(day.tokens)} cached` : "nothing";
    return { label, parts: [day?.usd ?? 0], text };
  });
  const rows = byRepo.groups
    .toSorted((a, b) => b.usd - a.usd)
    .map((repo) => {
      const name = h("td", { title: repo.key }, basename(repo.key) || "px's own checks");
      return h(
        "tr",
        "",
        name,
        [count(repo.calls), hitRate(repo.tokens), spent(repo)].map((cell) => h("td", "", cell)),
      );
    });
  const headings = ["Repository", "Requests", "Cached", "Spent"].map((name) => h("th", "", name));
  const table = h("div", "card", h("table", "", h("tr", "", headings), rows));
  return [totals(byDay), barChart("Spend by day", [], bars, money), table];
}

/** @param {Results["prefix.report"]} report */
export function cacheReport(report) {
  if (report.turns.length === 0) return empty("No turns yet");
  const bars = report.turns.map(({ turn, hit, miss, usd, excess_miss: excess }, index) => {
    const facts = [
      hit === null || miss === null ? "The endpoint gave no counts" : `${count(hit)} hit, ${count(miss)} missed`,
      usd === null ? "unpriced" : money(usd),
      excess && `${count(excess.tokens)} of the missed had been sent before (${spaced(excess.cause)})`,
    ];
    return { label: `Turn ${turn ?? index + 1}`, parts: [hit ?? 0, miss ?? 0], text: facts.filter(Boolean).join(", ") };
  });
  return [totals(report), barChart("Prompt tokens by turn", ["Cache hits", "Misses"], bars, count)];
}

/** @param {Totals} sum */
function totals(sum) {
  const unpriced = `${plural(sum.unpriced_calls, "request")} had no known price, so the total is too low.`;
  const pairs = figures([
    ["Spent", spent(sum)],
    ["Saved by the cache", money(sum.saved_usd)],
    ["Prompt cached", hitRate(sum.tokens)],
    ["Requests", count(sum.calls)],
  ]);
  return [pairs, sum.unpriced_calls > 0 && h("p", "muted", unpriced)];
}

/** @param {number} days */
function daysAgo(days) {
  const now = new Date();
  return new Date(now.getFullYear(), now.getMonth(), now.getDate() - days);
}

/** @param {Date} date */
function isoDate(date) {
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}
