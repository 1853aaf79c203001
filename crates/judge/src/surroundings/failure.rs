//! What went wrong in a baseline, leaving out the commands that were fine.

use px_ecosystems::{TestStatus, condense};
use px_verdict::KnownFailures;

use crate::execute::Execution;

pub struct Failure {
    /// As plain text.
    pub output: String,
    passed: usize,
    /// Those that are not known to fail.
    failed: usize,
    /// Files that did not load, each with all of its tests.
    broken_files: usize,
}

impl Failure {
    /// One for each command that failed unexpectedly. Another package's passing tests say nothing about it.
    pub fn all(execution: &Execution, known: &KnownFailures) -> Vec<Self> {
        let steps = execution.run.steps.iter().zip(&execution.outputs);
        let failures = steps.filter(|(step, _)| !step.green_or_excused(known)).map(|(step, output)| Self {
            output: condense::clean(&output.text).to_string(),
            passed: step.report.tests.values().filter(|&&status| status == TestStatus::Passed).count(),
            failed: step.failing().filter(|name| !known.contains(name)).count(),
            broken_files: step.report.build_errors.len(),
        });
        failures.collect()
    }

    pub fn is_mostly_red(&self) -> bool {
        self.passed <= self.failed || self.broken_files > 1
    }

    /// Whether no test got as far as to pass, at least in several files.
    pub fn stops_at_the_start(&self) -> bool {
        self.passed == 0 || self.broken_files > 1
    }

    /// One test that fails for want of a setting or a table may be the very task.
    pub fn is_one_test(&self) -> bool {
        self.failed == 1
    }
}
