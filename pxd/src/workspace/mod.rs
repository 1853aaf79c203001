//! The only module that knows git. Everything in it blocks.
//!
//! There are two object stores. The user's repository is reached only through the `git` program,
//! which alone gets filters, LFS, sparse checkouts and reftable right. A session's checkpoints are
//! in a store of px's own, reached through git2, and hold files byte for byte as they were on
//! disk. Work crosses from the second to the first in `branch`, and nowhere else.

mod branch;
mod checkpoint;
mod disk;
mod git;
mod landing;
mod lfs;
mod listing;
mod repo;
mod rewind;
mod scan;
mod store;
mod submodules;
#[cfg(test)]
mod tests;
mod worktree;

use std::fmt;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use px_proto::{Context, Diff, Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

pub use checkpoint::Checkpoint;
pub use git::git_version;
pub use landing::{Landing, Offer};
pub use repo::Repo;

use checkpoint::Memory;
use git::Git;
use store::Store;

/// A folder that a session works in (its worktree, or the user's checkout), with its checkpoints.
#[derive(Clone)]
pub struct Workspace {
    repo: Repo,
    root: PathBuf,
    /// None once the repository has forgotten the worktree.
    git: Option<Git>,
    /// Holds all that px keeps about this workspace.
    home: PathBuf,
    memory: Arc<Mutex<Memory>>,
}

/// A checkpoint's files. It names a tree in the session's own store, not in the repository.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TreeId(String);

/// A commit in the user's repository.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct CommitId(String);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub path: String,
    pub status: Status,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Added,
    Modified,
    Deleted,
}

const HOME: &str = "checkpoints";

impl Workspace {
    /// Opens the worktree at `path`, or works in place if that is the repository's root.
    /// Checkpoints can still be read when the worktree is gone.
    pub fn open(repo: &Repo, path: &Path, folder: &Path) -> Result<Self> {
        let in_place = disk::real(path) == repo.root();
        let git = if in_place {
            Some(repo.git.clone())
        } else {
            worktree::registration(repo, path).map(|dir| repo.git.at(&dir, path))
        };
        let root = if in_place { repo.root() } else { path }.to_owned();
        let workspace = Self { repo: repo.clone(), root, git, home: folder.join(HOME), memory: Arc::default() };
        Store::init(&workspace.home)?;
        Ok(workspace)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn repo(&self) -> &Repo {
        &self.repo
    }

    pub fn in_place(&self) -> bool {
        self.root == self.repo.root()
    }

    /// The files that differ, sorted by path. A rename is a deletion and an addition.
    pub fn changes(&self, from: &TreeId, to: &TreeId) -> Result<Vec<Change>> {
        let change = |delta: store::Delta| {
            let status = match (delta.before, delta.after) {
                (None, _) => Status::Added,
                (_, None) => Status::Deleted,
                _ => Status::Modified,
            };
            Change { path: delta.path.to_string(), status }
        };
        Ok(self.store()?.deltas(from, to)?.into_iter().filter(|delta| !delta.is_submodule()).map(change).collect())
    }

    /// A file's bytes as they were on disk; for a symlink, its target.
    pub fn blob(&self, tree: &TreeId, path: &str) -> Result<Option<Vec<u8>>> {
        let store = self.store()?;
        store.find(tree, path)?.map(|entry| store.read(entry.id)).transpose()
    }

    pub fn files(&self, tree: &TreeId) -> Result<Vec<String>> {
        Ok(self.store()?.files(tree)?.iter().map(|(path, _)| path.to_string()).collect())
    }

    pub fn diff(&self, from: &TreeId, to: &TreeId) -> Result<Diff> {
        self.store()?.diff(from, to)
    }

    /// Makes these checkpoints of `other` ours too. They outlive `other`.
    pub fn import(&self, other: &Self, trees: &[TreeId]) -> Result<()> {
        self.store()?.import(&other.store()?, trees)
    }

    fn store(&self) -> Result<Store> {
        Store::open(&self.home, &self.repo)
    }

    fn git(&self) -> Result<&Git> {
        // A command can swap the whole folder for a link, which must not be followed.
        let present = fs::symlink_metadata(&self.root).is_ok_and(|metadata| metadata.is_dir());
        self.git.as_ref().filter(|_| present).ok_or_else(|| {
            Error::new(ErrorKind::Git, format!("the worktree {} is gone", self.root.display()))
                .detail("its folder was deleted, or the repository no longer lists it")
                .hint("`pxctl fork` continues from a checkpoint in a new worktree")
        })
    }

    /// Shuts out clones, and other values opened on the same folder.
    fn lock(&self) -> Result<Locked<'_>> {
        let memory = self.memory.lock().unwrap_or_else(PoisonError::into_inner);
        let file = File::create(self.home.join("lock")).and_then(|file| file.lock().map(|()| file));
        Ok(Locked { memory, _file: file.context(ErrorKind::Storage, "cannot lock the checkpoints")? })
    }

    /// Reads one of the small files that px keeps beside the checkpoints.
    fn recall(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.home.join(name)).ok()
    }

    fn record(&self, name: &str, text: &str) -> Result<()> {
        let (draft, path) = (self.home.join("draft"), self.home.join(name));
        fs::write(&draft, text)
            .and_then(|()| fs::rename(&draft, &path))
            .context(ErrorKind::Storage, format!("cannot write {}", path.display()))
    }
}

struct Locked<'a> {
    _file: File,
    memory: MutexGuard<'a, Memory>,
}

impl fmt::Debug for Workspace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Workspace").field(&self.root).finish()
    }
}

macro_rules! hex_id {
    ($($name:ident),*) => {$(
        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl std::str::FromStr for $name {
            type Err = Error;

            fn from_str(hex: &str) -> Result<Self> {
                let valid = matches!(hex.len(), 40 | 64) && hex.bytes().all(|byte| byte.is_ascii_hexdigit());
                valid.then(|| Self(hex.into())).ok_or_else(|| Error::usage(format!("`{hex}` is not a git object id")))
            }
        }
    )*};
}
hex_id!(TreeId, CommitId);

/// Names for an error's detail, one a line.
fn name_some(names: impl IntoIterator<Item = impl fmt::Display>) -> String {
    const SHOWN: usize = 20;
    let mut names = names.into_iter();
    let mut lines: Vec<String> = names.by_ref().take(SHOWN).map(|name| name.to_string()).collect();
    lines.extend(Some(names.count()).filter(|&rest| rest > 0).map(|rest| format!("and {rest} more")));
    lines.join("\n")
}
