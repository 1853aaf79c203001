//! Sessions that work for another: a planner, or the attempts of a best-of job.
//!
//! A child is started by its parent alone, also after a restart.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use px_proto::{Result, Verdict};
use tokio_util::sync::CancellationToken;

use super::{Hub, Live, launch};
use crate::credentials::Credentials;
use crate::store::Record;
use crate::work::Stop;

/// How long the other attempts wait for the first one's request to warm the cache.
const WARMING: Duration = Duration::from_secs(3);

pub fn start(hub: &Arc<Hub>, child: &Arc<Live>, credentials: &Credentials) {
    if !child.at_rest() {
        child.hold(credentials.clone(), None);
        launch(hub, child);
    }
}

/// Waits for started children to come to rest. They are cancelled with their parent.
pub async fn wait(hub: &Hub, children: &[Arc<Live>], cancel: &CancellationToken) -> Result<(), Stop> {
    let all_at_rest = async || {
        for child in children {
            child.journal.until(|record| record.state.at_rest()).await;
        }
    };
    let waited = Stop::unless_cancelled(cancel, all_at_rest()).await;
    if waited.is_err() {
        children.iter().for_each(|child| child.cancel());
        hub.shutdown.run_until_cancelled(all_at_rest()).await;
    }
    waited
}

/// Runs the attempts until one passes or all have ended, and takes the best one's outcome.
pub async fn race(
    hub: &Arc<Hub>,
    lead: &Live,
    credentials: &Credentials,
    cancel: &CancellationToken,
) -> Result<(), Stop> {
    let record = lead.journal.record();
    let attempts = record.job.attempts.iter().map(|id| hub.session(id)).collect::<Result<Vec<_>>>()?;
    lead.journal.set_running()?;
    lead.journal.phase("attempts", record.job.attempts.iter().map(|id| id.as_str()).collect::<Vec<_>>().join(" "))?;

    for (number, attempt) in attempts.iter().enumerate() {
        if attempt.journal.read(|attempt| attempt.start_tree.is_none() && !attempt.state.at_rest()) {
            let start = record.worktree.iter().map(|worktree| worktree.start.clone());
            attempt
                .journal
                .commit(|change| change.worktree.iter_mut().zip(start).for_each(|(own, start)| own.start = start))?;
        }
        start(hub, attempt, credentials);
        if number == 0 {
            // Requests that start together on a cold cache all miss. The baseline is then cached too.
            let warm = async {
                attempt.journal.until(|first| first.cursor.steps > 0 || first.state.at_rest()).await;
                let answered = attempt.journal.until(|first| first.cursor.turns > 0 || first.state.at_rest());
                tokio::time::timeout(WARMING, answered).await
            };
            cancel.run_until_cancelled(warm).await;
        }
    }

    let ending = attempts.iter().map(async |attempt| {
        attempt.journal.until(|record| record.state.at_rest()).await;
        attempt.journal.record()
    });
    let mut ending: FuturesUnordered<_> = ending.collect();
    let mut passed = None;
    while let Some(Some(ended)) = cancel.run_until_cancelled(ending.next()).await {
        let verdict = ended.outcome.as_ref().and_then(|outcome| outcome.verdict);
        let word = verdict.map_or("refused", Verdict::as_str);
        lead.journal.notice(format!("attempt {} ({}): {word}", ended.job.attempt + 1, ended.id), None)?;
        if verdict == Some(Verdict::Passed) {
            passed = Some(ended);
            break;
        }
    }
    attempts.iter().for_each(|attempt| attempt.cancel());
    wait(hub, &attempts, &hub.shutdown).await?;

    let best = passed.or_else(|| attempts.iter().map(|attempt| attempt.journal.record()).min_by_key(rank));
    Ok(lead.journal.commit(|change| {
        change.inbox.clear();
        change.outcome = best.as_ref().and_then(|best| best.outcome.clone());
        change.job.winner = best.map(|best| best.id);
    })?)
}

/// Sorts the best result first: by verdict, then by tests fixed and broken, then the smaller change.
fn rank(attempt: &Record) -> impl Ord + use<> {
    let outcome = attempt.outcome.clone().unwrap_or_default();
    let order = [Verdict::Passed, Verdict::Review, Verdict::Partial, Verdict::Failed, Verdict::Stopped];
    let verdict = order.iter().position(|verdict| Some(*verdict) == outcome.verdict).unwrap_or(order.len());
    let (tests, size) = (outcome.tests, outcome.diffstat.insertions + outcome.diffstat.deletions);
    (verdict, Reverse(tests.fixed.len()), tests.regressed.len(), size == 0, size)
}
