//! What the agent and its tools work with: the session's journal and bench, and metered access to the model.

mod ask;
mod briefing;
mod journal;
mod meter;
mod slots;
mod stop;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use px_proto::{Band, Context as _, Error, ErrorKind, Result, SessionId};
use tokio_util::sync::CancellationToken;

pub use ask::{Answered, Request, ask};
pub use briefing::{Sources, remember};
pub use journal::{Change, Journal};
pub use meter::{Meter, Order};
pub use slots::{Slot, Slots};
pub use stop::{Reason, Stop};

use crate::clock;
use crate::deepseek::Endpoint;
use crate::env::Env;
use crate::exec::Shell;
use crate::home::Home;
use crate::mcp::Servers;
use crate::settings::Settings;
use crate::store::Store;
use crate::verify::Site;
use crate::workspace::Workspace;

/// The names of a session's attachments in the store.
pub mod attachment {
    pub const RECIPE: &str = "recipe";
    pub const BASELINE: &str = "baseline";
    pub const PROJECT: &str = "project";
    pub const ENVIRONMENT: &str = "environment";
}

/// What all sessions share.
pub struct Services {
    pub home: Home,
    pub store: Store,
    pub meter: Meter,
    pub verify_slots: Slots,
    /// The in-place session that is writing each checkout.
    pub writers: Mutex<HashMap<PathBuf, SessionId>>,
}

/// A folder to work in, with the processes that run there.
pub struct Bench {
    pub workspace: Workspace,
    pub shell: Arc<Shell>,
    pub env: Env,
    pub cache: PathBuf,
}

/// One session's stretch of work, from a start or a continuation to its next rest.
pub struct Work {
    pub services: Arc<Services>,
    pub journal: Arc<Journal>,
    pub bench: Arc<Bench>,
    pub mcp: Arc<Servers>,
    pub settings: Settings,
    pub endpoint: Endpoint,
    pub cancel: CancellationToken,
}

impl Work {
    pub fn sources(&self) -> Sources<'_> {
        let workspace = &self.bench.workspace;
        Sources { home: &self.services.home, checkout: workspace.repo().root(), workdir: workspace.root() }
    }

    /// The context window of the session's model, in tokens.
    pub fn window(&self) -> u64 {
        let (lane, learned) = self.journal.read(|record| (record.cursor.model.lane, record.cursor.window));
        self.settings.window(lane).min(learned.unwrap_or(u64::MAX))
    }

    /// Whether a person is there to answer questions.
    pub fn interactive(&self) -> bool {
        self.journal.read(|record| record.kind == px_proto::Kind::Chat)
    }

    /// Pauses an off-peak job that is about to pay peak prices.
    pub fn keep_off_peak(&self) -> Result<(), Stop> {
        if self.journal.read(|record| record.job.off_peak) && self.settings.prices().band(clock::now()) == Band::Peak {
            return Err(Reason::Peak.because(Error::new(ErrorKind::Other, "peak hours have begun")));
        }
        Ok(())
    }

    pub fn in_place(&self) -> bool {
        self.journal.read(|record| record.worktree.is_none())
    }
}

impl Bench {
    pub fn with_env(&self, env: Env) -> Self {
        Self { workspace: self.workspace.clone(), shell: self.shell.clone(), env, cache: self.cache.clone() }
    }

    pub fn site<'a>(&'a self, cancel: &'a CancellationToken) -> Site<'a> {
        Site { workspace: &self.workspace, shell: &self.shell, env: &self.env, cancel, cache: &self.cache }
    }

    /// Does git work off the async threads.
    pub async fn git<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Workspace) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let workspace = self.workspace.clone();
        blocking(move || work(&workspace)).await
    }
}

impl Services {
    /// Waits for leave to run tests. Sessions that someone is watching go first.
    pub async fn verify_slot(
        &self,
        settings: &Settings,
        watched: bool,
        cancel: &CancellationToken,
    ) -> Result<Slot<'_>, Stop> {
        self.verify_slots.set_limit(settings.max_verify());
        Stop::unless_cancelled(cancel, self.verify_slots.acquire(i64::from(!watched))).await
    }
}

pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.context(ErrorKind::Other, "px hit a bug")?
}
