//! Brings a result into the user's checkout.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Mutex, PoisonError};

use px_proto::{Applied, Diffstat, Error, ErrorKind, Result};

use super::disk::{self, RelPath, name_some};
use super::git::{Git, records};
use super::ids::CommitId;
use super::repo::Repo;

/// An apply that is worked out but not made, so that the caller can verify it first.
#[derive(Debug, Clone)]
pub struct Landing {
    repo: Repo,
    position: Position,
    start: CommitId,
    /// What the user has: HEAD, with their uncommitted work if the change is to join that.
    current: CommitId,
    merged: CommitId,
    moved: bool,
    uncommitted: bool,
}

/// A session's work: the difference from `start` to `result`.
#[derive(Debug, Clone)]
pub struct Offer {
    pub start: CommitId,
    pub result: CommitId,
    /// An earlier result of the same session that was applied.
    pub landed: Option<CommitId>,
    /// Whether `start` holds uncommitted work.
    pub uncommitted: bool,
}

#[derive(Debug, Clone, PartialEq)]
struct Position {
    branch: Option<String>,
    head: Option<CommitId>,
}

impl Landing {
    /// Merges the offer with what the user has. Changes nothing.
    pub fn prepare(repo: &Repo, offer: &Offer) -> Result<Self> {
        let (git, result, uncommitted) = (&repo.git, &offer.result, offer.uncommitted);
        let position = Position::read(git)?;
        let current = if uncommitted { repo.snapshot_dirty()? } else { repo.resolve("HEAD")? };
        let ours = git.tree_of(&current)?;
        let start = offer.base(git, &ours, &position);
        let (base, judged) = (git.tree_of(start)?, git.tree_of(result)?);
        if base == judged && *start == offer.start {
            return Err(Error::usage("there is nothing to apply: the session changed no files")
                .hint("`pxctl discard` removes its worktree"));
        }
        let tree = if git.is_ancestor(result, &current)? && base != ours {
            ours.clone()
        } else {
            merge(git, [&base, &ours, &judged], &position)?
        };
        if tree == ours {
            return Err(Error::usage(format!("this change is already applied to {position}"))
                .hint("to apply it to another branch, switch to that one first"));
        }
        let moved = tree != judged;
        let merged = if moved { git.commit_tree(&tree, &[&current], "Trial merge by px")? } else { result.clone() };
        let landing = Self { repo: repo.clone(), position, start: start.clone(), current, merged, moved, uncommitted };
        landing.require_room(&landing.current)?;
        Ok(landing)
    }

    /// The user's state and the merged one, when the merged tree is not the one that was judged.
    pub fn moved(&self) -> Option<(CommitId, CommitId)> {
        self.moved.then(|| (self.current.clone(), self.merged.clone()))
    }

    /// Makes one commit with the user's hooks and signing, or only writes the files if the run
    /// began from uncommitted work. The user's other work stays as it is, staged or not.
    pub fn land(self, message: &str) -> Result<Applied> {
        static LANDING: Mutex<()> = Mutex::new(());
        let _one_at_a_time = LANDING.lock().unwrap_or_else(PoisonError::into_inner);
        if Position::read(&self.repo.git)? != self.position {
            return Err(Error::new(ErrorKind::Conflict, format!("{} moved while px was verifying", self.position))
                .detail("nothing was changed")
                .hint("apply again"));
        }
        let diffstat = self.diffstat()?;
        let commit = if self.uncommitted { self.write_files().map(|()| None) } else { self.commit(message).map(Some) }?;
        Ok(Applied { branch: self.position.branch, commit: commit.map(|id| id.0), reverified: self.moved, diffstat })
    }

    fn write_files(&self) -> Result<()> {
        let (index, _folder) = self.repo.spare_index()?;
        self.require_room(&self.repo.snapshot(&index)?)?;
        index.call(&["read-tree", "-m", "-u", self.current.as_str(), self.merged.as_str()]).run()
    }

    /// Hooks look at the files, so those go first. The commit is made from a spare index, which
    /// lacks what the user has staged.
    fn commit(&self, message: &str) -> Result<CommitId> {
        let git = &self.repo.git;
        self.require_room(&self.current)?;
        git.call(&["update-index", "-q", "--refresh"]).answer()?;
        git.call(&["read-tree", "-m", "-u", self.current.as_str(), self.merged.as_str()]).run()?;
        let committed = self.repo.spare_index().and_then(|(index, _folder)| {
            index.call(&["read-tree", "--reset", self.merged.as_str()]).run()?;
            let commit = index.call(&["commit", "--quiet", "--cleanup=whitespace", "--file=-"]);
            commit.on_behalf_of_user().with_identity()?.message(message).run()
        });
        if let Err(error) = committed {
            self.roll_back()?;
            let message = "git refused the commit, so nothing was applied".into();
            return Err(Error { message, ..error }.hint("satisfy the hook or signing program, and apply again"));
        }
        let commit = self.repo.resolve("HEAD")?;
        let reformatted = changed(git, &self.merged, &commit)?;
        if !reformatted.is_empty() {
            git.call(&["reset", "--quiet"]).pathspecs(&reformatted).run()?;
        }
        Ok(commit)
    }

