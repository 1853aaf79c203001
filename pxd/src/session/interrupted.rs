//! Finishes or undoes the writes in several steps that a kill or a failure cut short.

use std::path::Path;

use px_proto::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::handle::Locked;
use crate::state::{Ending, Record};
use px_base::env::Env;
use px_base::fs::remove_all;
use px_workspace::git::{Plan, Rebase, Rewind, Switch, Workspace};
use px_workspace::task::blocking;

/// A fork whose files are not all there yet. It is cleared last.
#[derive(Serialize, Deserialize)]
pub struct UnfinishedFork {}

impl Plan for UnfinishedFork {
    const FILE: &'static str = "fork.json";
}

/// Whether the session that has this folder needs [`Locked::recover`].
pub fn was_interrupted(folder: &Path) -> bool {
    [Switch::is_stored, Rewind::is_stored, Rebase::is_stored, UnfinishedFork::is_stored]
        .iter()
        .any(|stored| stored(folder))
}

impl Locked {
    /// The daemon calls this when it starts. So does whatever changes a session's files, in case that failed.
    pub async fn recover(&self) -> Result<()> {
        self.recover_apply().await?;
        self.recover_rebase().await?;
        self.recover_rewind(None).await?;
        self.recover_fork().await
    }

    /// Puts the files back if the record has not moved, and brings the branch up to date if it has.
    pub async fn recover_rewind(&self, env: Option<&Env>) -> Result<()> {
        let Some(intent) = Rewind::load(&self.folder())? else { return Ok(()) };
        let workspace = self.workspace(env.unwrap_or(&intent.env)).await?;
        let Rewind { before, after, epoch } = intent.plan;
        if epoch == self.journal.read(Record::epoch) {
            blocking(move || workspace.reverse(&[(before, after)], false)).await?;
        } else {
            // After an undo the verdict is back, if the files are the ones that it was about.
            self.sync_branch(&workspace).await?;
        }
        Rewind::clear(&self.folder())
    }

    /// Discards a fork that lacks some of its files. It holds no work of its own.
    pub async fn recover_fork(&self) -> Result<()> {
        let Some(intent) = UnfinishedFork::load(&self.folder())? else { return Ok(()) };
        if let Some(plan) = self.journal.read(|record| record.files().plan().cloned()) {
            let id = self.id().clone();
            let folder = self.folder();
            blocking(move || {
                let Some(repo) = intent.repo()? else { return Ok(()) };
                Workspace::open(&repo, &plan.path, &folder)?.destroy(Some(&plan.branch))?;
                repo.release(&id)
            })
            .await?;
        }
        self.writer.commit(|record| {
            record.end_with(Ending::refused(
                Error::new(ErrorKind::Other, "this fork was not finished").hint("fork again"),
            ));
            record.discard(None)
        })?;
        remove_all(&self.folder())
    }
}
