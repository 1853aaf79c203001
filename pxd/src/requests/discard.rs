//! `worktree.discard`. The work is saved under a ref first.

use std::path::Path;

use px_proto::{Discarded, Error, IdParams, Result};

use super::caller::Caller;
use crate::session::Locked;
use crate::state::{Files, Worktree};
use px_base::env::Env;
use px_base::fs::{children, is_folder, remove_all};
use px_workspace::git::{Repo, Workspace};
use px_workspace::task::blocking;

/// How many ignored files an answer names.
const MAX_NAMED: usize = 10;

/// For a job with attempts, every attempt goes, and so do its test writer and a goal's steps.
pub async fn discard(Caller { hub, client, .. }: Caller, IdParams { id }: IdParams) -> Result<Discarded> {
    let job = hub.session(&id)?.lock_at_rest().await?;
    let record = job.journal.record();
    record.require_job()?;
    if record.files().in_place() {
        let hint = format!("`pxctl rewind {id} 1` takes its changes back");
        return Err(Error::usage(format!("session {id} works in place, and has no worktree")).hint(hint));
    }
    let mut discarded = remove_worktree(&job, &client.env).await?;
    for attempt in hub.descendants(&job)? {
        let of_attempt = remove_worktree(&attempt.lock_at_rest().await?, &client.env).await?;
        if record.role().winner() == Some(attempt.id()) {
            discarded = of_attempt;
        }
    }
    Ok(Discarded { id: record.id().clone(), ..discarded })
}

/// Says where the session's work is kept, if it had any.
pub async fn remove_worktree(session: &Locked, env: &Env) -> Result<Discarded> {
    let home = &session.services.home;
    // Saving the work takes a little room before deleting it gives any back.
    home.adjust_reserve();
    let ignored_in = home.saved(session.id());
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
            let ignored_to = ignored_in.clone();
            blocking(move || match workspace {
                Some(workspace) => workspace.remove(Some(&plan.branch), &name, &ignored_to, &plan.start, &start_tree),
                None => Workspace::forget(&plan.path).map(|()| None),
            })
            .await?
        }
        _ => None,
    };
    release_commits(session, env).await;
    session.writer.commit(|record| record.discard(saved_as.clone()))?;
    remove_folder(session).await;
    home.adjust_reserve();
    let mut ignored = Vec::new();
    name_files(&ignored_in, &ignored_in, &mut ignored);
    Ok(Discarded { id: record.id().clone(), saved_as, ignored_in: ignored_in.exists().then_some(ignored_in), ignored })
}

/// Adds the files under `folder` to `names`, as paths from `root`, until there are [`MAX_NAMED`].
fn name_files(root: &Path, folder: &Path, names: &mut Vec<String>) {
    let (folders, files): (Vec<_>, Vec<_>) = children(folder).partition(|path| is_folder(path));
    let files = files.iter().filter_map(|file| file.strip_prefix(root).ok());
    names.extend(files.take(MAX_NAMED - names.len()).map(|file| file.display().to_string()));
    for folder in folders {
        if names.len() < MAX_NAMED {
            name_files(root, &folder, names);
        }
    }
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
