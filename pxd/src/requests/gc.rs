//! Gives disk space back. Work is saved under a ref first, and the ledger is never touched.

use px_proto::{Collected, Discarded, Error, GcParams, Result, SessionId, Verdict};

use crate::base::clock;
use crate::base::env::Env;
use crate::base::task::blocking;
use crate::session::{Hub, Live};
use crate::store::{Filter, Record};
use crate::workspace::Workspace;

const DAY_MILLIS: i64 = 24 * 60 * 60 * 1000;
const WORKTREE_DAYS: u32 = 14;
/// How long the conversation and checkpoints of a session with no worktree are kept.
const HISTORY_DAYS: u32 = 30;

/// For a best-of job, every attempt goes.
pub async fn discard(hub: &Hub, env: &Env, id: &SessionId) -> Result<Discarded> {
    let (job, worker) = (hub.session(id)?, hub.worker(id)?);
    drop(job.resting().await?);
    let record = job.journal.record();
    if record.worktree.is_none() {
        let hint = format!("`pxctl rewind {id} 1` takes its changes back");
        return Err(Error::usage(format!("session {id} works in place, and has no worktree")).hint(hint));
    }
    for attempt in record.job.attempts.iter().filter(|attempt| **attempt != worker.journal.id) {
        remove(hub, env, &*hub.session(attempt)?).await?;
    }
    Ok(Discarded { id: record.id, saved_as: remove(hub, env, &worker).await? })
}

async fn remove(hub: &Hub, env: &Env, live: &Live) -> Result<Option<String>> {
    let _gate = live.resting().await?;
    let record = live.journal.record();
    let mut saved_as = record.worktree.as_ref().and_then(|worktree| worktree.saved_as.clone());
    if let Some(worktree) = record.own_worktree().cloned()
        && let Some(start_tree) = record.start_tree.clone()
    {
        let workspace = if record.repo.is_dir() { Some(live.recovered_workspace(hub, env).await?) } else { None };
        live.release().await;
        let name = format!("refs/px/saved/{}", record.id);
        saved_as = blocking(move || match workspace {
            Some(workspace) => workspace.remove(Some(&worktree.branch), &name, &worktree.start, &start_tree),
            None => Workspace::forget(&worktree.path).map(|()| None),
        })
        .await?;
    }
    live.journal.commit(|change| {
        if let Some(worktree) = &mut change.worktree {
            worktree.discarded = true;
            worktree.saved_as = saved_as.clone();
        }
    })?;
    remove_folder(hub, &record.id).await;
    Ok(saved_as)
}

pub async fn collect(hub: &Hub, env: &Env, params: GcParams) -> Result<Collected> {
    let mut collected = Collected::default();
    let (days, records) = (params.older_than_days.unwrap_or(WORKTREE_DAYS), at_rest(hub)?);
    let mut kept = 0;
    for record in records.iter().filter(|record| record.own_worktree().is_some()) {
        let job = records.iter().find(|job| job.id == *record.account());
        let lost = job.and_then(|job| job.job.winner.as_ref()).is_some_and(|winner| *winner != record.id);
        if job.is_none() || !(lost || is_spent(record) || is_older(record, days)) {
            kept += 1;
            continue;
        }
        match remove(hub, env, &*hub.session(&record.id)?).await {
            Ok(saved_as) => collected.discarded.push(Discarded { id: record.id.clone(), saved_as }),
            Err(error) => collected.notes.push(format!("{} was kept: {error}", record.id)),
        }
    }
    if kept > 0 {
        collected.notes.push(format!("Worktrees kept, as they are unapplied and under {days} days old: {kept}."));
    }
    prune(hub).await?;
    Ok(collected)
}

/// Applied, or judged with nothing changed.
fn is_spent(record: &Record) -> bool {
    let empty = record
        .outcome
        .as_ref()
        .is_some_and(|outcome| outcome.verdict == Some(Verdict::Failed) && outcome.diffstat.files == 0);
    empty || record.worktree.as_ref().is_some_and(|worktree| worktree.applied)
}

fn is_older(record: &Record, days: u32) -> bool {
    clock::millis() - record.updated_at >= i64::from(days) * DAY_MILLIS
}

/// Deletes the history of old sessions that have no worktree. The daemon does this daily by itself.
pub async fn prune(hub: &Hub) -> Result<()> {
    let store = &hub.services.store;
    let due = |record: &Record| !record.pruned && record.own_worktree().is_none() && is_older(record, HISTORY_DAYS);
    for record in at_rest(hub)?.iter().filter(|record| due(record)) {
        let live = hub.session(&record.id)?;
        if let Ok(_gate) = live.resting().await
            && live.journal.read(due)
        {
            live.journal.commit(|change| {
                change.pruned = true;
                change.inbox.clear();
                change.undo = None;
            })?;
            store.prune(&record.id)?;
            remove_folder(hub, &record.id).await;
        }
    }
    store.shrink()
}

fn at_rest(hub: &Hub) -> Result<Vec<Record>> {
    let mut records = hub.services.store.records(&Filter { children: true, ..Filter::default() })?;
    records.retain(|record| record.state.at_rest());
    Ok(records)
}

async fn remove_folder(hub: &Hub, id: &SessionId) {
    match tokio::fs::remove_dir_all(hub.services.home.session(id)).await {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
            tracing::warn!(%id, %error, "its folder was left")
        }
        _ => {}
    }
}
