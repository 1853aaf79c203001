//! Turns a past commit into a task, and judges a result by that commit's tests.

use std::path::Path;

use px_proto::{Error, ErrorKind, Result};
use tokio_util::sync::CancellationToken;

use crate::config::settings::Settings;
use crate::session::{Hub, ScratchWorktree};
use crate::state::Options;
use px_base::env::Env;
use px_ecosystems::source;
use px_judge::{CommitTests, Recipe};
use px_workspace::Workdir;
use px_workspace::git::{PastCommit, Repo, TreeId, Workspace};

/// For each task that is wanted, px reads this many commits, and runs the tests of this many.
const READ_FOR_EACH: usize = 30;
const TRIED_FOR_EACH: usize = 5;
const FEWEST_TASKS_PLANNED_FOR: usize = 4;

pub struct History {
    pub repo: Repo,
    /// Where the eval was started, relative to the root.
    pub folder: String,
    /// Today's recipe judges every commit.
    pub recipe: Recipe,
    /// In the order in which to try them.
    pub candidates: Vec<PastCommit>,
}

impl History {
    /// Blocking.
    pub fn read(cwd: &Path, verify: Option<&str>, tasks: u32, env: &Env) -> Result<Self> {
        let repo = Repo::discover(cwd, env)?;
        let folder = repo.folder_of(cwd);
        let head = repo.resolve("HEAD")?;
        let recipe = Recipe::find_in(&folder, verify, &repo, &head, env)?;
        let tasks = FEWEST_TASKS_PLANNED_FOR.max(tasks as usize);
        let mut candidates = repo.history(&head, &folder, tasks * READ_FOR_EACH)?;
        candidates
            .retain(|commit| !commit.message.is_empty() && commit.paths.iter().any(|path| px_verdict::is_code(path)));
        // The others may have tests among their code, or mend a test that was failing, but seldom do.
        candidates.sort_by_key(|commit| !commit.paths.iter().any(|path| source::is_test(path)));
        candidates.truncate(tasks * TRIED_FOR_EACH);
        if candidates.is_empty() {
            return Err(Error::usage(format!("no recent commit in {} changes code and has a parent", cwd.display()))
                .hint("eval needs the history; in a shallow clone, run `git fetch --unshallow`"));
        }
        Ok(Self { repo, folder, recipe, candidates })
    }
}

/// Runs one commit's tests. Each use has a fresh worktree, so none holds the answer while a model works.
pub struct Judge<'a> {
    pub hub: &'a Hub,
    pub settings: &'a Settings,
    pub env: &'a Env,
    pub history: &'a History,
    pub commit: &'a PastCommit,
    pub cancel: &'a CancellationToken,
}

impl Judge<'_> {
    /// The commit's tests, or why it makes no task.
    pub async fn find_tests(&self) -> Result<Result<CommitTests, String>> {
        let recipe = &self.history.recipe;
        let parent = self.commit.parent.clone();
        let found = async {
            let scratch = self.check_out().await?;
            let workdir = &scratch.workdir;
            let found = async {
                let gate = self.hub.services.gate(self.settings, workdir, &Options::default());
                let commit = gate.baseline(recipe, None).await?;
                workdir.git(move |workspace| workspace.switch(&parent)).await?;
                gate.commit_tests(recipe, commit).await
            };
            let found = found.await;
            scratch.remove().await;
            found
        };
        match found.await {
            Err(error) if matches!(error.kind, ErrorKind::Verify | ErrorKind::Git) => Ok(Err(error.message)),
            found => Ok(found?.map_err(String::from)),
        }
    }

    /// Which of `tests` do not pass on the checkpoint `tree` of a session's workspace.
    pub async fn failing(&self, tests: &CommitTests, result: Workspace, tree: TreeId) -> Result<Vec<String>> {
        let scratch = self.check_out().await?;
        let workdir: &Workdir = &scratch.workdir;
        let failing = async {
            let bring = move |workspace: &Workspace| {
                workspace.import(&result, std::slice::from_ref(&tree))?;
                workspace.restore(&tree, None)
            };
            workdir.git(bring).await?;
            let gate = self.hub.services.gate(self.settings, workdir, &Options::default());
            gate.failing(&self.history.recipe, tests).await
        };
        let failing = failing.await;
        scratch.remove().await;
        failing
    }

    async fn check_out(&self) -> Result<ScratchWorktree> {
        let scratch =
            ScratchWorktree::new(self.hub, self.settings, self.env, &self.history.repo, &self.commit.id).await?;
        scratch.prepared(self.env, &self.history.recipe, self.cancel).await
    }
}
