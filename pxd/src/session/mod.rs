//! A session's life: one task takes it from a start or a continuation to its next rest.

mod admit;
mod bench;
mod children;
mod conclude;
mod drive;
mod land;
mod notify;
mod trial;
mod view;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use px_proto::{Error, ErrorKind, Event, Logged, McpServer, Result, SessionId};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use bench::{open_work, trusted_name};
pub use conclude::{commit_work, rest};
pub use drive::{interrupt, launch};
pub use land::apply;
pub use trial::Trial;
pub use view::{current_verdict, describe, describe_all, view};

use crate::base::clock;
use crate::base::env::Env;
use crate::config::settings::Settings;
use crate::mcp::Servers;
use crate::model::canary::Canaries;
use crate::model::credentials::{Credentials, Keyring, StoredEnv};
use crate::store::{Batch, Record};
use crate::work::{Journal, Services, Slots, attachment};
use crate::workdir::Workdir;

/// How long an idle chat keeps its background commands and MCP servers.
const IDLE_LIFE: Duration = Duration::from_secs(60 * 60);

/// The daemon's state.
pub struct Hub {
    pub services: Arc<Services>,
    pub keyring: Keyring,
    pub canaries: Canaries,
    pub shutdown: CancellationToken,
    pub tasks: TaskTracker,
    job_slots: Slots,
    /// Held while a result is applied, so that two cannot race for the branch.
    landing: tokio::sync::Mutex<()>,
    live: Mutex<HashMap<SessionId, Arc<Live>>>,
}

/// A session in memory.
pub struct Live {
    pub journal: Arc<Journal>,
    /// Held to bring the session to rest or out of it, and to work on its files while it rests.
    pub gate: tokio::sync::Mutex<()>,
    held: Mutex<Held>,
}

/// What is never stored.
#[derive(Default)]
struct Held {
    credentials: Option<Credentials>,
    mcp_servers: BTreeMap<String, McpServer>,
    workdir: Option<Workdir>,
    mcp: Option<Arc<Servers>>,
    cancel: CancellationToken,
    /// False at rest, and for a child that its parent has not started yet.
    launched: bool,
    used: Option<Instant>,
    /// The record in memory is ahead of the stored one, which the disk would not take.
    unsaved: bool,
}

impl Hub {
    pub fn new(services: Services) -> Arc<Self> {
        Arc::new(Self {
            services: Arc::new(services),
            keyring: Keyring::default(),
            canaries: Canaries::default(),
            shutdown: CancellationToken::new(),
            tasks: TaskTracker::new(),
            job_slots: Slots::default(),
            landing: tokio::sync::Mutex::default(),
            live: Mutex::default(),
        })
    }

    /// The session whose id starts with `id`.
    pub fn session(&self, id: &SessionId) -> Result<Arc<Live>> {
        let store = &self.services.store;
        let id = store.resolve(id)?;
        let mut all = self.live.lock();
        if let Some(live) = all.get(&id) {
            return Ok(live.clone());
        }
        let live = Live::new(Journal::new(store.clone(), store.record(&id)?)?);
        all.insert(id, live.clone());
        Ok(live)
    }

    /// The same, except that a best-of job that has ended gives the attempt that stands for it.
    pub fn worker(&self, id: &SessionId) -> Result<Arc<Live>> {
        let live = self.session(id)?;
        live.journal.read(|record| record.job.winner.clone()).map_or(Ok(live), |winner| self.session(&winner))
    }

    pub fn create(&self, record: Record) -> Result<Arc<Live>> {
        self.create_with(record, Vec::new())
    }

    /// Stores a session and its children together, so that no crash can leave one without the others.
    pub fn create_with(&self, record: Record, children: Vec<Record>) -> Result<Arc<Live>> {
        let (id, at) = (record.id.clone(), clock::millis());
        let opened = |record: Record| {
            let prompts = record.inbox.iter().map(|prompt| Event::Prompt { text: prompt.text.clone() });
            let events = prompts.zip(1..).map(|(event, seq)| Logged { id: record.id.clone(), seq, at, event });
            let batch = Batch { events: events.collect(), ..Batch::default() };
            (Record { updated_at: at, ..record }, batch)
        };
        self.services.store.insert(&mut [record].into_iter().chain(children).map(opened).collect::<Vec<_>>())?;
        self.session(&id)
    }

