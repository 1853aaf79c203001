//! Sessions that work for another: a planner, or the attempts of a best-of job.
//!
//! A child is started by its parent alone, also after a restart.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_all;
use futures_util::stream::{FuturesUnordered, StreamExt};
use px_proto::{Result, SessionId, Verdict};
use tokio_util::sync::CancellationToken;

use super::{Hub, Live, interrupt, launch};
use crate::model::credentials::Credentials;
use crate::store::Record;
use crate::work::{Stop, StopReason};

/// How long the other attempts wait for the first one's request to warm the cache.
const WARMING: Duration = Duration::from_secs(3);

/// Runs one child until it comes to rest.
pub async fn run(
    hub: &Arc<Hub>,
    parent: &Live,
    child: &Arc<Live>,
    credentials: &Credentials,
    cancel: &CancellationToken,
) -> Result<(), Stop> {
    let work = async {
        start(hub, child, credentials).await;
        child.rested().await;
        Ok(())
    };
    supervise(hub, parent, std::slice::from_ref(child), cancel, work).await
}

/// Runs the attempts until one passes or all have ended, and takes the best one's outcome.
pub async fn race(
    hub: &Arc<Hub>,
    lead: &Live,
    credentials: &Credentials,
    cancel: &CancellationToken,
) -> Result<(), Stop> {
    let job = lead.journal.read(|record| record.job.clone());
    let attempts = job.attempts.iter().map(|id| hub.session(id)).collect::<Result<Vec<_>>>()?;
    lead.journal.phase("attempts", job.attempts.iter().map(SessionId::as_str).collect::<Vec<_>>().join(" "))?;
    let contest = async {
        tokio::select! {
            biased;
            passed = first_to_pass(lead, &attempts) => passed,
            never = start_all(hub, &attempts, credentials) => match never {},
        }
    };
    let passed = supervise(hub, lead, &attempts, cancel, contest).await?;
    let best = passed.or_else(|| attempts.iter().map(|attempt| attempt.journal.record()).min_by_key(rank));
    Ok(lead.journal.commit(|change| {
        change.inbox.clear();
        change.outcome = best.as_ref().and_then(|best| best.outcome.clone());
        change.job.winner = best.map(|best| best.id);
    })?)
}

/// The attempt that stands for a job that was stopped: the best of those that were stopped with it.
pub fn best_stopped(attempts: impl Iterator<Item = Record>, reason: StopReason) -> Option<SessionId> {
    let ended_otherwise = |attempt: &Record| {
        attempt.outcome.as_ref().is_none_or(|outcome| outcome.reason.as_deref() != Some(reason.as_str()))
    };
    attempts.min_by_key(|attempt| (ended_otherwise(attempt), rank(attempt))).map(|best| best.id)
}

/// Does `work`, and then stops the children that are still going, unless the next daemon is to take them up.
async fn supervise<T>(
    hub: &Hub,
    parent: &Live,
    children: &[Arc<Live>],
    cancel: &CancellationToken,
    work: impl Future<Output = Result<T>>,
) -> Result<T, Stop> {
    let ended = tokio::select! {
        biased;
        () = cancel.cancelled() => Err(Stop::cancelled()),
        ended = work => ended.map_err(Stop::from),
        Err(error) = share_waits(parent, children) => Err(error.into()),
    };
    let stops = children.iter().filter(|child| !child.at_rest()).map(|child| interrupt(hub, child, Stop::cancelled()));
    if !hub.shutdown.is_cancelled() {
        futures_util::future::join_all(stops).await;
    }
    if hub.shutdown.is_cancelled() { Err(Stop::cancelled()) } else { ended }
}

/// While none of its children is running, the parent says what they wait for. It returns only to fail.
async fn share_waits(parent: &Live, children: &[Arc<Live>]) -> Result<()> {
    let mut changes: Vec<_> = children.iter().map(|child| child.journal.subscribe()).collect();
    loop {
        let going = children.iter().filter(|child| child.has_task() && !child.at_rest());
        let standing = going.map(|child| child.journal.read(|record| (record.state, record.waiting.clone())));
        match standing.min_by_key(|(_, waiting)| waiting.is_some()) {
            Some((_, None)) => parent.journal.set_running()?,
            Some((state, waiting)) => parent.journal.set_state(state, waiting)?,
            None => {}
        }
        // The children outlive this call, so no channel can close.
        let _ = select_all(changes.iter_mut().map(|child| Box::pin(child.changed()))).await;
    }
}

async fn start(hub: &Arc<Hub>, child: &Arc<Live>, credentials: &Credentials) {
    let _gate = child.gate.lock().await;
    if !child.at_rest() && !child.has_task() {
        child.hold(credentials.clone(), None);
        launch(hub, child);
    }
}

/// Requests that start together on a cold cache all miss, so one attempt goes ahead. It takes the baseline too.
async fn start_all(hub: &Arc<Hub>, attempts: &[Arc<Live>], credentials: &Credentials) -> std::convert::Infallible {
    for attempt in attempts {
        start(hub, attempt, credentials).await;
        if attempts.iter().all(|attempt| attempt.journal.read(|record| record.cursor.steps == 0)) {
            attempt.journal.until(|first| first.cursor.steps > 0 || first.state.at_rest()).await;
            let answered = attempt.journal.until(|first| first.cursor.turns > 0 || first.state.at_rest());
            let _ = tokio::time::timeout(WARMING, answered).await;
        }
    }
    std::future::pending().await
}

async fn first_to_pass(lead: &Live, attempts: &[Arc<Live>]) -> Result<Option<Record>> {
    let ending = attempts.iter().map(async |attempt| {
        attempt.rested().await;
        attempt.journal.record()
    });
    let mut ending: FuturesUnordered<_> = ending.collect();
    while let Some(ended) = ending.next().await {
        let verdict = ended.outcome.as_ref().and_then(|outcome| outcome.verdict);
        let word = verdict.map_or("refused", Verdict::as_str);
        lead.journal.notice(format!("attempt {} ({}): {word}", ended.job.attempt + 1, ended.id), None)?;
        if verdict == Some(Verdict::Passed) {
            return Ok(Some(ended));
        }
    }
    Ok(None)
}

/// Sorts the best result first: by verdict, then by tests fixed and broken, then the smaller change.
fn rank(attempt: &Record) -> impl Ord + use<> {
    let outcome = attempt.outcome.clone().unwrap_or_default();
    let order = [Verdict::Passed, Verdict::Review, Verdict::Partial, Verdict::Failed, Verdict::Stopped];
    let verdict = order.iter().position(|verdict| Some(*verdict) == outcome.verdict).unwrap_or(order.len());
    let (tests, size) = (outcome.tests, outcome.diffstat.insertions + outcome.diffstat.deletions);
    (verdict, Reverse(tests.fixed.len()), tests.regressed.len(), size == 0, size)
}
