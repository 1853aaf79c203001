//! The task that takes a session to its next rest. Every stage can be repeated after a restart.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use futures_util::FutureExt;
use px_proto::{Error, ErrorKind, Event, Result};
use tokio_util::sync::CancellationToken;

use super::{Hub, Live, admit, bench, children, conclude, notify};
use crate::agent;
use crate::config::settings::Settings;
use crate::model::credentials::Credentials;
use crate::store::Exchange;
use crate::work::{Change, Stop, StopReason};

pub fn launch(hub: &Arc<Hub>, live: &Arc<Live>) {
    live.held.lock().launched = true;
    let (cancel, hub, live) = (live.arm(hub), hub.clone(), live.clone());
    if live.journal.read(|record| record.job.cancelled) {
        cancel.cancel();
    }
    hub.tasks.clone().spawn(async move {
        tokio::select! {
            () = drive(&hub, &live, &cancel) => {}
            () = notify::when_needed(&hub, &live) => {}
        }
    });
}

/// Cancels the session's work, and returns once it is at rest or the daemon is stopping.
/// One that has no task, such as an attempt that has not been started, ends with `stop`.
pub async fn interrupt(hub: &Hub, live: &Live, stop: Stop) {
    let note = |change: &mut Change| {
        change.job.cancelled = !change.state.at_rest();
        change.make_durable();
    };
    // A full disk is no reason to refuse.
    if !live.at_rest()
        && let Err(error) = live.journal.commit(note)
    {
        tracing::warn!(%error, "a cancel was not stored");
    }
    live.cancel();
    let gate = live.gate.lock().await;
    // A `send` may have had the gate, and started new work.
    live.cancel();
    if live.at_rest() {
        live.release().await;
    } else if !live.has_task() {
        Box::pin(conclude::conclude(hub, live, Some(stop))).await;
    }
    drop(gate);
    hub.shutdown.run_until_cancelled(live.rested()).await;
}

async fn drive(hub: &Arc<Hub>, live: &Live, cancel: &CancellationToken) {
    loop {
        let ended = match AssertUnwindSafe(work(hub, live, cancel)).catch_unwind().await {
            // The record stays as it is, for the next daemon to go on from.
            Ok(Err(_)) if hub.shutdown.is_cancelled() => return,
            Ok(Err(_)) if cancel.is_cancelled() => Err(Stop::cancelled()),
            Ok(ended) => ended,
            Err(_) => {
                Err(Error::new(ErrorKind::Other, "px hit a bug").hint("`pxctl daemon logs` has the details").into())
            }
        };
        let _gate = live.gate.lock().await;
        // A message that came during the last turn still has to be answered.
        let unheard = ended.is_ok() && live.journal.read(|record| !record.inbox.is_empty());
        if unheard && live.journal.commit(reopen).is_ok() {
            continue;
        }
        return conclude::conclude(hub, live, ended.err()).await;
    }
}

fn reopen(change: &mut Change) {
    change.outcome = None;
    change.exchange = Exchange::default();
}

/// Works until the record has its outcome.
async fn work(hub: &Arc<Hub>, live: &Live, cancel: &CancellationToken) -> Result<(), Stop> {
    let (journal, began) = (&live.journal, Instant::now());
    let credentials = Stop::unless_cancelled(cancel, admit::credentials(hub, live)).await??;
    Stop::unless_cancelled(cancel, admit::predecessor(hub, live)).await??;
    if journal.read(|record| record.job.winner.is_some()) {
        return Ok(());
    }
    if journal.read(|record| !record.job.attempts.is_empty()) {
        return children::race(hub, live, &credentials, cancel).await;
    }
    loop {
        let settings = Settings::load(&hub.services.home)?;
        let _slot = Stop::unless_cancelled(cancel, admit::slot(hub, live, &settings)).await??;
        // They may have changed during a long wait. A slip in them now should not cost the whole queue.
        let settings = Settings::load(&hub.services.home).unwrap_or(settings);
        let work = bench::open_work(hub, live, settings, &credentials, cancel).await?;
        Stop::unless_cancelled(cancel, admit::cache(hub, &work, began)).await??;
        plan_first(hub, live, &credentials, cancel).await?;
        match agent::run(&work).await {
            Err(stop) if stop.reason == StopReason::Peak => {}
            ended => return ended,
        }
    }
}

/// Lets a planner look round the worktree, and hands its plan on with the task.
async fn plan_first(
    hub: &Arc<Hub>,
    live: &Live,
    credentials: &Credentials,
    cancel: &CancellationToken,
) -> Result<(), Stop> {
    let record = live.journal.record();
    let Some(planner) = &record.job.planner else { return Ok(()) };
    let planner = hub.session(planner)?;
    live.journal.phase("plan", format!("session {}", planner.journal.id))?;
    if planner.journal.read(|planner| planner.outcome.is_none()) {
        planner.journal.commit(|change| {
            change.worktree = record.worktree;
            change.start_tree = record.start_tree;
        })?;
    }
    children::run(hub, live, &planner, credentials, cancel).await?;
    live.journal.set_running()?;

    let outcome = planner.journal.read(|planner| planner.outcome.clone()).unwrap_or_default();
    live.journal.commit(|change| {
        change.job.planner = None;
        // Without a plan the run can still try. If money or the service was the trouble, it will soon stop too.
        if outcome.verdict.is_some() || outcome.error.is_some() {
            change.emit(Event::Notice { text: format!("going on without a plan: {}", outcome.summary), hint: None });
        } else {
            change.cursor.notes.push(format!("A planner has read the code and suggests:\n{}", outcome.summary));
            change.emit(Event::Text { text: format!("{}\n", outcome.summary) });
        }
    })?;
    Ok(())
}
