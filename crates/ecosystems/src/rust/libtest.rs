//! The output of `cargo test`.
//!
//! Tests may run `cargo test` themselves, and then one run's lines appear inside another's. So runs are kept on a
//! stack, and a run that reaches its totals discards all that began within it.

use std::collections::BTreeMap;

use crate::{Report, TestStatus};
use px_base::text::{Pattern, pattern};

static TARGET: Pattern = pattern!(r"^ +(?:Running (?:unittests )?(.+) \(.+\)|Doc-tests \S+)$|^px-probe: source (.+)$");
static RUNNING: Pattern = pattern!(r"^running (\d+) tests?$");
static TEST: Pattern = pattern!(r"(?:^|[^ ])test (\S+(?: - .*?)?) \.\.\. ?(.*)$");
static TOTALS: Pattern = pattern!(r"^test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored; (\d+) measured");
static DOCTEST: Pattern = pattern!(r"^(.+?)(?: -)? \(line (\d+)\)$");
static BROKEN: Pattern = pattern!(r"^error: (?:could not compile|failed to run custom build command for) `([^` ]+)");

/// One test binary's run.
#[derive(Default)]
struct Run<'a> {
    source: &'a str,
    announced: usize,
    /// A test has no outcome yet if its own prints came between its name and its result.
    tests: BTreeMap<&'a str, Option<TestStatus>>,
    /// The list of failures has begun, with the tests' captured output.
    in_details: bool,
    listing_failures: bool,
    listed_failures: Vec<&'a str>,
    finished: bool,
}

pub fn parse(text: &str) -> Report {
    let mut report = Report::default();
    let mut runs: Vec<Run> = Vec::new();
    let mut source = "";
    for line in text.lines() {
        if let Some(found) = TARGET.captures(line) {
            source = found.get(1).or(found.get(2)).map_or("", |path| path.as_str());
        } else if let Some(found) = RUNNING.captures(line) {
            runs.push(Run { source, announced: found[1].parse().unwrap_or(0), ..Run::default() });
        } else if let Some(found) = TOTALS.captures(line) {
            let total = found.extract::<4>().1.iter().filter_map(|n| n.parse().ok()).fold(0, usize::saturating_add);
            if let Some(at) = runs.iter().rposition(|run| !run.finished && run.announced == total) {
                runs.truncate(at + 1);
                runs[at].finished = true;
            }
        } else if let Some(run) = runs.iter_mut().rfind(|run| !run.finished) {
            run.read(line);
        } else if let Some(name) = broken_crate(line) {
            report.build_errors.insert(name);
        }
    }
    report.recognised = !runs.is_empty() || !report.build_errors.is_empty();
    report.unfinished = runs.iter().any(|run| !run.finished);
    record(&runs, &mut report);
    report
}

pub fn broken_crate(line: &str) -> Option<String> {
    BROKEN.captures(line).map(|found| found[1].to_owned())
}

impl<'a> Run<'a> {
    fn read(&mut self, line: &'a str) {
        if line == "failures:" || line == "successes:" {
            self.in_details = true;
            self.listed_failures.clear();
            self.listing_failures = line == "failures:";
        } else if self.in_details {
            self.listed_failures.extend(line.strip_prefix("    ").filter(|_| self.listing_failures));
        } else if let Some((_, [name, result])) = TEST.captures(line).map(|found| found.extract()) {
            let modes = [" - should panic", " - compile fail", " - compile"];
            let name = modes.iter().find_map(|mode| name.strip_suffix(mode)).unwrap_or(name);
            let outcome = match result {
                "ok" => Some(TestStatus::Passed),
                "FAILED" => Some(TestStatus::Failed),
                _ if result == "ignored" || result.starts_with("ignored, ") => Some(TestStatus::Skipped),
                _ => None,
            };
            self.tests.insert(name, outcome);
        }
    }

    fn outcomes(&self) -> impl Iterator<Item = (&'a str, TestStatus)> {
        let unlisted = if self.finished { TestStatus::Passed } else { TestStatus::Failed };
        let told = self.tests.iter().map(move |(name, outcome)| (*name, outcome.unwrap_or(unlisted)));
        told.map(|(name, outcome)| {
            (name, if self.listed_failures.contains(&name) { TestStatus::Failed } else { outcome })
        })
    }
}

fn record(runs: &[Run], report: &mut Report) {
    let mut doctests: BTreeMap<&str, BTreeMap<u64, TestStatus>> = BTreeMap::new();
    for run in runs {
        for (name, outcome) in run.outcomes() {
            if let Some((_, [item, line])) = DOCTEST.captures(name).map(|found| found.extract()) {
                doctests.entry(item).or_default().insert(line.parse().unwrap_or(0), outcome);
            } else if matches!(run.source, "" | "src/lib.rs") {
                report.record(name.to_owned(), outcome);
            } else {
                report.record(format!("{}::{name}", run.source), outcome);
            }
        }
    }
    // Line numbers move with every edit above them, but the order of an item's examples does not.
    for (item, examples) in doctests {
        for (index, outcome) in examples.into_values().enumerate() {
            report.record(if index == 0 { item.to_owned() } else { format!("{item} #{}", index + 1) }, outcome);
        }
    }
}
