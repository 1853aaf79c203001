//! What the daemon does for its sessions when it starts and stops.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use px_proto::{Kind, Result, SessionId};

use super::crashes;
use crate::requests::discard::{remove_folder, remove_worktree};
use crate::session::{self, Hub};
use crate::state::{Ending, Record, Stop, StopReason};
use crate::store::Filter;
use px_base::env::Env;
use px_base::fs::{children, file_name, remove_all};
use px_workspace::git::Workspace;

/// How long sessions get to record where they were.
const GRACE: Duration = Duration::from_secs(10);

/// Takes up what the last daemon left unfinished, oldest first.
pub async fn recover(hub: &Arc<Hub>) -> Result<()> {
    let store = &hub.services.store;
    hub.services.meter.close_interrupted()?;
    finish_writes(hub).await;
    drop_eval_runs(hub).await?;
    let unfinished = store.records(&Filter { children: true, only_active: true, ..Filter::default() })?;
    let progress = crashes::Progress::of(&unfinished);
    for record in unfinished.iter().rev() {
        let session = hub.session(record.id())?.lock().await;
        if record.kind() == Kind::Chat {
            // Its user may be long gone, and it would go on to edit their checkout.
            let stop =
                Stop::new(StopReason::Interrupted, "pxd stopped during this exchange", "send a message to go on");
            session::rest(hub, &session, Ending::stopped(stop));
        } else {
            crashes::resume(hub, session, progress);
        }
    }
    Ok(())
}

/// An eval ends with its daemon, and the repositories that its runs worked in are gone.
async fn drop_eval_runs(hub: &Hub) -> Result<()> {
    let store = &hub.services.store;
    let mut records = store.records(&Filter { children: true, only_active: true, ..Filter::default() })?;
    for worktree in children(&hub.services.home.worktree(&SessionId::default())) {
        let session = hub.session(&file_name(&worktree).into());
        records.extend(session.ok().map(|session| session.journal.record()).filter(Record::at_rest));
    }
    for record in records.iter().filter(|record| record.options().seal.is_some()) {
        let session = hub.session(record.id())?.lock().await;
        if !record.at_rest() {
            let stop = Stop::new(StopReason::Interrupted, "pxd stopped during this eval", "run `pxctl eval` again");
            session::rest(hub, &session, Ending::stopped(stop));
        }
        session.writer.commit(|record| record.discard(None))?;
        remove_folder(&session).await;
        if let Some(Err(error)) = record.files().plan().map(|plan| remove_all(&plan.path)) {
            tracing::warn!(session = %record.id(), %error, "the worktree of an eval's run was left behind");
        }
    }
    Ok(())
}

/// Finishes or undoes each apply, rebase, rewind, fork and discard that the last daemon was in the middle of.
async fn finish_writes(hub: &Hub) {
    for folder in fs::read_dir(hub.services.home.session(&SessionId::default())).into_iter().flatten().flatten() {
        let discarding = Workspace::was_being_removed(&folder.path());
        if !discarding && !session::was_interrupted(&folder.path()) {
            continue;
        }
        let id = SessionId::from(folder.file_name().to_string_lossy());
        let finished = async {
            let session = hub.session(&id)?.lock().await;
            session.recover().await?;
            session.resume_rebase()?;
            if discarding {
                let own =
                    ["PATH", "HOME"].into_iter().filter_map(|name| Some((name.into(), std::env::var(name).ok()?)));
                remove_worktree(&session, &Env::new(own.collect())).await?;
            }
            Result::<()>::Ok(())
        };
        if let Err(error) = finished.await {
            tracing::error!(session = %id, %error, "an interrupted write was neither finished nor undone");
        }
    }
}

/// Interrupts every session, and ends every process that they started.
pub async fn shut_down(hub: &Hub) {
    hub.shutdown.cancel();
    hub.tasks.close();
    if tokio::time::timeout(GRACE, hub.tasks.wait()).await.is_err() {
        tracing::warn!("some sessions did not stop in time");
    }
    hub.all().iter().for_each(|session| crashes::forget(session));
    futures_util::future::join_all(hub.all().iter().map(|session| session.end_processes())).await;
}
