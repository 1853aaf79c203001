//! A discard from the page waits a while before pxd hears of it, so that undoing it loses nothing at all.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use px_client::Client;
use px_proto::method::{SessionGet, WorktreeDiscard};
use px_proto::{Discarded, Error, ErrorKind, IdParams, Result, Session, SessionId};
use serde::Serialize;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

const TIME_TO_UNDO: Duration = Duration::from_secs(20);

#[derive(Clone, Default)]
pub struct Discards {
    stages: Arc<Mutex<BTreeMap<SessionId, Stage>>>,
    tasks: TaskTracker,
    /// Cancelled when pxweb is about to exit.
    closing: CancellationToken,
}

#[derive(Clone, Serialize)]
#[serde(tag = "stage", rename_all = "snake_case")]
pub enum Stage {
    Waiting {
        #[serde(skip)]
        undone: CancellationToken,
    },
    Removing,
    Done(Discarded),
    Failed {
        error: Error,
    },
}

impl Discards {
    pub fn stages(&self) -> BTreeMap<SessionId, Stage> {
        self.stages.lock().clone()
    }

    pub async fn begin(&self, client: &Client, params: IdParams) -> Result<()> {
        let session = client.call::<SessionGet>(params).await?;
        let mut stages = self.stages.lock();
        if matches!(stages.get(&session.id), Some(Stage::Waiting { .. } | Stage::Removing)) {
            return Ok(());
        }
        let undone = CancellationToken::new();
        stages.insert(session.id.clone(), Stage::Waiting { undone: undone.clone() });
        self.tasks.spawn(self.clone().carry_out(client.clone(), session, undone));
        Ok(())
    }

    /// Also forgets a discard that failed.
    pub fn undo(&self, IdParams { id }: IdParams) -> Result<()> {
        let mut stages = self.stages.lock();
        match stages.get(&id) {
            Some(Stage::Waiting { undone }) => undone.cancel(),
            Some(Stage::Failed { .. }) | None => {}
            Some(Stage::Removing | Stage::Done(_)) => {
                return Err(Error::usage("its worktree is gone already").hint("the job says where its work is saved"));
            }
        }
        stages.remove(&id);
        Ok(())
    }

    /// Carries out the discards that are waiting, at once.
    pub async fn finish(&self) {
        self.closing.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    async fn carry_out(self, client: Client, session: Session, undone: CancellationToken) {
        tokio::select! {
            biased;
            () = undone.cancelled() => return,
            () = self.closing.cancelled() => {}
            () = tokio::time::sleep(TIME_TO_UNDO) => {}
        }
        self.stages.lock().insert(session.id.clone(), Stage::Removing);
        let stage = discard(&client, &session).await.map_or_else(|error| Stage::Failed { error }, Stage::Done);
        self.stages.lock().insert(session.id, stage);
    }
}

async fn discard(client: &Client, chosen: &Session) -> Result<Discarded> {
    let params = IdParams { id: chosen.id.clone() };
    if client.call::<SessionGet>(params.clone()).await?.last_seq != chosen.last_seq {
        return Err(Error::new(ErrorKind::Busy, "it was worked on after you chose to discard it"));
    }
    client.call::<WorktreeDiscard>(params).await
}
