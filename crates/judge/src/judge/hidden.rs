//! Runs a past commit's tests on other code: its parent's, or what a model made of its parent.

use px_proto::{ErrorKind, Result};

use super::survey::Survey;
use crate::{Baseline, Recipe, execute, guard, prepare};
use px_verdict::{HiddenTests, Run};
use px_workspace::Workdir;

/// A commit's tests, with what they did on the commit and on its parent.
pub struct CommitTests {
    commit: Baseline,
    parent: Run,
}

impl CommitTests {
    /// The worktree was set up at the commit, and now has the parent's files. The inner error says why the
    /// commit makes no task.
    pub async fn new(workdir: &Workdir, recipe: &Recipe, commit: Baseline) -> Result<Result<Self, &'static str>> {
        if commit.run.cut_short() {
            return Ok(Err("its tests did not run to their end"));
        }
        let Some(parent) = run(workdir, recipe, &commit).await? else { return Ok(Err("its parent cannot be set up")) };
        let tests = Self { commit, parent };
        Ok(match (tests.failing_in(&tests.parent, recipe).is_empty(), tests.commit.run.green()) {
            (false, _) => Ok(tests),
            (true, true) => Err("its tests pass on its parent too"),
            (true, false) => Err("its tests fail, and none passes that fails on its parent"),
        })
    }

    /// What does not pass on the code in the worktree, which was set up at the commit.
    pub async fn failing(&self, workdir: &Workdir, recipe: &Recipe) -> Result<Vec<String>> {
        let run = run(workdir, recipe, &self.commit).await?;
        Ok(run.map_or_else(|| vec!["setup".into()], |run| self.failing_in(&run, recipe)))
    }

    fn failing_in(&self, run: &Run, recipe: &Recipe) -> Vec<String> {
        HiddenTests { commit: &self.commit.run, parent: &self.parent, known: &recipe.known_failures }.failing(run)
    }
}

/// Puts the commit's tests in place of the worktree's, and runs them. None if setup fails.
async fn run(workdir: &Workdir, recipe: &Recipe, commit: &Baseline) -> Result<Option<Run>> {
    let Survey { tree, changes, manifests, .. } = Survey::take(workdir, recipe, commit).await?;
    let commit_tree = commit.tree.clone();
    let work = async {
        let mixed = workdir
            .git(move |workspace| {
                guard::swap(workspace, &commit_tree, &changes.old_tests)?;
                Ok(workspace.checkpoint()?.tree)
            })
            .await?;
        match prepare::refresh(workdir, recipe, &mixed, !manifests.is_empty()).await {
            Err(error) if error.kind == ErrorKind::Verify && !workdir.cancel.is_cancelled() => return Ok(None),
            refreshed => refreshed?,
        };
        let mut execution = execute::once(workdir, recipe).await?;
        execution.rerun(workdir, recipe, &mixed, 1).await?;
        Ok(Some(execution.run))
    };
    Ok(guard::guarded(workdir, &tree, work).await?.value)
}
