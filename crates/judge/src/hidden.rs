//! Runs a past commit's tests on other code: its parent's, or what a model made of its parent.

use px_proto::Result;

use crate::execute::Selection;
use crate::runner::Runner;
use crate::survey::{self, Survey};
use crate::{Baseline, Recipe, flaky};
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

/// Runs the commit's tests on the worktree's code. None if setup fails.
async fn run(workdir: &Workdir, recipe: &Recipe, commit: &Baseline) -> Result<Option<Run>> {
    let survey = Survey::take(workdir, recipe, commit).await?;
    let tree = survey::mixed(workdir, &survey.tree, &commit.tree, &survey.changes.old_tests).await?;
    let mut runner = Runner::begin(workdir, recipe, &commit.tree, &survey.tree, None).await?;
    let run = async {
        let mut execution = runner.run(&tree, &Selection::All).await?;
        flaky::rerun(&mut runner, &tree, &mut execution, 1).await?;
        Ok(execution.setup_failure.is_none().then_some(execution.run))
    };
    let run = run.await;
    runner.end(run).await
}
