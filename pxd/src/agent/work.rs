//! What the loop works with.

use std::sync::Arc;

use px_proto::Kind;
use tokio_util::sync::CancellationToken;

use crate::config::project::Sources;
use crate::config::settings::Settings;
use crate::deepseek::Endpoint;
use crate::mcp::Servers;
use crate::model::retry::ModelClient;
use crate::services::Services;
use crate::state::Record;
use crate::store::Writer;
use crate::workdir::Workdir;

/// One session's stretch of work, from a start or a continuation to its next rest.
pub struct Work {
    pub services: Arc<Services>,
    pub journal: Writer,
    pub workdir: Workdir,
    pub mcp: Arc<Servers>,
    pub settings: Settings,
    pub endpoint: Endpoint,
    pub cancel: CancellationToken,
}

impl Work {
    pub fn model(&self) -> ModelClient<'_> {
        let Self { services, journal, settings, endpoint, cancel, .. } = self;
        ModelClient { meter: &services.meter, store: &services.store, journal, settings, endpoint, cancel }
    }

    pub fn sources(&self) -> Sources<'_> {
        Sources { home: &self.services.home, checkout: self.workdir.checkout(), workdir: self.workdir.root() }
    }

    /// The context window of the session's model, in tokens.
    pub fn window(&self) -> u64 {
        let (lane, learned) = self.journal.read(|record| (record.cursor().model.lane, record.cursor().window));
        self.settings.window(lane).min(learned.unwrap_or(u64::MAX))
    }

    /// Whether a person is there to answer questions.
    pub fn interactive(&self) -> bool {
        self.journal.read(Record::kind) == Kind::Chat
    }

    pub fn in_place(&self) -> bool {
        self.workdir.workspace.in_place()
    }
}
