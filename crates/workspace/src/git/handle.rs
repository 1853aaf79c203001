//! The handle on a session's files, and what can be read from its checkpoints.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use git2::Oid;
use parking_lot::{Mutex, MutexGuard};
use px_proto::{Context, Diff, Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::command::Git;
use super::disk::{self, RelPath};
use super::ids::TreeId;
use super::listing::Tracked;
use super::objects::{Delta, ObjectStore};
use super::registry;
use super::repo::Repo;
use super::scan::Seen;
use px_base::fs::{is_folder, write_atomically};

/// A folder that a session works in (its worktree, or the user's checkout), with its checkpoints.
#[derive(Clone)]
pub struct Workspace {
    pub(super) repo: Repo,
    pub(super) root: PathBuf,
    /// None once the repository has forgotten the worktree.
    pub(super) git: Option<Git>,
    /// Holds all that px keeps about this workspace.
    pub(super) home: PathBuf,
    memory: Arc<Mutex<Memory>>,
}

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

/// The checkpoints' folder in the session's.
pub(super) const HOME: &str = "checkpoints";
/// The file that says that the work is saved under a ref, and the worktree is being deleted.
pub(super) const SAVED: &str = "saved";
/// The file that a rebase leaves. It has the paths that conflicted.
pub(super) const CONFLICTS: &str = "conflicts";

impl Workspace {
    /// Opens the worktree at `path`, or works in place if that is the repository's root.
    /// Checkpoints can still be read when the worktree is gone.
    pub fn open(repo: &Repo, path: &Path, folder: &Path) -> Result<Self> {
        let in_place = disk::real(path) == repo.root();
        let git = if in_place {
            Some(repo.git.clone())
        } else {
            registry::find(repo, path).map(|dir| repo.git.at(&dir, path))
        };
        let root = if in_place { repo.root() } else { path }.to_owned();
        let workspace = Self { repo: repo.clone(), root, git, home: folder.join(HOME), memory: Arc::default() };
        ObjectStore::init(&workspace.home)?;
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

    /// Whether the session that has this `folder` was being discarded, and [`Self::remove`] has to be called again.
    pub fn was_being_removed(folder: &Path) -> bool {
        folder.join(HOME).join(SAVED).exists()
    }

    pub(super) fn is_half_removed(&self) -> bool {
        self.home.join(SAVED).exists()
    }

    /// The files that differ, sorted by path. A rename is a deletion and an addition.
    pub fn changes(&self, from: &TreeId, to: &TreeId) -> Result<Vec<Change>> {
        let change = |delta: Delta| {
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
        other.recall(CONFLICTS).map_or(Ok(()), |conflicts| self.record(CONFLICTS, &conflicts))?;
        self.store()?.import(&other.store()?, trees)
    }

    pub(super) fn store(&self) -> Result<ObjectStore> {
        ObjectStore::open(&self.home, &self.repo)
    }

    pub(super) fn git(&self) -> Result<&Git> {
        // A command can swap the whole folder for a link, which must not be followed.
        self.git.as_ref().filter(|_| is_folder(&self.root) && !self.is_half_removed()).ok_or_else(|| {
            Error::new(ErrorKind::Git, format!("the worktree {} is gone", self.root.display()))
                .detail("its folder was deleted, or the repository no longer lists it")
                .hint("`pxctl fork` continues from a checkpoint in a new worktree")
        })
    }

    /// Git for a worktree of px's own, which is the only kind whose HEAD and index px may move.
    pub(super) fn own_git(&self) -> Result<&Git> {
        if self.in_place() { Err(Error::usage("this session works in place, with no worktree")) } else { self.git() }
    }

    /// Shuts out clones, and other values opened on the same folder.
    pub(super) fn lock(&self) -> Result<Locked<'_>> {
        let memory = self.memory.lock();
        let file = File::create(self.home.join("lock")).and_then(|file| file.lock().map(|()| file));
        Ok(Locked { memory, _file: file.context(ErrorKind::Storage, "cannot lock the checkpoints")? })
    }

    /// Reads one of the small files that px keeps beside the checkpoints.
    pub(super) fn recall(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.home.join(name)).ok()
    }

    pub(super) fn record(&self, name: &str, text: &str) -> Result<()> {
        write_atomically(&self.home.join(name), text)
    }
}

pub(super) struct Locked<'a> {
    _file: File,
    pub(super) memory: MutexGuard<'a, Memory>,
}

impl fmt::Debug for Workspace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Workspace").field(&self.root).finish()
    }
}

/// What makes the next checkpoint cheap. After a restart, the first one reads every file.
#[derive(Default)]
pub struct Memory {
    pub files: HashMap<RelPath, Seen>,
    pub trees: HashSet<Oid>,
    pub head: Option<Head>,
}

pub struct Head {
    /// The committed files, sorted by path.
    pub tracked: Arc<[Tracked]>,
    /// Blobs that the repository keeps for us.
    pub blobs: HashSet<Oid>,
    /// New files in the worktree's own index.
    pub marked: HashSet<RelPath>,
}

impl Memory {
    /// To be called when a worktree's HEAD has moved.
    pub fn forget_head(&mut self) {
        self.head = None;
    }
}
