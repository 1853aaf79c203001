//! A session's files in the terms of `px_workspace`, which `state` does not know.

use px_workspace::git::Changeset;

use crate::state::Files;

impl Files {
    /// The work that was last committed, as long as the session has its worktree.
    pub fn changeset(&self) -> Option<Changeset> {
        let worktree = self.worktree()?;
        Some(Changeset {
            start: worktree.plan.start.clone(),
            result: self.result()?.clone(),
            earlier: worktree.earlier_results(),
            uncommitted: worktree.plan.dirty,
        })
    }
}
