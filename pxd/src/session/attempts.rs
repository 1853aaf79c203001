//! `--best-of`: attempts race on one budget, and the best one comes to stand for the job.

use std::cmp::Reverse;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use px_proto::{Error, ErrorKind, Result, SessionId, Unproven, Verdict};
use tokio_util::sync::CancellationToken;

use super::children;
use super::handle::{Handle, Owner};
use super::registry::Hub;
use crate::model::credentials::Credentials;
use crate::state::{Ending, Record, Stop, StopReason};

/// How long the other attempts wait for the first one's request to warm the cache.
const WARMING: Duration = Duration::from_secs(3);

/// Runs the attempts until one passes with proof or all have ended, and takes the best one's ending.
pub async fn race(
    hub: &Hub,
    job: &Owner,
    credentials: &Credentials,
    cancel: &CancellationToken,
) -> Result<Ending, Stop> {
    let attempts = of(hub, job)?;
    job.journal
        .phase("attempts", attempts.iter().map(|attempt| attempt.id().as_str()).collect::<Vec<_>>().join(" "))?;
    let contest = async {
        tokio::select! {
            biased;
            passed = until_one_passes(job, &attempts) => passed,
            never = start_all(&attempts, credentials) => match never {},
        }
    };
    children::supervise(hub, job, &attempts, cancel, contest).await?;
    let records: Vec<_> = attempts.iter().map(|attempt| attempt.journal.record()).collect();
    let best = best(&records).and_then(|best| Some((best.id().clone(), best.ending()?.clone())));
    let (winner, ending) = best.ok_or_else(|| Error::new(ErrorKind::Other, "no attempt has a result"))?;
    job.writer.commit(|record| {
        record.end_with(ending.clone());
        record.choose_winner(winner)
    })?;
    Ok(ending)
}

/// The sessions that race for `job`, or that try it again.
pub fn of(hub: &Hub, job: &Handle) -> Result<Vec<Arc<Handle>>> {
    job.journal.record().role().attempts().iter().map(|id| hub.session(id)).collect()
}

/// The attempt that stands for a job that was stopped: the best of those that were stopped with it.
pub fn best_stopped(attempts: &[Arc<Handle>], reason: StopReason) -> Option<SessionId> {
    let ended_otherwise = |attempt: &Record| attempt.ending().and_then(Ending::reason) != Some(reason.as_str());
    let attempts = attempts.iter().map(|attempt| attempt.journal.record());
    attempts.min_by_key(|attempt| (ended_otherwise(attempt), rank(attempt))).map(|best| best.id().clone())
}

/// Requests that start together on a cold cache all miss, so one attempt goes ahead. It takes the baseline too.
async fn start_all(attempts: &[Arc<Handle>], credentials: &Credentials) -> Infallible {
    for attempt in attempts {
        attempt.set_credentials(credentials.clone());
        if attempts.iter().all(|attempt| attempt.journal.read(|record| record.cursor().steps == 0)) {
            attempt.journal.until(|first| first.cursor().steps > 0 || first.at_rest()).await;
            let answered = attempt.journal.until(|first| first.cursor().turns > 0 || first.at_rest());
            let _ = tokio::time::timeout(WARMING, answered).await;
        }
    }
    std::future::pending().await
}

async fn until_one_passes(job: &Owner, attempts: &[Arc<Handle>]) -> Result<()> {
    let ending = attempts.iter().map(async |attempt| {
        attempt.rested().await;
        attempt.journal.record()
    });
    let mut ending: FuturesUnordered<_> = ending.collect();
    while let Some(ended) = ending.next().await {
        let word = ended.verdict().map_or("refused", Verdict::as_str);
        job.journal.notice(format!("attempt {} ({}): {word}", ended.role().attempt_number() + 1, ended.id()), None)?;
        // No attempt can do better than a pass that is proven, or that has no code to prove.
        let proof = ended.ending().and_then(Ending::proof);
        let settled = proof.is_some_and(|proof| proof.is_proven() || proof.why == Some(Unproven::NoCodeChanged));
        if ended.verdict() == Some(Verdict::Passed) && settled {
            break;
        }
    }
    Ok(())
}

pub fn best(attempts: &[Record]) -> Option<&Record> {
    attempts.iter().min_by_key(|attempt| rank(attempt))
}

/// Sorts the best result first: by verdict and proof, then by tests fixed and broken, then by findings and size.
fn rank(attempt: &Record) -> impl Ord + use<> {
    let verdict = match attempt.verdict() {
        Some(Verdict::Passed) => 0,
        Some(Verdict::Review) => 1,
        // The user can answer a question, which is more than they can do with a failure.
        _ if attempt.ending().and_then(Ending::stop_reason) == Some(StopReason::Blocked) => 2,
        Some(Verdict::Partial) => 3,
        Some(Verdict::Failed) => 4,
        Some(Verdict::Stopped) => 5,
        None => 6,
    };
    let tests = attempt.judged().map(|judged| judged.tests.clone()).unwrap_or_default();
    let size = attempt.ending().map_or(0, |ending| ending.diffstat.insertions + ending.diffstat.deletions);
    let proof = attempt.ending().and_then(Ending::proof).cloned().unwrap_or_default();
    let change = (size == 0, proof.findings.len(), size);
    (verdict, !proof.is_proven(), Reverse(tests.fixed.len()), tests.regressed.len(), change)
}
