//! Checks tests that were written before their code.

use std::collections::BTreeMap;

use px_proto::Result;
use px_workspace::Workdir;
use px_workspace::git::Workspace;

use crate::execute::{Execution, Selection};
use crate::runner::Runner;
use crate::survey::{self, Survey};
use crate::{Baseline, Recipe, wording};

#[derive(Debug)]
pub enum TestFirst {
    /// The baseline to write the code against.
    Accepted(Box<Baseline>),
    /// Why the tests will not do, for the model.
    Rejected(String),
}

/// Accepts the worktree if it differs from the baseline only in tests, and some of those fail or do not build.
pub async fn check(workdir: &Workdir, recipe: &Recipe, baseline: &Baseline) -> Result<TestFirst> {
    let survey = Survey::take(workdir, recipe, baseline).await?;
    let rejected = TestFirst::Rejected(wording::objection(&survey.changed_code, survey.broken_test.clone()));
    if !survey.changed_code.is_empty() || survey.broken_test.is_some() || survey.changes.paths.is_empty() {
        return Ok(rejected);
    }
    let mut runner =
        Runner::begin(workdir, recipe, &baseline.tree, &survey.tree, Some(baseline.rewritten.clone())).await?;
    let execution = runner.run(&survey.tree, &Selection::All).await;
    let execution = runner.end(execution).await?;
    if !px_verdict::fails_anew(&baseline.run, &execution.run, &survey.changes, &recipe.known_failures) {
        return Ok(rejected);
    }
    let with_tests = freeze(workdir, baseline, survey, execution).await?;
    Ok(TestFirst::Accepted(Box::new(with_tests)))
}

async fn freeze(workdir: &Workdir, baseline: &Baseline, survey: Survey, execution: Execution) -> Result<Baseline> {
    let frozen = survey.changes.paths.clone();
    let read_versions = {
        let tree = survey.tree.clone();
        let frozen = frozen.clone();
        move |workspace: &Workspace| -> Result<BTreeMap<_, _>> {
            frozen.iter().map(|path| Ok((path.clone(), survey::version(workspace, &tree, path)?))).collect()
        }
    };
    let as_written = workdir.git(read_versions).await?;
    // A writer that did more than add tests must answer for that in the final verdict, as anyone would.
    let before_tests = (!survey.changes.affects_no_old_test())
        .then(|| Box::new(Baseline { frozen: frozen.clone(), as_written: as_written.clone(), ..baseline.clone() }));
    Ok(Baseline {
        tree: survey.tree,
        notes: Vec::new(),
        frozen,
        as_written,
        before_tests,
        output: execution.condensed(workdir),
        run: execution.run,
        rewritten: baseline.rewritten.clone(),
        is_reused: false,
    })
}
