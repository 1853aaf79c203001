//! The transitions of a session's phase, role and files.

use px_proto::{Answer, Error, Event, SessionId, UnixMillis};

use super::conversation::{Exchange, Position, Undo};
use super::ending::{Ending, Outcome};
use super::events::Events;
use super::files::{Files, Rebased, Worktree};
use super::phase::{Phase, Wait};
use super::record::{Key, Record};
use super::role::Role;
use px_workspace::git::{CommitId, Rebase, TreeId};

/// The phase.
impl Record {
    pub fn touch(&mut self, now: UnixMillis) {
        self.updated_at = now;
    }

    /// Makes the session wait, or with None makes it run.
    pub fn set_wait(&mut self, new: Option<Wait>) -> Events {
        match &mut self.phase {
            Phase::Active { wait, .. } | Phase::Concluding { wait, .. } if *wait != new => *wait = new,
            _ => return Events::default(),
        }
        self.announce_state().and(self.question().map(|question| Event::Question { question: question.clone() }))
    }

    pub fn answer(&mut self, answer: Answer) -> Events {
        let Some(question) = self.question().map(|question| question.id.clone()) else { return Events::default() };
        Events::from(Event::Answered { question, answer }).and(self.set_wait(None))
    }

    pub fn cancel(&mut self) {
        if let Phase::Active { cancelling, .. } | Phase::Concluding { cancelling, .. } = &mut self.phase {
            *cancelling = true;
        }
    }

    /// Ends the model's work. If that has ended already, or the session is at rest, this replaces the ending.
    pub fn end_with(&mut self, ending: Ending) {
        self.phase = match self.phase {
            Phase::AtRest(_) => Phase::AtRest(Some(ending)),
            _ => Phase::Concluding { ending, wait: self.wait().cloned(), cancelling: self.cancelling() },
        };
    }

    /// Takes back the ending of a session that is concluding, because the model has more to do.
    pub fn resume(&mut self) {
        if let Phase::Concluding { cancelling, .. } = self.phase {
            self.phase = Phase::Active { wait: self.wait().cloned(), cancelling };
            self.exchange = Exchange::default();
        }
    }

    pub fn rest(&mut self, ending: Ending) {
        self.phase = Phase::AtRest(Some(ending));
    }

    /// Continues a session that is at rest. It is not retried, no longer waits for low prices, and queues only if
    /// `detached`.
    pub fn wake(&mut self, key: Key, detached: bool) -> Events {
        if !self.at_rest() {
            return Events::default();
        }
        self.phase = Phase::Active { wait: None, cancelling: false };
        self.key = Some(key);
        self.undo = None;
        self.exchange = Exchange::default();
        self.options.detached = detached;
        self.options.off_peak = false;
        self.options.retries = 0;
        if let Some(worktree) = self.files.worktree_mut() {
            worktree.applied = false;
        }
        self.announce_state()
    }

    /// A verdict belongs to a tree, so it goes when the files are edited.
    pub fn drop_verdict(&mut self) {
        if let Some(ending) = self.ending().filter(|ending| ending.judged().is_some()) {
            let notes = vec!["The files were edited after the tests judged them, so the verdict is gone.".into()];
            self.end_with(Ending { outcome: Outcome::Unjudged, notes, ..ending.clone() });
        }
    }

    pub fn note_apply_error(&mut self, error: Error) {
        if let Phase::Concluding { ending, .. } | Phase::AtRest(Some(ending)) = &mut self.phase
            && let Outcome::Judged(judged) = &mut ending.outcome
        {
            judged.apply_error = Some(error);
        }
    }

    /// Moves a session at rest to `position`. Given the files before and after, the move can be undone.
    pub fn rewind(&mut self, position: Position, trees: Option<(TreeId, TreeId)>) -> Events {
        if !self.at_rest() {
            return Events::default();
        }
        self.undo = trees.map(|trees| Undo { position: self.position(), trees });
        self.rebased = None;
        self.epoch += 1;
        self.cursor = position.cursor;
        self.inbox = position.inbox;
        self.phase = Phase::AtRest(position.ending);
        Event::Rewound { turns: self.cursor.turns }.into()
    }

    fn announce_state(&self) -> Events {
        Event::State { state: self.state(), waiting: self.wait().and_then(Wait::describe) }.into()
    }
}

