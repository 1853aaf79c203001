//! Says whether each finished job would still merge into its checkout.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use px_proto::{Merge, Result, Session};

use super::registry::Hub;
use crate::base::env::Env;
use crate::store::attachment;
use crate::workspace::{Changeset, CommitId, Repo};

/// Jobs that are not reached in this time go without an answer, until the next call finds the others remembered.
const PATIENCE: Duration = Duration::from_secs(3);
const MAX_REMEMBERED: usize = 10_000;

static REMEMBERED: LazyLock<Mutex<HashMap<(Changeset, CommitId), Merge>>> = LazyLock::new(Mutex::default);

/// Fills in `merge` for the sessions whose result is waiting to be applied. It blocks.
pub fn add_merges(hub: &Hub, env: &Env, sessions: &mut [Session]) {
    let began = Instant::now();
    let mut destinations = HashMap::new();
    let waiting =
        |job: &&mut Session| job.state.at_rest() && !job.applied && job.worktree.is_some() && job.diffstat.files > 0;
    for job in sessions.iter_mut().filter(waiting).take_while(|_| began.elapsed() < PATIENCE) {
        let Ok(worker) = hub.worker(&job.id) else { continue };
        let Some(change) = worker.journal.read(|record| record.files().changeset()) else { continue };
        let destination = destinations.entry((job.repo.clone(), change.uncommitted)).or_insert_with(|| {
            let repo = Repo::discover(&job.repo, env).ok()?;
            change.destination(&repo).ok().map(|onto| (repo, onto))
        });
        let red = hub.services.store.attachment(worker.id(), attachment::RED_MERGE).unwrap_or_default();
        let is_red = red.as_ref() == Some(&change.result);
        let merge = destination.as_ref().and_then(|(repo, onto)| merge(repo, change, onto, &worker.folder()).ok());
        job.merge = merge.map(|merge| Merge { clean: merge.clean && !is_red, ..merge });
    }
}

fn merge(repo: &Repo, change: Changeset, onto: &CommitId, folder: &Path) -> Result<Merge> {
    let key = (change, onto.clone());
    if let Some(merge) = REMEMBERED.lock().get(&key) {
        return Ok(merge.clone());
    }
    let conflicts = key.0.conflicts(repo, onto, folder)?;
    let merge = Merge { clean: conflicts.is_empty(), conflicts };
    let mut remembered = REMEMBERED.lock();
    if remembered.len() >= MAX_REMEMBERED {
        remembered.clear();
    }
    remembered.insert(key, merge.clone());
    Ok(merge)
}
