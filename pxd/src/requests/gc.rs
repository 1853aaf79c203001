//! `worktree.gc`: gives disk space back. Work is saved under a ref first, and the ledger is never touched.

use std::path::PathBuf;

use px_proto::{Collected, Discarded, GcParams, Result, Verdict};

use super::caller::Caller;
use super::discard::{remove_folder, remove_worktree};
use crate::session::Hub;
use crate::state::{Files, Record};
use crate::store::Filter;
use px_base::clock;
use px_base::fs::remove_all;
use px_workspace::task::blocking;

const DAY_MILLIS: i64 = 24 * 60 * 60 * 1000;
const WORKTREE_DAYS: u32 = 14;
/// How long the conversation, checkpoints and ignored files of a session with no worktree are kept.
const HISTORY_DAYS: u32 = 30;

pub async fn gc(caller: Caller, params: GcParams) -> Result<Collected> {
    let Caller { hub, client, .. } = &caller;
    let repo = caller.repo_root(params.cwd).await?;
    let days = params.older_than_days.unwrap_or(WORKTREE_DAYS);
    let mut collected = Collected::default();
    let mut kept = 0;
    for record in at_rest(hub, repo.clone())? {
        // A session that never got its worktree has only the ref that keeps its start.
        let has_worktree = record.files().worktree().is_some();
        if !(has_worktree || (matches!(record.files(), Files::Planned(_)) && is_older(&record, days))) {
            continue;
        }
        // The session may have been continued since the list was read, so it is looked at with its lock.
        let Ok(session) = hub.session(record.id())?.lock_at_rest().await else { continue };
        let record = session.journal.record();
        let job = hub.session(record.account())?.journal.record();
        if !job.at_rest() || !is_due(&record, &job, days) {
            kept += usize::from(has_worktree);
            continue;
        }
        let removed = if params.dry_run {
            Ok(Discarded { id: record.id().clone(), ..Discarded::default() })
        } else {
            remove_worktree(&session, &client.env).await
        };
        match removed {
            Ok(discarded) => collected.discarded.extend(has_worktree.then_some(discarded)),
            Err(error) => collected.notes.push(format!("{} was kept: {error}", record.id())),
        }
    }
    if kept > 0 {
        collected.notes.push(format!("Worktrees kept, as they are unapplied and under {days} days old: {kept}."));
    }
    if !params.dry_run {
        prune_in(hub, repo).await?;
    }
    Ok(collected)
}

/// Deletes the history of old sessions that have no worktree. The daemon does this daily by itself.
pub async fn prune(hub: &Hub) -> Result<()> {
    prune_in(hub, None).await
}

async fn prune_in(hub: &Hub, repo: Option<PathBuf>) -> Result<()> {
    let store = hub.services.store.clone();
    let due =
        |record: &Record| !record.pruned() && record.files().worktree().is_none() && is_older(record, HISTORY_DAYS);
    for record in at_rest(hub, repo)?.iter().filter(|record| due(record)) {
        if let Ok(session) = hub.session(record.id())?.lock_at_rest().await
            && session.journal.read(due)
        {
            session.writer.commit(Record::prune)?;
            store.prune(record.id())?;
            remove_folder(&session).await;
            let ignored_files = hub.services.home.saved(record.id());
            blocking(move || remove_all(&ignored_files)).await?;
        }
    }
    blocking(move || store.shrink()).await
}

/// `job` is the one that the session works for, or the session itself. A step goes when its goal does.
fn is_due(session: &Record, job: &Record, days: u32) -> bool {
    if job.role().goal().is_some() {
        return job.files().applied() || job.files().is_discarded() || is_older(job, days);
    }
    let lost = job.role().winner().unwrap_or(job.id()) != session.id();
    lost || is_spent(session) || is_older(session, days)
}

/// Whether the result was applied, or was judged with nothing changed.
fn is_spent(record: &Record) -> bool {
    let unchanged = record.ending().is_some_and(|ending| ending.diffstat.files == 0);
    record.files().applied() || (unchanged && record.verdict() == Some(Verdict::Failed))
}

fn is_older(record: &Record, days: u32) -> bool {
    clock::millis() - record.updated_at() >= i64::from(days) * DAY_MILLIS
}

fn at_rest(hub: &Hub, repo: Option<PathBuf>) -> Result<Vec<Record>> {
    let mut records = hub.services.store.records(&Filter { repo, children: true, ..Filter::default() })?;
    records.retain(Record::at_rest);
    Ok(records)
}
