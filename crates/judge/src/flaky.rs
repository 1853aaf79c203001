//! Runs what failed again, to tell a flaky test from a failing one.

use px_proto::Result;
use px_verdict::CommandEnd;
use px_workspace::git::TreeId;

use crate::Recipe;
use crate::execute::{Execution, Selection};
use crate::runner::Runner;

/// Tries what failed in `first` up to `times` more, without the other tests where that is possible.
pub async fn rerun(runner: &mut Runner<'_>, tree: &TreeId, first: &mut Execution, mut times: usize) -> Result<()> {
    let Some(recipe) = up_to_last_failure(runner.recipe, first) else { return Ok(()) };
    let mut doubtful = failing_tests(&recipe, first);
    let selection = Selection::of(doubtful.clone());
    if selection != Selection::All && !has_unexplained_failure(first) {
        doubtful = passing_alone(runner, &recipe, tree, &selection, times).await?;
        if doubtful.is_empty() {
            return Ok(());
        }
        // Other tests may be what makes these fail, so only the whole suite can clear them.
        times = 2;
    }
    for _ in 0..times {
        let again = runner.run_with(&recipe, tree, &Selection::All).await?;
        fold_in(&recipe, first, again);
        let still_fails = failing_tests(&recipe, first).iter().any(|test| doubtful.contains(test));
        if !still_fails && !has_unexplained_failure(first) {
            break;
        }
    }
    Ok(())
}

/// A run in which only what failed twice counts as failed.
pub async fn run_twice(
    runner: &mut Runner<'_>,
    recipe: &Recipe,
    tree: &TreeId,
    selection: &Selection,
) -> Result<Execution> {
    let mut first = runner.run_with(recipe, tree, selection).await?;
    if up_to_last_failure(recipe, &first).is_some() {
        let again = runner.run_with(recipe, tree, selection).await?;
        fold_in(recipe, &mut first, again);
    }
    Ok(first)
}

/// The recipe without the commands after the last one that may be flaky. Those before it stay, as they may build
/// what it needs. None if no command may be flaky.
fn up_to_last_failure(recipe: &Recipe, execution: &Execution) -> Option<Recipe> {
    let last = execution.run.steps.iter().rposition(|step| step.may_be_flaky(&recipe.known_failures))?;
    Some(Recipe { commands: recipe.commands[..=last].to_vec(), ..recipe.clone() })
}

/// The selected tests that do not fail in one of `times` runs without the others.
async fn passing_alone(
    runner: &mut Runner<'_>,
    recipe: &Recipe,
    tree: &TreeId,
    selection: &Selection,
    times: usize,
) -> Result<Vec<String>> {
    for _ in 0..times {
        let alone = runner.run_with(recipe, tree, selection).await?;
        let failing = failing_tests(recipe, &alone);
        let mut passing = selection.names().to_vec();
        passing.retain(|test| !failing.contains(test));
        if !passing.is_empty() {
            return Ok(passing);
        }
    }
    Ok(Vec::new())
}

/// Adds a rerun to the commands that may be flaky.
fn fold_in(recipe: &Recipe, first: &mut Execution, again: Execution) {
    let earlier = first.run.steps.iter_mut().zip(&mut first.outputs);
    let later = again.run.steps.into_iter().zip(again.outputs);
    for ((step, shown), (rerun, output)) in earlier.zip(later) {
        if !step.may_be_flaky(&recipe.known_failures) {
            continue;
        }
        // The model is shown the red run with the least noise from flaky tests.
        let is_red = rerun.ending != CommandEnd::Green && !rerun.cut_short();
        if is_red && rerun.failing().count() < step.failing().count() {
            *shown = output;
        }
        step.absorb(rerun);
    }
}

fn failing_tests(recipe: &Recipe, execution: &Execution) -> Vec<String> {
    let finished = execution.run.steps.iter().filter(|step| !step.cut_short());
    let failing = finished.flat_map(|step| step.failing());
    failing.filter(|test| !recipe.known_failures.contains(test)).map(String::from).collect()
}

fn has_unexplained_failure(execution: &Execution) -> bool {
    execution.run.steps.iter().any(|step| step.ending == CommandEnd::Unexplained)
}
