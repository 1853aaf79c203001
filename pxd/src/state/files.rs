//! Where a session's files are.

use std::path::PathBuf;

use px_base::ids::{CommitId, TreeId};
use px_base::landing::Landing;
use serde::{Deserialize, Serialize};

use super::ending::Ending;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Files {
    /// The user's own checkout. Its first checkpoint is taken when the session first works.
    InPlace {
        start_tree: Option<TreeId>,
    },
    /// A worktree that has not been made and set up yet. Whatever lies at its path is the remains of an earlier try.
    Planned(WorktreePlan),
    Ready(Worktree),
    /// The worktree of the job that this planner works for.
    Borrowed(Worktree),
    /// `saved_as` is the ref that keeps the work, and `result` the last commit that px made.
    Discarded {
        saved_as: Option<String>,
        result: Option<CommitId>,
        applied: bool,
        #[serde(default)]
        landed: Option<Landing>,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WorktreePlan {
    pub path: PathBuf,
    pub branch: String,
    pub start: CommitId,
    /// Whether `start` holds the user's uncommitted work.
    pub dirty: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Worktree {
    pub plan: WorktreePlan,
    /// The files as they were before the first turn.
    pub start_tree: TreeId,
    /// What px last put on the branch, with the checkpoint that it was made from.
    pub committed: Option<(CommitId, TreeId)>,
    /// Whether the present result has been applied.
    pub applied: bool,
    /// The result that was last applied. It stays when the session goes on.
    pub last_applied: Option<CommitId>,
    /// Where that result went, if px put it there.
    #[serde(default)]
    pub landed: Option<Landing>,
    /// For a fork, the results of its source, which the user may have applied.
    #[serde(default)]
    pub inherited: Vec<Landing>,
}

/// Where a rebase has put a session's work.
pub struct NewStart {
    pub commit: CommitId,
    /// Whether `commit` holds the user's uncommitted work.
    pub dirty: bool,
    pub tree: TreeId,
    /// The work on top of the new start, with its checkpoint.
    pub result: (CommitId, TreeId),
    pub conflicts: Vec<String>,
    /// The ref that keeps the result from before.
    pub earlier: String,
    /// Whether `commit` is the result of the job that this one follows.
    pub is_leaders: bool,
}

/// A rebase whose files have been moved, but not yet judged or shown to the model.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Rebased {
    pub conflicts: Vec<String>,
    /// How the session had ended.
    pub before: Option<Ending>,
    /// The ref that keeps the result from before.
    pub earlier: String,
    /// The checkpoint that the work started from before.
    #[serde(default)]
    pub old_start: Option<TreeId>,
}

/// A rebase that the model is mending. Its next pass is compared with the result from before.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Repair {
    pub rebased: Rebased,
    /// The files as the rebase left them.
    pub merged: TreeId,
}

impl Worktree {
    /// The results that the present one goes on from and that the user may have, latest first.
    pub fn earlier_results(&self) -> Vec<Landing> {
        let own = self.landed.clone().or_else(|| self.last_applied.clone().map(Landing::of));
        own.into_iter().chain(self.inherited.clone()).collect()
    }
}

impl Files {
    pub fn in_place(&self) -> bool {
        matches!(self, Self::InPlace { .. })
    }

    /// The place and branch of the worktree, whether or not it has been made.
    pub fn plan(&self) -> Option<&WorktreePlan> {
        match self {
            Self::Planned(plan) | Self::Ready(Worktree { plan, .. }) | Self::Borrowed(Worktree { plan, .. }) => {
                Some(plan)
            }
            Self::InPlace { .. } | Self::Discarded { .. } => None,
        }
    }

    /// The worktree that is on disk and is the session's own.
    pub fn worktree(&self) -> Option<&Worktree> {
        if let Self::Ready(worktree) = self { Some(worktree) } else { None }
    }

    pub fn start_tree(&self) -> Option<&TreeId> {
        match self {
            Self::InPlace { start_tree } => start_tree.as_ref(),
            Self::Ready(worktree) | Self::Borrowed(worktree) => Some(&worktree.start_tree),
            Self::Planned(_) | Self::Discarded { .. } => None,
        }
    }

    /// The commit that holds the session's result.
    pub fn result(&self) -> Option<&CommitId> {
        match self {
            Self::Ready(worktree) => worktree.committed.as_ref().map(|(commit, _)| commit),
            Self::Discarded { result, .. } => result.as_ref(),
            _ => None,
        }
    }

    /// Where px last applied a result of the session's.
    pub fn landed(&self) -> Option<&Landing> {
        match self {
            Self::Ready(Worktree { landed, .. }) | Self::Discarded { landed, .. } => landed.as_ref(),
            _ => None,
        }
    }

    pub fn is_discarded(&self) -> bool {
        matches!(self, Self::Discarded { .. })
    }

    /// The ref that keeps the work of a discarded worktree.
    pub fn saved_as(&self) -> Option<&str> {
        if let Self::Discarded { saved_as, .. } = self { saved_as.as_deref() } else { None }
    }

    pub fn applied(&self) -> bool {
        matches!(self, Self::Ready(Worktree { applied: true, .. }) | Self::Discarded { applied: true, .. })
    }

    pub(super) fn worktree_mut(&mut self) -> Option<&mut Worktree> {
        if let Self::Ready(worktree) = self { Some(worktree) } else { None }
    }
}
