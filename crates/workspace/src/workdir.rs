//! A folder that commands run in, with all that running them takes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use px_proto::Result;
use tokio_util::sync::CancellationToken;

use crate::exec::{Purpose, Shell};
use crate::git::Workspace;
use crate::task::blocking;
use px_base::env::Env;

#[derive(Clone)]
pub struct Workdir {
    pub workspace: Workspace,
    pub shell: Arc<Shell>,
    pub env: Env,
    /// Stops the commands that are running.
    pub cancel: CancellationToken,
    /// The folder in which all sessions keep baselines and reusable builds.
    pub cache: PathBuf,
}

impl Workdir {
    pub fn root(&self) -> &Path {
        self.workspace.root()
    }

    /// The root of the user's checkout.
    pub fn checkout(&self) -> &Path {
        self.workspace.repo().root()
    }

    /// The session's own folder, which commands cannot write.
    pub fn folder(&self) -> PathBuf {
        self.shell.tmp().parent().unwrap_or(self.shell.tmp()).to_owned()
    }

    /// Starts the shell's services that are not running.
    pub async fn start_services(&self, purpose: Purpose) -> Result<()> {
        self.shell.start_services(purpose, self.root(), &self.env, &self.cancel).await
    }

    /// Does git work off the runtime's threads.
    pub async fn git<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Workspace) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.blocking(|workspace, _| work(workspace)).await
    }

    /// Does the same for work that also needs the session's own folder.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Workspace, &Path) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (workspace, folder) = (self.workspace.clone(), self.folder());
        blocking(move || work(&workspace, &folder)).await
    }
}
