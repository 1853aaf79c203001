// What a job came to: what it waits for, its summary, and what the tests show.

import { answers } from "./actions.js";
import { revealed } from "./diff.js";
import { badge, h, problem, prose, reason, sentence } from "./dom.js";
import { count, plural, spaced } from "./format.js";
import { atRest, groupOf, obstacle, waitText } from "./standing.js";

/** @type {Record<string, string>} */
const WHY_UNPROVEN = {
  no_test: "No new or changed test covers the change.",
  passes_on_old_code: "The new or changed tests pass on the old code too.",
  no_code_changed: "No code changed.",
  not_run: "The new tests are skipped, or the verify command does not collect them.",
  failed: "Verify did not pass.",
  inconclusive: "The new tests gave no result on the old code.",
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
 * What holds the job up, if anything does.
 * @param {Session} job
 */
export function callouts(job) {
  const { question, waiting } = job;
  if (question) {
    const detail =
      question.kind === "plan"
        ? prose(question.detail)
        : h(
            "pre",
            "",
            question.detail.split("\n").map((line) => [revealed(line), "\n"]),
          );
    const heading = h("strong", "", sentence(question.text));
    return h("div", "callout warn", heading, question.detail && detail, h("div", "actions", answers(job.id, question)));
  }
  const blocked = obstacle(job);
  return [
    waiting &&
      h("div", `callout ${groupOf(job) === "needs" ? "warn" : "plain"}`, h("p", "", sentence(waitText(waiting)))),
    blocked && h("div", "callout warn", reason(blocked)),
    job.error && problem(job.error),
  ];
}

/**
 * @param {Session} job
 * @param {(finding: Finding) => void} show
 */
export function report(job, show) {
  if (!atRest(job)) return null;
  const { proof, tests } = job;
  const lists = TEST_LISTS.filter(([name]) => tests[name].length > 0);
  const evidence = [
    proof && proofRow(proof),
    lists.map(([name, tone, label]) => row(badge(tone, `${count(tests[name].length)} ${label}`), names(tests[name]))),
    tests.exit_code_only && row(badge("plain", "note"), "px saw only the verify command's exit code."),
    job.pull_request && row(badge("plain", "pull request"), h("p", "mono", job.pull_request)),
    job.notes.map((note) => row(badge("plain", "note"), h("p", "", sentence(note)))),
  ]
    .flat()
    .filter(Boolean);
  const findings = (proof?.findings ?? []).map((finding) => {
    const place = h("button", "link mono", finding.line === null ? finding.path : `${finding.path}:${finding.line}`);
    place.addEventListener("click", () => show(finding));
    return row(badge("warn", spaced(finding.kind)), h("p", "", sentence(finding.message)), place);
  });
  return [
    job.summary.trim() && section("Summary", prose(job.summary)),
    evidence.length > 0 && section("Tests", h("div", "facts", evidence)),
    findings.length > 0 && section("Findings", h("div", "facts", findings)),
  ];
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
