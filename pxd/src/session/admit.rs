//! What a session waits for before it may spend anything. Each wait says what it is for.

use std::time::{Duration, Instant};

use futures_util::FutureExt;
use px_proto::{Band, Canary, Error, ErrorKind, Kind, Result, Verdict};

use super::handle::Owner;
use super::registry::Hub;
use crate::agent::Work;
use crate::config::settings::{CanaryPolicy, Settings};
use crate::model::canary::dead_cache;
use crate::model::credentials::{self, Credentials};
use crate::state::{Ending, Key, Record, Stop, StopReason, Wait};
use px_base::clock;
use px_ecosystems::condense::cap;
use px_workspace::slots::Slot;

/// The longest pause between two probes of a dead cache.
const MAX_PROBE_PAUSE: Duration = Duration::from_secs(15 * 60);
/// How much of its leader's summary a job is told.
const MAX_SUMMARY_BYTES: usize = 4_000;

/// The credentials that a client gave, or that this session's job gives when it starts it.
pub async fn credentials(hub: &Hub, session: &Owner) -> Result<Credentials> {
    let parent = session.journal.record().parent().map(|parent| hub.session(parent)).transpose()?;
    let leads = |job: &Record| !job.at_rest() && job.role().winner().is_none();
    let from_job = parent.is_some_and(|parent| parent.journal.read(leads));
    let mut given = session.credentials.subscribe();
    let given = given.wait_for(|given| given.is_some() || !from_job).await.ok().and_then(|given| given.clone());
    let credentials = match given {
        Some(credentials) => credentials,
        None => restored_credentials(hub, session).await?,
    };
    Ok(Credentials { env: session.permitted_env(&credentials.env), ..credentials })
}

/// After a restart, these are the stored environment and the same key, once a client offers it.
async fn restored_credentials(hub: &Hub, session: &Owner) -> Result<Credentials> {
    let key = session.journal.read(|record| record.key().cloned());
    let Key { endpoint, fingerprint } = key.ok_or_else(|| Error::new(ErrorKind::Key, "the session has no key"))?;
    let stored = session.stored_environment()?;
    let saved = credentials::saved(&hub.services.home, &stored.plain).ok().flatten();
    let saved = saved.filter(|saved| saved.endpoint.fingerprint() == fingerprint);
    // The client that started this daemon is about to connect, and may bring the job's secrets too.
    let offered = tokio::time::timeout(Duration::from_secs(1), hub.keyring.offered(&fingerprint)).await;
    let found = match offered.ok().or(saved) {
        Some(found) => found,
        None => {
            session.writer.set_wait(Some(Wait::Key { endpoint }))?;
            hub.keyring.offered(&fingerprint).await
        }
    };
    let (env, lost) = stored.restore(&found.env);
    if !lost.is_empty() {
        session.writer.commit(|record| record.set_baseline_stale(true))?;
        for child in hub.children(session)? {
            child.lock().await.writer.commit(|record| record.set_baseline_stale(true))?;
        }
        session.journal.notice(format!("going on without {}, from a new baseline", lost.join(", ")), None)?;
    }
    let credentials = Credentials { endpoint: found.endpoint, env };
    session.set_credentials(credentials.clone());
    Ok(credentials)
}

