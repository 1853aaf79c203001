//! The output of `cargo nextest run`.

use super::libtest;
use crate::{Report, TestStatus};
use px_base::text::{Pattern, pattern};

// The status fills twelve columns. What tests print is indented further, or is not aligned at all.
static STATUS: Pattern = pattern!(r"^([ A-Z0-9/+-]{12}) \[[ \d.s]+\] (?:\([ \d/─-]+\) )?(\S+ \S.*)$");
static STARTED: Pattern = pattern!(r"^    Starting \d+ tests? across ");
static TOTALS: Pattern = pattern!(r"^     Summary \[[ \d.s]+\] \d+(/\d+)? tests? run");

pub fn parse(text: &str) -> Report {
    let mut report = Report::default();
    let mut running = false;
    for line in text.lines() {
        if STARTED.is_match(line) {
            report.unfinished |= running;
            report.recognised = true;
            running = true;
        } else if let Some(found) = TOTALS.captures(line) {
            running = false;
            report.unfinished |= found.get(1).is_some();
        } else if !running {
            report.build_errors.extend(libtest::broken_crate(line));
        } else if let Some(found) = STATUS.captures(line) {
            // With retries, the last attempt is the one that counts.
            report.tests.extend(outcome(&found[1]).map(|outcome| (found[2].to_owned(), outcome)));
        }
    }
    report.unfinished |= running;
    report.recognised |= !report.build_errors.is_empty();
    report
}

fn outcome(status: &str) -> Option<TestStatus> {
    match status.split_whitespace().next_back()? {
        "PASS" | "LEAK" | "TIMEOUT-PASS" if !status.contains("FAIL") => Some(TestStatus::Passed),
        "SKIP" => Some(TestStatus::Skipped),
        "START" | "SLOW" | "SETUP" => None,
        _ if status.contains("RETRY") || status.contains("DELAY") => None,
        _ => Some(TestStatus::Failed),
    }
}
