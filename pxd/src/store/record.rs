//! What is kept about a session. It is stored as JSON, so a new field needs a default.

use std::path::PathBuf;

use px_proto::{
    Diffstat, Error, ErrorKind, Kind, Mode, Money, Question, SessionId, State, Tests, Todo, UnixMillis, Verdict,
    Waiting,
};
use serde::{Deserialize, Serialize};

use super::Scope;
use crate::prompt::{Model, Sent, Status};
use crate::workspace::{CommitId, TreeId};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub id: SessionId,
    pub kind: Kind,
    pub title: String,
    pub created_at: UnixMillis,
    pub updated_at: UnixMillis,
    pub repo: PathBuf,
    /// None when the session works in place.
    pub worktree: Option<Worktree>,
    /// The files as they were before the first turn. It is set once the workspace is ready.
    pub start_tree: Option<TreeId>,
    pub job: Job,
    pub endpoint: String,
    /// The fingerprint of the endpoint with its key.
    pub key: String,
    /// Totals for the whole session. Each continuation raises them.
    pub budget: Money,
    pub turn_limit: u32,

    pub state: State,
    pub waiting: Option<Waiting>,
    pub question: Option<Question>,
    pub mode: Mode,
    pub goal: Option<String>,

    pub cursor: Cursor,
    /// Counts the times that the transcript was replaced instead of extended.
    pub epoch: u32,
    /// The last request that was answered.
    pub sent: Option<Sent>,
    /// The user's messages that the model has not been sent yet.
    pub inbox: Vec<Prompt>,
    pub exchange: Exchange,
    /// Set by the turn that ends the work, so that a restart does not ask for another.
    pub outcome: Option<Outcome>,
    pub undo: Option<Undo>,
    /// The environment is no longer the one that the baseline was taken in.
    pub baseline_stale: bool,
    /// Its conversation and checkpoints were deleted for their age.
    pub pruned: bool,
}

impl Record {
    /// The session whose budget pays for this one.
    pub fn account(&self) -> &SessionId {
        self.job.parent.as_ref().unwrap_or(&self.id)
    }

    /// The ledger rows that it shows as its own: a job's include those of its planner and attempts.
    pub fn bill(&self) -> Scope<'_> {
        if self.job.parent.is_some() { Scope::Session(&self.id) } else { Scope::Account(&self.id) }
    }

    /// The worktree that is on disk for this session. A planner only borrows one.
    pub fn own_worktree(&self) -> Option<&Worktree> {
        self.worktree
            .as_ref()
            .filter(|worktree| !worktree.discarded && self.start_tree.is_some() && self.kind != Kind::Plan)
    }

    pub fn require_files(&self) -> Result<(), Error> {
        let gone = |what: &str| Error::new(ErrorKind::NotFound, format!("session {} {what}", self.id));
        match &self.worktree {
            Some(Worktree { saved_as: Some(saved), .. }) => {
                Err(gone("was discarded")
                    .hint(format!("its work is at {saved}, which `pxctl run --base` can start from")))
            }
            Some(Worktree { discarded: true, .. }) => Err(gone("was discarded").hint("start a new one")),
            _ if self.pruned => Err(gone("was pruned after a month without use").hint("start a new one")),
            _ => Ok(()),
        }
    }

    pub fn root(&self) -> &PathBuf {
        self.worktree.as_ref().map_or(&self.repo, |worktree| &worktree.path)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Worktree {
    pub path: PathBuf,
    pub branch: String,
    pub start: CommitId,
    /// Whether `start` holds the user's uncommitted work.
    pub dirty: bool,
    /// What px last put on the branch, with the checkpoint that it was made from.
    pub committed: Option<(CommitId, TreeId)>,
    pub applied: bool,
    /// The result that was last applied. It stays when the session goes on.
    pub landed: Option<CommitId>,
    pub discarded: bool,
    /// The ref that keeps the work of a discarded worktree.
    pub saved_as: Option<String>,
}

/// How the work was asked for.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Job {
    pub detached: bool,
    pub off_peak: bool,
    pub apply: bool,
    pub allow_test_changes: bool,
    /// Set from a cancel until the session is at rest, so that a restart does not take it up again.
    pub cancelled: bool,
    /// Cleared once that job has passed.
    pub after: Option<SessionId>,
    /// Cleared once the plan is in hand.
    pub planner: Option<SessionId>,
    pub parent: Option<SessionId>,
    /// Its place among the attempts of a best-of job, from 0.
    pub attempt: u32,
    pub attempts: Vec<SessionId>,
    /// The attempt that stands for a best-of job that has ended.
    pub winner: Option<SessionId>,
}

/// A point in the conversation. Rewinding is going back to an earlier one.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Cursor {
    pub model: Model,
    pub prefix: String,
    /// The context window, if the endpoint has said that it is smaller than the settings do.
    pub window: Option<u64>,
    /// The number of the last message.
    pub head: Option<u32>,
    pub steps: u32,
    pub turns: u32,
    /// The transcript ends in a request that has no reply yet.
    pub asking: bool,
    /// A digest of the status as the model knows it.
    pub told: Status,
    /// What px has to tell the model once, in the next request.
    pub notes: Vec<String>,
    pub todos: Vec<Todo>,
    /// What the last `finish` found.
    pub verified: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Prompt {
    pub text: String,
    /// Data URLs.
    pub images: Vec<String>,
}

/// Counters that start again when a session at rest is continued.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Exchange {
    pub finishes: u32,
    pub told_of_review: bool,
    /// Replies in a row that called no tool.
    pub idle_replies: u32,
    /// Unexplained full misses in a row.
    pub full_misses: u32,
    /// Calls that may have had an effect, and so must not run again after a crash.
    pub started: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    pub verdict: Option<Verdict>,
    pub reason: Option<String>,
    pub summary: String,
    pub notes: Vec<String>,
    pub tests: Tests,
    pub diffstat: Diffstat,
    /// The files that the verdict is about.
    pub tree: Option<TreeId>,
    pub error: Option<Error>,
}

/// What it takes to reverse the last rewind.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Undo {
    pub cursor: Cursor,
    pub inbox: Vec<Prompt>,
    pub outcome: Option<Outcome>,
    /// The files before and after the rewind.
    pub trees: (TreeId, TreeId),
}