/// Waits for the job that this one follows, also through its questions, and starts from its branch.
pub async fn predecessor(hub: &Hub, session: &Owner) -> Result<(), Stop> {
    let Some(id) = session.journal.read(|record| record.options().after.clone()) else { return Ok(()) };
    let earlier = loop {
        // A job that has ended may be going on in the attempt that stands for it.
        let worker = hub.worker(&id)?;
        let record = worker.journal.record();
        if has_ended(&record) && record.role().winner().is_none() {
            break record;
        }
        session.writer.set_wait(Some(Wait::After(id.clone())))?;
        worker
            .journal
            .until(|record| has_ended(record) || (record.at_rest() && record.role().winner().is_some()))
            .await;
    };
    let Some(result) = earlier.files().result().filter(|_| earlier.verdict() == Some(Verdict::Passed)) else {
        let message =
            format!("job {id} did not pass: {}", earlier.verdict().map_or("it has no verdict", Verdict::as_str));
        return Err(Stop::new(
            StopReason::After,
            message,
            format!("once it has, `pxctl send {} 'Go on.'`", session.id()),
        ));
    };
    let summary = earlier.ending().map_or("", |ending| ending.summary.trim());
    // That job's own task is left out, as it would read like an order ahead of this one's.
    let briefing =
        format!("Your files have the work of an earlier job. It reported:\n{}", cap(summary, MAX_SUMMARY_BYTES));
    session.writer.commit(|record| {
        record.follow(result.clone());
        record.brief(briefing);
    })?;
    Ok(session.keep_start(&session.environment()).await?)
}

/// A job that has asked a question goes on once it is answered, unless it is discarded.
fn has_ended(job: &Record) -> bool {
    let is_blocked = job.ending().and_then(Ending::stop_reason) == Some(StopReason::Blocked);
    job.at_rest() && (!is_blocked || job.files().is_discarded())
}

/// Waits for the off-peak band, if the job asked for it, and for a place among the running jobs.
/// A session that someone is watching takes a place too, but never waits for one.
pub async fn slot<'a>(hub: &'a Hub, session: &Owner, settings: &Settings) -> Result<Slot<'a>> {
    let prices = settings.prices();
    let record = session.journal.record();
    let held_back = || record.options().off_peak && prices.band(clock::now()) == Band::Peak;
    hub.job_slots.set_limit(settings.max_jobs());
    loop {
        while held_back() {
            let until = prices.next_change(clock::now()).as_millisecond();
            session.writer.set_wait(Some(Wait::OffPeak { until }))?;
            tokio::time::sleep(clock::tick()).await;
        }
        // A planner's job holds a place already.
        let watched = !record.options().detached || record.kind() == Kind::Plan;
        let slot = if watched { hub.job_slots.seize() } else { queue(hub, session).await? };
        if !held_back() {
            return session.writer.set_wait(None).map(|()| slot);
        }
    }
}

/// The oldest job goes first, so one that has paused keeps its place.
async fn queue<'a>(hub: &'a Hub, session: &Owner) -> Result<Slot<'a>> {
    let mut acquiring = std::pin::pin!(hub.job_slots.acquire(session.journal.read(Record::created_at)));
    if let Some(slot) = acquiring.as_mut().now_or_never() {
        return Ok(slot);
    }
    session.writer.set_wait(Some(Wait::Slot))?;
    Ok(acquiring.await)
}

/// Refuses to go on with a dead cache or a bad key. A detached job waits for the cache instead.
pub async fn cache(hub: &Hub, work: &Work, mut stale: Instant) -> Result<(), Stop> {
    let policy = work.settings.canary;
    if policy == CanaryPolicy::Off {
        return Ok(());
    }
    let mut pause = Duration::from_secs(5);
    loop {
        let finding = hub.canaries.finding(&work.settings, &work.endpoint, stale).await;
        if let Some(stop) = finding.cause.filter(|stop| stop.reason == StopReason::Account) {
            return Err(stop);
        }
        if finding.status != Canary::Dead {
            break;
        }
        let error = dead_cache(&work.endpoint);
        if policy == CanaryPolicy::Warn {
            work.journal.notice(format!("{}: every prompt is paid for in full", error.message), None)?;
            break;
        }
        if !work.journal.read(|record| record.options().detached) {
            return Err(StopReason::Cache.because(error));
        }
        let until = clock::millis() + pause.as_millis() as i64;
        work.journal.set_wait(Some(Wait::Cache { cause: error.message, until }))?;
        stale = Instant::now();
        tokio::time::sleep(pause).await;
        pause = MAX_PROBE_PAUSE.min(pause * 3);
    }
    Ok(work.journal.set_wait(None)?)
}
