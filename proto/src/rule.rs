use crate::{Verdict, words};

words! {
    /// The row of the verdict table that a change matched.
    Rule {
        /// No file differs from the base.
        #[default]
        Unchanged = "unchanged",
        /// A merge conflict is not resolved.
        Conflict = "conflict_markers",
        /// The dependencies do not install.
        Setup = "setup",
        /// Something that built before does not build.
        Build = "build",
        /// The tests were killed by a signal.
        Killed = "killed",
        /// The tests ran out of time.
        Timeout = "timeout",
        /// A test fails that did not fail before.
        Regressed = "regressed",
        /// A command that was green is red, and names no test.
        Red = "red",
        /// No test ran.
        NoTests = "no_tests",
        /// The result depends on changes to the old tests.
        TestsChanged = "tests_changed",
        /// Nothing broke, but what failed before still fails.
        StillRed = "still_red",
        /// The code may be gaming its tests.
        Suspect = "suspect",
        /// Proof was required, and there is none.
        Unproven = "unproven",
        /// The tests pass after a repair that lost the proof, or gave up one side of a conflict.
        Repair = "repair",
        /// No verify command tests the code that changed.
        Unchecked = "unchecked",
        /// Every command is green.
        Clean = "verified",
    }
}

impl Rule {
    pub fn verdict(self) -> Verdict {
        match self {
            Self::Clean => Verdict::Passed,
            Self::TestsChanged | Self::Suspect | Self::Unproven | Self::Repair | Self::Unchecked => Verdict::Review,
            Self::StillRed => Verdict::Partial,
            _ => Verdict::Failed,
        }
    }
}
