//! The task that takes a session to its next rest. Every stage can be repeated after a restart.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use futures_util::FutureExt;
use px_proto::{Error, ErrorKind};
use tokio_util::sync::CancellationToken;

use super::baseline::with_baseline;
use super::conclude::conclude;
use super::handle::{Locked, Owner};
use super::registry::Hub;
use super::{admit, attempts, goal, notify, output, planner, rebase, retry, test_first};
use crate::agent;
use crate::config::settings::Settings;
use crate::model::credentials::Credentials;
use crate::state::{Ending, Record, Stop, StopReason};

/// Starts the task. Every session that is not at rest has one.
pub fn launch(hub: &Arc<Hub>, session: &Locked) {
    let cancel = session.new_cancel_token();
    if session.journal.read(Record::cancelling) {
        cancel.cancel();
    }
    let session = session.owner_for_task();
    let hub = hub.clone();
    hub.tasks.clone().spawn(async move {
        tokio::select! {
            () = drive(&hub, &session, &cancel) => {}
            () = notify::when_needed(&hub, &session) => {}
        }
    });
}

async fn drive(hub: &Arc<Hub>, session: &Owner, cancel: &CancellationToken) {
    loop {
        let ended = match AssertUnwindSafe(work(hub, session, cancel)).catch_unwind().await {
            // The record stays as it is, for the next daemon to go on from.
            Ok(Err(_)) if hub.shutdown.is_cancelled() => return,
            Ok(Err(_)) if cancel.is_cancelled() => Err(session.interruption()),
            Ok(ended) => ended,
            Err(_) => {
                Err(Error::new(ErrorKind::Other, "px hit a bug").hint("`pxctl daemon logs` has the details").into())
            }
        };
        let locked = session.handle().lock().await;
        // A message that came during the last turn still has to be answered.
        let unheard = ended.is_ok() && session.journal.read(has_message);
        if unheard && locked.writer.commit(Record::resume).is_ok() {
            continue;
        }
        return conclude(hub, &locked, ended, cancel).await;
    }
}

/// A goal keeps its own text in its inbox, as it takes no turn.
fn has_message(record: &Record) -> bool {
    if record.role().goal().is_some() { !record.withdrawable_messages().is_empty() } else { !record.inbox().is_empty() }
}

async fn work(hub: &Arc<Hub>, session: &Owner, cancel: &CancellationToken) -> Result<Ending, Stop> {
    let began = Instant::now();
    let credentials = Stop::unless_cancelled(cancel, admit::credentials(hub, session)).await??;
    Stop::unless_cancelled(cancel, admit::predecessor(hub, session)).await??;
    let mut own = attempt(hub, session, &credentials, cancel, began).await;
    while own.is_ok() && planner::send_back_faulty_plan(session)? {
        own = attempt(hub, session, &credentials, cancel, began).await;
    }
    retry::retry(hub, session, own, &credentials, cancel, |attempt| launch(hub, attempt)).await
}

async fn attempt(
    hub: &Arc<Hub>,
    session: &Owner,
    credentials: &Credentials,
    cancel: &CancellationToken,
    began: Instant,
) -> Result<Ending, Stop> {
    let record = session.journal.record();
    if let Some(ending) = record.ending() {
        session.writer.set_wait(None)?;
        return Ok(ending.clone());
    }
    if record.role().goal().is_some() {
        return Box::pin(goal::run(hub, session, credentials, cancel, &|child| launch(hub, child))).await;
    }
    test_first::write_tests(hub, session, credentials, cancel, |writer| launch(hub, writer)).await?;
    if record.role().is_lead() {
        return attempts::race(hub, session, credentials, cancel).await;
    }
    loop {
        let settings = Settings::load(&hub.services.home)?;
        let _slot = Stop::unless_cancelled(cancel, admit::slot(hub, session, &settings)).await??;
        // The settings may have changed during a long wait. A slip in them now should not cost the whole queue.
        let settings = Settings::load(&hub.services.home).unwrap_or(settings);
        let work = session.open_work(settings, credentials, cancel).await?;
        let model = async {
            if let Some(ending) = rebase::judge_rebased(session, &work).await? {
                return Ok(ending);
            }
            Stop::unless_cancelled(cancel, admit::cache(hub, &work, began)).await??;
            test_first::adopt_tests(hub, &work).await?;
            planner::plan_first(hub, session, credentials, cancel).await?;
            agent::warn_of_unread_instructions(&work)?;
            tokio::select! {
                ended = agent::run(&work) => ended,
                never = output::report(&work) => match never {},
            }
        };
        match with_baseline(hub, &work, &credentials.env, Box::pin(model)).await? {
            Err(stop) if stop.reason == StopReason::Peak => {}
            ended => return ended,
        }
    }
}
