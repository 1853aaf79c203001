//! The output of `bun test`.

use crate::condense::Format;
use crate::{Report, TestStatus};
use px_base::text::{Pattern, pattern};

pub static PASSES: Format = Format { opens: &PASS, extent: |_| Some(1), shorten: |_, _| () };

static PASS: Pattern = pattern!(r"^\(pass\) ");
static FILE: Pattern = pattern!(r"^(?:::group::)?(\S+\.[cm]?[jt]sx?):$");
static RESULT: Pattern = pattern!(r"^\((pass|fail|skip|todo)\) (.*?)(?: \[[0-9.]+m?s\])?$");
static RECAP: Pattern = pattern!(r"^[0-9]+ tests? (failed|skipped|todo):$");
static TOTALS: Pattern = pattern!(r"^Ran [0-9]+ tests? across ");

pub fn parse(text: &str) -> Report {
    let mut report = Report::default();
    let mut file = None;
    for line in text.lines() {
        if line.starts_with("bun test v") {
            report.recognised = true;
            report.unfinished = true;
        } else if RECAP.is_match(line) || TOTALS.is_match(line) {
            report.unfinished &= !TOTALS.is_match(line);
            file = None;
        } else if let Some((_, [path])) = FILE.captures(line).filter(|_| report.unfinished).map(|found| found.extract())
        {
            file = Some(path);
        } else if line == "# Unhandled error between tests" {
            report.build_errors.extend(file.map(String::from));
        } else if let Some((file, found)) = file.zip(RESULT.captures(line)) {
            let outcome = match &found[1] {
                "pass" => TestStatus::Passed,
                "fail" => TestStatus::Failed,
                _ => TestStatus::Skipped,
            };
            report.record(format!("{file}::{}", &found[2]), outcome);
        }
    }
    report
}
