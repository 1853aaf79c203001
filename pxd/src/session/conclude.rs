//! Brings a session to rest: commits its work, whatever the verdict, and tells whoever should know.

use px_proto::{Error, Event, Kind, Result, Verdict};
use tokio_util::sync::CancellationToken;

use super::apply::{ApplyOptions, ApplyOutcome, apply};
use super::close::close_files;
use super::handle::Locked;
use super::registry::Hub;
use super::{attempts, children, notify, repair, retry, test_first, view};
use crate::state::{Ending, Options, Record, Role, Stop, StopReason};
use crate::store::attachment;
use px_base::env::Env;
use px_workspace::task::cancelling_on;

pub async fn conclude(hub: &Hub, session: &Locked, ended: Result<Ending, Stop>, cancel: &CancellationToken) {
    let record = session.journal.record();
    let env = session.environment();
    let mut ending = match ended {
        Ok(ending) => ending,
        Err(stop) => end_stopped(hub, session, blame_disk(hub, stop)).await,
    };
    if let Err(error) = repair::review(session, &env, &mut ending).await {
        ending = failed(hub, error);
    }
    // A verdict is about a branch, so with no branch there is none. An earlier error says more than this one.
    if let Err(error) = close_files(session, &env, &mut ending).await
        && ending.error().is_none()
    {
        ending = failed(hub, error);
    }
    if let Ok(Some(note)) = test_first::missing_tests(hub, &record)
        && ending.judged().is_some()
        && !ending.notes.contains(&note)
    {
        ending.notes.push(note);
    }
    ending.notes.extend(session.save_overwritten_edits(&env).await);
    let winner = record.role().winner().and_then(|winner| hub.stands_for(winner).ok());
    let verdict = winner.map_or(ending.verdict(), |winner| winner.verdict());
    let asked = options_asked(hub, &record);
    if asked.apply && verdict == Some(Verdict::Passed) {
        ending = match apply_result(hub, session, ending, &asked, &env, cancel).await {
            Ok(ending) => ending,
            // The record stays as it is, and the next daemon applies the result.
            Err(_) if hub.shutdown.is_cancelled() => return,
            Err(error) => failed(hub, error),
        };
    }
    rest(hub, session, ending);
    if record.kind() == Kind::Run {
        notify::now(hub, session, env);
    }
}

/// Stores the ending, and tells the watchers.
pub fn rest(hub: &Hub, session: &Locked, ending: Ending) {
    tracing::info!(session = %session.id(), verdict = ?ending.verdict(), reason = ?ending.reason(), "at rest");
    let stored = session.writer.commit(|record| {
        record.rest(ending);
        let described =
            view::describe(hub, record, 0).inspect_err(|error| tracing::warn!(%error, "no view of a session"));
        described.ok().map(|session| Event::Rested { session: Box::new(session) })
    });
    session.resources.lock().unsaved = stored.is_err();
    if let Err(error) = stored {
        tracing::error!(%error, "the end of a session was not stored");
        session.writer.change_unsaved(|record| record.rest(failed(hub, error)));
    } else if let Err(error) = hub.services.store.detach(session.id(), attachment::ENVIRONMENT) {
        tracing::warn!(%error, "the environment of a session at rest is still stored");
    }
}

async fn end_stopped(hub: &Hub, session: &Locked, stop: Stop) -> Ending {
    let record = session.journal.record();
    if let Err(error) = stop_children(hub, session, &stop).await {
        tracing::warn!(%error, "a job's children were not all stopped");
    }
    match record.ending() {
        // The stop was a retry's. The job's own attempt had ended before it.
        Some(own) if retry::under_way(&record) => own.clone(),
        _ if stop.reason.refuses() && !has_worked(hub, &record) => Ending::refused(stop.into()),
        _ => Ending::stopped(stop),
    }
}

/// Whether the model has had a turn, or a step of the goal has begun.
fn has_worked(hub: &Hub, record: &Record) -> bool {
    let mut steps = record.role().goal().into_iter().flat_map(|goal| &goal.steps);
    record.cursor().turns > 0 || steps.any(|step| hub.stands_for(&step.id).map_or(true, |step| step.has_begun()))
}

/// Children stop for the same reason as their job, and one attempt then stands for it.
async fn stop_children(hub: &Hub, job: &Locked, stop: &Stop) -> Result<()> {
    let record = job.journal.record();
    let workers = record.children().map(|child| hub.worker(child)).collect::<Result<Vec<_>>>()?;
    children::stop(&workers, stop).await;
    let best = match record.role() {
        Role::Lead { .. } => attempts::best_stopped(&attempts::of(hub, job)?, stop.reason),
        _ if retry::under_way(&record) => attempts::best(&retry::tried(hub, job)?).map(|best| best.id().clone()),
        _ => None,
    };
    best.map_or(Ok(()), |best| job.writer.commit(|record| record.choose_winner(best)))
}

/// An attempt that is continued in its job's place does as the job was asked to.
fn options_asked(hub: &Hub, record: &Record) -> Options {
    let job = record.role().parent().and_then(|job| hub.services.store.record(job).ok());
    let ended_job = job.as_ref().filter(|job| job.at_rest() && job.role().winner() == Some(record.id()));
    ended_job.unwrap_or(record).options().clone()
}

/// Applies a job's result, which may be its winner's. The ending of the one that did the work says why if that failed.
async fn apply_result(
    hub: &Hub,
    job: &Locked,
    ending: Ending,
    asked: &Options,
    env: &Env,
    cancel: &CancellationToken,
) -> Result<Ending> {
    job.writer.commit(|record| record.end_with(ending.clone()))?;
    job.journal.phase("apply", "")?;
    let winner = match job.journal.record().role().winner() {
        Some(winner) => Some(hub.session(winner)?.lock().await),
        None => None,
    };
    let worker = winner.as_ref().unwrap_or(job);
    // The last daemon may have got as far as applying it.
    if !worker.journal.read(|record| record.files().applied()) {
        // A cancel goes to the winner once there is one, and an earlier cancel went to the job.
        let own = winner.as_ref().map_or(cancel.clone(), Locked::new_cancel_token);
        let destination = match &asked.apply_to {
            Some(destination) => destination.clone(),
            None => worker.current_destination(env).await?,
        };
        let options = ApplyOptions { env, destination: &destination, force: false, message: None, cancel: &own };
        let applied = cancelling_on(cancel.cancelled(), &own, apply(hub, worker, &options)).await;
        match applied.and_then(ApplyOutcome::into_result) {
            Ok(_) => {}
            Err(error) if hub.shutdown.is_cancelled() => return Err(error),
            Err(error) => worker.writer.commit(|record| record.note_apply_error(error))?,
        }
    }
    Ok(job.journal.read(|record| record.ending().cloned()).unwrap_or(ending))
}

fn blame_disk(hub: &Hub, stop: Stop) -> Stop {
    match stop.reason {
        StopReason::Error | StopReason::Storage => hub.services.home.blame_disk(*stop.error).into(),
        _ => stop,
    }
}

fn failed(hub: &Hub, error: Error) -> Ending {
    Ending::stopped(blame_disk(hub, error.into()))
}
