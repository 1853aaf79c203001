//! A session in memory, and its lock.
//!
//! Anyone may read a session through its [`Handle`]. Changing it takes an [`Owner`], and there are only two ways to
//! get one: to hold the lock, or to be the session's task, which the holder of the lock launched.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use px_proto::{Error, ErrorKind, McpServer, Result, SessionId};
use tokio::sync::{OwnedMutexGuard, watch};
use tokio_util::sync::CancellationToken;

use crate::mcp::Servers;
use crate::model::credentials::{Credentials, StoredEnv};
use crate::services::Services;
use crate::state::{Record, Stop};
use crate::store::{Journal, Writer, attachment};
use px_base::env::Env;
use px_workspace::Workdir;

/// How long an idle chat keeps its background commands and MCP servers.
const IDLE_LIFE: Duration = Duration::from_secs(60 * 60);

pub struct Handle {
    pub journal: Arc<Journal>,
    pub services: Arc<Services>,
    writer: Arc<tokio::sync::Mutex<Writer>>,
    shutdown: CancellationToken,
    /// A planner or an attempt has none until its job starts it.
    pub(super) credentials: watch::Sender<Option<Credentials>>,
    pub(super) resources: Mutex<Resources>,
}

/// The right to change a session's record and files.
pub struct Owner {
    handle: Arc<Handle>,
    pub writer: Writer,
}

/// An owner that holds the lock. While the session is at rest, it is the only one.
pub struct Locked {
    owner: Owner,
    _guard: OwnedMutexGuard<Writer>,
}

/// What a session has that is never stored.
#[derive(Default)]
pub(super) struct Resources {
    /// The MCP servers that the client asked for.
    pub client_servers: BTreeMap<String, McpServer>,
    pub mcp: Option<Arc<Servers>>,
    pub workdir: Option<Workdir>,
    pub last_used: Option<Instant>,
    cancel: CancellationToken,
    /// What the work that `cancel` interrupts is to end with.
    interruption: Option<Stop>,
    /// The record in memory is ahead of the stored one, which the disk would not take.
    pub unsaved: bool,
}

impl Handle {
    pub(super) fn open(services: Arc<Services>, id: SessionId, shutdown: CancellationToken) -> Result<Arc<Self>> {
        let (journal, writer) = Journal::open(services.store.clone(), id)?;
        let writer = Arc::new(tokio::sync::Mutex::new(writer));
        let credentials = watch::Sender::new(None);
        Ok(Arc::new(Self { journal, services, writer, shutdown, credentials, resources: Mutex::default() }))
    }

    pub fn id(&self) -> &SessionId {
        &self.journal.id
    }

    /// The folder that holds the session's checkpoints and logs, and the intents of its unfinished writes.
    pub fn folder(&self) -> PathBuf {
        self.services.home.session(self.id())
    }

    pub fn at_rest(&self) -> bool {
        self.journal.read(Record::at_rest)
    }

    pub async fn rested(&self) {
        self.journal.until(Record::at_rest).await;
    }

    /// A job's lock is always taken before a child's.
    pub async fn lock(self: &Arc<Self>) -> Locked {
        self.locked(self.writer.clone().lock_owned().await)
    }

    pub async fn lock_at_rest(self: &Arc<Self>) -> Result<Locked> {
        let locked = self.lock().await;
        if self.at_rest() {
            return Ok(locked);
        }
        let id = self.id();
        Err(Error::new(ErrorKind::Busy, format!("session {id} is still at work"))
            .hint(format!("`pxctl wait {id}` waits for it, and `pxctl cancel {id}` stops it")))
    }

    pub fn try_lock_at_rest(self: &Arc<Self>) -> Option<Locked> {
        let guard = self.writer.clone().try_lock_owned().ok()?;
        self.at_rest().then(|| self.locked(guard))
    }

    fn locked(self: &Arc<Self>, guard: OwnedMutexGuard<Writer>) -> Locked {
        Locked { owner: Owner { handle: self.clone(), writer: guard.clone() }, _guard: guard }
    }

