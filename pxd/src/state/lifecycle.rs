//! The transitions of a session's phase, role and files.

use px_base::ids::{CommitId, TreeId};
use px_proto::{Answer, Error, ErrorKind, Event, Result, SessionId, UnixMillis};

use super::conversation::{Exchange, Position, Undo};
use super::ending::{Ending, Outcome};
use super::events::Events;
use super::files::{Files, Worktree};
use super::phase::{Phase, Wait};
use super::record::{Key, Record};
use super::role::Role;

/// The phase.
impl Record {
    pub fn touch(&mut self, now: UnixMillis) {
        self.updated_at = now;
    }

    /// Makes the session wait, or with None makes it run. A request for a session at rest, such as a compaction's,
    /// leaves it at rest.
    pub fn set_wait(&mut self, new: Option<Wait>) -> Events {
        match &mut self.phase {
            Phase::Active { wait, .. } | Phase::Concluding { wait, .. } if *wait != new => *wait = new,
            _ => return Events::default(),
        }
        self.announce_state().and(self.question().map(|question| Event::Question { question: question.clone() }))
    }

    pub fn answer(&mut self, answer: Answer) -> Result<Events> {
        let question = self.question().ok_or_else(|| self.misfit("asks nothing"))?.id.clone();
        Ok(Events::from(Event::Answered { question, answer }).and(self.set_wait(None)))
    }

    /// A cancel takes no lock, so the session may have come to rest a moment ago. Then there is nothing left to cancel.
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
        self.note_summary(&ending);
        self.phase = Phase::AtRest(Some(ending));
    }

    /// Continues a session that is at rest. It is not retried, no longer waits for low prices, and queues only if
    /// `detached`.
    pub fn wake(&mut self, key: Key, detached: bool) -> Result<Events> {
        self.require_rest()?;
        self.phase = Phase::Active { wait: None, cancelling: false };
        self.key = Some(key);
        self.undo = None;
        self.exchange = Exchange::default();
        self.options.detached = detached;
        self.options.off_peak = false;
        self.options.retries = 0;
        if self.files.applied() {
            // What comes now is a change of its own.
            self.cursor.summaries.clear();
        }
        if let Some(worktree) = self.files.worktree_mut() {
            worktree.applied = false;
        }
        Ok(self.announce_state())
    }

    /// A verdict belongs to a tree, so it goes when the files are edited.
    pub fn drop_verdict(&mut self) -> Result<()> {
        let ending = self.ending_mut()?;
        ending.outcome = Outcome::Unjudged;
        ending.notes = vec!["The files were edited after the tests judged them, so the verdict is gone.".into()];
        Ok(())
    }

    pub fn note_apply_error(&mut self, error: Error) -> Result<()> {
        let ending = self.ending_mut()?;
        match &mut ending.outcome {
            Outcome::Judged(judged) => judged.apply_error = Some(error),
            // The apply found the files edited, and dropped the verdict.
            _ => ending.notes.push(format!("It was not applied: {}.", error.message)),
        }
        Ok(())
    }

    /// Moves a session at rest to `position`. Given the files before and after, the move can be undone.
    pub fn rewind(&mut self, position: Position, trees: Option<(TreeId, TreeId)>) -> Result<Event> {
        self.require_rest()?;
        self.undo = trees.map(|trees| Undo { position: self.position(), trees });
        self.rebased = None;
        self.epoch += 1;
        self.cursor = position.cursor;
        self.inbox = position.inbox;
        self.phase = Phase::AtRest(position.ending);
        Ok(Event::Rewound { turns: self.cursor.turns })
    }

    pub(super) fn announce_state(&self) -> Events {
        Event::State { state: self.state(), waiting: self.wait().and_then(Wait::describe) }.into()
    }
}

/// The role.
impl Record {
    /// Lets an attempt stand for the job. The attempts have had the job's messages. A job that was retried may choose
    /// itself, and the first choice holds when a restart repeats it.
    pub fn choose_winner(&mut self, attempt: SessionId) -> Result<()> {
        if attempt == self.id || self.role.winner().is_some() {
            return Ok(());
        }
        match &mut self.role {
            Role::Lead { attempts, winner } | Role::Run { retries: attempts, winner, .. }
                if attempts.contains(&attempt) =>
            {
                *winner = Some(attempt);
                self.inbox.clear();
                Ok(())
            }
            _ => Err(self.misfit(&format!("has no attempt {attempt}"))),
        }
    }

    pub fn add_retry(&mut self, attempt: SessionId) -> Result<()> {
        let Role::Run { retries, .. } = &mut self.role else { return Err(self.misfit("cannot be retried")) };
        retries.push(attempt);
        Ok(())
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
                self.files = Files::Ready(Worktree {
                    plan,
                    start_tree: tree,
                    committed: None,
                    applied: false,
                    last_applied: None,
                    landed: None,
                    inherited: Vec::new(),
                });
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

    pub fn borrow_worktree(&mut self, worktree: Worktree) -> Result<()> {
        if !matches!(self.role, Role::Planner { .. }) {
            return Err(self.misfit("is no planner"));
        }
        self.files = Files::Borrowed(worktree);
        Ok(())
    }

    pub fn move_repo(&mut self, checkout: std::path::PathBuf) {
        self.repo = checkout;
    }

    pub fn set_baseline_stale(&mut self, stale: bool) {
        self.baseline_stale = stale;
    }

    pub fn note_commit(&mut self, commit: CommitId, tree: TreeId) -> Result<()> {
        self.own_worktree()?.committed = Some((commit, tree));
        Ok(())
    }

    /// Notes that the worktree is gone. Recovery may repeat this.
    pub fn discard(&mut self, saved_as: Option<String>) -> Result<()> {
        self.require_rest()?;
        if self.files.in_place() {
            return Err(self.misfit("works in place"));
        }
        let result = self.files.result().cloned();
        let landed = self.files.landed().cloned();
        self.files = Files::Discarded { saved_as, result, applied: self.files.applied(), landed };
        Ok(())
    }

    /// Forgets the conversation of a session that is at rest and has no worktree.
    pub fn prune(&mut self) -> Result<()> {
        self.require_rest()?;
        if self.files.worktree().is_some() {
            return Err(self.misfit("still has its worktree"));
        }
        self.pruned = true;
        self.inbox.clear();
        self.undo = None;
        Ok(())
    }
}

/// What transitions require.
impl Record {
    pub(super) fn require_rest(&self) -> Result<()> {
        if self.at_rest() { Ok(()) } else { Err(self.misfit("is still at work")) }
    }

    fn ending_mut(&mut self) -> Result<&mut Ending> {
        let missing = self.misfit("has not ended");
        match &mut self.phase {
            Phase::Concluding { ending, .. } | Phase::AtRest(Some(ending)) => Ok(ending),
            Phase::Active { .. } | Phase::AtRest(None) => Err(missing),
        }
    }

    pub(super) fn own_worktree(&mut self) -> Result<&mut Worktree> {
        let missing = self.misfit("has no worktree");
        self.files.worktree_mut().ok_or(missing)
    }

    /// Callers check before they ask for a transition, so one that does not fit is a fault of px's.
    pub(super) fn misfit(&self, fact: &str) -> Error {
        Error::new(ErrorKind::Other, format!("px hit a bug: session {} {fact}", self.id))
            .hint("the session is as it was, and `pxctl daemon logs` has the details")
    }
}
