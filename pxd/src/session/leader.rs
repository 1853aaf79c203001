//! `--after`: how a job stands to its leader, the job whose result it started from.

use px_proto::{After, Error, ErrorKind, Result, SessionId};

use super::handle::Handle;
use super::registry::Hub;
use crate::state::Record;
use px_workspace::git::{Changeset, CommitId, Destination, Repo};
use px_workspace::task::blocking;

pub struct Leader {
    pub id: SessionId,
    /// The record of the session that stands for it.
    record: Record,
}

/// What a branch has of a leader's work.
pub enum Position {
    /// What the follower started from.
    There,
    /// A later result than that.
    Changed,
    Missing,
}

impl Leader {
    /// None until the follower has started, and once it has been rebased away from its leader.
    pub fn of(hub: &Hub, follower: &Record) -> Option<Self> {
        let id = follower.followed()?.clone();
        Some(Self { record: hub.stands_for(&id).ok()?, id })
    }

    /// The leader's latest result, while it is there to build on.
    pub fn result(&self) -> Option<&CommitId> {
        self.record.files().worktree().and(self.record.files().result())
    }

    pub async fn position(
        &self,
        follower: &Handle,
        repo: &Repo,
        change: &Changeset,
        destination: &Destination,
    ) -> Result<Position> {
        let files = self.record.files().clone();
        let (repo, change, destination) = (repo.clone(), change.clone(), destination.clone());
        let folder = follower.folder();
        blocking(move || {
            let tip = repo.resolve(&destination.reference())?;
            // The user may have rebased the commit, or gone on to a branch that has it.
            let went_there = files.landed().is_none_or(|landed| match &landed.commit {
                Some(commit) => landed.branch == destination.branch || repo.is_ancestor(commit, &tip).unwrap_or(false),
                None => true,
            });
            let applied = if files.applied() { files.result() } else { files.landed().map(|landed| &landed.result) };
            Ok(match applied {
                Some(result) if went_there && *result == change.start => Position::There,
                Some(_) if went_there && files.applied() => Position::Changed,
                _ if change.start_is_in(&repo, &tip, &folder)? => Position::There,
                _ => Position::Missing,
            })
        })
        .await
    }

    pub fn not_applied(&self, follower: &SessionId) -> Error {
        let id = &self.id;
        let hint = match self.result() {
            Some(_) => format!("`pxctl apply {id} {follower}` applies both"),
            None => format!("`pxctl rebase {follower} --onto HEAD` moves it off that job, and judges it alone"),
        };
        Error::new(ErrorKind::Conflict, format!("it builds on job {id}, which is not applied")).hint(hint)
    }

    /// The leader as clients see it, also while the follower waits for it.
    pub fn describe(hub: &Hub, follower: &Record) -> Option<After> {
        let id = follower.followed().or(follower.options().after.as_ref())?.clone();
        let leader = hub.stands_for(&id).ok()?;
        let start = follower.followed().and(follower.files().worktree()).map(|worktree| &worktree.plan.start);
        let has_moved = start.zip(leader.files().result()).is_some_and(|(start, result)| start != result);
        Some(After { id, applied: leader.files().applied(), stale: has_moved && !follower.files().applied() })
    }
}

impl Hub {
    /// The record of the job `id`, or of the attempt that stands for it.
    pub fn stands_for(&self, id: &SessionId) -> Result<Record> {
        let job = self.freshest(self.services.store.record(id)?);
        match job.role().winner() {
            Some(winner) => Ok(self.freshest(self.services.store.record(winner)?)),
            None => Ok(job),
        }
    }
}
