//! Questions about a run that compare it with another.

use std::collections::BTreeSet;

use px_ecosystems::TestStatus;

use super::names::KnownFailures;
use super::run::{CommandEnd, Run};

impl Run {
    /// Those of `tests` that passed.
    pub fn passing_among(&self, tests: &[String]) -> BTreeSet<String> {
        let statuses = self.tests();
        tests.iter().filter(|test| statuses.get(test.as_str()) == Some(&TestStatus::Passed)).cloned().collect()
    }

    /// The failed tests that are not known to fail.
    pub fn unexcused_failures(&self, known: &KnownFailures) -> Vec<String> {
        let mut failed = self.with_outcome(TestStatus::Failed);
        failed.retain(|test| !known.contains(test));
        failed
    }

    /// Whether `tests` fared the same in both runs.
    pub fn agrees_on(&self, tests: &[String], other: &Run) -> bool {
        let ours = self.tests();
        let theirs = other.tests();
        tests.iter().all(|test| ours.get(test.as_str()) == theirs.get(test.as_str()))
    }

    /// What is known of a tree after a `later` run of it. That run counts, unless it was cut short.
    /// What failed in `self` and passes in `later` is flaky.
    pub fn corrected_by(&self, later: Run) -> Run {
        let mut steps = Vec::new();
        for (earlier, mut later) in self.steps.iter().zip(later.steps) {
            if later.cut_short() {
                steps.push(earlier.clone());
                continue;
            }
            let passes_now = |test: &&str| later.report.tests.get(*test) == Some(&TestStatus::Passed);
            let recovered: Vec<String> = earlier.failing().filter(passes_now).map(String::from).collect();
            later.flaky.extend(recovered);
            later.flaky.extend(earlier.flaky.iter().cloned());
            if earlier.ending == CommandEnd::Unexplained && later.ending == CommandEnd::Green {
                later.flaky.insert(later.command.clone());
            }
            steps.push(later);
        }
        Run { steps }
    }
}
