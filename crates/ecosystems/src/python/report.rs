//! pytest's short summary, for when the plugin could not be loaded. It does not name skipped tests.

use crate::{Report, TestStatus};
use px_base::text::{Pattern, pattern};

/// The message that pytest's JUnit report has for a file that does not import.
pub const FILE_DID_NOT_LOAD: &str = "collection failure";

static TOTALS: Pattern = pattern!(
    r"^(=+ )?(\d+ (passed|failed|skipped|deselected|xfailed|xpassed|errors?|warnings?|subtests?)\b.*|no tests ran) in [\d.]+s"
);
static STARTED: Pattern = pattern!(r"^=+ test session starts =+$|^[.FEsxX]+ +\[ *\d+%\]$");
static RESULT: Pattern = pattern!(r"^(PASSED|FAILED|ERROR) ([^\s\[]+(?:\[.*?\])?)(?: - .*)?$");
/// pytest 9 puts a subtest's description after the word, and the plugin that came before it puts it first.
static FAILED_SUBTEST: Pattern = pattern!(
    r"^(?:SUBFAILED[(\[].*?[)\]]|[(\[].*[)\]] SUBFAIL|SUBFAIL(?:ED)?) ([^\s(\[]+::[^\s\[]+(?:\[.*?\])?)(?: - .*)?$"
);
static CONFTEST: Pattern = pattern!(r"^ImportError while loading conftest '(.+)'\.$");

pub fn parse(text: &str) -> Report {
    let mut report = Report::default();
    let mut in_summary = false;
    for line in text.lines() {
        if TOTALS.is_match(line) {
            report.recognised = true;
            report.unfinished = false;
            in_summary = false;
        } else if STARTED.is_match(line) {
            report.recognised = true;
            report.unfinished = true;
        } else if line.starts_with('=') {
            in_summary = line.contains(" short test summary info ");
            // With -qq, nothing follows the summary.
            report.unfinished &= !in_summary;
        } else if let Some(found) = CONFTEST.captures(line) {
            report.recognised = true;
            report.build_errors.insert(found[1].to_owned());
        } else if in_summary && let Some(found) = FAILED_SUBTEST.captures(line) {
            report.record(found[1].to_owned(), TestStatus::Failed);
        } else if let Some(found) = RESULT.captures(line).filter(|_| in_summary) {
            let name = found[2].to_owned();
            match &found[1] {
                "PASSED" => report.record(name, TestStatus::Passed),
                _ if name.contains("::") => report.record(name, TestStatus::Failed),
                _ => drop(report.build_errors.insert(name)),
            }
        }
    }
    report
}
