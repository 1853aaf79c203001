use std::path::PathBuf;

use crate::{Diffstat, Proof, Tests, Verdict, params, results};

params! {
    pub struct CheckParams {
        /// An absolute path in the repository.
        pub cwd: PathBuf,
        /// The commit to judge. Without one, it is the working tree, with its uncommitted and untracked files.
        pub rev: Option<String>,
        /// The change is judged from where it left this, or else the default branch.
        pub base: Option<String>,
        /// The command that runs the tests, in place of the base's.
        pub verify: Option<String>,
        #[serde(default)]
        pub require_proof: bool,
        #[serde(default)]
        pub allow_test_changes: bool,
    }

    pub struct CheckProgressParams {
        /// The answer waits until the activity is another than this.
        #[serde(default)]
        pub after: String,
    }
}

results! {
    /// The verdict on a change that px did not make.
    pub struct Checked {
        /// The commit that the change starts from.
        pub base: String,
        /// The commit that was judged. Uncommitted work is in one that no ref names.
        pub head: String,
        /// The commands that ran.
        pub verify: String,
        pub verdict: Verdict,
        /// As a session's.
        pub reason: String,
        pub tests: Tests,
        pub proof: Proof,
        pub notes: Vec<String>,
        pub diffstat: Diffstat,
        /// What the red commands printed, condensed.
        pub output: String,
    }

    pub struct CheckProgress {
        /// What the check is doing, in words.
        pub activity: String,
    }
}
