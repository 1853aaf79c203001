//! Starts each step when it can run, and merges it into the goal's branch when it has passed.

use futures_util::future::select_all;
use px_proto::{Error, ErrorKind, Result};

use super::Running;
use super::create::create_step;
use super::steps::{Progress, Step, briefing, report_message, report_step};
use crate::session::children::share_waits;
use crate::session::handle::Locked;
use crate::session::moved::migration_clashes;
use crate::state::{Ending, Prompt, Stop};
use px_base::text::one_line;
use px_workspace::git::{CommitId, name_some};

/// More steps at once mostly make more to merge.
const MAX_SIDE_BY_SIDE: usize = 4;
/// How much of a message names the step that is made of it.
const MAX_NAME_CHARS: usize = 40;

impl Running<'_> {
    /// Returns None once every step is merged, or the goal's ending when no step can go on.
    pub(super) async fn run_steps(&self) -> Result<Option<Ending>, Stop> {
        loop {
            if self.work.cancel.is_cancelled() {
                return Err(Stop::cancelled());
            }
            let goal = self.goal();
            let steps = Step::read_all(self.hub, &goal)?;
            let working: Vec<_> = steps.iter().filter(|step| step.progress == Progress::Working).collect();
            // A step that is being moved onto the branch would have to move again if another got there first.
            let may_merge = !steps.iter().any(Step::is_merging);
            let done = steps.iter().find(|step| may_merge && step.progress == Progress::Done);
            let ready = steps.iter().find(|step| step.progress == Progress::Unbegun && goal.is_clear_for(&step.plan));

            if let Some(message) = self.record().withdrawable_messages().first() {
                self.pass_on(message, &steps).await?;
            } else if let Some(step) = done {
                self.merge(step).await?;
            } else if let Some(step) = ready.filter(|_| working.len() < MAX_SIDE_BY_SIDE) {
                self.begin(step).await?;
            } else if !working.is_empty() {
                self.await_change(&working).await?;
            } else if goal.is_complete() {
                return Ok(None);
            } else {
                return Ok(Some(self.halted(&steps).await?));
            }
        }
    }

    /// A message goes to every open step that has begun, and later steps are told of it. With none open, it is one more.
    async fn pass_on(&self, message: &Prompt, steps: &[Step]) -> Result<()> {
        if self.goal().is_complete() && !message.only_says_go_on() {
            let name = one_line(&message.text, MAX_NAME_CHARS);
            let step = create_step(self.hub, self.session, name, Vec::new(), message.clone())?;
            return self.session.writer.commit(|record| {
                record.add_steps(vec![step])?;
                record.pass_on_message(None)
            });
        }
        for step in steps {
            let wants_it = match step.progress {
                Progress::Halted => true,
                Progress::Working | Progress::Done => !message.only_says_go_on(),
                Progress::Unbegun | Progress::Merged => false,
            };
            if wants_it {
                self.tell_step(step, message).await?;
            }
        }
        let questions: Vec<_> = steps.iter().filter_map(Step::question).collect();
        self.session.writer.commit(|record| record.pass_on_message(Some(report_message(message, &questions))))
    }

    async fn tell_step(&self, step: &Step, message: &Prompt) -> Result<()> {
        let worker = self.hub.worker(&step.plan.id)?.lock().await;
        if worker.at_rest() {
            worker.recover().await?;
        }
        // A retry may be doing the work for it.
        for attempt in worker.journal.record().role().attempts() {
            let attempt = self.hub.session(attempt)?.lock().await;
            if !attempt.at_rest() {
                self.tell(&attempt, message)?;
            }
        }
        self.tell(&worker, message)
    }

    /// Starts a step from the goal's branch as it is now.
    async fn begin(&self, step: &Step) -> Result<()> {
        let record = self.record();
        let briefing = briefing(&record, &self.goal(), &step.plan.name);
        let job = self.hub.session(&step.plan.id)?.lock().await;
        let mut start = self.tip().await?;
        let mut new_writer = None;
        if let Some(writer) = &step.worker.options().test_writer {
            let writer = self.hub.session(writer)?.lock().await;
            let written = writer.journal.record();
            match written.files().plan() {
                // A crash came between the writer's start and the step's.
                Some(plan) if written.has_begun() => start = plan.start.clone(),
                _ => {
                    writer.writer.commit(|writer| writer.begin_step(&record, start.clone(), briefing.clone()))?;
                    new_writer = Some(writer);
                }
            }
        }
        job.writer.commit(|job| job.begin_step(&record, start, briefing))?;
        new_writer.iter().chain([&job]).for_each(self.launch);
        job.set_credentials(self.credentials.clone());
        self.say(step, &format!("begins; `pxctl attach {}` shows its work", step.plan.id))
    }

    /// Puts a step that has passed on the goal's branch. If the branch has moved, the step is rebased first, and comes
    /// back here once it has been judged and, if need be, repaired there.
    async fn merge(&self, step: &Step) -> Result<()> {
        let worker = self.hub.worker(&step.plan.id)?.lock_at_rest().await?;
        worker.recover().await?;
        let files = worker.own_workspace(&self.credentials.env).await?;
        if worker.current_verdict(&files).await? != step.worker.verdict() {
            return Ok(());
        }
        let change = worker.changeset(&files).await?;
        let tip = self.tip().await?;
        let (result, head) = (change.result.clone(), tip.clone());
        // The last daemon may have moved the branch already.
        let is_there = self.work.workdir.git(move |own| own.repo().is_ancestor(&result, &head)).await?;
        if !is_there && change.start == tip {
            let clashes = migration_clashes(files.repo(), &tip, &change.result).await?;
            if !clashes.is_empty() {
                return halt(&worker, clashes);
            }
            let branch = self.session.branch()?;
            let result = change.result.clone();
            self.work.workdir.git(move |own| own.fast_forward(&branch, &tip, &result)).await?;
        } else if !is_there && worker.begin_rebase(self.hub, self.credentials, Some(tip.to_string())).await? {
            self.wake(&worker)?;
            worker.end_rebase()?;
            return self.say(step, "is judged again, on top of the steps that were merged meanwhile");
        }
        let changed = self.work.workdir.git(move |own| own.repo().changed_files(&change.start, &change.result)).await?;
        self.session.writer.commit(|record| record.close_step(&step.plan.id, report_step(step, &changed)))?;
        self.say(step, "is merged")
    }

    /// Waits until one of these steps has come to rest, or a message has come.
    async fn await_change(&self, working: &[&Step]) -> Result<(), Stop> {
        let sessions = working.iter().map(|step| self.hub.session(step.worker.id())).collect::<Result<Vec<_>>>()?;
        // After a restart, a step's task waits for these.
        sessions.iter().for_each(|session| session.set_credentials(self.credentials.clone()));
        let rested = tokio::select! {
            () = self.work.cancel.cancelled() => return Err(Stop::cancelled()),
            Err(error) = share_waits(self.session, &sessions) => return Err(error.into()),
            () = self.session.journal.until(|record| !record.withdrawable_messages().is_empty()) => None,
            (_, at, _) = select_all(sessions.iter().map(|session| Box::pin(session.rested()))) => Some(working[at]),
        };
        self.session.writer.set_wait(None)?;
        let Some(step) = rested else { return Ok(()) };
        let ended = self.hub.stands_for(&step.plan.id)?;
        let outcome = ended.ending().and_then(|ending| ending.verdict().zip(ending.reason()));
        Ok(outcome.map_or(Ok(()), |(verdict, reason)| self.say(step, &format!("ends {verdict} ({reason})")))?)
    }

    async fn tip(&self) -> Result<CommitId> {
        let branch = format!("refs/heads/{}", self.session.branch()?);
        self.work.workdir.git(move |own| own.repo().resolve(&branch)).await
    }

    fn say(&self, step: &Step, what: &str) -> Result<()> {
        self.session.journal.phase("step", format!("{} {what}", step.plan.name))
    }
}

fn halt(worker: &Locked, clashes: Vec<String>) -> Result<()> {
    let error = Error::new(ErrorKind::Conflict, "two migrations have one number")
        .detail(name_some(clashes))
        .hint(format!("pxctl send {} 'Renumber your migration.'", worker.id()));
    worker.writer.commit(|record| record.end_with(Ending::stopped(error.into())))
}
