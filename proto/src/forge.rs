//! One pass over a repository's issues and pull requests.

use std::path::PathBuf;

use crate::{Error, SessionId, params, results, words};

params! {
    pub struct SyncParams {
        /// An absolute path in the repository.
        pub cwd: PathBuf,
        /// The label of the issues to work on. `px` unless given.
        #[serde(default)]
        pub label: Option<String>,
        /// Only say what would be done.
        #[serde(default)]
        pub dry_run: bool,
    }
}

results! {
    pub struct Synced {
        /// Such as `github.com/owner/name`.
        pub project: String,
        pub actions: Vec<SyncAction>,
        pub notes: Vec<String>,
        /// What cut the pass short, such as a rate limit or an expired login.
        pub error: Option<Error>,
    }

    pub struct SyncAction {
        /// The number of the issue or the pull request.
        pub number: u64,
        pub kind: SyncKind,
        /// Null when there is no job.
        pub id: Option<SessionId>,
        pub message: String,
    }
}

words! {
    /// What a pass did about an issue or a pull request.
    #[non_exhaustive]
    SyncKind {
        /// A job was started for it.
        Started = "started",
        /// A result was pushed, and its request opened or updated.
        Pushed = "pushed",
        /// A question, an answer or a failure was posted.
        Posted = "posted",
        /// Comments, a CI log or a conflict went to the job.
        Sent = "sent",
        Merged = "merged",
        Closed = "closed",
        /// Its label or its text cannot be trusted.
        Skipped = "skipped",
        /// It met an error, and the next pass tries again.
        Failed = "failed",
        #[default]
        #[serde(other)]
        Other = "other",
    }
}
