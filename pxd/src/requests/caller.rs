//! What a method knows of the call that it answers.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use px_proto::{Error, ErrorKind, Eval, Result, SessionId, UnixMillis};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use crate::config::settings::Settings;
use crate::model::credentials::{self, Client, Credentials};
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
    /// What the connection's `repo.check` is doing.
    pub check_activity: watch::Sender<String>,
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

    /// The credentials with which `session` is to go on.
    pub fn credentials_for(&self, session: &Handle, settings: &Settings) -> Result<Credentials> {
        let own = self.credentials(settings);
        let key = session.journal.read(|record| record.key().cloned());
        let Some(key) = key.filter(|_| self.client.keeps_endpoints) else { return own };
        let is_for_it = |credentials: &Credentials| credentials.endpoint.url() == key.endpoint;
        if own.as_ref().is_ok_and(is_for_it) {
            return own;
        }
        if let Some(offered) = self.hub.keyring.find(&key.fingerprint) {
            return Ok(offered);
        }
        credentials::saved(&self.hub.services.home, &self.client.env)?.filter(is_for_it).ok_or_else(|| {
            Error::new(ErrorKind::Key, format!("this session uses {}, and px has no key for that now", key.endpoint))
                .hint("run `pxctl ls` in a shell that has that endpoint and its key, and try again")
        })
    }

    /// What to mask in words for `session`: the caller's secrets, the session's own and its checkout's.
    pub fn secrets(&self, session: &Handle) -> Secrets {
        let credentials = self.settings().and_then(|settings| self.credentials(&settings));
        let env = credentials.as_ref().map_or(&self.client.env, |credentials| &credentials.env);
        let checkout = session.journal.read(|record| record.repo().to_owned());
        px_ecosystems::with_secrets_of(env.clone(), &checkout).secrets().clone().and(session.environment().secrets())
    }
}

/// A relative path would start from wherever the daemon happens to be.
pub fn require_absolute(cwd: &Path) -> Result<()> {
    if cwd.is_absolute() {
        return Ok(());
    }
    Err(Error::usage("`cwd` is relative").hint("give an absolute path in the repository"))
}
