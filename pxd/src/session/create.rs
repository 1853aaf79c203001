//! The parts of a new or continued session's record.

use px_proto::{Kind, Result, SessionId};

use super::registry::Hub;
use crate::model::credentials::{Credentials, StoredEnv};
use crate::prompt::Prefix;
use crate::state::{Cursor, Files, Key, NewSession, Options, Role, WorktreePlan};
use crate::store::attachment;
use px_base::clock;
use px_workspace::git::CommitId;

/// Names a worktree and its branch. They are made when the session first works.
pub fn plan_worktree(hub: &Hub, id: &SessionId, title: &str, start: CommitId, dirty: bool) -> Files {
    let words = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let slug: String = words.take(4).map(|word| format!("{:.12}-", word.to_lowercase())).collect();
    Files::Planned(WorktreePlan {
        path: hub.services.home.worktree(id),
        branch: format!("px/{slug}{id}"),
        start,
        dirty,
    })
}

/// A session that has the same task as `job`, and starts from the same commit.
pub fn child(hub: &Hub, job: &NewSession, role: Role) -> NewSession {
    let id = hub.new_id();
    let files = match job.files.plan() {
        Some(plan) => plan_worktree(hub, &id, &job.title, plan.start.clone(), plan.dirty),
        None => job.files.clone(),
    };
    NewSession { id, role, files, options: Options { apply: false, retries: 0, ..job.options.clone() }, ..job.clone() }
}

/// Stores Zone A, and gives the start of a conversation that opens with it.
pub fn first_cursor(hub: &Hub, prefix: &Prefix) -> Result<Cursor> {
    hub.services.store.save_prefix(prefix, clock::millis())?;
    Ok(Cursor { model: prefix.model.clone(), prefix: prefix.hash.clone(), ..Cursor::default() })
}

pub fn key(Credentials { endpoint, .. }: &Credentials) -> Key {
    Key { endpoint: endpoint.url().into(), fingerprint: endpoint.fingerprint() }
}

/// A run may have to go on after a restart, when no client is there. A chat never does.
pub fn keep_environment(hub: &Hub, id: &SessionId, kind: Kind, credentials: &Credentials) -> Result<()> {
    if kind == Kind::Chat {
        return Ok(());
    }
    hub.services.store.attach(id, attachment::ENVIRONMENT, &StoredEnv::new(&credentials.env))
}
