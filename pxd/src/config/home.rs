//! What lies where in px's own folders.

use std::path::{Path, PathBuf};

use px_proto::{Context, Error, ErrorKind, Paths, Result, SessionId};

use crate::store;
use px_base::fs::private_folder;
use px_base::hash::sha256;

/// With fewer bytes free, the disk counts as full.
const NO_ROOM: u64 = 256 << 10;
/// The size of the file that is given up when the disk is full.
const RESERVE_BYTES: u64 = 2 << 20;

#[derive(Debug, Clone)]
pub struct Home {
    pub paths: Paths,
}

impl Home {
    /// Creates the folders. Links are resolved, so that paths compare equal to those that git reports.
    pub fn create(mut paths: Paths) -> Result<Self> {
        private_folder(&paths.state)?;
        paths.state = paths.state.canonicalize().context(ErrorKind::Storage, "cannot resolve px's folder")?;
        let home = Self { paths };
        for folder in [home.paths.private(), home.paths.logs(), home.processes(), home.cache(), home.worktrees()] {
            private_folder(&folder)?;
        }
        home.adjust_reserve();
        Ok(home)
    }

    /// Holds some space back while there is plenty. On a full disk it frees that, so that pxd starts and `gc` can run.
    pub fn adjust_reserve(&self) {
        if let Err(error) = self.keep_reserve() {
            tracing::warn!(%error, "no disk space is held in reserve");
        }
    }

    fn keep_reserve(&self) -> std::io::Result<()> {
        let reserve = self.paths.private().join("reserve");
        match (self.free_space()?, reserve.exists()) {
            (free, true) if free < RESERVE_BYTES => std::fs::remove_file(reserve),
            (free, false) if free > 4 * RESERVE_BYTES => std::fs::write(reserve, vec![1; RESERVE_BYTES as usize]),
            _ => Ok(()),
        }
    }

    /// What neither commands nor file tools may read. `config.toml` can hold an MCP server's secrets.
    pub fn hidden(&self) -> Vec<PathBuf> {
        vec![self.paths.private(), self.paths.config_file()]
    }

    pub fn database(&self) -> PathBuf {
        self.paths.private().join("px.db")
    }

    pub fn key_file(&self) -> PathBuf {
        self.paths.private().join("key.json")
    }

    /// Where `exec` notes the processes that it has running.
    pub fn processes(&self) -> PathBuf {
        self.paths.private().join("processes")
    }

    pub fn cache(&self) -> PathBuf {
        self.paths.state.join("cache")
    }

    fn worktrees(&self) -> PathBuf {
        self.paths.state.join("worktrees")
    }

    pub fn worktree(&self, id: &SessionId) -> PathBuf {
        self.worktrees().join(id.as_str())
    }

    /// The ignored files of a worktree that was removed.
    pub fn saved(&self, id: &SessionId) -> PathBuf {
        self.paths.state.join("saved").join(id.as_str())
    }

    /// Worktrees that last only as long as one run of the tests.
    pub fn trials(&self) -> PathBuf {
        self.paths.state.join("trials")
    }

    /// A session's checkpoints, command logs and temporary files.
    pub fn session(&self, id: &SessionId) -> PathBuf {
        self.paths.state.join("sessions").join(id.as_str())
    }

    /// The bytes that can still be written under px's folder.
    pub fn free_space(&self) -> nix::Result<u64> {
        let disk = nix::sys::statvfs::statvfs(&self.paths.state)?;
        Ok((u128::from(disk.blocks_available()) * u128::from(disk.fragment_size())) as u64)
    }

    /// A full disk makes git and SQLite fail in many ways, few of which name it.
    pub fn blame_disk(&self, error: Error) -> Error {
        let full = store::disk_full();
        let vague = error.message != full.message && self.free_space().is_ok_and(|free| free < NO_ROOM);
        if vague { full.detail(error.message) } else { error }
    }

    pub fn user_memory(&self) -> PathBuf {
        self.paths.config.join("memory.md")
    }

    /// It is kept here so that remembering something never touches the user's checkout.
    pub fn project_memory(&self, repo: &Path) -> PathBuf {
        let name = repo.file_name().unwrap_or_default().to_string_lossy();
        let hash = sha256(repo.as_os_str().as_encoded_bytes());
        self.paths.config.join("memory").join(format!("{name}-{hash:.8}.md"))
    }

    pub fn user_skills(&self) -> PathBuf {
        self.paths.config.join("skills")
    }
}
