//! Follows a repository that was moved or renamed.

use std::collections::BTreeSet;
use std::path::Path;

use px_base::fs::file_name;
use px_proto::{Result, SessionId};
use px_workspace::git::Repo;

use super::registry::Hub;
use crate::store::Filter;

/// Gives `repo` the sessions of its old place. It is known by the worktrees of px's that it lists.
pub async fn follow_move(hub: &Hub, repo: &Repo) -> Result<()> {
    let services = &hub.services;
    let mut old_places = BTreeSet::new();
    for worktree in repo.worktrees() {
        let id = SessionId::from(file_name(&worktree));
        if worktree == services.home.worktree(&id)
            && let Ok(record) = services.store.record(&id)
            && is_gone(record.repo())
        {
            old_places.insert(record.repo().to_owned());
        }
    }
    for place in old_places {
        for record in services.store.records(&Filter { repo: Some(place), children: true, ..Filter::default() })? {
            // One that is at work stops for want of its repository, and is followed by a later call.
            if let Some(session) = hub.session(record.id())?.try_lock_at_rest() {
                session.end_processes().await;
                session.writer.commit(|record| record.move_repo(repo.root().into()))?;
            }
        }
    }
    Ok(())
}

/// A checkout whose git directory is elsewhere may have no `.git`, so only a folder that is missing or empty is gone.
fn is_gone(checkout: &Path) -> bool {
    checkout.read_dir().map_or(true, |mut entries| entries.next().is_none())
}
