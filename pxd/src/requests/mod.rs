//! What clients ask of sessions, and what the daemon does for them when it starts and stops.

pub mod control;
pub mod doctor;
pub mod files;
pub mod gc;
pub mod history;
pub mod repo;
pub mod start;
mod target;

use std::sync::Arc;
use std::time::Duration;

use px_proto::{Kind, Result};

use crate::session::{self, Hub};
use crate::store::Filter;
use crate::work::{Stop, StopReason};

/// How long sessions get to record where they were.
const GRACE: Duration = Duration::from_secs(10);

/// Takes up what the last daemon left unfinished, oldest first.
pub fn recover(hub: &Arc<Hub>) -> Result<()> {
    let store = &hub.services.store;
    hub.services.meter.close_interrupted()?;
    let unfinished = store.records(&Filter { children: true, only_active: true, ..Filter::default() })?;
    for record in unfinished.iter().rev() {
        let live = hub.session(&record.id)?;
        let parent = record.job.parent.as_ref().map(|parent| store.record(parent)).transpose()?;
        if record.kind == Kind::Chat {
            // Its user may be long gone, and it would go on to edit their checkout.
            let stop =
                Stop::new(StopReason::Interrupted, "pxd stopped during this exchange", "send a message to go on");
            session::rest(hub, &live, Some(stop));
        } else if parent.is_none_or(|parent| parent.job.winner.is_some()) {
            tracing::info!(session = %record.id, "resuming");
            session::launch(hub, &live);
        }
    }
    Ok(())
}

/// Interrupts every session, and ends every process that they started.
pub async fn shut_down(hub: &Hub) {
    hub.shutdown.cancel();
    hub.tasks.close();
    if tokio::time::timeout(GRACE, hub.tasks.wait()).await.is_err() {
        tracing::warn!("some sessions did not stop in time");
    }
    futures_util::future::join_all(hub.all().iter().map(|live| live.release())).await;
}
