//! Brings a result into the user's checkout: merges it, commits it elsewhere, and then switches to that commit.

use std::collections::BTreeSet;
use std::path::Path;

use nix::unistd::{AccessFlags, access};
use px_proto::{Applied, Diffstat, Error, ErrorKind, Result};
use tokio_util::sync::CancellationToken;

use super::Destination;
use super::command::{Git, records};
use super::destination::Position;
use super::disk::{self, RelPath, name_some};
use super::hooks::Hooks;
use super::ids::CommitId;
use super::merge::{Changeset, Draft};
use super::repo::Repo;
use super::switch::Switch;
use px_base::fs::is_folder;

/// How a change fits what the user has.
#[derive(Debug)]
pub enum Fit {
    Fits(Box<Apply>),
    Conflicts(Vec<String>),
    AlreadyThere,
}

/// An apply that is worked out but not made. The caller has each tree judged before it goes on to the next step:
/// [`Self::prepare`], [`Self::commit`] and [`Self::land`].
#[derive(Debug, Clone)]
pub struct Apply {
    repo: Repo,
    change: Changeset,
    destination: Destination,
    position: Position,
    /// The commit that the difference was taken from.
    base: CommitId,
    /// What the user has: the destination's tip, with their uncommitted work if the change is to join that.
    current: CommitId,
    merged: CommitId,
}

/// The commit that is to land, which is on no branch yet.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub commit: CommitId,
    /// The files in which it differs from the merge.
    pub changed_by_hooks: Vec<String>,
}

impl Apply {
    /// Merges the change with what the user has, and changes nothing. `folder` is the session's.
    pub fn prepare(repo: &Repo, change: &Changeset, destination: &Destination, folder: &Path) -> Result<Fit> {
        let git = &repo.git;
        let position = Position::read(git, destination, change.uncommitted)?;
        let judged = git.tree_of(&change.result)?;
        if change.earlier.is_empty() && judged == git.tree_of(&change.start)? {
            return Err(Error::usage("there is nothing to apply: the session changed no files")
                .hint("`pxctl discard` removes its worktree"));
        }
        let current = match &position.tip {
            Some(tip) if !change.uncommitted => tip.clone(),
            _ => change.destination(repo)?,
        };
        let merge = change.merge(repo, &current, folder)?;
        if !merge.conflicts.is_empty() {
            return Ok(Fit::Conflicts(merge.conflicts));
        }
        if merge.tree == git.tree_of(&current)? {
            return Ok(Fit::AlreadyThere);
        }
        let merged = if merge.tree == judged { change.result.clone() } else { merge.commit(repo, &current)? };
        let apply = Self {
            repo: repo.clone(),
            change: change.clone(),
            destination: destination.clone(),
            position,
            base: merge.base,
            current,
            merged,
        };
        apply.require_room(&apply.current, &apply.merged)?;
        Ok(Fit::Fits(Box::new(apply)))
    }

    /// What the user has, without the change.
    pub fn current(&self) -> &CommitId {
        &self.current
    }

    pub fn merged(&self) -> &CommitId {
        &self.merged
    }

    /// Whether the merged files are other than those that were judged.
    pub fn has_moved(&self) -> bool {
        self.merged != self.change.result
    }

    /// Commits with the user's hooks and signing, unless the run began from uncommitted work. There is one commit with
    /// `message` or, without a message, one for each of the result's own.
    pub fn commit(&self, message: Option<&str>, folder: &Path, cancel: &CancellationToken) -> Result<Candidate> {
        if self.change.uncommitted {
            return Ok(Candidate { commit: self.merged.clone(), changed_by_hooks: Vec::new() });
        }
        let git = &self.repo.git;
        let drafts = match message {
            Some(message) => vec![Draft { tree: git.tree_of(&self.merged)?, message: message.into() }],
            None => self.change.replay(&self.repo, &self.base, &self.current, folder)?,
        };
        let hooks = Hooks::find(&self.repo, cancel)?;
        let committed = hooks.commit(&self.destination, &self.current, drafts, folder);
        require_wanted(cancel)?;
        let commit = committed?;
        let changed_by_hooks = self.repo.changed_files(&self.merged, &commit)?;
        Ok(Candidate { commit, changed_by_hooks })
    }

    /// Whether the destination still stands as it did when this was worked out.
    pub fn is_current(&self) -> Result<bool> {
        Ok(Position::read(&self.repo.git, &self.destination, self.change.uncommitted)? == self.position)
    }

