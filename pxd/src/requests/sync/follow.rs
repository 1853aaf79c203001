//! Takes a job that has an issue or a pull request one step further.

use px_proto::{ErrorKind, Result, SessionId, SyncKind};
use px_workspace::forge::RequestState;
use px_workspace::forge::github::Pull;
use tokio::task::block_in_place;

use super::Pass;
use super::report::has_news;
use crate::state::{Record, Stop};
use crate::store::Filter;

/// A job, with the place on the forge where its conversation goes on.
pub struct Job {
    pub id: SessionId,
    /// Its pull request's number, or else its issue's.
    pub number: u64,
    pub pull: Option<Pull>,
}

impl Pass {
    pub(super) async fn follow_jobs(&mut self) -> Result<()> {
        let hub = self.caller.hub.clone();
        let filter = Filter { repo: Some(self.repo.root().into()), ..Filter::default() };
        for job in block_in_place(|| hub.services.store.records(&filter))?.iter().rev() {
            let record = hub.worker(job.id())?.journal.record();
            let pull = self.pull_of(&record);
            let Some(number) = pull.or(self.issue_of(job)) else { continue };
            // A job that was discarded has nothing left to answer with.
            if !record.thread().closed && !record.files().applied() && record.root().is_ok() {
                let handled = self.follow(job.id(), number, pull.is_some()).await;
                self.carry_on(number, Some(job.id()), handled)?;
            }
        }
        Ok(())
    }

    async fn follow(&mut self, id: &SessionId, number: u64, has_pull: bool) -> Result<()> {
        let pull = if has_pull { Some(self.ask(|github| github.pull(number))?) } else { None };
        let job = Job { id: id.clone(), number, pull };
        let state = match &job.pull {
            Some(pull) => pull.state(),
            None => self.issue_state(number)?,
        };
        if state != RequestState::Open {
            return self.close(&job, state != RequestState::Closed).await;
        }
        let Ok(session) = self.caller.hub.worker(id)?.lock_at_rest().await else { return Ok(()) };
        // The job may have come to rest just now, with one of its retries standing for it.
        if self.caller.hub.worker(id)?.id() != session.id() {
            return Ok(());
        }
        if session.journal.read(has_news) {
            self.report(&job, &session).await
        } else {
            self.relay(&job, &session).await
        }
    }

    fn issue_state(&self, number: u64) -> Result<RequestState> {
        match self.ask(|github| github.issue(number)) {
            Ok(issue) if issue.state == "open" => Ok(RequestState::Open),
            Ok(_) => Ok(RequestState::Closed),
            // It was deleted, unless the whole repository is out of this login's reach.
            Err(error) if error.kind == ErrorKind::NotFound => {
                self.ask(|github| github.default_branch()).map(|_| RequestState::Closed)
            }
            Err(error) => Err(error),
        }
    }

    async fn close(&mut self, job: &Job, merged: bool) -> Result<()> {
        if !self.dry_run {
            let hub = &self.caller.hub;
            hub.worker(&job.id)?.interrupt(Stop::cancelled()).await;
            hub.worker(&job.id)?.lock_at_rest().await?.writer.commit(|record| record.close_thread(merged))?;
        }
        if merged {
            self.note(job.number, SyncKind::Merged, Some(&job.id), "the job counts as applied");
        } else {
            self.note(job.number, SyncKind::Closed, Some(&job.id), "the job is stopped");
        }
        Ok(())
    }

    /// The number of the session's pull request, if that is in this repository.
    fn pull_of(&self, record: &Record) -> Option<u64> {
        let url = record.pull_request()?.to_lowercase();
        let (_, number) = url.split_once(&format!("/{}/pull/", self.github.project.path.to_lowercase()))?;
        number.parse().ok()
    }
}
