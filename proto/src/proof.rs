use std::fmt;

use crate::{results, words};

words! {
    /// Whether a test shows that the change does something.
    ProofLevel {
        /// A test fails on the old code and passes on the new.
        Proven = "proven",
        #[default]
        Unproven = "unproven",
    }
}

results! {
    /// What the tests show about a change, beyond that it broke nothing.
    pub struct Proof {
        pub level: ProofLevel,
        /// Why it is unproven: `no_test`, `passes_on_old_code`, `no_code_changed`, `not_run`, `failed`,
        /// `inconclusive` or a word still to come.
        pub why: Option<String>,
        /// The tests that fail on the old code and pass on the new. With exit codes alone, the commands.
        pub tests: Vec<String>,
        /// How many tests ran on the new code.
        pub ran: usize,
        /// How many of those are new.
        pub added: usize,
        pub findings: Vec<Finding>,
    }

    /// Something in the diff that a reviewer would ask about.
    pub struct Finding {
        /// A word such as `stub`, `debug_print` or `detects_tests`.
        pub kind: String,
        pub path: String,
        /// Counted from 1, in the new file, or in the old one for what was deleted. Null for a whole file.
        pub line: Option<usize>,
        pub message: String,
    }
}

impl Proof {
    pub fn is_proven(&self) -> bool {
        self.level == ProofLevel::Proven
    }

    /// The word in `why` as a sentence. None when the change is proven.
    pub fn explanation(&self) -> Option<&str> {
        Some(match self.why.as_deref()? {
            "no_test" => "no new or changed test covers the change",
            "passes_on_old_code" => "the new or changed tests pass on the old code too",
            "no_code_changed" => "no code changed",
            "not_run" => "the new tests are skipped, or the verify command does not collect them",
            "failed" => "verify did not pass",
            "inconclusive" => "the new tests gave no result on the old code",
            other => other,
        })
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.path, self.message),
            None => write!(f, "{}: {}", self.path, self.message),
        }
    }
}
