use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// What the test runners behind one command said.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// By a name that is the same from run to run and from worktree to worktree.
    pub tests: BTreeMap<String, TestStatus>,
    /// Whether any runner was recognised, even one that ran no test.
    pub recognised: bool,
    /// Files, packages or crates that did not compile or import, so that their tests never ran.
    pub build_errors: BTreeSet<String>,
    /// A runner started and never printed its summary: it crashed, was killed or was made to exit.
    pub unfinished: bool,
}

impl Report {
    /// Adds what another runner, or another command, said.
    pub fn merge(&mut self, other: Report) {
        other.tests.into_iter().for_each(|(name, outcome)| self.record(name, outcome));
        self.recognised |= other.recognised;
        self.build_errors.extend(other.build_errors);
        self.unfinished |= other.unfinished;
    }

    pub(super) fn record(&mut self, name: String, outcome: TestStatus) {
        let known = self.tests.entry(name).or_insert(outcome);
        *known = known.merged(outcome);
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestStatus {
    Passed,
    Failed,
    /// Also ignored, expected to fail, or left to do.
    Skipped,
}

impl TestStatus {
    /// A test that is reported more than once failed if it ever failed, and is skipped only if it never ran.
    pub fn merged(self, other: Self) -> Self {
        if other == Self::Failed || self == Self::Skipped { other } else { self }
    }
}
