//! `worktree.apply_many`: the merge queue. Each job is verified on top of those before it, and becomes one commit.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;

use px_proto::{AppliedMany, ApplyManyParams, Error, ErrorKind, Left, Repaired, Result, SessionId, Verdict};

use super::apply::apply_for;
use super::caller::Caller;
use super::rebase::rebase_for;
use crate::session::{ApplyOutcome, Handle, Hub, REPAIRED, queue};
use crate::state::{Ending, Record};
use crate::store::Filter;
use px_workspace::git::Destination;

const MAX_JOBS: usize = 1_000;

pub async fn apply_many(caller: Caller, params: ApplyManyParams) -> Result<AppliedMany> {
    let ids = choose(&caller, &params).await?;
    let destinations = destinations(&caller, &ids).await;
    let mut queue = Queue { caller: &caller, params: &params, destinations, result: AppliedMany::default() };
    for id in ids {
        let outcome = queue.apply(&id).await;
        queue.note(id, outcome);
    }
    // Repairs come last, so that each is made on all that could be applied as it was.
    if params.repair {
        for left in std::mem::take(&mut queue.result.left) {
            if !left.repairable {
                queue.result.left.push(left);
                continue;
            }
            let outcome = queue.repair(&left.id).await;
            queue.note(left.id, outcome);
        }
    }
    Ok(queue.result)
}

/// The jobs to try, in order.
async fn choose(caller: &Caller, params: &ApplyManyParams) -> Result<Vec<SessionId>> {
    let hub = &caller.hub;
    if params.ids.is_empty() == params.cwd.is_none() || params.ids.len() > MAX_JOBS {
        return Err(Error::usage("say which jobs to apply").hint(format!("give `cwd`, or up to {MAX_JOBS} `ids`")));
    }
    match caller.repo_root(params.cwd.clone()).await? {
        Some(repo) => passed_jobs(hub, repo, params.proven),
        None => leaders_first(hub, &params.ids),
    }
}

/// A repository's jobs that have passed and wait to be applied, oldest first.
fn passed_jobs(hub: &Hub, repo: PathBuf, only_proven: bool) -> Result<Vec<SessionId>> {
    let mut ids = Vec::new();
    for job in hub.services.store.records(&Filter { repo: Some(repo), ..Filter::default() })?.iter().rev() {
        let worker = hub.stands_for(job.id())?;
        if queue::waits(job, &worker) && (!only_proven || queue::is_proven(&worker)) {
            ids.push(job.id().clone());
        }
    }
    Ok(ids)
}

/// The named jobs in their order, except that each comes after the one that it follows.
fn leaders_first(hub: &Hub, ids: &[SessionId]) -> Result<Vec<SessionId>> {
    let named = ids.iter().map(|id| hub.services.store.resolve(id)).collect::<Result<Vec<_>>>()?;
    let named_leader = |id: &SessionId| leader(hub, id).filter(|leader| named.contains(leader));
    let mut ordered = Vec::new();
    for id in &named {
        let chain = std::iter::successors(Some(id.clone()), named_leader);
        let unlisted: Vec<_> = chain.take_while(|id| !ordered.contains(id)).collect();
        ordered.extend(unlisted.into_iter().rev());
    }
    Ok(ordered)
}

/// What each job's checkout is on as the queue begins. The whole queue goes there.
async fn destinations(caller: &Caller, ids: &[SessionId]) -> HashMap<PathBuf, Result<Destination>> {
    let mut destinations = HashMap::new();
    for job in ids.iter().filter_map(|id| caller.hub.worker(id).ok()) {
        let checkout = job.journal.read(|record| record.repo().to_owned());
        if let Entry::Vacant(entry) = destinations.entry(checkout) {
            entry.insert(job.current_destination(&caller.client.env).await);
        }
    }
    destinations
}

/// The job whose result this one started from.
fn leader(hub: &Hub, id: &SessionId) -> Option<SessionId> {
    hub.stands_for(id).ok()?.followed().cloned()
}

struct Queue<'a> {
    caller: &'a Caller,
    params: &'a ApplyManyParams,
    destinations: HashMap<PathBuf, Result<Destination>>,
    result: AppliedMany,
}

