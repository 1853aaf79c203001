//! `worktree.discard`. The work is saved under a ref first.

use px_proto::{Discarded, Error, IdParams, Result};

use super::caller::Caller;
use crate::session::Locked;
use crate::state::{Files, Worktree};
use px_base::env::Env;
use px_base::fs::remove_all;
use px_workspace::git::{Repo, Workspace};
use px_workspace::task::blocking;

/// For a job with attempts, every attempt goes, and so does its test writer.
pub async fn discard(Caller { hub, client, .. }: Caller, IdParams { id }: IdParams) -> Result<Discarded> {
    let job = hub.session(&id)?.lock_at_rest().await?;
    let record = job.journal.record();
    if record.files().in_place() {
        let hint = format!("`pxctl rewind {id} 1` takes its changes back");
        return Err(Error::usage(format!("session {id} works in place, and has no worktree")).hint(hint));
    }
    let mut saved_as = remove_worktree(&job, &client.env).await?;
    for attempt in record.children() {
        let saved = remove_worktree(&hub.session(attempt)?.lock_at_rest().await?, &client.env).await?;
        if record.role().winner() == Some(attempt) {
            saved_as = saved;
        }
    }
    Ok(Discarded { id: record.id().clone(), saved_as })
}

/// Returns the ref that keeps the session's work, if it had any.
pub async fn remove_worktree(session: &Locked, env: &Env) -> Result<Option<String>> {
    session.recover_apply().await?;
    let record = session.journal.record();
    let saved_as = match record.files().clone() {
        Files::Discarded { saved_as, .. } => saved_as,
        Files::Ready(Worktree { plan, start_tree, .. }) => {
            let workspace = match record.repo().is_dir() {
                true if Workspace::was_being_removed(&session.folder()) => Some(session.workspace(env).await?),
                true => Some(session.recovered_workspace(env).await?),
                false => None,
            };
            session.end_processes().await;
            let name = format!("refs/px/saved/{}", record.id());
            blocking(move || match workspace {
                Some(workspace) => workspace.remove(Some(&plan.branch), &name, &plan.start, &start_tree),
                None => Workspace::forget(&plan.path).map(|()| None),
            })
            .await?
        }
        _ => None,
    };
    release_commits(session, env).await;
    session.writer.commit(|record| record.discard(saved_as.clone()))?;
    remove_folder(session).await;
    Ok(saved_as)
}

/// Lets git prune the commits that were kept for the session.
async fn release_commits(session: &Locked, env: &Env) {
    let record = session.journal.record();
    let env = env.clone();
    if let Err(error) = blocking(move || Repo::discover(record.repo(), &env)?.release(record.id())).await {
        tracing::debug!(id = %session.id(), %error, "a session's commits were not released");
    }
}

/// Deletes the session's checkpoints and command logs.
pub async fn remove_folder(session: &Locked) {
    let folder = session.folder();
    if let Err(error) = blocking(move || remove_all(&folder)).await {
        tracing::warn!(id = %session.id(), %error, "a session's folder was left");
    }
}
