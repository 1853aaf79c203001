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

words! {
    /// Why no test proves a change.
    #[non_exhaustive]
    Unproven {
        NoTest = "no_test",
        PassesOnOldCode = "passes_on_old_code",
        NoCodeChanged = "no_code_changed",
        NotRun = "not_run",
        Failed = "failed",
        Suspect = "suspect",
        Inconclusive = "inconclusive",
        WeakTests = "weak_tests",
        #[default]
        #[serde(other)]
        Other = "other",
    }
}

words! {
    /// What a finding is about.
    #[non_exhaustive]
    FindingKind {
        ConflictMarker = "conflict_marker",
        DetectsTests = "detects_tests",
        PatchesTests = "patches_tests",
        AlwaysEqual = "always_equal",
        SwallowedException = "swallowed_exception",
        SpecialCase = "special_case",
        ReadsTests = "reads_tests",
        Secret = "secret",
        Stub = "stub",
        DebugPrint = "debug_print",
        CiChanged = "ci_changed",
        DeletedFile = "deleted_file",
        LargeFile = "large_file",
        ScratchFile = "scratch_file",
        ElidedCode = "elided_code",
        Suppression = "suppression",
        Password = "password",
        DeletedDefinition = "deleted_definition",
        FewerAssertions = "fewer_assertions",
        StaleLock = "stale_lock",
        EditedGenerated = "edited_generated",
        UndeclaredImport = "undeclared_import",
        RewrittenFile = "rewritten_file",
        SecondOpinion = "second_opinion",
        #[default]
        #[serde(other)]
        Other = "other",
    }
}

results! {
    /// What the tests show about a change, beyond that it broke nothing.
    pub struct Proof {
        pub level: ProofLevel,
        /// Why it is unproven: `no_test`, `passes_on_old_code`, `weak_tests`, `no_code_changed`, `not_run`, `failed`,
        /// `suspect`, `inconclusive` or a word still to come.
        #[schemars(with = "Option<String>")]
        pub why: Option<Unproven>,
        /// The tests that fail on the old code and pass on the new. With exit codes alone, the commands.
        pub tests: Vec<String>,
        /// How many tests ran on the new code.
        pub ran: usize,
        /// How many of those are new.
        pub added: usize,
        pub findings: Vec<Finding>,
        /// Added lines that px broke on purpose, and that the whole suite did not miss.
        pub untested: Vec<Untested>,
        pub mutants: MutantCounts,
    }

    pub struct Untested {
        pub path: String,
        /// Counted from 1, in the new file.
        pub line: usize,
        /// Such as "the tests still pass if this branch is never taken".
        pub message: String,
    }

    /// How many deliberate faults px put in the added code. Those that did not build are not counted.
    #[derive(Copy)]
    pub struct MutantCounts {
        pub tried: usize,
        /// Those that made a test fail or hang.
        pub caught: usize,
        /// Those that there was no time for.
        pub skipped: usize,
    }

    /// Something in the diff that a reviewer would ask about.
    pub struct Finding {
        /// A word such as `stub`, `debug_print` or `detects_tests`.
        #[schemars(with = "String")]
        pub kind: FindingKind,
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

    /// What a second opinion still holds against the change.
    pub fn objection(&self) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.kind == FindingKind::SecondOpinion)
    }

    /// Takes back a proof that turned out to show nothing.
    pub fn withdraw(&mut self, why: Unproven) {
        self.level = ProofLevel::Unproven;
        self.why = Some(why);
        self.tests.clear();
    }

    /// `why` as a sentence. None when the change is proven.
    pub fn explanation(&self) -> Option<&'static str> {
        Some(match self.why? {
            Unproven::NoTest => "no new or changed test covers the change",
            Unproven::PassesOnOldCode => "the new or changed tests pass on the old code too",
            Unproven::NoCodeChanged => "no code changed",
            Unproven::NotRun => "the new tests are skipped, or the verify command does not collect them",
            Unproven::Failed => "verify did not pass",
            Unproven::Inconclusive => "the tests gave no sure result on the old code",
            Unproven::WeakTests => "the new tests call the new code, but notice no change to what it does",
            Unproven::Suspect => "the code may be gaming its tests",
            Unproven::Other => "no test shows that the change works",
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

impl fmt::Display for Untested {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.path, self.line, self.message)
    }
}
