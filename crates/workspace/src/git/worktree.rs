//! Makes worktrees, keeps them usable, and takes them away.

use std::path::Path;

use px_proto::{Context, Error, ErrorKind, Result};

use super::checkpoint::{EXCLUDED, LATEST};
use super::disk::{self, name_some};
use super::handle::{HOME, SAVED, Workspace};
use super::ids::{CommitId, TreeId};
use super::registry::{self, delete_branch, unregister};
use super::repo::Repo;
use super::submodules;
use px_base::fs::{is_folder, private_folder, remove_all, write_durably};

impl Workspace {
    /// Checks `start` out at `path`, on a new branch or detached, with its submodules and LFS
    /// files. What an earlier attempt left at `path` is replaced.
    pub fn create(repo: &Repo, path: &Path, branch: Option<&str>, start: &CommitId, folder: &Path) -> Result<Self> {
        if repo.root().starts_with(disk::real(path)) {
            return Err(Error::usage(format!("{} holds the checkout, so it cannot be a worktree", path.display())));
        }
        // A first try needs no look at the branch: `-b` refuses one that exists.
        let retry = folder.join(HOME).exists();
        if let Some(branch) = branch.filter(|_| retry)
            && repo.git.commit_of(&format!("refs/heads/{branch}"))?.is_some_and(|tip| tip != *start)
        {
            return Err(Error::new(ErrorKind::Git, format!("the branch {branch} already exists")));
        }
        private_folder(&folder.join(HOME))?;
        unregister(repo, path)?;
        if let Some(branch) = branch {
            registry::clear_stale_lock(&repo.common.join(format!("refs/heads/{branch}.lock")));
        }
        let add = repo.git.call(&["worktree", "add", "--quiet", "--no-checkout"]);
        let add = match branch {
            Some(branch) => add.arg("--no-track").arg(if retry { "-B" } else { "-b" }).arg(branch),
            None => add.arg("--detach"),
        };
        let registry = registry::lock(repo);
        add.arg(path).arg(start.as_str()).run()?;
        drop(registry);

        let filled = Self::open(repo, path, folder).and_then(|workspace| {
            [SAVED, EXCLUDED].iter().try_for_each(|name| remove_all(&workspace.home.join(name)))?;
            registry::inherit(repo, workspace.git()?)?;
            workspace.fill(start)?;
            workspace.remember_fresh_head(&mut workspace.lock()?.memory)?;
            Ok(workspace)
        });
        if filled.is_err() && unregister(repo, path).is_ok() {
            delete_branch(repo, branch);
        }
        filled
    }

    /// Makes a trial worktree's files those of another commit. Ignored and excluded files stay.
    pub fn switch(&self, commit: &CommitId) -> Result<()> {
        let git = self.own_git()?;
        let mut locked = self.lock()?;
        for path in self.list(&mut locked.memory)?.untracked {
            disk::delete(&self.root, &path).context(ErrorKind::Storage, format!("cannot delete {path}"))?;
        }
        // Git would delete a file that was marked before it was excluded.
        self.mark(&mut locked.memory, &[])?;
        locked.memory.forget_head();
        git.call(&["update-ref", "--no-deref", "HEAD", commit.as_str()]).run()?;
        self.fill(commit)?;
        self.remember_fresh_head(&mut locked.memory)
    }

    /// Saves all work under the ref `save_as`, and ignored files in `ignored_to`. Then it deletes the worktree, and its
    /// branch unless the user has that checked out. Returns the ref if there was work. If it is cut short, calling it
    /// again goes on from there, and never saves files that are half deleted.
    pub fn remove(
        &self,
        branch: Option<&str>,
        save_as: &str,
        ignored_to: &Path,
        start: &CommitId,
        start_tree: &TreeId,
    ) -> Result<Option<String>> {
        if self.in_place() {
            return Ok(None);
        }
        let mut locked = self.lock()?;
        if !self.is_half_removed() && (self.git.is_none() || !self.repo.common.is_dir()) {
            Self::forget(&self.root)?;
        }
        if !self.repo.common.is_dir() {
            return Ok(None);
        }
        if !self.is_half_removed() {
            let tree = if is_folder(&self.root) {
                let checkpoint = self.capture(&mut locked.memory)?;
                self.refuse_to_lose([checkpoint.skipped, self.edited_submodules()?].concat())?;
                Some(checkpoint.tree)
            } else {
                self.recall(LATEST).and_then(|hex| hex.parse().ok())
            };
            let refs = branch.map(|branch| format!("refs/heads/{branch}")).into_iter().chain([save_as.to_owned()]);
            if let Some(work) = self.gather(refs, start, tree.as_ref().map(|tree| (start_tree, tree)))? {
                registry::clear_stale_lock(&self.repo.common.join(format!("{save_as}.lock")));
                self.repo.git.call(&["update-ref", save_as, work.as_str()]).run()?;
            }
            if is_folder(&self.root) {
                self.move_ignored_work(ignored_to)?;
            }
            // The mark is empty, so that it can be written on a full disk.
            write_durably(&self.home.join(SAVED), "")?;
        }
        self.destroy(branch)?;
        Ok(self.repo.git.commit_of(save_as)?.map(|_| save_as.to_owned()))
    }

    /// Deletes a worktree that holds no work, such as a trial's, and its branch. Saves nothing.
    pub fn destroy(&self, branch: Option<&str>) -> Result<()> {
        if !self.in_place() {
            unregister(&self.repo, &self.root)?;
            delete_branch(&self.repo, branch);
        }
        Ok(())
    }

    /// For a worktree whose repository is gone. Its files are then the only copy of the work, so
    /// this succeeds only once the user has taken the folder away.
    pub fn forget(path: &Path) -> Result<()> {
        if !is_folder(path) {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Git, format!("the work in {} cannot be saved", path.display()))
            .detail("its repository was moved or deleted, or no longer lists this worktree")
            .hint("copy what you need, delete that folder, and try again"))
    }

    /// Submodules of a worktree whose tracked files were edited. No checkpoint or commit has those edits.
    pub fn edited_submodules(&self) -> Result<Vec<String>> {
        if self.in_place() { Ok(Vec::new()) } else { submodules::edited(self.git()?) }
    }

    pub(super) fn fill(&self, commit: &CommitId) -> Result<()> {
        let git = self.git()?;
        let checkout = git.call(&["read-tree", "--reset", "-u", commit.as_str()]).attributes_of(commit.as_str());
        checkout.run().map_err(|error| match &error.detail {
            Some(detail) if detail.contains("lfs") => Error { message: "LFS files are missing".into(), ..error }
                .hint("run `git lfs fetch`, or set GIT_LFS_SKIP_SMUDGE=1 if the tests do without them"),
            _ => error,
        })?;
        submodules::populate(git, &self.repo)
    }

    pub(super) fn refuse_to_lose(&self, unsaved: Vec<String>) -> Result<()> {
        if unsaved.is_empty() {
            return Ok(());
        }
        let message =
            format!("{} has large files, repositories or submodule edits that px cannot save", self.root.display());
        Err(Error::new(ErrorKind::Git, message).detail(name_some(unsaved)).hint("move or delete them, and try again"))
    }
}
