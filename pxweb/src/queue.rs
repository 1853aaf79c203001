//! Apply all. The merge queue runs here and not in a browser's request, so that it outlives a reload or a lost link.

use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;
use px_client::Client;
use px_proto::method::WorktreeApplyMany;
use px_proto::{AppliedMany, ApplyManyParams, Error, ErrorKind, Result, SessionId};
use serde::{Deserialize, Serialize};

/// The queue that is running, or the last one until the user dismisses it.
#[derive(Clone, Default)]
pub struct Queue(Arc<Mutex<Option<Progress>>>);

#[derive(Deserialize)]
pub struct Order {
    /// The jobs of each repository, in their order.
    repositories: Vec<Vec<SessionId>>,
    repair: bool,
}

#[derive(Clone, Serialize)]
pub struct Progress {
    ids: Vec<SessionId>,
    running: bool,
    /// One for each repository whose queue ran to its end.
    results: Vec<AppliedMany>,
    /// Why a repository's queue gave no result. Some of its jobs may have been applied all the same.
    error: Option<Error>,
}

impl Queue {
    pub fn progress(&self) -> Option<Progress> {
        self.0.lock().clone()
    }

    pub fn start(&self, client: &Client, order: Order) -> Result<()> {
        let ids = order.repositories.concat();
        if ids.is_empty() {
            return Err(Error::usage("no job is chosen"));
        }
        let mut progress = self.0.lock();
        if progress.as_ref().is_some_and(|progress| progress.running) {
            return Err(Error::new(ErrorKind::Busy, "jobs are being applied already").hint("wait for those"));
        }
        *progress = Some(Progress { ids, running: true, results: Vec::new(), error: None });
        tokio::spawn(self.clone().run(client.clone(), order));
        Ok(())
    }

    pub fn dismiss(&self) {
        self.0.lock().take_if(|progress| !progress.running);
    }

    async fn run(self, client: Client, Order { repositories, repair }: Order) {
        let apply = |ids| client.call::<WorktreeApplyMany>(ApplyManyParams { ids, repair, ..Default::default() });
        let answers = join_all(repositories.into_iter().map(apply)).await;
        let mut progress = self.0.lock();
        let Some(progress) = progress.as_mut() else { return };
        progress.running = false;
        for answer in answers {
            match answer {
                Ok(result) => progress.results.push(result),
                Err(error) => progress.error = Some(error),
            }
        }
    }
}
