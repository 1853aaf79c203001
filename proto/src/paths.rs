use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::{Context, Error, ErrorKind, Result};

/// The longest socket path that px binds, a little under the 107 bytes that Linux allows.
const MAX_SOCKET_PATH: usize = 103;

/// Where one user's px keeps its things. The daemon and its clients must find the same places.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Paths {
    /// Holds `config.toml` and what else the user writes.
    pub config: PathBuf,
    /// Holds the database, logs, worktrees and the key.
    pub state: PathBuf,
    pub socket: PathBuf,
}

impl Paths {
    /// `PX_HOME` if it is set, and otherwise the XDG folders.
    pub fn from_env() -> Result<Self> {
        if let Some(home) = std::env::var_os("PX_HOME").filter(|home| !home.is_empty()) {
            let home = std::path::absolute(home).context(ErrorKind::Config, "PX_HOME is not a usable path")?;
            return Ok(Self::under(&home));
        }
        let folders = directories::ProjectDirs::from("", "", "px")
            .ok_or_else(|| Error::new(ErrorKind::Config, "you have no home folder").hint("set HOME or PX_HOME"))?;
        Ok(Self::new(folders.config_dir(), folders.state_dir().unwrap_or(folders.data_local_dir())))
    }

    /// Everything in one folder, as with `PX_HOME`.
    pub fn under(home: &Path) -> Self {
        Self::new(home, home)
    }

    /// The socket stays out of `XDG_RUNTIME_DIR`: cron and ssh often lack that variable, and would
    /// then look for the daemon somewhere else.
    fn new(config: &Path, state: &Path) -> Self {
        let state: PathBuf = state.components().collect();
        let mut socket = state.join("pxd.sock");
        if socket.as_os_str().len() > MAX_SOCKET_PATH {
            socket = format!("/tmp/px-{:016x}/pxd.sock", fnv1a(state.as_os_str().as_bytes())).into();
        }
        Self { config: config.components().collect(), state, socket }
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    /// The running daemon holds an exclusive `flock` on this file.
    pub fn lock_file(&self) -> PathBuf {
        self.state.join("pxd.lock")
    }

    /// The folder that px's sandboxed commands cannot read. The daemon makes it.
    pub fn private(&self) -> PathBuf {
        self.state.join("private")
    }

    /// Holds `pxd.log`, and the one before it as `pxd.1.log`.
    pub fn logs(&self) -> PathBuf {
        self.state.join("logs")
    }
}

/// The standard library's hasher may change between releases, and this name must not.
fn fnv1a(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
