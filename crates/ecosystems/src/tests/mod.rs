mod captured;
mod condensed;
mod installed_code;
mod installs;
mod live;
mod mutants;
mod projects;
mod toolchains;

use super::{Report, TestStatus};

/// The report as lines that are easy to compare: each test after its outcome's sign, then what went wrong.
fn lines(report: &Report) -> Vec<String> {
    let sign = |outcome: &TestStatus| match outcome {
        TestStatus::Passed => '+',
        TestStatus::Failed => '-',
        TestStatus::Skipped => '~',
    };
    let tests = report.tests.iter().map(|(name, outcome)| format!("{} {name}", sign(outcome)));
    tests
        .chain(report.build_errors.iter().map(|name| format!("broken {name}")))
        .chain(report.unfinished.then(|| "unfinished".into()))
        .chain((!report.recognised).then(|| "unrecognised".into()))
        .collect()
}
