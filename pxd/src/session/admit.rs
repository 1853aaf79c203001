//! What a session waits for before it may spend anything. Each wait says what it is for.

use std::time::{Duration, Instant};

use futures_util::FutureExt;
use px_proto::{Band, Canary, Kind, Result, UnixMillis, Verdict};

use super::{Hub, Live};
use crate::base::clock;
use crate::config::settings::{CanaryPolicy, Settings};
use crate::model::canary::dead_cache;
use crate::model::credentials::{self, Credentials};
use crate::store::Record;
use crate::work::{Slot, Stop, StopReason, Work};

/// The longest pause between two probes of a dead cache.
const MAX_PROBE_PAUSE: Duration = Duration::from_secs(15 * 60);

/// The client's own, or after a restart the stored environment and the same key, once it turns up.
pub async fn credentials(hub: &Hub, live: &Live) -> Result<Credentials> {
    if let Some(held) = live.held.lock().credentials.clone() {
        return Ok(held);
    }
    let record = live.journal.record();
    let (url, fingerprint) = (&record.endpoint, &record.key);
    let stored = live.stored_environment(hub)?;
    let saved = credentials::saved(&hub.services.home, &stored.plain).ok().flatten();
    let saved = saved.filter(|saved| saved.endpoint.fingerprint() == *fingerprint);
    // The client that started this daemon is about to connect, and may bring the job's secrets too.
    let offered = tokio::time::timeout(Duration::from_secs(1), hub.keyring.offered(fingerprint)).await;
    let found = match offered.ok().or(saved) {
        Some(found) => found,
        None => {
            let message =
                format!("waiting for its key for {url}: run any pxctl command with that key, or `pxctl login`");
            live.journal.set_waiting("key", message, None)?;
            hub.keyring.offered(fingerprint).await
        }
    };
    let (env, lost) = stored.restore(&found.env);
    if !lost.is_empty() {
        for id in [&record.id].into_iter().chain(&record.job.attempts) {
            hub.session(id)?.journal.commit(|change| change.baseline_stale = true)?;
        }
        live.journal.notice(format!("going on without {}, from a new baseline", lost.join(", ")), None)?;
    }
    let credentials = Credentials { endpoint: found.endpoint, env };
    live.hold(credentials.clone(), None);
    Ok(credentials)
}

/// Waits for the job that this one follows, and starts from its branch.
pub async fn predecessor(hub: &Hub, live: &Live) -> Result<(), Stop> {
    let Some(id) = live.journal.read(|record| record.job.after.clone()) else { return Ok(()) };
    let earlier = loop {
        // A best-of job that has ended may be going on in the attempt that stands for it.
        let worker = hub.worker(&id)?;
        let record = worker.journal.record();
        if record.state.at_rest() && record.job.winner.is_none() {
            break record;
        }
        live.journal.set_waiting("after", format!("waiting for job {id} to pass"), None)?;
        worker.rested().await;
    };
    let verdict = earlier.outcome.and_then(|outcome| outcome.verdict);
    let result = earlier.worktree.and_then(|worktree| worktree.committed).filter(|_| verdict == Some(Verdict::Passed));
    let Some((commit, _)) = result else {
        let message = format!("job {id} did not pass: {}", verdict.map_or("it has no verdict", Verdict::as_str));
        return Err(Stop::new(
            StopReason::After,
            message,
            format!("once it has, `pxctl send {} 'Go on.'`", live.journal.id),
        ));
    };
    Ok(live.journal.commit(|change| {
        change.job.after = None;
        if let Some(worktree) = &mut change.worktree {
            worktree.start = commit;
        }
    })?)
}

/// Waits for the off-peak band, if the job asked for it, and for a place among the running jobs.
/// A session that someone is watching takes a place too, but never waits for one.
pub async fn slot<'a>(hub: &'a Hub, live: &Live, settings: &Settings) -> Result<Slot<'a>> {
    let (journal, prices) = (&live.journal, settings.prices());
    let Record { job, kind, created_at, .. } = journal.record();
    let held_back = || job.off_peak && prices.band(clock::now()) == Band::Peak;
    hub.job_slots.set_limit(settings.max_jobs());
    loop {
        while held_back() {
            let until = prices.next_change(clock::now()).as_millisecond();
            journal.set_waiting("off_peak", "waiting for off-peak prices", Some(until))?;
            clock::tick().await;
        }
        // A planner's run holds a place already.
        let watched = !job.detached || kind == Kind::Plan;
        let slot = if watched { hub.job_slots.seize() } else { queue(hub, live, created_at).await? };
        if !held_back() {
            return journal.set_running().map(|()| slot);
        }
    }
}

/// The oldest job goes first, so one that has paused keeps its place.
async fn queue<'a>(hub: &'a Hub, live: &Live, created_at: UnixMillis) -> Result<Slot<'a>> {
    let mut acquiring = std::pin::pin!(hub.job_slots.acquire(created_at));
    if let Some(slot) = acquiring.as_mut().now_or_never() {
        return Ok(slot);
    }
    live.journal.set_waiting("slot", "waiting for a place among the running jobs", None)?;
    Ok(acquiring.await)
}

/// Refuses to go on with a dead cache or a bad key. A detached job waits for the cache instead.
pub async fn cache(hub: &Hub, work: &Work, mut stale: Instant) -> Result<(), Stop> {
    let (journal, policy) = (&work.journal, work.settings.canary);
    if policy == CanaryPolicy::Off {
        return Ok(());
    }
    let mut pause = Duration::from_secs(5);
    loop {
        let finding = hub.canaries.finding(&hub.services, &work.settings, &work.endpoint, stale).await;
        if let Some(stop) = finding.cause.filter(|stop| stop.reason == StopReason::Account) {
            return Err(stop);
        }
        if finding.status != Canary::Dead {
            break;
        }
        let error = dead_cache(&work.endpoint);
        if policy == CanaryPolicy::Warn {
            journal.notice(format!("{}: every prompt is paid for in full", error.message), None)?;
            break;
        }
        if !journal.read(|record| record.job.detached) {
            return Err(StopReason::Cache.because(error));
        }
        let message = format!("waiting, as {}", error.message);
        journal.set_waiting("cache", message, Some(clock::millis() + pause.as_millis() as i64))?;
        stale = Instant::now();
        tokio::time::sleep(pause).await;
        pause = MAX_PROBE_PAUSE.min(pause * 3);
    }
    Ok(journal.set_running()?)
}
