//! A goal's task: it gets the plan, has the steps done and merged into its branch, and judges the whole.
//!
//! The daemon owns a goal's state, never the model. Like every task, this one can start again at any point.

mod create;
mod ending;
mod schedule;
mod steps;

use px_proto::{Error, ErrorKind, Event, Result, SessionId};
use tokio_util::sync::CancellationToken;

pub use self::create::plan_steps;
pub use self::steps::describe_steps;
use super::create::key;
use super::handle::{Locked, Owner};
use super::registry::Hub;
use super::{admit, children, rebase};
use crate::agent::{self, Conversation, Work};
use crate::config::settings::Settings;
use crate::model::credentials::Credentials;
use crate::state::{Ending, Goal, Outcome, Prompt, Record, Stop};

/// A goal at work, with what it takes to set its children going.
struct Running<'a> {
    hub: &'a Hub,
    session: &'a Owner,
    work: Work,
    credentials: &'a Credentials,
    /// Starts the task of a child.
    launch: &'a (dyn Fn(&Locked) + Sync),
}

pub async fn run(
    hub: &Hub,
    session: &Owner,
    credentials: &Credentials,
    cancel: &CancellationToken,
    launch: &(dyn Fn(&Locked) + Sync),
) -> Result<Ending, Stop> {
    let settings = Settings::load(&hub.services.home)?;
    let slot = Stop::unless_cancelled(cancel, admit::slot(hub, session, &settings)).await??;
    let work = session.open_work(settings, credentials, cancel).await?;
    let goal = Running { hub, session, work, credentials, launch };
    // Tests that cannot run refuse the goal here, before any payment.
    goal.work.baseline(&goal.work.recipe()?).await?;
    if let Some(ending) = goal.settle_rebase().await? {
        return Ok(goal.with_what_steps_found(ending)?);
    }
    if let Some(ending) = goal.await_plan().await? {
        return Ok(ending);
    }
    // The steps take places of their own.
    drop(slot);

    if let Some(ending) = goal.run_steps().await? {
        return Ok(ending);
    }
    let _slot = Stop::unless_cancelled(cancel, admit::slot(hub, session, &goal.work.settings)).await??;
    let ending = goal.judge_whole().await?;
    Ok(goal.with_what_steps_found(ending)?)
}

impl Running<'_> {
    fn record(&self) -> Record {
        self.session.journal.record()
    }

    fn goal(&self) -> Goal {
        self.session.journal.read(|record| record.role().goal().cloned().unwrap_or_default())
    }

    /// Judges a goal that has been rebased. Trouble is mended in the goal's own conversation, as it is no one step's.
    async fn settle_rebase(&self) -> Result<Option<Ending>, Stop> {
        if let Some(ending) = rebase::judge_rebased(self.session, &self.work).await? {
            return Ok(Some(ending));
        }
        if self.record().repair().is_none() {
            return Ok(None);
        }
        agent::run(&self.work).await.map(Some)
    }

    /// Makes sure that the goal has its steps. It returns the planner's ending if that gives no plan.
    async fn await_plan(&self) -> Result<Option<Ending>, Stop> {
        let goal = self.goal();
        if let Some(planner) = goal.planner.filter(|_| goal.plan.is_empty()) {
            let ending = self.run_planner(&planner).await?;
            if !matches!(ending.outcome, Outcome::Unjudged) {
                return Ok(Some(self.as_own_stop(ending, &planner)));
            }
            self.session.journal.emit(Event::Text { text: format!("{}\n", ending.summary) })?;
            self.session.writer.commit(|record| record.set_plan(ending.summary))?;
        }
        plan_steps(self.hub, self.session)?;
        Ok(None)
    }

    async fn run_planner(&self, id: &SessionId) -> Result<Ending, Stop> {
        let record = self.record();
        let planner = self.hub.session(id)?;
        self.session.journal.phase("plan", format!("session {id}"))?;
        let locked = planner.lock().await;
        if let Some(worktree) = record.files().worktree() {
            locked.writer.commit(|planner| planner.borrow_worktree(worktree.clone()))?;
        }
        if let Some(message) = record.withdrawable_messages().first() {
            self.tell(&locked, message)?;
            self.session.writer.commit(|record| record.pass_on_message(Some(steps::report_message(message, &[]))))?;
        }
        drop(locked);
        children::run(self.hub, self.session, &planner, self.credentials, &self.work.cancel).await?;
        self.session.writer.set_wait(None)?;
        let ending = planner.journal.read(|planner| planner.ending().cloned());
        Ok(ending.ok_or_else(|| Error::new(ErrorKind::Other, "the planner wrote no plan"))?)
    }

    /// Passes a message on to a child, and wakes it if it is at rest. "Go on." is only for a model that was stopped.
    fn tell(&self, child: &Locked, message: &Prompt) -> Result<()> {
        let record = child.journal.record();
        let model_was_stopped = record.at_rest() && record.cursor().steps > 0 && record.rebased().is_none();
        if model_was_stopped || !message.only_says_go_on() {
            child.writer.commit(|record| record.deliver(message.clone()))?;
        }
        if record.at_rest() { self.wake(child) } else { Ok(()) }
    }

    fn wake(&self, child: &Locked) -> Result<()> {
        let goal = self.record();
        child.journal.record().root()?;
        Conversation::load_at_rest(&self.hub.services.store, &child.writer)?;
        child.writer.commit(|record| {
            let woken = record.wake(key(self.credentials), goal.options().detached);
            record.work_as(&goal);
            woken
        })?;
        child.set_credentials(self.credentials.clone());
        (self.launch)(child);
        Ok(())
    }
}
