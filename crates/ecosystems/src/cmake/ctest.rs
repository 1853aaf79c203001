//! The output of ctest, and of the build before it.

use crate::condense::{Digest, Format, through};
use crate::{Report, TestStatus};
use px_base::text::{Pattern, pattern};

pub static FORMAT: Format = Format { opens: &STARTED, extent: |lines| through(lines, &TOTALS), shorten };
pub static CHATTER: Format = Format { opens: &PROGRESS, extent: |_| Some(1), shorten: |_, _| () };

static STARTED: Pattern = pattern!(r"^Test project ");
/// A result that quotes the test's regular expression has its time on a later line.
static RESULT: Pattern =
    pattern!(r"^ *[0-9]+/[0-9]+ Test +#[0-9]+: (.+?) \.*(?:   |\*\*\*)(\S.*?)(?: +[0-9.]+ sec|\.? Regex=\[.*)$");
static TOTALS: Pattern = pattern!(r"^[0-9]+% tests passed|^No tests were found!!!");
static START: Pattern = pattern!(r"^ +Start +[0-9]+: ");
static PROGRESS: Pattern = pattern!(
    r"^\[ *[0-9]+(%|/[0-9]+)\] (Building|Linking|Built target) |^Consolidate compiler generated ",
    r"|^-- (Detecting |Check for working |Performing Test |Looking for |The \w+ compiler identification )",
    r"|^-- ((Configuring|Generating) done|Build files have been written)|^Internal ctest changing into "
);

pub fn parse(text: &str) -> Report {
    let mut report = Report::default();
    for line in text.lines() {
        if STARTED.is_match(line) {
            report.recognised = true;
            report.unfinished = true;
        } else if TOTALS.is_match(line) {
            report.unfinished = false;
        } else if let Some((_, [name, result])) = RESULT.captures(line).map(|found| found.extract()) {
            let outcome = match result {
                "Passed" => TestStatus::Passed,
                _ if result.starts_with("Skipped") => TestStatus::Skipped,
                "Not Run (Disabled)" => TestStatus::Skipped,
                _ => TestStatus::Failed,
            };
            report.record(name.to_owned(), outcome);
        }
    }
    report
}

fn shorten(lines: &[&str], digest: &mut Digest) {
    for line in lines.iter().filter(|line| !STARTED.is_match(line) && !START.is_match(line)) {
        match RESULT.captures(line) {
            Some(found) if &found[2] == "Passed" => {}
            Some(found) => digest.keep(format!("{}: {}", &found[1], &found[2])),
            None => digest.keep(line),
        }
    }
}
