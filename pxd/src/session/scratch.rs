//! Worktrees that belong to no session, for trying the tests in.

use std::fs;
use std::path::{Path, PathBuf};

use px_proto::Result;
use tokio_util::sync::CancellationToken;

use super::registry::Hub;
use super::setup::{command_env, new_workdir};
use crate::config::home::Home;
use crate::config::settings::Settings;
use px_base::env::Env;
use px_base::fs::{private_folder, remove_all};
use px_workspace::task::blocking;

use px_judge::Recipe;
use px_workspace::Workdir;
use px_workspace::exec::Seal;
use px_workspace::git::{CommitId, History, Repo, Workspace, unlist};

/// A scratch folder holds the worktree, and what a session would keep in its own folder.
const TREE: &str = "tree";
const OWN: &str = "own";
/// An isolated checkout has its repository there too.
const GIT: &str = "git";

pub struct ScratchWorktree {
    pub workdir: Workdir,
    folder: PathBuf,
}

impl ScratchWorktree {
    pub async fn new(hub: &Hub, settings: &Settings, env: &Env, repo: &Repo, start: &CommitId) -> Result<Self> {
        let (repo, start) = (repo.clone(), start.clone());
        let create = move |folder: &Path| Workspace::create(&repo, &folder.join(TREE), None, &start, &folder.join(OWN));
        Self::made_by(hub, settings, env, create).await
    }

    /// A checkout in a repository of its own, which has no commit but `start`.
    pub async fn isolated(hub: &Hub, settings: &Settings, env: &Env, repo: &Repo, start: &CommitId) -> Result<Self> {
        Self::made_by(hub, settings, env, in_own_repository(repo, start, History::Hidden)).await
    }

    /// A checkout that sees all of the repository's history, and that the repository knows nothing of.
    pub async fn unlisted(hub: &Hub, settings: &Settings, env: &Env, repo: &Repo, start: &CommitId) -> Result<Self> {
        Self::made_by(hub, settings, env, in_own_repository(repo, start, History::Borrowed)).await
    }

    async fn made_by(
        hub: &Hub,
        settings: &Settings,
        env: &Env,
        create: impl FnOnce(&Path) -> Result<Workspace> + Send + 'static,
    ) -> Result<Self> {
        let home = &hub.services.home;
        let folder = home.trials().join(hub.new_id().as_str());
        let place = folder.clone();
        let workspace = blocking(move || {
            private_folder(&place.join(OWN))?;
            create(&place).or_else(|error| remove_all(&place).and(Err(error)))
        });
        let workdir = new_workdir(home, settings, env, workspace.await?, &folder.join(OWN), Seal::default())?;
        Ok(Self { workdir: Workdir { cancel: hub.shutdown.clone(), ..workdir }, folder })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Runs the recipe's setup, and returns notices for the user.
    pub async fn prepare(&mut self, env: &Env, recipe: &Recipe) -> Result<Vec<String>> {
        let notices = px_judge::prepare(&self.workdir, recipe).await?;
        self.workdir.env = command_env(env, &self.workdir.workspace);
        Ok(notices)
    }

    /// Does the same for a worktree whose commands stop at `cancel`. If setup fails, the worktree is removed.
    pub async fn prepared(mut self, env: &Env, recipe: &Recipe, cancel: &CancellationToken) -> Result<Self> {
        self.workdir.cancel = cancel.clone();
        if let Err(error) = self.prepare(env, recipe).await {
            self.remove().await;
            return Err(error);
        }
        Ok(self)
    }

    pub async fn remove(self) {
        self.workdir.shell.kill_all().await;
        let folder = self.folder;
        let removed = self.workdir.git(move |workspace| {
            workspace.destroy(None)?;
            remove_all(&folder)
        });
        if let Err(error) = removed.await {
            tracing::warn!(%error, "a scratch worktree was left behind");
        }
    }

    /// Removes the scratch worktrees of an earlier daemon, from the disk and from their repositories' lists.
    pub fn remove_leftovers(home: &Home) {
        for folder in fs::read_dir(home.trials()).into_iter().flatten().flatten().map(|entry| entry.path()) {
            let unlisted = unlist(&folder.join(TREE));
            if let Err(error) = remove_all(&folder).and(unlisted) {
                tracing::warn!(%error, folder = %folder.display(), "an old scratch worktree may be left in part");
            }
        }
    }
}

fn in_own_repository(
    repo: &Repo,
    start: &CommitId,
    history: History,
) -> impl FnOnce(&Path) -> Result<Workspace> + use<> {
    let repo = repo.clone();
    let start = start.clone();
    move |folder| {
        Workspace::create_isolated(&repo, &folder.join(TREE), &folder.join(GIT), &start, history, &folder.join(OWN))
    }
}
