//! Makes worktrees, keeps them usable, and takes them away.

use std::fs;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use px_proto::{Context, Error, ErrorKind, Result};

use super::checkpoint::{EXCLUDED, LATEST};
use super::disk::{self, RelPath};
use super::git::Git;
use super::{CommitId, Repo, TreeId, Workspace, name_some, submodules};

/// Git fails if it reads the list of worktrees while an entry is half written or half deleted.
pub fn registry() -> MutexGuard<'static, ()> {
    static REGISTRY: Mutex<()> = Mutex::new(());
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Workspace {
    /// Checks `start` out at `path`, on a new branch or detached, with its submodules and LFS
    /// files. What an earlier attempt left at `path` is replaced.
    pub fn create(repo: &Repo, path: &Path, branch: Option<&str>, start: &CommitId, folder: &Path) -> Result<Self> {
        if repo.root().starts_with(disk::real(path)) {
            return Err(Error::usage(format!("{} holds the checkout, so it cannot be a worktree", path.display())));
        }
        if let Some(branch) = branch
            && repo.git.commit_of(&format!("refs/heads/{branch}"))?.is_some_and(|tip| tip != *start)
        {
            return Err(Error::new(ErrorKind::Git, format!("the branch {branch} already exists")));
        }
        unregister(repo, path)?;
        let add = repo.git.call(&["worktree", "add", "--quiet", "--no-checkout"]);
        let add = match branch {
            Some(branch) => add.arg("--no-track").arg("-B").arg(branch),
            None => add.arg("--detach"),
        };
        let registry = registry();
        add.arg(path).arg(start.as_str()).run()?;
        drop(registry);

        let filled = Self::open(repo, path, folder).and_then(|workspace| {
            workspace.record(EXCLUDED, "")?;
            workspace.fill(start)?;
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
        self.fill(commit)
    }

    /// Saves all work under the ref `save_as`, then deletes the worktree, and its branch unless the
    /// user has that checked out. Returns the ref if there was work. It can be called again.
    pub fn remove(
        &self,
        branch: Option<&str>,
        save_as: &str,
        start: &CommitId,
        start_tree: &TreeId,
    ) -> Result<Option<String>> {
        if self.in_place() {
            return Ok(None);
        }
        let mut locked = self.lock()?;
        if self.git.is_none() || !self.repo.common.is_dir() {
            Self::forget(&self.root)?;
        }
        if !self.repo.common.is_dir() {
            return Ok(None);
        }
        let tree = if disk::is_folder(&self.root) {
            let checkpoint = self.capture(&mut locked.memory)?;
            self.refuse_to_lose([checkpoint.skipped, self.edited_submodules()?].concat())?;
            Some(checkpoint.tree)
        } else {
            self.recall(LATEST).and_then(|hex| hex.parse().ok())
        };
        let refs = branch.map(|branch| format!("refs/heads/{branch}")).into_iter().chain([save_as.to_owned()]);
        let work = self.gather(refs, start, tree.as_ref().map(|tree| (start_tree, tree)))?;
        if let Some(work) = &work {
            self.repo.git.call(&["update-ref", save_as, work.as_str()]).run()?;
        }
        unregister(&self.repo, &self.root)?;
        delete_branch(&self.repo, branch);
        Ok(work.map(|_| save_as.to_owned()))
    }

    /// Deletes a worktree that holds no work, such as a trial's, and its branch. Saves nothing.
    pub fn destroy(&self, branch: Option<&str>) -> Result<()> {
        if !self.in_place() {
            unregister(&self.repo, &self.root)?;
            delete_branch(&self.repo, branch);
        }
        Ok(())
    }

    /// Takes the worktree at `path` off its repository's list, with no need of git or of knowing the repository.
    pub fn unlist(path: &Path) -> io::Result<()> {
        let link = read_link_file(path)?;
        let dir = disk::join(path, link.trim_ascii_end().strip_prefix(b"gitdir: ").unwrap_or_default());
        // Commands can write that link, so the entry has to lead back here.
        let listed = dir.parent().is_some_and(|list| list.ends_with("worktrees"));
        if listed && is_entry_of(&dir, &disk::real(path)) { disk::remove_all(&dir) } else { Ok(()) }
    }

    /// For a worktree whose repository is gone. Its files are then the only copy of the work, so
    /// this succeeds only once the user has taken the folder away.
    pub fn forget(path: &Path) -> Result<()> {
        if !disk::is_folder(path) {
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

    /// Git for a worktree of px's own, which is the only kind whose HEAD and index px may move.
    pub(super) fn own_git(&self) -> Result<&Git> {
        if self.in_place() { Err(Error::usage("this session works in place, with no worktree")) } else { self.git() }
    }

    /// Commands can overwrite `.git`. px never reads it, but the user's git would.
    pub(super) fn repair_link(&self, git: &Git) -> Result<()> {
        let link = [b"gitdir: ", git.dir.as_os_str().as_bytes(), b"\n"].concat();
        if read_link_file(&self.root).is_ok_and(|found| found == link) {
            return Ok(());
        }
        disk::write(&self.root, &RelPath::new(".git"), &mut link.as_slice(), false)
            .context(ErrorKind::Storage, "cannot repair the worktree's .git file")
    }

    /// Removes the locks of a git that was killed. One that is at work gets time to finish.
    pub(super) fn clear_stale_locks(&self, git: &Git) {
        const PATIENCE: Duration = Duration::from_secs(3);
        let mut locks = vec![git.dir.join("index.lock"), git.dir.join("HEAD.lock")];
        let head = fs::read_to_string(git.dir.join("HEAD")).unwrap_or_default();
        locks.extend(head.trim().strip_prefix("ref: ").map(|name| self.repo.common.join(format!("{name}.lock"))));
        for lock in locks {
            while let Ok(taken) = fs::metadata(&lock).and_then(|lock| lock.modified()) {
                if !taken.elapsed().is_ok_and(|age| age < PATIENCE) {
                    let _git_will_name_it = fs::remove_file(&lock);
                    break;
                }
                std::thread::sleep(Duration::from_millis(20));
            }
        }
    }

    fn fill(&self, commit: &CommitId) -> Result<()> {
        let git = self.git()?;
        let checkout = git.call(&["read-tree", "--reset", "-u", commit.as_str()]).attributes_of(commit.as_str());
        checkout.run().map_err(|error| match &error.detail {
            Some(detail) if detail.contains("lfs") => Error { message: "LFS files are missing".into(), ..error }
                .hint("run `git lfs fetch`, or set GIT_LFS_SKIP_SMUDGE=1 if the tests do without them"),
            _ => error,
        })?;
        submodules::populate(git, &self.repo)
    }

    fn refuse_to_lose(&self, unsaved: Vec<String>) -> Result<()> {
        if unsaved.is_empty() {
            return Ok(());
        }
        let message =
            format!("{} has large files, repositories or submodule edits that px cannot save", self.root.display());
        Err(Error::new(ErrorKind::Git, message).detail(name_some(unsaved)).hint("move or delete them, and try again"))
    }
}

/// The git directory of the worktree at `path`, by the repository's records, which commands cannot write.
pub fn registration(repo: &Repo, path: &Path) -> Option<PathBuf> {
    let wanted = disk::real(path);
    let entries = fs::read_dir(repo.common.join("worktrees")).ok()?;
    entries.flatten().map(|entry| entry.path()).find(|dir| is_entry_of(dir, &wanted))
}

fn is_entry_of(dir: &Path, real_root: &Path) -> bool {
    let link = fs::read(dir.join("gitdir")).unwrap_or_default();
    disk::join(dir, link.trim_ascii_end()).parent().is_some_and(|root| disk::real(root) == real_root)
}

/// The `.git` file of a worktree.
fn read_link_file(root: &Path) -> io::Result<Vec<u8>> {
    let mut link = Vec::new();
    disk::open(&root.join(".git"))?.take(1 << 14).read_to_end(&mut link)?;
    Ok(link)
}

/// Unlike `git worktree prune`, this leaves the user's other worktrees alone.
fn unregister(repo: &Repo, path: &Path) -> Result<()> {
    let remove =
        |path: &Path| disk::remove_all(path).context(ErrorKind::Storage, format!("cannot delete {}", path.display()));
    remove(path)?;
    let _registry = registry();
    registration(repo, path).map_or(Ok(()), |dir| remove(&dir))
}

/// Git refuses a branch that is checked out, or being rebased or bisected, and then it stays.
fn delete_branch(repo: &Repo, branch: Option<&str>) {
    let _registry = registry();
    if let Some(branch) = branch
        && let Err(error) = repo.git.call(&["branch", "--quiet", "-D", branch]).run()
    {
        tracing::debug!(%error, branch, "the branch was not deleted");
    }
}
