//! What the agent and its tools work with: the session's journal and workdir, and metered access to the model.

mod ask;
mod journal;
mod slots;
mod stop;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use px_proto::{Band, Error, ErrorKind, SessionId};
use tokio_util::sync::CancellationToken;

pub use ask::{Answered, Request, ask};
pub use journal::{Change, Journal};
pub use slots::{Slot, Slots};
pub use stop::{Stop, StopReason};

use crate::base::clock;
use crate::config::home::Home;
use crate::config::project::Sources;
use crate::config::settings::Settings;
use crate::deepseek::Endpoint;
use crate::mcp::Servers;
use crate::model::meter::Meter;
use crate::store::Store;
use crate::workdir::Workdir;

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

/// One session's stretch of work, from a start or a continuation to its next rest.
pub struct Work {
    pub services: Arc<Services>,
    pub journal: Arc<Journal>,
    pub workdir: Workdir,
    pub mcp: Arc<Servers>,
    pub settings: Settings,
    pub endpoint: Endpoint,
    pub cancel: CancellationToken,
}

impl Work {
    pub fn sources(&self) -> Sources<'_> {
        let workspace = &self.workdir.workspace;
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
            return Err(StopReason::Peak.because(Error::new(ErrorKind::Other, "peak hours have begun")));
        }
        Ok(())
    }

    pub fn in_place(&self) -> bool {
        self.journal.read(|record| record.worktree.is_none())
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
