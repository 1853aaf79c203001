use std::path::PathBuf;

use crate::{SessionId, Tests, Verdict, params, results};

params! {
    pub struct VerifyParams {
        pub id: SessionId,
        /// Run this in place of the session's own commands. It gives no verdict.
        #[serde(default)]
        pub command: Option<String>,
    }

    pub struct ApplyParams {
        pub id: SessionId,
        /// Take a result that is neither `passed` nor `review`.
        #[serde(default)]
        pub force: bool,
        /// The commit's subject and body, in place of the title and the summary. px adds its trailers.
        #[serde(default)]
        pub message: Option<String>,
    }

    #[serde(default)]
    pub struct GcParams {
        /// Also collect results that nobody applied, once they are this many days old. 14 unless given.
        pub older_than_days: Option<u32>,
        /// Only the sessions of the repository that holds this absolute path.
        pub cwd: Option<PathBuf>,
        /// Only say what would be discarded.
        pub dry_run: bool,
    }

    pub struct InitParams {
        /// An absolute path in the repository.
        pub cwd: PathBuf,
        /// Replace the `.px/verify.toml` that is there.
        #[serde(default)]
        pub force: bool,
        /// List the tests that fail today as `known_failures`.
        #[serde(default)]
        pub known_failures: bool,
    }

    pub struct TrustParams {
        /// An absolute path in the repository.
        pub cwd: PathBuf,
        #[serde(default)]
        pub revoke: bool,
    }
}

results! {
    #[derive(Copy, Eq)]
    pub struct Diffstat {
        pub files: u64,
        pub insertions: u64,
        pub deletions: u64,
    }

    pub struct Worktrees {
        pub worktrees: Vec<WorktreeInfo>,
    }

    pub struct WorktreeInfo {
        pub id: SessionId,
        pub repo: PathBuf,
        pub path: PathBuf,
        pub branch: String,
    }

    /// The difference from the session's starting tree.
    pub struct Diff {
        pub patch: String,
        pub diffstat: Diffstat,
        /// Every file, also when the patch is cut.
        pub files: Vec<FileStat>,
        /// True when the patch was too long for one message.
        pub truncated: bool,
    }

    pub struct FileStat {
        pub path: String,
        pub insertions: u64,
        pub deletions: u64,
        pub binary: bool,
    }

    pub struct Verification {
        /// Null in place, where there is no baseline to compare with.
        pub verdict: Option<Verdict>,
        /// Whether every verify command exited 0.
        pub green: bool,
        pub tests: Tests,
        pub notes: Vec<String>,
        /// The failing output, condensed.
        pub output: String,
    }

    pub struct Applied {
        /// The user's branch. Null on a detached HEAD.
        pub branch: Option<String>,
        /// Null when the change was left uncommitted, as after `dirty`.
        pub commit: Option<String>,
        /// Whether the branch had moved, so that px merged and verified again.
        pub reverified: bool,
        /// The files that the user's commit hooks changed. The commit was verified with those changes.
        pub changed_by_hooks: Vec<String>,
        pub diffstat: Diffstat,
    }

    pub struct Discarded {
        pub id: SessionId,
        /// The ref that keeps the work. Null when there was none.
        pub saved_as: Option<String>,
        /// The folder that keeps the worktree's ignored files for 30 days. Null when it had none but caches.
        pub ignored_in: Option<PathBuf>,
        /// The first few of those files.
        pub ignored: Vec<String>,
    }

    pub struct Collected {
        pub discarded: Vec<Discarded>,
        /// What was left, and why.
        pub notes: Vec<String>,
    }

    pub struct Initialised {
        pub file: PathBuf,
        pub contents: String,
        /// The trial run, in a fresh worktree.
        pub green: bool,
        pub passed: u64,
        pub failing: Vec<String>,
        pub exit_code_only: bool,
        /// The failing output, condensed.
        pub output: String,
    }

    pub struct Trusted {
        pub repo: PathBuf,
        /// The servers that may now start, each with its command or address.
        pub servers: Vec<String>,
    }
}
