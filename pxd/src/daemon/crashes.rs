//! Gives up a job that the daemon keeps dying at, as when its tests take all the memory.

use std::sync::Arc;

use px_proto::{Result, State};
use serde::{Deserialize, Serialize};

use crate::session::{self, Handle, Hub, Locked};
use crate::state::{Ending, Record, Stop, StopReason};

/// How many daemons in a row may die while a job runs and no job gets any further.
const MAX_CRASHES: u32 = 8;
const ATTACHMENT: &str = "crashes";

#[derive(Default, Serialize, Deserialize)]
struct Crashes {
    count: u32,
    /// How far all jobs had got at those crashes.
    progress: Progress,
}

/// How far the unfinished jobs have got, together. Many jobs share the daemon's time, so one that stands still while
/// others advance may only be waiting for its turn.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    jobs: usize,
    set_up: usize,
    turns: u64,
    concluding: usize,
}

impl Progress {
    pub fn of(unfinished: &[Record]) -> Self {
        Self {
            jobs: unfinished.len(),
            set_up: unfinished.iter().filter(|record| record.files().start_tree().is_some()).count(),
            turns: unfinished.iter().map(|record| u64::from(record.cursor().turns)).sum(),
            concluding: unfinished.iter().filter(|record| record.ending().is_some()).count(),
        }
    }
}

/// Takes up a job that the last daemon left unfinished, unless too many have died at it.
pub fn resume(hub: &Arc<Hub>, session: Locked, progress: Progress) {
    // A full disk is no reason to drop the job.
    let count = count(hub, &session, progress).unwrap_or_default();
    if count < MAX_CRASHES {
        tracing::info!(session = %session.id(), "resuming");
        return session::launch(hub, &session);
    }
    let stop = Stop::new(
        StopReason::Interrupted,
        format!("pxd died {count} times in a row while this job was running"),
        format!(
            "see whether its commands or tests run out of memory; `pxctl send {} 'Go on.'` continues",
            session.id()
        ),
    );
    if count > MAX_CRASHES {
        // Even committing its files was too much.
        session::rest(hub, &session, Ending::stopped(stop));
        return forget(&session);
    }
    let hub = hub.clone();
    hub.tasks.clone().spawn(async move {
        session::conclude(&hub, &session, Err(stop), &session.new_cancel_token()).await;
        forget(&session);
    });
}

/// Starts a job's count again, as after a daemon that was told to stop.
pub fn forget(session: &Handle) {
    if let Err(error) = session.services.store.detach(session.id(), ATTACHMENT) {
        tracing::warn!(%error, "a job's count of crashes was not cleared");
    }
}

/// A job that was waiting, also for the sessions that work for it, cannot have caused the crash.
fn count(hub: &Hub, session: &Handle, progress: Progress) -> Result<u32> {
    let store = &hub.services.store;
    let record = session.journal.record();
    if record.state() != State::Running || hub.children(session)?.iter().any(|child| !child.at_rest()) {
        return Ok(0);
    }
    let earlier: Crashes = store.attachment(session.id(), ATTACHMENT)?.unwrap_or_default();
    let count = if earlier.progress == progress { earlier.count + 1 } else { 1 };
    store.attach(session.id(), ATTACHMENT, &Crashes { count, progress })?;
    Ok(count)
}
