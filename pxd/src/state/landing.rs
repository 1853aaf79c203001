//! The transitions of a result on its way to the user's branch: rebase, repair and apply.

use px_base::ids::{CommitId, TreeId};
use px_base::landing::Landing;
use px_proto::Result;

use super::conversation::Prompt;
use super::ending::Ending;
use super::events::Events;
use super::files::{NewStart, Rebased, Repair};
use super::phase::Phase;
use super::record::Record;
use super::stop::{Stop, StopReason};

impl Record {
    /// Puts the work of a session at rest on a new start. It counts as stopped until its next task has judged it there.
    pub fn rebase(&mut self, start: NewStart) -> Result<()> {
        self.require_rest()?;
        let worktree = self.own_worktree()?;
        let old_start = Some(std::mem::replace(&mut worktree.start_tree, start.tree));
        worktree.plan.start = start.commit;
        worktree.plan.dirty = start.dirty;
        worktree.committed = Some(start.result);
        worktree.applied = false;
        worktree.last_applied = None;
        worktree.landed = None;
        worktree.inherited.clear();

        // After two rebases in a row, the ending and the saved result are still those from before the first.
        let first =
            Rebased { conflicts: Vec::new(), before: self.ending().cloned(), earlier: start.earlier, old_start };
        let rebased = self.rebased.get_or_insert(first);
        rebased.conflicts.extend(start.conflicts);
        rebased.conflicts.sort();
        rebased.conflicts.dedup();

        let hint = format!("`pxctl rebase {}` goes on with it", self.id);
        let cut_short = Stop::new(StopReason::Interrupted, "its rebase was cut short", hint);
        self.phase = Phase::AtRest(Some(Ending::stopped(cut_short)));
        if !start.is_leaders {
            self.followed = None;
        }
        self.undo = None;
        self.baseline_stale = true;
        Ok(())
    }

    /// Ends a rebase that needs nothing of the model.
    pub fn finish_rebase(&mut self, ending: Ending) {
        self.rebased = None;
        self.end_with(ending);
    }

    /// Hands a rebase to the model. If an earlier repair is unfinished, the result to live up to is still that one's.
    pub fn begin_repair(&mut self, merged: TreeId, trouble: String) -> Events {
        if let Some(mut rebased) = self.rebased.take() {
            if let Some(unfinished) = self.repair.take() {
                rebased.before = unfinished.rebased.before;
            }
            self.repair = Some(Repair { rebased, merged });
        }
        self.deliver(Prompt::by_px(trouble))
    }

    pub fn finish_repair(&mut self, ending: Ending) {
        self.repair = None;
        self.end_with(ending);
    }

    pub fn note_applied(&mut self, landing: Landing) -> Result<()> {
        let worktree = self.own_worktree()?;
        worktree.applied = true;
        worktree.last_applied = Some(landing.result.clone());
        let is_known = worktree.landed.as_ref().is_some_and(|landed| landed.result == landing.result);
        if landing.commit.is_some() || !is_known {
            worktree.landed = Some(landing);
        }
        Ok(())
    }

    /// Notes that a fork holds all of its source's `result`, which went on from the `earlier` ones.
    pub fn inherit(&mut self, result: CommitId, mut earlier: Vec<Landing>) -> Result<()> {
        if earlier.iter().all(|landing| landing.result != result) {
            earlier.insert(0, Landing::of(result));
        }
        self.own_worktree()?.inherited = earlier;
        Ok(())
    }
}