    fn roll_back(&self) -> Result<()> {
        let (git, current) = (&self.repo.git, self.current.as_str());
        // The plain way back refuses files that a hook has rewritten.
        git.call(&["read-tree", "-m", "-u", self.merged.as_str(), current]).run().or_else(|_| {
            let restore = ["restore", "--staged", "--worktree", "--ignore-skip-worktree-bits", "--source", current];
            git.call(&restore).pathspecs(&changed(git, &self.current, &self.merged)?).run()
        })
    }

    /// Fails if the change touches anything that exists only in the checkout. `now` is the user's state.
    fn require_room(&self, now: &CommitId) -> Result<()> {
        let git = &self.repo.git;
        let touched = changed(git, &self.current, &self.merged)?;
        let mut edited = self.repo.edited()?;
        if self.uncommitted {
            // The edits that the run began from are part of its result.
            let since_start = changed(git, &self.start, now)?;
            edited.extend(changed(git, self.position.head.as_ref().unwrap_or(&self.start), now)?);
            edited.retain(|path| since_start.contains(path));
            edited.extend(changed(git, &self.current, now)?);
        }
        let added = diff_tree(git, &self.current, &self.merged, &["--name-only", "--diff-filter=A"])?;
        let added: HashSet<&[u8]> = records(&added).collect();
        let leaving = |path: &[u8]| touched.contains(path) && !added.contains(path);
        let in_the_way = |path: &&RelPath| {
            edited.contains(*path) || (added.contains(path.bytes()) && disk::is_obstructed(&git.root, path, &leaving))
        };
        let overlap: Vec<&RelPath> = touched.iter().filter(in_the_way).collect();
        if overlap.is_empty() {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Conflict, "the change overlaps with your uncommitted work, so nothing was applied")
            .detail(name_some(overlap))
            .hint("commit, stash or move those files, and apply again"))
    }

    fn diffstat(&self) -> Result<Diffstat> {
        let mut total = Diffstat::default();
        for record in records(&diff_tree(&self.repo.git, &self.current, &self.merged, &["--numstat"])?) {
            let record = String::from_utf8_lossy(record);
            // A binary file has dashes for its counts.
            let mut counts = record.split('\t').map(|count| count.parse::<u64>().unwrap_or(0));
            total.files += 1;
            total.insertions += counts.next().unwrap_or(0);
            total.deletions += counts.next().unwrap_or(0);
        }
        Ok(total)
    }
}

impl Offer {
    /// Where the difference starts. If `ours` still has the earlier result, that is the base, or a
    /// second change to the same lines would conflict with the first.
    fn base(&self, git: &Git, ours: &str, position: &Position) -> &CommitId {
        let is_there = |landed: &CommitId| -> Result<bool> {
            Ok(merge(git, [&git.tree_of(&self.start)?, ours, &git.tree_of(landed)?], position)? == ours)
        };
        self.landed.as_ref().filter(|landed| is_there(landed).unwrap_or(false)).unwrap_or(&self.start)
    }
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

impl std::fmt::Display for Position {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.branch.as_deref().unwrap_or("HEAD"))
    }
}

/// Merges three trees. Stand-in commits make the run's start the base, whatever the real history is.
fn merge(git: &Git, [base, ours, theirs]: [&str; 3], position: &Position) -> Result<String> {
    if ours == base || ours == theirs {
        return Ok(theirs.into());
    }
    let base = git.commit_tree(base, &[], "base")?;
    let (ours, theirs) = (git.commit_tree(ours, &[&base], "ours")?, git.commit_tree(theirs, &[&base], "theirs")?);
    let call = git.call(&["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", &ours.0, &theirs.0]);
    let output = call.output()?;
    let mut lines = records(&output.stdout).map(String::from_utf8_lossy);
    match (output.status.code(), lines.next()) {
        (Some(0), Some(tree)) => Ok(tree.into_owned()),
        (Some(1), Some(_)) => {
            let message = format!("the change conflicts with what is now on {position}, so nothing was applied");
            Err(Error::new(ErrorKind::Conflict, message)
                .detail(name_some(lines))
                .hint("cherry-pick the session's branch and resolve it by hand, or run the task again"))
        }
        _ => Err(call.failure(&output).hint("applying to a branch that has moved needs git 2.38 or newer")),
    }
}

fn changed(git: &Git, from: &CommitId, to: &CommitId) -> Result<BTreeSet<RelPath>> {
    Ok(records(&diff_tree(git, from, to, &["--name-only"])?).map(RelPath::new).collect())
}

fn diff_tree(git: &Git, from: &CommitId, to: &CommitId, format: &[&str]) -> Result<Vec<u8>> {
    git.call(&[&["diff-tree", "-r", "-z", "--no-renames"], format, &[from.as_str(), to.as_str()]].concat()).bytes()
}
