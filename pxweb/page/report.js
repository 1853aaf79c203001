// What a job came to: its summary, what the tests show, and its attempts or steps.

import { badge, h, sentence } from "./dom.js";
import { count, money, plural, spaced } from "./format.js";
import { atRest } from "./jobs.js";
import { prose } from "./prose.js";
import { VERDICT_TONES } from "./standing.js";

/** @type {Record<string, string>} */
const WHY_UNPROVEN = {
  no_test: "No new or changed test covers the change.",
  passes_on_old_code: "The new or changed tests pass on the old code too.",
  no_code_changed: "No code changed.",
  not_run: "The new tests are skipped, or the verify command does not collect them.",
  failed: "Verify did not pass.",
  suspect: "The code may be gaming its tests.",
  weak_tests: "The new tests call the new code, but notice no change to what it does.",
  inconclusive: "The tests gave no sure result on the old code.",
};
const TEST_LISTS = /** @type {const} */ ([
  ["regressed", "bad", "regressed"],
  ["missing", "bad", "missing"],
  ["still_failing", "warn", "still failing"],
  ["changed", "warn", "to review"],
  ["flaky", "warn", "flaky"],
  ["fixed", "good", "fixed"],
]);
const NAMES_SHOWN = 5;

/**
 * @param {Session} job
 * @param {((finding: Finding) => void) | null} show Goes to a place in the diff. Null when there is no diff.
 */
export function report(job, show) {
  if (!atRest(job)) return [plan(job), attempts(job)];
  const { proof, tests } = job;
  const lists = TEST_LISTS.filter(([name]) => tests[name].length > 0);
  const evidence = [
    proof && proofRow(proof),
    lists.map(([name, tone, label]) => row(badge(tone, `${count(tests[name].length)} ${label}`), names(tests[name]))),
    tests.exit_code_only && row(badge("plain", "note"), "px saw only the verify command's exit code."),
    job.pull_request && row(badge("plain", "pull request"), h("p", "mono", job.pull_request)),
    job.notes
      .filter((note) => note !== job.explanation)
      .map((note) => row(badge("plain", "note"), h("p", "", sentence(note)))),
  ]
    .flat()
    .filter(Boolean);
  /** @param {Finding} finding */
  const findingRow = (finding) => {
    const name = finding.line === null ? finding.path : `${finding.path}:${finding.line}`;
    const place = show ? h("button", { className: "link", onclick: () => show(finding) }, name) : h("p", "mono", name);
    return row(badge("warn", spaced(finding.kind)), h("p", "", sentence(finding.message)), place);
  };
  const findings = remarks(job).map(findingRow);
  // A question is on top already, and so is an error.
  const hasSummary = job.summary.trim() && job.summary.trim() !== job.explanation;
  return [
    hasSummary && section("Summary", prose(job.summary)),
    plan(job),
    evidence.length > 0 && section("Tests", h("div", "facts", evidence)),
    findings.length > 0 && section("Findings", h("div", "facts", findings)),
    attempts(job),
  ];
}

/**
 * All that px has to say about places in the diff: its findings, and the lines that no test would miss.
 * @param {Session} job
 * @returns {Finding[]}
 */
export function remarks({ proof }) {
  const untested = (proof?.untested ?? []).map((line) => ({ ...line, kind: "untested" }));
  return [...(proof?.findings ?? []), ...untested];
}

/**
 * The steps of a goal.
 * @param {Session} job
 */
function plan(job) {
  const rows = job.steps.map((step) => {
    const link = h("a", { className: "link", href: `#/job/${step.id}` }, step.name);
    return row(stepBadge(step), link, step.after.length > 0 && h("span", "muted", ` after ${step.after.join(", ")}`));
  });
  return rows.length > 0 && section("Plan", h("div", "facts", rows));
}

/** @param {GoalStep} step */
function stepBadge({ merged, verdict, state }) {
  if (merged) return badge("good", "merged");
  if (verdict) return badge(VERDICT_TONES[verdict], verdict);
  return badge(state === "running" ? "busy" : "plain", state);
}

/** @param {Session} job */
function attempts(job) {
  const rows = job.attempt_results.map(({ id, lane, verdict, reason, turns, usd, stands }, index) => {
    const outcome = verdict ? badge(VERDICT_TONES[verdict], verdict) : badge("plain", "no verdict");
    const name = `Attempt ${index + 1}`;
    const why = reason && verdict !== "passed" && ` (${spaced(reason)})`;
    const facts = h("span", "muted", why, ` on ${lane}, ${money(usd)} for ${plural(turns, "turn")}`);
    const link = h("a", { className: "link", href: `#/job/${id}/steps` }, name);
    return row(outcome, link, facts, stands && h("strong", "", ". This one stands."));
  });
  return rows.length > 0 && section("Attempts", h("div", "facts", rows));
}

/**
 * @param {string} title
 * @param {Child} content
 */
export function section(title, content) {
  return h("section", { className: "part", ariaLabel: title }, h("h2", "", title), content);
}

/** @param {Proof} proof */
function proofRow({ level, why, tests, ran, added }) {
  const tally = ran > 0 && h("span", "muted", ` ${plural(ran, "test")} ran, ${count(added)} of them new.`);
  if (level === "proven") {
    return row(badge("good", level), h("p", "", "Fails on the old code, and passes on the new.", tally), names(tests));
  }
  return row(badge("plain", level), h("p", "", why && (WHY_UNPROVEN[why] ?? spaced(why)), tally));
}

/**
 * @param {HTMLElement} label
 * @param {Child[]} content
 */
function row(label, ...content) {
  return h("div", "fact", label, h("div", "", content));
}

/** @param {string[]} all */
function names(all) {
  const list = (/** @type {string[]} */ some) =>
    h(
      "ul",
      "names",
      some.map((name) => h("li", "", name)),
    );
  const rest = all.slice(NAMES_SHOWN);
  const more = rest.length > 0 && h("details", "", h("summary", "muted", `${count(rest.length)} more`), list(rest));
  return [list(all.slice(0, NAMES_SHOWN)), more];
}
