//! What went wrong in a baseline, leaving out the commands that were fine.

use px_ecosystems::{TestStatus, condense};
use px_verdict::KnownFailures;

use crate::execute::Execution;

pub struct Failure {
    /// As plain text.
    pub output: String,
    pub passed: usize,
    /// Those that are not known to fail.
    failed: usize,
}

impl Failure {
    /// One for each command that failed unexpectedly. Another package's passing tests say nothing about it.
    pub fn all(execution: &Execution, known: &KnownFailures) -> Vec<Self> {
        let steps = execution.run.steps.iter().zip(&execution.outputs);
        let failures = steps.filter(|(step, _)| !step.clean(known)).map(|(step, output)| Self {
            output: condense::clean(&output.text).to_string(),
            passed: step.report.tests.values().filter(|&&status| status == TestStatus::Passed).count(),
            failed: step.failing().filter(|name| !known.contains(name)).count(),
        });
        failures.collect()
    }

    pub fn is_mostly_red(&self) -> bool {
        self.passed <= self.failed
    }

    /// One test that fails for want of a setting or a table may be the very task.
    pub fn is_one_test(&self) -> bool {
        self.failed == 1
    }
}
