//! `worktree.diff`.

use px_proto::{Diff, IdParams, Result};

use super::caller::Caller;
use px_workspace::task::blocking;

pub async fn diff(caller: Caller, params: IdParams) -> Result<Diff> {
    let session = caller.hub.worker(&params.id)?;
    let record = session.journal.record();
    record.root()?;
    let Some(start) = record.files().start_tree().cloned() else { return Ok(Diff::default()) };
    let workspace = session.workspace(&caller.client.env).await?;
    let tree = match record.files().worktree().and_then(|worktree| worktree.committed.clone()) {
        Some((_, tree)) if !workspace.root().is_dir() => tree,
        _ => session.current_tree(&workspace).await?,
    };
    blocking(move || workspace.diff(&start, &tree)).await
}
