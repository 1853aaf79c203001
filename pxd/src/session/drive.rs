//! The task that takes a session to its next rest. Every stage can be repeated after a restart.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use futures_util::FutureExt;
use px_proto::{Error, ErrorKind, Event, Result};
use tokio_util::sync::CancellationToken;

use super::{Hub, Live, admit, bench, children, conclude};
use crate::agent::{self, Rest};
use crate::credentials::Credentials;
use crate::settings::Settings;
use crate::store::Exchange;
use crate::work::Stop;

pub fn launch(hub: &Arc<Hub>, live: &Arc<Live>) {
    live.held.lock().launched = true;
    let (cancel, hub, live) = (live.arm(hub), hub.clone(), live.clone());
    hub.tasks.clone().spawn(async move {
        tokio::select! {
            () = drive(&hub, &live, &cancel) => {}
            () = conclude::notify_when_needed(&hub, &live) => {}
        }
    });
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
        let reopened = || live.journal.commit(|change| (change.outcome, change.exchange) = (None, Exchange::default()));
        if !unheard || reopened().is_err() {
            return conclude::conclude(hub, live, ended.err()).await;
        }
    }
}

/// Works until the record has its outcome.
async fn work(hub: &Arc<Hub>, live: &Live, cancel: &CancellationToken) -> Result<(), Stop> {
    let (journal, began) = (&live.journal, Instant::now());
    let credentials = Stop::unless_cancelled(cancel, admit::credentials(hub, live)).await??;
    Stop::unless_cancelled(cancel, admit::predecessor(hub, live)).await??;
    if journal.read(|record| !record.job.attempts.is_empty()) {
        return children::race(hub, live, &credentials, cancel).await;
    }
    loop {
        let settings = Settings::load(&hub.services.home)?;
        let _slot = Stop::unless_cancelled(cancel, admit::slot(hub, live, &settings)).await??;
        let work = bench::open_work(hub, live, settings, &credentials, cancel).await?;
        Stop::unless_cancelled(cancel, admit::cache(hub, &work, began)).await??;
        plan_first(hub, live, &credentials, cancel).await?;
        match agent::run(&work).await? {
            Rest::Done => return Ok(()),
            Rest::Paused => {}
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
        planner.journal.commit(|change| (change.worktree, change.start_tree) = (record.worktree, record.start_tree))?;
    }
    children::start(hub, &planner, credentials);
    children::wait(hub, std::slice::from_ref(&planner), cancel).await?;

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
