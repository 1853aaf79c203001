//! Runs a project's own checks before and after a change, and gathers the evidence for a verdict.

mod baseline;
mod cache;
mod dependencies;
mod diagnose;
mod disk;
mod environment;
mod execute;
mod guard;
mod infer;
mod init;
mod judge;
mod prepare;
mod recipe;
mod reuse;
mod submodules;
#[cfg(test)]
mod tests;
mod wording;

use std::path::{Path, PathBuf};

use px_proto::{Context, Error, ErrorKind, Result, Verification};
use tokio_util::sync::CancellationToken;

pub use baseline::{Baseline, baseline, renew_baseline};
pub use environment::environment;
pub use guard::recover;
pub use init::init;
pub use judge::{Judgement, judge};
pub use prepare::prepare;
pub use recipe::Recipe;

use crate::env::Env;
use crate::exec::Shell;
use crate::verdict;
use crate::workspace::Workspace;

/// Where commands run, and with what.
pub struct Site<'a> {
    pub workspace: &'a Workspace,
    pub shell: &'a Shell,
    pub env: &'a Env,
    pub cancel: &'a CancellationToken,
    /// One folder for all sessions, for baselines and reusable builds.
    pub cache: &'a Path,
}

/// Runs the commands once in the user's checkout. Nothing is compared, and nothing is put back.
pub async fn check(site: &Site<'_>, recipe: &Recipe) -> Result<Verification> {
    let trial = execute::once(site, recipe).await?;
    let tests = verdict::standing(&trial.run);
    let notes = wording::caveats(&trial.run, recipe, &tests.flaky);
    Ok(Verification { verdict: None, green: trial.run.green(), tests, notes, output: trial.condensed(site) })
}

impl Site<'_> {
    fn root(&self) -> &Path {
        self.workspace.root()
    }

    fn checkout(&self) -> &Path {
        self.workspace.repo().root()
    }

    /// The session's own folder. Commands cannot write it.
    fn folder(&self) -> PathBuf {
        self.shell.tmp().parent().unwrap_or(self.shell.tmp()).to_owned()
    }

    /// Runs file and git work off the runtime, given the workspace and the session's folder.
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Workspace, &Path) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (workspace, folder) = (self.workspace.clone(), self.folder());
        let task = tokio::task::spawn_blocking(move || work(&workspace, &folder));
        task.await.context(ErrorKind::Other, "verify was interrupted")?
    }
}

fn cancelled() -> Error {
    Error::new(ErrorKind::Verify, "verify was cancelled")
}
