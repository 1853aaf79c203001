//! The scratch worktree that commit hooks run in.
//!
//! Its HEAD is the user's own branch, so that a hook which reads the branch's name gets the real one. It has copies of
//! their untracked files, never links, as a hook may well run `npm ci` or `uv run`. The repository does not list it,
//! so a kill leaves nothing there.

use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use px_proto::{Error, ErrorKind, Result};
use tokio_util::sync::CancellationToken;

use super::Destination;
use super::command::{Git, records};
use super::disk::{self, RelPath};
use super::ids::CommitId;
use super::repo::Repo;
use super::{registry, submodules};
use crate::copy::{Copier, holds_dependencies};
use px_base::env::Env;
use px_base::fs::{is_folder, remove_all};
use px_ecosystems::Relocation;

/// The worktree's folder in the session's.
const SCRATCH: &str = "commit-tree";
/// The most to copy of one untracked file or folder, and of all together. Installed dependencies do not count.
const MAX_ENTRY_BYTES: u64 = 200 << 20;
const MAX_TOTAL_BYTES: u64 = 1 << 30;
/// What even an empty file takes on disk.
const BLOCK_BYTES: u64 = 4096;

/// It is removed when dropped.
pub(super) struct HookTree<'a> {
    pub git: Git,
    repo: &'a Repo,
    parent: &'a CommitId,
    has_copies: bool,
}

impl<'a> HookTree<'a> {
    /// `folder` is the session's. The tree has no files yet.
    pub fn create(repo: &'a Repo, destination: &Destination, parent: &'a CommitId, folder: &Path) -> Result<Self> {
        let root = folder.join(SCRATCH);
        remove_all(&root)?;
        let git = repo.git.at(&root.join(".git"), &root);
        let tree = Self { git, repo, parent, has_copies: false };
        tree.make_git_dir().map_err(unwritable)?;
        registry::inherit(repo, &tree.git)?;
        match destination.branch {
            Some(_) => tree.git.call(&["symbolic-ref", "HEAD", &destination.reference()]).run()?,
            None => tree.git.call(&["update-ref", "--no-deref", "HEAD", parent.as_str()]).run()?,
        }
        Ok(tree)
    }

    /// Makes the files and the index those of `tree`.
    pub fn stage(&mut self, tree: &str, cancel: &CancellationToken) -> Result<()> {
        let fill = self.git.call(&["read-tree", "--reset", "-u", tree]).attributes_of(self.parent.as_str());
        fill.cancelled_by(cancel).run()?;
        submodules::populate(&self.git, self.repo)?;
        if !self.has_copies {
            self.copy_untracked()?;
            self.git.env = relocated(&self.git.env, self.repo.root(), &self.git.root);
            self.has_copies = true;
        }
        Ok(())
    }

    /// The ignore rules that keep a hook's `git add -A` from staging the copies.
    pub fn copies_list(git: &Git) -> PathBuf {
        git.dir.join("copied")
    }

    fn make_git_dir(&self) -> io::Result<()> {
        let (dir, common) = (&self.git.dir, &self.repo.common);
        fs::create_dir_all(dir)?;
        fs::write(dir.join("commondir"), common.as_os_str().as_bytes())?;
        fs::write(dir.join("HEAD"), "ref: refs/heads/px-unborn\n")?;
        symlink(common.join("hooks"), dir.join("hooks"))?;
        if common.join("reftable").is_dir() {
            fs::create_dir(dir.join("reftable"))?;
        }
        Ok(())
    }

    /// Copies what the checkout has beside its tracked files, such as `node_modules`, a virtualenv or husky's folder.
    fn copy_untracked(&self) -> Result<()> {
        let (checkout, root) = (self.repo.root(), self.git.root.as_path());
        let listed = self.repo.git.call(&["ls-files", "-z", "--others", "--directory"]).bytes()?;
        let mut room = MAX_TOTAL_BYTES;
        let mut rules = Vec::new();
        for path in records(&listed).map(|path| RelPath::new(path.strip_suffix(b"/").unwrap_or(path))) {
            let has_parent = path.folders().all(|folder| is_folder(&disk::join(root, folder)));
            if !has_parent || root.join(path.as_path()).symlink_metadata().is_ok() {
                continue;
            }
            let source = checkout.join(path.as_path());
            if !holds_dependencies(&source) {
                let Some(size) = size_within(&source, room.min(MAX_ENTRY_BYTES)) else { continue };
                room -= size;
            }
            // A folder that only a container can read is no reason to refuse the commit.
            if let Err(error) = (Copier { checkout, worktree: root }).bring(path.as_path()) {
                tracing::warn!(%error, %path, "the commit hooks go without an untracked file");
            }
            rules.extend(ignore_rule(&path));
        }
        fs::write(Self::copies_list(&self.git), rules).map_err(unwritable)
    }
}

impl Drop for HookTree<'_> {
    fn drop(&mut self) {
        if let Err(error) = remove_all(&self.git.root) {
            tracing::warn!(%error, "a scratch worktree was left");
        }
    }
}

/// Turns variables such as `VIRTUAL_ENV` and `PATH` from the checkout to its copy.
fn relocated(env: &Env, checkout: &Path, worktree: &Path) -> Env {
    let relocation = Relocation { checkout, worktree };
    let movable = env.iter().filter(|&(name, _)| name != "HOME");
    movable.fold(env.clone(), |env, (name, value)| env.with(name, relocation.value(value, false)))
}

/// The room that a file or a folder takes. None if that is over `limit`.
fn size_within(path: &Path, limit: u64) -> Option<u64> {
    let metadata = path.symlink_metadata().ok()?;
    let mut size = metadata.len().max(BLOCK_BYTES);
    if metadata.is_dir() {
        for child in fs::read_dir(path).into_iter().flatten().flatten() {
            size += size_within(&child.path(), limit.checked_sub(size)?)?;
        }
    }
    (size <= limit).then_some(size)
}

/// A line of an ignore file that matches only this path.
fn ignore_rule(path: &RelPath) -> Vec<u8> {
    let mut rule = vec![b'/'];
    for &byte in path.bytes() {
        if byte != b'/' {
            rule.push(b'\\');
        }
        rule.push(byte);
    }
    rule.push(b'\n');
    rule
}

pub(super) fn unwritable(cause: io::Error) -> Error {
    Error::new(ErrorKind::Storage, "cannot set up a worktree for your hooks, so nothing was applied").detail(cause)
}
