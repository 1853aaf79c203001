//! What a method knows of the call that it answers.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use px_proto::{Error, Eval, Result, SessionId, UnixMillis};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use crate::config::settings::Settings;
use crate::model::credentials::{Client, Credentials};
use crate::session::{self, Handle, Hub};
use px_base::secrets::Secrets;
use px_workspace::git::Repo;
use px_workspace::task::blocking;

#[derive(Clone)]
pub struct Caller {
    pub hub: Arc<Hub>,
    /// What the connection had offered when the call came.
    pub client: Client,
    pub connection: Arc<Connection>,
    /// It is cancelled once the answer is on its way, for what must come after it.
    pub answered: CancellationToken,
}

pub struct Connection {
    pub opened_at: UnixMillis,
    pub client: Mutex<Client>,
    pub watches: Mutex<HashMap<SessionId, CancellationToken>>,
    pub eval: Mutex<Option<EvalHandle>>,
    pub lines: mpsc::Sender<String>,
    /// It is cancelled when the sessions have stopped and the daemon is about to exit.
    pub closing: CancellationToken,
    pub hang_up: CancellationToken,
}

/// The latest eval that a connection has started.
#[derive(Clone)]
pub struct EvalHandle {
    pub reports: watch::Receiver<Eval>,
    pub cancel: CancellationToken,
}

impl Caller {
    pub fn settings(&self) -> Result<Settings> {
        Settings::load(&self.hub.services.home)
    }

    /// The root of the checkout that holds `cwd`, if one is given.
    pub async fn repo_root(&self, cwd: Option<PathBuf>) -> Result<Option<PathBuf>> {
        let Some(cwd) = cwd else { return Ok(None) };
        require_absolute(&cwd)?;
        let env = self.client.env.clone();
        let repo = blocking(move || Repo::discover(&cwd, &env)).await?;
        session::follow_move(&self.hub, &repo).await?;
        Ok(Some(repo.root().into()))
    }

    pub fn credentials(&self, settings: &Settings) -> Result<Credentials> {
        self.client.credentials(&self.hub.services.home, settings)
    }

    /// What to mask in words for `session`: the caller's secrets, the session's own and its checkout's.
    pub fn secrets(&self, session: &Handle) -> Secrets {
        let credentials = self.settings().and_then(|settings| self.credentials(&settings));
        let env = credentials.as_ref().map_or(&self.client.env, |credentials| &credentials.env);
        let checkout = session.journal.read(|record| record.repo().to_owned());
        env.clone().with_secrets_of(&checkout).secrets().clone().and(session.environment().secrets())
    }
}

/// A relative path would start from wherever the daemon happens to be.
pub fn require_absolute(cwd: &Path) -> Result<()> {
    if cwd.is_absolute() {
        return Ok(());
    }
    Err(Error::usage("`cwd` is relative").hint("give an absolute path in the repository"))
}
