//! What the loop works with.

use std::sync::Arc;

use px_proto::{Error, ErrorKind, Kind, Lane, Purpose};
use tokio_util::sync::CancellationToken;

use crate::config::project::Sources;
use crate::config::settings::Settings;
use crate::deepseek::Endpoint;
use crate::mcp::Servers;
use crate::model::retry::{ModelClient, Request, window};
use crate::prompt::{Message, Prefix, Sampling, Transcript};
use crate::services::Services;
use crate::state::{Record, Stop, StopReason};
use crate::store::Writer;
use px_judge::Gate;
use px_workspace::Workdir;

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

    /// Asks one question in a fresh context. The main conversation keeps its lane, and so its cache.
    pub async fn ask_aside(
        &self,
        purpose: Purpose,
        lane: Lane,
        system: &str,
        question: &str,
        max_tokens: u64,
    ) -> Result<String, Stop> {
        let prefix = Prefix::aside(lane, &self.settings.lane_settings(lane), system);
        let transcript = Transcript::of([Message::user(self.workdir.env.secrets().mask(question))])?;
        let max_tokens = max_tokens.min(self.settings.window(lane).min(self.window()) / 2);
        let request = Request {
            purpose,
            prefix: &prefix,
            transcript: &transcript,
            prompt_bound: prefix.text().len() as u64 + transcript.size_from(0).at_most,
            sampling: Sampling { max_tokens, temperature: 0.0 },
        };
        let reply = self.model().ask(request).await?.reply;
        match reply.flaw() {
            Some(flaw) => Err(StopReason::Provider.because(Error::new(ErrorKind::Provider, flaw.to_string()))),
            None => Ok(reply.content),
        }
    }

    pub fn gate(&self, record: &Record) -> Gate<'_> {
        let gate = self.services.gate(&self.settings, &self.workdir, record.options());
        gate.with_mutants(self.settings.mutants()).with_progress(|stage| {
            let (name, detail) = stage.describe();
            if let Err(error) = self.journal.phase(name, detail) {
                tracing::warn!(%error, "a stage of the verdict was not announced");
            }
        })
    }

    pub fn sources(&self) -> Sources<'_> {
        Sources { home: &self.services.home, checkout: self.workdir.checkout(), workdir: self.workdir.root() }
    }

    /// The context window of the session's model, in tokens.
    pub fn window(&self) -> u64 {
        self.journal.read(|record| window(&self.settings, record))
    }

    /// Whether a person is there to answer questions.
    pub fn interactive(&self) -> bool {
        self.journal.read(Record::kind) == Kind::Chat
    }

    pub fn in_place(&self) -> bool {
        self.workdir.workspace.in_place()
    }
}
