//! The daemon's state: the sessions that are in memory, and what they share.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use px_proto::{Result, SessionId};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::handle::Handle;
use crate::config::settings::Settings;
use crate::model::canary::Canaries;
use crate::model::credentials::Keyring;
use crate::services::Services;
use crate::state::{NewSession, Record};
use px_base::clock;
use px_workspace::slots::Slots;

pub struct Hub {
    pub services: Arc<Services>,
    pub keyring: Keyring,
    pub canaries: Canaries,
    pub shutdown: CancellationToken,
    pub tasks: TaskTracker,
    pub(super) job_slots: Slots,
    sessions: Mutex<HashMap<SessionId, Arc<Handle>>>,
}

impl Hub {
    pub fn new(services: Services) -> Arc<Self> {
        let canaries = Canaries::new(services.store.clone(), services.meter.clone());
        Arc::new(Self {
            services: Arc::new(services),
            keyring: Keyring::default(),
            canaries,
            shutdown: CancellationToken::new(),
            tasks: TaskTracker::new(),
            job_slots: Slots::default(),
            sessions: Mutex::default(),
        })
    }

    /// The session whose id starts with `id`.
    pub fn session(&self, id: &SessionId) -> Result<Arc<Handle>> {
        let id = self.services.store.resolve(id)?;
        let mut sessions = self.sessions.lock();
        if let Some(session) = sessions.get(&id) {
            return Ok(session.clone());
        }
        let session = Handle::open(self.services.clone(), id.clone(), self.shutdown.clone())?;
        sessions.insert(id, session.clone());
        Ok(session)
    }

    /// The same, except that a job with a winning attempt gives that attempt.
    pub fn worker(&self, id: &SessionId) -> Result<Arc<Handle>> {
        let session = self.session(id)?;
        let winner = session.journal.read(|record| record.role().winner().cloned());
        winner.map_or(Ok(session), |winner| self.session(&winner))
    }

    /// The sessions that work for `job`.
    pub fn children(&self, job: &Handle) -> Result<Vec<Arc<Handle>>> {
        job.journal.record().children().map(|id| self.session(id)).collect()
    }

    /// The same, with those that work for them in turn, as a step's attempts do.
    pub fn descendants(&self, job: &Handle) -> Result<Vec<Arc<Handle>>> {
        let mut all = self.children(job)?;
        for child in all.clone() {
            all.extend(self.descendants(&child)?);
        }
        Ok(all)
    }

    /// Stores a session and its children together, so that no crash can leave one without the others.
    pub fn create(&self, session: NewSession, children: Vec<NewSession>) -> Result<Arc<Handle>> {
        let id = session.id.clone();
        let records = [session].into_iter().chain(children).map(|new| Record::new(new, clock::millis()));
        self.services.store.insert(records.collect())?;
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
        let session = self.sessions.lock().get(stored.id()).cloned();
        session.map_or(stored, |session| session.journal.record())
    }

    /// How many sessions are queued, running or waiting.
    pub fn active(&self) -> usize {
        self.all().iter().filter(|session| !session.at_rest()).count()
    }

    pub fn all(&self) -> Vec<Arc<Handle>> {
        self.sessions.lock().values().cloned().collect()
    }

    /// Forgets the sessions that nobody is using, and lets the queue know of a new limit.
    pub async fn sweep(&self) {
        if let Ok(settings) = Settings::load(&self.services.home) {
            self.job_slots.set_limit(settings.max_jobs());
        }
        for session in self.all().iter().filter(|session| session.long_unused()) {
            if let Some(locked) = session.try_lock_at_rest() {
                locked.end_processes().await;
            }
        }
        self.sessions.lock().retain(|_, session| Arc::strong_count(session) > 1 || session.needs_memory());
    }
}