    pub fn new_id(&self) -> SessionId {
        loop {
            // It starts with a letter, so that nothing takes it for a number.
            let id = SessionId::from(format!("{:08x}", fastrand::u32(0xa000_0000..)));
            if self.services.store.record(&id).is_err() {
                return id;
            }
        }
    }

    /// The stored record, unless the one in memory is newer.
    pub fn freshest(&self, stored: Record) -> Record {
        let live = self.live.lock().get(&stored.id).cloned();
        live.map_or(stored, |live| live.journal.record())
    }

    /// How many sessions are queued, running or waiting.
    pub fn active(&self) -> usize {
        self.all().iter().filter(|live| !live.at_rest()).count()
    }

    pub fn all(&self) -> Vec<Arc<Live>> {
        self.live.lock().values().cloned().collect()
    }

    /// Forgets the sessions that nobody is using, and lets the queue know of a new limit.
    pub async fn sweep(&self) {
        if let Ok(settings) = Settings::load(&self.services.home) {
            self.job_slots.set_limit(settings.max_jobs());
        }
        for live in self.all() {
            let idle = live.held.lock().used.is_some_and(|used| used.elapsed() > IDLE_LIFE);
            if idle
                && let Ok(_gate) = live.gate.try_lock()
                && live.at_rest()
            {
                live.release().await;
            }
        }
        self.live.lock().retain(|_, live| {
            let needed = |held: &Held| held.unsaved || held.workdir.is_some() || !held.mcp_servers.is_empty();
            Arc::strong_count(live) > 1 || !live.at_rest() || needed(&live.held.lock())
        });
    }
}

impl Live {
    fn new(journal: Journal) -> Arc<Self> {
        Arc::new(Self { journal: Arc::new(journal), gate: tokio::sync::Mutex::default(), held: Mutex::default() })
    }

    pub fn at_rest(&self) -> bool {
        self.journal.read(|record| record.state.at_rest())
    }

    pub async fn rested(&self) {
        self.journal.until(|record| record.state.at_rest()).await;
    }

    /// Takes the gate of a session that is at rest.
    pub async fn resting(&self) -> Result<tokio::sync::MutexGuard<'_, ()>> {
        let (gate, id) = (self.gate.lock().await, &self.journal.id);
        if self.at_rest() {
            return Ok(gate);
        }
        Err(Error::new(ErrorKind::Busy, format!("session {id} is still at work"))
            .hint(format!("`pxctl wait {id}` waits for it, and `pxctl cancel {id}` stops it")))
    }

    pub fn hold(&self, credentials: Credentials, mcp_servers: Option<BTreeMap<String, McpServer>>) {
        let mut held = self.held.lock();
        held.credentials = Some(credentials);
        if let Some(servers) = mcp_servers.filter(|servers| *servers != held.mcp_servers) {
            held.mcp_servers = servers;
            held.mcp = None;
        }
    }

    /// The environment for git and the hook, also when the job has not got its key back after a restart.
    fn environment(&self, hub: &Hub) -> Env {
        let held = self.held.lock().credentials.as_ref().map(|credentials| credentials.env.clone());
        held.unwrap_or_else(|| self.stored_environment(hub).unwrap_or_default().plain)
    }

    /// A child has one of its own only once it has been continued.
    fn stored_environment(&self, hub: &Hub) -> Result<StoredEnv> {
        let stored = |id| hub.services.store.attachment(id, attachment::ENVIRONMENT);
        let account = self.journal.read(|record| record.account().clone());
        Ok(stored(&self.journal.id)?.or(stored(&account)?).unwrap_or_default())
    }

    /// A token for the next stretch of work, which `cancel` and the daemon's shutdown both set off.
    pub fn arm(&self, hub: &Hub) -> CancellationToken {
        let cancel = hub.shutdown.child_token();
        self.held.lock().cancel = cancel.clone();
        cancel
    }

    fn has_task(&self) -> bool {
        self.held.lock().launched
    }

    pub fn cancel(&self) {
        self.held.lock().cancel.cancel();
    }

    /// Ends its processes. They start again when they are needed.
    pub async fn release(&self) {
        let (workdir, _servers) = {
            let mut held = self.held.lock();
            held.used = None;
            (held.workdir.take(), held.mcp.take())
        };
        if let Some(workdir) = workdir {
            workdir.shell.kill_all().await;
        }
    }
}
