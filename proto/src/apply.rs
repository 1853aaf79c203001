//! Getting results onto the user's branch: the merge queue, rebasing and pull requests.

use std::path::PathBuf;

use crate::{SessionId, params, results};

params! {
    /// Give `ids` or `cwd`.
    #[serde(default)]
    pub struct ApplyManyParams {
        /// The jobs to apply, in this order, except that each comes after the one that it follows.
        pub ids: Vec<SessionId>,
        /// Apply every passed job of the repository that holds this absolute path, oldest first. A job that a
        /// second opinion objects to is left.
        pub cwd: Option<PathBuf>,
        /// Take only jobs whose change is proven.
        pub proven: bool,
        /// Rebase the jobs that conflict or turn the tests red, and try them again.
        pub repair: bool,
        /// Take results that did not pass, and verify no merge.
        pub force: bool,
    }

    pub struct RebaseParams {
        pub id: SessionId,
        /// A branch, tag or commit. The checkout's HEAD unless given.
        #[serde(default)]
        pub onto: Option<String>,
        /// Nobody is watching: yield to sessions that are watched, and wait out what would stop those.
        #[serde(default)]
        pub detach: bool,
    }

    pub struct PullRequestParams {
        pub id: SessionId,
        /// Open it as a draft. Only a draft may hold a result that is neither `passed` nor `review`.
        #[serde(default)]
        pub draft: bool,
        /// Push the work although it holds something that px takes for a secret.
        #[serde(default)]
        pub allow_secrets: bool,
    }
}

results! {
    /// How a result fits the checkout as it is now. No test is run to find out.
    pub struct Merge {
        /// False if there are conflicts, or if an apply has seen the merge fail its tests.
        pub clean: bool,
        pub conflicts: Vec<String>,
        /// The branch that it would be applied to. Null on a detached HEAD.
        pub branch: Option<String>,
    }

    pub struct CommitMessage {
        /// The subject and the body, without the trailers that px adds.
        pub message: String,
        /// The user's `core.editor`, a line of shell.
        pub editor: Option<String>,
    }

    pub struct AppliedMany {
        /// In the order of their commits.
        pub applied: Vec<SessionId>,
        pub left: Vec<Left>,
        /// The branch that got the commits. Absent if there are none, or on a detached HEAD.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub branch: Option<String>,
        /// The jobs that `repair` rebased, whether or not they were then applied. Absent if there are none.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub repaired: Vec<Repaired>,
    }

    pub struct Repaired {
        pub id: SessionId,
        /// What was done, as a sentence.
        pub what: String,
    }

    /// A job that the merge queue did not apply.
    pub struct Left {
        pub id: SessionId,
        /// A sentence, and on further lines the files, tests or output that it is about.
        pub why: String,
        pub hint: Option<String>,
        /// Whether it conflicts or turns the tests red, which a rebase may mend.
        pub repairable: bool,
    }

    pub struct PullRequest {
        pub remote: String,
        pub branch: String,
        /// Null if no request was opened.
        pub url: Option<String>,
        /// True when the request was there already.
        pub updated: bool,
        /// What is left to do, when neither `gh` nor `glab` is there and knows the remote's host.
        pub todo: Option<String>,
        /// How many commits from before the job's start went with it, as the remote did not have them.
        pub other_commits: u64,
    }
}