/// The role.
impl Record {
    /// Lets an attempt stand for the job. The attempts have had the job's messages.
    pub fn choose_winner(&mut self, attempt: SessionId) {
        if let Role::Lead { attempts, winner } | Role::Run { retries: attempts, winner, .. } = &mut self.role
            && winner.is_none()
            && attempts.contains(&attempt)
        {
            *winner = Some(attempt);
            self.inbox.clear();
        }
    }

    pub fn add_retry(&mut self, attempt: SessionId) {
        if let Role::Run { retries, .. } = &mut self.role {
            retries.push(attempt);
        }
    }

    pub fn dismiss_planner(&mut self) {
        if let Role::Run { planner, .. } = &mut self.role {
            *planner = None;
        }
    }
}

/// The files.
impl Record {
    /// Starts from the result of the job that this one follows.
    pub fn follow(&mut self, result: CommitId) {
        self.followed = self.options.after.take();
        if let Files::Planned(plan) = &mut self.files {
            plan.start = result;
        }
    }

    /// Makes a retry come after the same job as `first`, whose start it has.
    pub fn follow_as(&mut self, first: &Self) {
        self.followed.clone_from(&first.followed);
    }

    /// Notes the checkpoint that the work starts from. This makes a planned worktree ready.
    pub fn set_start_tree(&mut self, tree: TreeId) {
        match &mut self.files {
            Files::InPlace { start_tree } => *start_tree = Some(tree),
            Files::Ready(worktree) => worktree.start_tree = tree,
            Files::Planned(plan) => {
                let plan = plan.clone();
                let worktree = Worktree { plan, start_tree: tree, committed: None, applied: false, last_applied: None };
                self.files = Files::Ready(worktree);
            }
            Files::Borrowed(_) | Files::Discarded { .. } => {}
        }
    }

    /// Gives up a worktree in which nothing was done. It is made again if the session is continued.
    pub fn abandon_worktree(&mut self) {
        if let Files::Ready(worktree) = &self.files {
            self.files = Files::Planned(worktree.plan.clone());
        }
    }

    pub fn borrow_worktree(&mut self, worktree: Worktree) {
        if matches!(self.role, Role::Planner { .. }) {
            self.files = Files::Borrowed(worktree);
        }
    }

    pub fn set_baseline_stale(&mut self, stale: bool) {
        self.baseline_stale = stale;
    }

    pub fn note_commit(&mut self, commit: CommitId, tree: TreeId) {
        if let Some(worktree) = self.files.worktree_mut() {
            worktree.committed = Some((commit, tree));
        }
    }

    pub fn note_applied(&mut self, result: CommitId) {
        if let Some(worktree) = self.files.worktree_mut() {
            worktree.applied = true;
            worktree.last_applied = Some(result);
        }
    }

    /// Puts the work of a session at rest on a new start. `trees` are the checkpoints of that start and of the work.
    pub fn rebase(&mut self, rebase: Rebase, (start_tree, tree): (TreeId, TreeId)) {
        let (Phase::AtRest(ending), Some(worktree)) = (&mut self.phase, self.files.worktree_mut()) else { return };
        worktree.plan.start = rebase.onto;
        worktree.plan.dirty = rebase.uncommitted;
        worktree.start_tree = start_tree;
        worktree.committed = Some((rebase.merged, tree));
        worktree.applied = false;
        worktree.last_applied = None;
        let rebased = self.rebased.get_or_insert(Rebased {
            conflicts: Vec::new(),
            before: ending.take(),
            earlier: rebase.earlier,
        });
        rebased.conflicts.extend(rebase.conflicts);
        rebased.conflicts.sort();
        rebased.conflicts.dedup();
        self.followed = None;
        self.undo = None;
        self.baseline_stale = true;
    }

    pub fn finish_rebase(&mut self) {
        self.rebased = None;
    }

    pub fn note_pull_request(&mut self, url: Option<String>) {
        self.pull_request = url;
    }

    pub fn discard(&mut self, saved_as: Option<String>) {
        if self.at_rest() && self.files.plan().is_some() {
            let result = self.files.result().cloned();
            self.files = Files::Discarded { saved_as, result, applied: self.files.applied() };
        }
    }

    /// Forgets the conversation of a session that is at rest and has no worktree.
    pub fn prune(&mut self) {
        if self.at_rest() && self.files.worktree().is_none() {
            self.pruned = true;
            self.inbox.clear();
            self.undo = None;
        }
    }
}
