//! Says whether each finished job would still merge into its checkout.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use px_proto::{Merge, Result, Session};

use super::registry::Hub;
use super::standing;
use crate::store::attachment;
use px_base::clock;
use px_base::env::Env;
use px_workspace::git::{Changeset, CommitId, Repo};

/// Jobs that are not reached in this time go without an answer, until the next call finds the others remembered.
const PATIENCE: Duration = Duration::from_secs(3);
const MAX_REMEMBERED: usize = 10_000;

type Answers = HashMap<(Changeset, CommitId), Option<Vec<String>>>;
static REMEMBERED: LazyLock<Mutex<Answers>> = LazyLock::new(Mutex::default);

/// Fills in `merge` for the sessions whose result is waiting to be applied, or `applied` if the user has merged it
/// by other means. That is not recorded, as they may only have switched to its branch to look. It blocks.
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
            let onto = change.destination(&repo).ok()?;
            let branch = repo.branch().ok()?;
            Some((repo, onto, branch))
        });
        let Some((repo, onto, branch)) = destination.as_ref() else { continue };
        // Without its leader, a job's merge says nothing. The user may have merged the leader by hand.
        if let Some(leader) = job.after.as_mut().filter(|leader| !leader.applied) {
            leader.applied = change.start_is_in(repo, onto, &worker.folder()).unwrap_or(false);
        }
        if job.after.as_ref().is_some_and(|leader| !leader.applied) {
            continue;
        }
        let red: Option<(CommitId, CommitId)> =
            hub.services.store.attachment(worker.id(), attachment::RED_MERGE).unwrap_or_default();
        let is_red =
            red.is_some_and(|(result, with)| result == change.result && repo.is_ancestor(&with, onto).unwrap_or(false));
        match conflicts(repo, change, onto, &worker.folder()) {
            Ok(Some(conflicts)) => {
                job.merge = Some(Merge { clean: conflicts.is_empty() && !is_red, conflicts, branch: branch.clone() });
            }
            Ok(None) => {
                job.applied = true;
                job.applies_with_all = false;
            }
            Err(error) => tracing::debug!(%error, "a job's merge is unknown"),
        }
        standing::decide(job, clock::millis());
    }
}

fn conflicts(repo: &Repo, change: Changeset, onto: &CommitId, folder: &Path) -> Result<Option<Vec<String>>> {
    let key = (change, onto.clone());
    if let Some(conflicts) = REMEMBERED.lock().get(&key) {
        return Ok(conflicts.clone());
    }
    let conflicts = key.0.conflicts(repo, onto, folder)?;
    let mut remembered = REMEMBERED.lock();
    if remembered.len() >= MAX_REMEMBERED {
        remembered.clear();
    }
    remembered.insert(key, conflicts.clone());
    Ok(conflicts)
}
