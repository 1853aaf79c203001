//! Puts a session's files away when its work has ended.

use px_proto::{Kind, Result};

use super::commit::note_ignored_files;
use super::handle::Locked;
use crate::state::{Ending, Files, Outcome, Record};
use crate::store::attachment;
use px_base::env::Env;
use px_workspace::git::Workspace;
use px_workspace::task::blocking;

/// Ends the session's processes, and commits its worktree, or removes it if the work never began.
pub async fn close_files(session: &Locked, env: &Env, ending: &mut Ending) -> Result<()> {
    let record = session.journal.record();
    let refused = matches!(ending.outcome, Outcome::Refused(_));
    let open = session.resources.lock().workdir.clone().map(|workdir| workdir.workspace);
    if record.kind() != Kind::Chat || refused {
        session.end_processes().await;
    }
    let workspace = async || match open {
        // If the judge could not put the files back, they may be the old code or a mutant.
        Some(workspace) if px_judge::tree_under_test(&session.folder()).is_none() => Ok(workspace),
        _ => session.recovered_workspace(env).await,
    };
    match record.files() {
        Files::Planned(plan) if plan.path.exists() => remove_worktree(session, workspace().await?, &plan.branch).await,
        // A worktree that has been committed before, as after a rewind to its first turn, may hold the user's edits.
        Files::Ready(worktree) if refused && worktree.committed.is_none() && record.cursor().head.is_none() => {
            remove_worktree(session, workspace().await?, &worktree.plan.branch).await
        }
        Files::Ready(worktree) => {
            let workspace = workspace().await?;
            let start = worktree.start_tree.clone();
            let tree = session.commit_work(&workspace, Some(ending)).await?;
            note_ignored_files(&workspace, ending).await?;
            ending.diffstat = blocking(move || workspace.diff(&start, &tree)).await?.diffstat;
            Ok(())
        }
        _ => Ok(()),
    }
}

async fn remove_worktree(session: &Locked, workspace: Workspace, branch: &str) -> Result<()> {
    session.writer.commit(Record::abandon_worktree)?;
    session.services.store.detach(session.id(), attachment::BASELINE)?;
    let branch = branch.to_owned();
    blocking(move || workspace.destroy(Some(&branch))).await
}