    /// Ends the session's work with `stop`, and returns once it is at rest or the daemon is stopping.
    /// For a session at rest, this ends its background commands and servers.
    pub async fn interrupt(self: &Arc<Self>, stop: Stop) {
        // A full disk is no reason to refuse.
        if !self.at_rest()
            && let Err(error) = self.journal.note_cancel()
        {
            tracing::warn!(%error, "a cancel was not stored");
        }
        self.cancel_with(&stop);
        let locked = self.lock().await;
        // A `send` may have had the lock, and started new work.
        self.cancel_with(&stop);
        if self.at_rest() {
            self.end_processes().await;
        }
        drop(locked);
        self.shutdown.run_until_cancelled(self.rested()).await;
    }

    fn cancel_with(&self, stop: &Stop) {
        let mut resources = self.resources.lock();
        resources.interruption.get_or_insert_with(|| stop.clone());
        resources.cancel.cancel();
    }

    pub(super) fn interruption(&self) -> Stop {
        self.resources.lock().interruption.clone().unwrap_or_else(Stop::cancelled)
    }

    /// Ends the session's commands and servers. They start again when they are needed.
    pub async fn end_processes(&self) {
        let (workdir, _servers) = {
            let mut resources = self.resources.lock();
            resources.last_used = None;
            (resources.workdir.take(), resources.mcp.take())
        };
        if let Some(workdir) = workdir {
            workdir.shell.kill_all().await;
        }
    }

    pub fn set_credentials(&self, credentials: Credentials) {
        self.credentials.send_replace(Some(credentials));
    }

    /// The environment for git and the notify hook, also when the job has not got its key back after a restart.
    pub fn environment(&self) -> Env {
        let offered = self.credentials.borrow().as_ref().map(|credentials| credentials.env.clone());
        offered.unwrap_or_else(|| self.stored_environment().unwrap_or_default().plain)
    }

    /// A planner or an attempt uses its job's stored environment, unless `send` has given it a newer one.
    pub(super) fn stored_environment(&self) -> Result<StoredEnv> {
        let stored = |id| self.services.store.attachment(id, attachment::ENVIRONMENT);
        let account = self.journal.read(|record| record.account().clone());
        Ok(stored(self.id())?.or(stored(&account)?).unwrap_or_default())
    }

    pub(super) fn long_unused(&self) -> bool {
        self.resources.lock().last_used.is_some_and(|used| used.elapsed() > IDLE_LIFE)
    }

    /// Whether something would be lost if the session were read from the store again.
    pub(super) fn needs_memory(&self) -> bool {
        let at_rest = self.at_rest();
        let resources = self.resources.lock();
        !at_rest || resources.unsaved || resources.workdir.is_some() || !resources.client_servers.is_empty()
    }
}

impl Owner {
    pub(super) fn handle(&self) -> &Arc<Handle> {
        &self.handle
    }
}

impl Locked {
    /// Makes the owner that the session's task works with.
    pub(super) fn owner_for_task(&self) -> Owner {
        Owner { handle: self.handle.clone(), writer: self.writer.clone() }
    }

    /// Makes a token for the next piece of work. An interruption and the daemon's shutdown both cancel it.
    pub fn new_cancel_token(&self) -> CancellationToken {
        let mut resources = self.resources.lock();
        resources.interruption = None;
        resources.cancel = self.shutdown.child_token();
        resources.cancel.clone()
    }

    pub fn set_client_servers(&self, servers: BTreeMap<String, McpServer>) {
        let mut resources = self.resources.lock();
        if servers != resources.client_servers {
            resources.client_servers = servers;
            resources.mcp = None;
        }
    }
}

impl Deref for Owner {
    type Target = Handle;

    fn deref(&self) -> &Handle {
        &self.handle
    }
}

impl Deref for Locked {
    type Target = Owner;

    fn deref(&self) -> &Owner {
        &self.owner
    }
}