    /// Moves the branch to `candidate`, and writes its files. The user's other work stays as it is, staged or not.
    ///
    /// None means that their branch has moved meanwhile, and nothing was changed. After a success, the caller records
    /// the apply and clears the [`Switch`].
    pub fn land(self, candidate: Candidate, folder: &Path, cancel: &CancellationToken) -> Result<Option<Applied>> {
        require_wanted(cancel)?;
        if !self.is_current()? {
            return Ok(None);
        }
        let Candidate { commit, changed_by_hooks } = candidate;
        let git = &self.repo.git;
        let commits = !self.change.uncommitted;
        let diffstat = diffstat(git, &self.current, &commit)?;
        self.require_room(&self.change.destination(&self.repo)?, &commit)?;
        let hooks = Hooks::find(&self.repo, cancel)?;
        let switch = Switch {
            from: self.current.clone(),
            to: commit.clone(),
            reference: commits.then(|| self.destination.reference()),
            result: self.change.result.clone(),
            done: false,
            elsewhere: !self.position.checked_out,
        };
        let message = git.message_of(&commit)?;
        switch.make(&self.repo, hooks.folder(), message.lines().next().unwrap_or_default(), folder)?;
        if commits && self.position.checked_out {
            hooks.after_commit();
        }
        let reverified = self.has_moved();
        let commit = commits.then_some(commit.0);
        Ok(Some(Applied { branch: self.destination.branch, commit, reverified, changed_by_hooks, diffstat }))
    }

    /// Fails if going to `to` touches anything that exists only in the checkout, or that px cannot write.
    /// `now` is the user's state.
    fn require_room(&self, now: &CommitId, to: &CommitId) -> Result<()> {
        if !self.position.checked_out {
            return Ok(());
        }
        let git = &self.repo.git;
        let touched = git.changed(&self.current, to)?;
        let mut edited = self.repo.edited()?;
        if self.change.uncommitted {
            // The edits that the run began from are part of its result.
            edited.extend(git.changed(self.position.tip.as_ref().unwrap_or(&self.base), now)?);
            edited = &edited & &git.changed(&self.base, now)?;
            edited.extend(git.changed(&self.current, now)?);
        }
        let added = git.added(&self.current, to)?;
        let leaving = |path: &[u8]| touched.contains(path) && !added.contains(path);
        let in_the_way = |path: &&RelPath| {
            edited.contains(*path) || (added.contains(*path) && disk::is_obstructed(&git.root, path, &leaving))
        };
        let overlap: Vec<&RelPath> = touched.iter().filter(in_the_way).collect();
        if !overlap.is_empty() {
            return Err(Error::new(
                ErrorKind::Conflict,
                "the change overlaps with your uncommitted work, so nothing was applied",
            )
            .detail(name_some(overlap))
            .hint("commit, stash or move those files, and apply again"));
        }
        require_writable(&git.root, &touched)
    }
}

fn require_wanted(cancel: &CancellationToken) -> Result<()> {
    if cancel.is_cancelled() {
        return Err(Error::new(ErrorKind::Busy, "the apply was interrupted, so nothing was applied"));
    }
    Ok(())
}

/// Git only warns of a file that it cannot delete, so this is asked beforehand.
fn require_writable(root: &Path, paths: &BTreeSet<RelPath>) -> Result<()> {
    let holder = |path: &RelPath| {
        path.folders()
            .rev()
            .map(|folder| disk::join(root, folder))
            .find(|folder| is_folder(folder))
            .unwrap_or(root.into())
    };
    let mut folders: BTreeSet<_> = paths.iter().map(holder).collect();
    folders.retain(|folder| access(folder, AccessFlags::W_OK).is_err());
    if folders.is_empty() {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Storage, "the change touches folders that you cannot write, so nothing was applied")
        .detail(name_some(folders.iter().map(|folder| folder.display())))
        .hint("change their owner or mode, and apply again"))
}

fn diffstat(git: &Git, from: &CommitId, to: &CommitId) -> Result<Diffstat> {
    let mut total = Diffstat::default();
    for record in records(&git.call(&["diff-tree", "-r", "-z", "--numstat", &from.0, &to.0]).bytes()?) {
        let record = String::from_utf8_lossy(record);
        // A binary file has dashes for its counts.
        let mut counts = record.split('\t').map(|count| count.parse::<u64>().unwrap_or(0));
        total.files += 1;
        total.insertions += counts.next().unwrap_or(0);
        total.deletions += counts.next().unwrap_or(0);
    }
    Ok(total)
}
