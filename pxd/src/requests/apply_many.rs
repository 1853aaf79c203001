//! `worktree.apply_many`: the merge queue. Each job is verified on top of those before it, and becomes one commit.

use px_proto::{AppliedMany, ApplyManyParams, Error, ErrorKind, Left, RebaseParams, Result, SessionId, Verdict};

use super::apply::apply_for;
use super::caller::Caller;
use super::rebase::rebase;
use crate::session::{ApplyOutcome, Hub, describe};
use crate::state::Record;
use crate::store::Filter;
use px_workspace::git::Repo;
use px_workspace::task::blocking;

const MAX_JOBS: usize = 1_000;

pub async fn apply_many(caller: Caller, params: ApplyManyParams) -> Result<AppliedMany> {
    let mut queue = Queue { caller: &caller, params: &params, result: AppliedMany::default() };
    for id in choose(&caller, &params).await? {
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
    if let Some(repo) = caller.repo_root(params.cwd.clone()).await? {
        let mut ids = Vec::new();
        for job in hub.services.store.records(&Filter { repo: Some(repo), ..Filter::default() })?.iter().rev() {
            let worker = job.role().winner().map_or(Ok(job.clone()), |winner| hub.services.store.record(winner))?;
            let waiting =
                worker.files().worktree().is_some_and(|worktree| !worktree.applied) && worker.pull_request().is_none();
            let passed = job.at_rest() && worker.at_rest() && worker.verdict() == Some(Verdict::Passed);
            ids.extend((waiting && passed && (!params.proven || is_proven(hub, &worker))).then(|| job.id().clone()));
        }
        return Ok(ids);
    }
    let named = params.ids.iter().map(|id| hub.services.store.resolve(id)).collect::<Result<Vec<_>>>()?;
    let mut ordered = Vec::new();
    for id in &named {
        let earlier = |id: &SessionId| predecessor(hub, id).filter(|earlier| named.contains(earlier));
        let chain: Vec<_> =
            std::iter::successors(Some(id.clone()), earlier).take_while(|id| !ordered.contains(id)).collect();
        ordered.extend(chain.into_iter().rev());
    }
    Ok(ordered)
}

/// The job whose result this one started from.
fn predecessor(hub: &Hub, id: &SessionId) -> Option<SessionId> {
    hub.worker(id).ok()?.journal.read(|record| record.followed().cloned())
}

fn is_proven(hub: &Hub, job: &Record) -> bool {
    describe(hub, job, 0).is_ok_and(|job| job.proof.is_some_and(|proof| proof.is_proven()))
}

struct Queue<'a> {
    caller: &'a Caller,
    params: &'a ApplyManyParams,
    result: AppliedMany,
}

impl Queue<'_> {
    async fn apply(&self, id: &SessionId) -> Result<ApplyOutcome> {
        let hub = &self.caller.hub;
        self.require_wanted()?;
        if let Some(earlier) = self.missing_predecessor(id).await? {
            let error = Error::new(ErrorKind::Conflict, format!("it builds on job {earlier}, which is not applied"))
                .hint(format!("apply that one first, or take this one alone with `pxctl apply {id}`"));
            let waits_for_repair = self.result.left.iter().any(|left| left.id == earlier && left.repairable);
            return if waits_for_repair { Ok(ApplyOutcome::NeedsRebase(error)) } else { Err(error) };
        }
        let session = hub.worker(id)?.lock_at_rest().await?;
        if self.params.proven && !is_proven(hub, &session.journal.record()) {
            return Err(Error::usage("no test proves its change").hint("leave out --proven to take it"));
        }
        apply_for(self.caller, &session, self.params.force, None).await
    }

    /// The job that this one started from, unless px has applied it or the user has merged it.
    async fn missing_predecessor(&self, id: &SessionId) -> Result<Option<SessionId>> {
        let hub = &self.caller.hub;
        let worker = hub.worker(id)?;
        let job = worker.journal.record();
        let (Some(earlier), Some(change)) = (predecessor(hub, id), job.files().changeset()) else { return Ok(None) };
        let files = hub.worker(&earlier)?.journal.read(|record| record.files().clone());
        if files.applied() || files.worktree().is_some_and(|worktree| worktree.last_applied.is_some()) {
            return Ok(None);
        }
        let env = self.caller.client.env.clone();
        let merged = blocking(move || change.start_is_applied(&Repo::discover(job.repo(), &env)?, &worker.folder()));
        Ok((!merged.await?).then_some(earlier))
    }

    /// What has been applied since may be all that the job lacked, so it is tried once more before any turn is paid for.
    async fn repair(&self, id: &SessionId) -> Result<ApplyOutcome> {
        let hub = &self.caller.hub;
        let outcome = self.apply(id).await?;
        let waits = predecessor(hub, id).is_some_and(|earlier| self.result.left.iter().any(|left| left.id == earlier));
        if waits || !matches!(outcome, ApplyOutcome::NeedsRebase(_)) {
            return Ok(outcome);
        }
        let session = hub.worker(id)?;
        let was = session.journal.read(Record::verdict);
        rebase(self.caller.clone(), RebaseParams { id: id.clone(), onto: None, detach: false }).await?;
        tokio::select! {
            () = session.rested() => {}
            () = session.journal.until(|record| record.question().is_some()) => {
                let error = Error::new(ErrorKind::Busy, "its repair has a question for you");
                return Err(error.hint(format!("`pxctl attach {id}` asks it")));
            }
            () = hub.shutdown.cancelled() => {}
            () = self.caller.connection.lines.closed() => {}
        }
        self.require_wanted()?;
        // A repair that makes a pass a review is for a person to read.
        let now = session.journal.read(Record::verdict);
        if now != Some(Verdict::Passed) && now != was {
            let message = format!("after its rebase, its verdict is {}", now.map_or("gone", Verdict::as_str));
            return Err(Error::new(ErrorKind::Conflict, message).hint(format!("`pxctl show {id}` says why")));
        }
        self.apply(id).await
    }

    fn require_wanted(&self) -> Result<()> {
        if self.caller.hub.shutdown.is_cancelled() || self.caller.connection.lines.is_closed() {
            return Err(Error::new(ErrorKind::Busy, "the queue was stopped before it was applied").hint("apply again"));
        }
        Ok(())
    }

    fn note(&mut self, id: SessionId, outcome: Result<ApplyOutcome>) {
        let (Error { message, detail, hint, .. }, repairable) = match outcome {
            Ok(ApplyOutcome::Applied(_) | ApplyOutcome::AlreadyThere) => return self.result.applied.push(id),
            Ok(ApplyOutcome::NeedsRebase(error)) => (error, true),
            Err(error) => (error, false),
        };
        let message = message.replace(", so nothing was applied", "");
        let why = detail.map_or(message.clone(), |detail| format!("{message}\n{detail}"));
        self.result.left.push(Left { id, why, hint, repairable });
    }
}