impl Queue<'_> {
    async fn apply(&self, id: &SessionId) -> Result<ApplyOutcome> {
        self.require_wanted()?;
        if let Some(leader) = self.left_leader(id).filter(|leader| leader.repairable) {
            let error =
                Error::new(ErrorKind::Conflict, format!("it builds on job {}, which is not applied", leader.id));
            return Ok(ApplyOutcome::NeedsRebase(error.hint("repair both")));
        }
        let session = self.caller.hub.worker(id)?.lock_at_rest().await?;
        let record = session.journal.record();
        self.require_chosen(id, &record)?;
        apply_for(self.caller, &session, &self.destination(&record)?, self.params.force, None).await
    }

    /// What has been applied since may be all that the job lacked, so it is tried once more before any turn is paid for.
    async fn repair(&mut self, id: &SessionId) -> Result<ApplyOutcome> {
        let outcome = self.apply(id).await?;
        if self.left_leader(id).is_some() || !matches!(outcome, ApplyOutcome::NeedsRebase(_)) {
            return Ok(outcome);
        }
        let session = self.caller.hub.worker(id)?;
        let before = session.journal.record();
        let onto = self.onto(&session, &before).await?;
        rebase_for(self.caller, &session.lock_at_rest().await?, onto, false).await?;
        self.await_repair(id, &session).await?;

        let after = session.journal.record();
        self.result.repaired.push(Repaired { id: id.clone(), what: describe_repair(&before, &after) });
        // A repair that makes a pass a review is for a person to read.
        let was_the_same =
            queue::last_judged(&before).and_then(Ending::reason) == after.ending().and_then(Ending::reason);
        if after.verdict() != Some(Verdict::Passed) && !was_the_same {
            let verdict = after.verdict().map_or("gone", Verdict::as_str);
            let message = format!("after its rebase, its verdict is {verdict}");
            return Err(Error::new(ErrorKind::Conflict, message).hint(format!("`pxctl show {id}` says why")));
        }
        self.apply(id).await
    }

    /// What to rebase onto. None is the checkout, which will do unless the user has switched to another branch.
    async fn onto(&self, session: &Handle, record: &Record) -> Result<Option<String>> {
        let destination = self.destination(record)?;
        let has_switched = session.current_destination(&self.caller.client.env).await? != destination;
        Ok(has_switched.then(|| destination.reference()))
    }

    async fn await_repair(&self, id: &SessionId, session: &Handle) -> Result<()> {
        tokio::select! {
            () = session.rested() => {}
            () = session.journal.until(|record| record.question().is_some()) => {
                let error = Error::new(ErrorKind::Busy, "its repair has a question for you");
                return Err(error.hint(format!("`pxctl attach {id}` asks it")));
            }
            () = self.caller.hub.shutdown.cancelled() => {}
            () = self.caller.connection.lines.closed() => {}
        }
        self.require_wanted()
    }

    fn destination(&self, job: &Record) -> Result<Destination> {
        let found = self.destinations.get(job.repo()).cloned();
        found.unwrap_or_else(|| Err(Error::new(ErrorKind::NotFound, "its checkout was not found").hint("apply again")))
    }

    fn left_leader(&self, id: &SessionId) -> Option<&Left> {
        let leader = leader(&self.caller.hub, id)?;
        self.result.left.iter().find(|left| left.id == leader)
    }

    /// Fails for a job that the user would not have taken, had they looked.
    fn require_chosen(&self, id: &SessionId, job: &Record) -> Result<()> {
        if self.params.proven && !queue::is_proven(job) {
            return Err(Error::usage("no test proves its change").hint("leave out --proven to take it"));
        }
        let is_named = !self.params.ids.is_empty();
        match queue::objection(job) {
            Some(objection) if !is_named && !self.params.force => Err(Error::usage("a second opinion objects to it")
                .detail(objection)
                .hint(format!("read `pxctl diff {id}`; `pxctl apply {id}` takes it as it is"))),
            _ => Ok(()),
        }
    }

    fn require_wanted(&self) -> Result<()> {
        if self.caller.hub.shutdown.is_cancelled() || self.caller.connection.lines.is_closed() {
            return Err(Error::new(ErrorKind::Busy, "the queue was stopped before it was applied").hint("apply again"));
        }
        Ok(())
    }

    fn note(&mut self, id: SessionId, outcome: Result<ApplyOutcome>) {
        let (Error { message, detail, hint, .. }, repairable) = match outcome {
            Ok(ApplyOutcome::Applied(applied)) => {
                self.result.branch = applied.branch;
                return self.result.applied.push(id);
            }
            Ok(ApplyOutcome::AlreadyThere) => return self.result.applied.push(id),
            Ok(ApplyOutcome::NeedsRebase(error)) => (error, true),
            Err(error) => (error, false),
        };
        let message = message.replace(", so nothing was applied", "");
        let why = detail.map_or(message.clone(), |detail| format!("{message}\n{detail}"));
        self.result.left.push(Left { id, why, hint, repairable });
    }
}

fn describe_repair(before: &Record, after: &Record) -> String {
    if after.cursor().turns == before.cursor().turns {
        return "it was rebased, with no model turn".into();
    }
    let notes = after.ending().into_iter().flat_map(|ending| &ending.notes);
    let notes: Vec<_> = notes.filter_map(|note| note.strip_prefix(REPAIRED)).map(str::trim).collect();
    if notes.is_empty() { "it was rebased, and the model did not get it to pass".into() } else { notes.join("\n") }
}
