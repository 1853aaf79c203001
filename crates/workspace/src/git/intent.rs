//! A note of a write in several steps, stored before the first, so that the next daemon can finish or undo it.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use px_proto::{Context, ErrorKind, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::repo::Repo;
use px_base::env::Env;
use px_base::fs::{remove_all, write_durably};

/// The variables that git needs to find its programs and the user's settings. None of them is a secret.
const KEPT_VARIABLES: [&str; 6] =
    ["PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"];

/// What one kind of write is about to do.
pub trait Plan: Serialize + DeserializeOwned {
    /// The intent's file in the session's folder.
    const FILE: &'static str;

    /// Returns once the plan would survive a power cut.
    fn store(&self, folder: &Path, repo: &Repo) -> Result<()> {
        let env = repo.git.env.clone().retaining(|name, _| KEPT_VARIABLES.contains(&name));
        let intent = Intent { checkout: repo.root().into(), env, plan: self };
        let json = serde_json::to_vec(&intent).context(ErrorKind::Storage, "cannot store what px is about to do")?;
        write_durably(&folder.join(Self::FILE), json)
    }

    /// The intent that was stored and not cleared, if there is one.
    fn load(folder: &Path) -> Result<Option<Intent<Self>>> {
        let path = folder.join(Self::FILE);
        let intent = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.and_then(|json| Ok(serde_json::from_slice(&json)?)),
        };
        intent.map(Some).context(ErrorKind::Storage, format!("cannot read {}", path.display()))
    }

    fn is_stored(folder: &Path) -> bool {
        folder.join(Self::FILE).exists()
    }

    fn clear(folder: &Path) -> Result<()> {
        remove_all(&folder.join(Self::FILE))
    }
}

/// A plan, with what it takes to reach its repository when no client is connected.
#[derive(Serialize, Deserialize)]
pub struct Intent<P> {
    checkout: PathBuf,
    pub env: Env,
    pub plan: P,
}

impl<P> Intent<P> {
    /// Blocks. None if the checkout has been moved or deleted.
    pub fn repo(&self) -> Result<Option<Repo>> {
        self.checkout.is_dir().then(|| Repo::discover(&self.checkout, &self.env)).transpose()
    }
}
