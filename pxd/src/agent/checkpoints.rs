//! Takes checkpoints while the model is answering, so that they cost a turn no time.

use px_proto::{Context, Error, ErrorKind, Result};
use tokio::task::JoinHandle;

use super::work::Work;
use px_workspace::git::{Checkpoint, TreeId};

pub struct Checkpoints<'a> {
    work: &'a Work,
    running: Option<JoinHandle<Result<Checkpoint>>>,
    latest: Option<TreeId>,
    reported: Vec<String>,
}

impl<'a> Checkpoints<'a> {
    pub fn new(work: &'a Work) -> Self {
        let mut checkpoints = Self { work, running: None, latest: None, reported: Vec::new() };
        if !work.in_place() {
            checkpoints.start(None);
        }
        checkpoints
    }

    /// The files as they are now. In place the user may have edited them since the last checkpoint,
    /// and a rewind must not take those edits for px's.
    pub async fn before_writes(&mut self) -> Result<TreeId> {
        self.settle().await?;
        if self.latest.is_none() || self.work.in_place() {
            self.start(None);
            self.settle().await?;
        }
        self.latest.take().ok_or_else(|| Error::new(ErrorKind::Other, "a checkpoint was lost"))
    }

    pub fn after_writes(&mut self) {
        self.start(Some(self.work.journal.read(|record| record.cursor().steps)));
    }

    fn start(&mut self, closes_step: Option<u32>) {
        let work = self.work;
        let (workspace, store, id) =
            (work.workdir.workspace.clone(), work.services.store.clone(), work.journal.id.clone());
        self.running = Some(tokio::task::spawn_blocking(move || {
            let checkpoint = workspace.checkpoint()?;
            if let Some(step) = closes_step {
                store.set_tree_after(&id, step, &checkpoint.tree)?;
            }
            Ok(checkpoint)
        }));
    }

    /// Waits for the checkpoint that is being taken, if any.
    pub async fn settle(&mut self) -> Result<()> {
        let Some(running) = self.running.take() else { return Ok(()) };
        let Checkpoint { tree, mut skipped } = running.await.context(ErrorKind::Other, "a checkpoint was lost")??;
        self.latest = Some(tree);
        skipped.retain(|path| !self.reported.contains(path));
        if !skipped.is_empty() {
            self.work.journal.notice(format!("left out of checkpoints and commits: {}", skipped.join(", ")), None)?;
            self.reported.extend(skipped);
        }
        Ok(())
    }
}
