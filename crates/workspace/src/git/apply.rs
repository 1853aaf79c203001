//! Brings a result into the user's checkout: merges it, commits it elsewhere, and then switches to that commit.

use std::collections::BTreeSet;
use std::path::Path;

use nix::unistd::{AccessFlags, access};
use px_proto::{Applied, Diffstat, Error, ErrorKind, Result};
use tokio_util::sync::CancellationToken;

use super::branch::is_of_a_job;
use super::command::{Git, records};
use super::disk::{self, RelPath, name_some};
use super::hooks::{Draft, Hooks};
use super::ids::CommitId;
use super::merge::Changeset;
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

/// An apply that is worked out but not made, so that the caller can verify it first.
#[derive(Debug, Clone)]
pub struct Apply {
    repo: Repo,
    change: Changeset,
    position: Position,
    /// The commit that the difference was taken from.
    base: CommitId,
    /// What the user has: HEAD, with their uncommitted work if the change is to join that.
    current: CommitId,
    merged: CommitId,
}

#[derive(Debug, Clone, PartialEq)]
struct Position {
    branch: Option<String>,
    head: Option<CommitId>,
}

impl Apply {
    /// Merges the change with what the user has, and changes nothing. `folder` is the session's.
    pub fn prepare(repo: &Repo, change: &Changeset, folder: &Path) -> Result<Fit> {
        let git = &repo.git;
        let (position, judged) = (Position::read(git)?, git.tree_of(&change.result)?);
        if change.applied.is_none() && judged == git.tree_of(&change.start)? {
            return Err(Error::usage("there is nothing to apply: the session changed no files")
                .hint("`pxctl discard` removes its worktree"));
        }
        // Such a branch is deleted with its job, and a user who is on it is only having a look.
        if let Some(branch) = position.branch.as_ref().filter(|branch| is_of_a_job(branch)) {
            return Err(Error::usage(format!("you are on {branch}, a job's branch, so nothing was applied"))
                .hint("switch to a branch of your own, and apply again"));
        }
        let current = change.destination(repo)?;
        let merge = change.merge(repo, &current, folder)?;
        if !merge.conflicts.is_empty() {
            return Ok(Fit::Conflicts(merge.conflicts));
        }
        if merge.tree == git.tree_of(&current)? {
            return Ok(Fit::AlreadyThere);
        }
        let merged = if merge.tree == judged { change.result.clone() } else { merge.commit(repo, &current)? };
        let apply = Self { repo: repo.clone(), change: change.clone(), position, base: merge.base, current, merged };
        apply.require_room(&apply.current, &apply.merged)?;
        Ok(Fit::Fits(Box::new(apply)))
    }

    /// The user's state and the merged one, when the merged tree is not the one that was judged.
    pub fn unjudged(&self) -> Option<(CommitId, CommitId)> {
        (self.merged != self.change.result).then(|| (self.current.clone(), self.merged.clone()))
    }

    /// Makes one commit with the user's hooks and signing, or only writes the files if the run began from
    /// uncommitted work. The user's other work stays as it is, staged or not.
    ///
    /// None means that their branch has moved meanwhile, and nothing was changed. After a success, the caller records
    /// the apply and clears the [`Switch`].
    pub fn make(self, message: &str, folder: &Path, cancel: &CancellationToken) -> Result<Option<Applied>> {
        let (git, commits) = (&self.repo.git, !self.change.uncommitted);
        let hooks = Hooks::find(&self.repo, cancel)?;
        let to = if commits { self.commit(&hooks, message, folder) } else { Ok(self.merged.clone()) };
        if cancel.is_cancelled() {
            return Err(Error::new(ErrorKind::Busy, "the apply was interrupted, so nothing was applied"));
        }
        if Position::read(git)? != self.position {
            return Ok(None);
        }
        let to = to?;
        let diffstat = diffstat(git, &self.current, &to)?;
        self.require_room(&self.change.destination(&self.repo)?, &to)?;
        let name = self.position.branch.as_ref().map_or("HEAD".into(), |branch| format!("refs/heads/{branch}"));
        let switch = Switch {
            from: self.current.clone(),
            to: to.clone(),
            reference: commits.then_some(name),
            result: self.change.result.clone(),
            done: false,
        };
        switch.make(&self.repo, hooks.folder(), message.lines().next().unwrap_or_default(), folder)?;
        if commits {
            hooks.after_commit();
        }
        let reverified = self.unjudged().is_some();
        Ok(Some(Applied { branch: self.position.branch, commit: commits.then_some(to.0), reverified, diffstat }))
    }

    fn commit(&self, hooks: &Hooks, message: &str, folder: &Path) -> Result<CommitId> {
        let (branch, tree) = (self.position.branch.as_deref(), self.repo.git.tree_of(&self.merged)?);
        hooks.commit(Draft { branch, parent: &self.current, tree, message: message.into() }, folder)
    }

    /// Fails if going to `to` touches anything that exists only in the checkout, or that px cannot write.
    /// `now` is the user's state.
    fn require_room(&self, now: &CommitId, to: &CommitId) -> Result<()> {
        let git = &self.repo.git;
        let touched = git.changed(&self.current, to)?;
        let mut edited = self.repo.edited()?;
        if self.change.uncommitted {
            // The edits that the run began from are part of its result.
            edited.extend(git.changed(self.position.head.as_ref().unwrap_or(&self.base), now)?);
            edited = &edited & &git.changed(&self.base, now)?;
            edited.extend(git.changed(&self.current, now)?);
        }
        let added = git.names(&["diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", &self.current.0, &to.0])?;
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

impl Position {
    /// Fails while the user is in the middle of something that a commit would disturb.
    fn read(git: &Git) -> Result<Self> {
        let busy = |what: &str| {
            Error::new(ErrorKind::Conflict, format!("{what} is in progress in {}", git.root.display()))
                .hint("finish or abort it, and apply again")
        };
        let files = [("MERGE_HEAD", "a merge"), ("rebase-merge", "a rebase"), ("rebase-apply", "a rebase")];
        if let Some((_, what)) =
            files.iter().chain(&[("BISECT_LOG", "a bisect")]).find(|(f, _)| git.dir.join(f).exists())
        {
            return Err(busy(what));
        }
        for (name, what) in [("CHERRY_PICK_HEAD", "a cherry-pick"), ("REVERT_HEAD", "a revert")] {
            if git.commit_of(name)?.is_some() {
                return Err(busy(what));
            }
        }
        if !git.call(&["ls-files", "--unmerged"]).bytes()?.is_empty() {
            return Err(busy("the resolution of a conflict"));
        }
        Ok(Self { branch: git.branch()?, head: git.commit_of("HEAD")? })
    }
}
