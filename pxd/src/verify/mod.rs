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

use px_proto::{Error, ErrorKind, Result, Verification};

pub use baseline::{Baseline, baseline, renew_baseline};
pub use environment::environment;
#[allow(unused_imports)]
pub use guard::{recover, tree_under_test};
pub use init::init;
#[allow(unused_imports)]
pub use judge::{FailingTests, Judgement, Policy, failing_tests, judge};
pub use prepare::prepare;
pub use recipe::Recipe;
#[allow(unused_imports)]
pub use wording::about_findings;

use crate::verdict;
use crate::workdir::Workdir;

/// Runs the commands once in the user's checkout. Nothing is compared, and nothing is put back.
pub async fn check(workdir: &Workdir, recipe: &Recipe) -> Result<Verification> {
    let trial = execute::once(workdir, recipe).await?;
    let tests = verdict::standing(&trial.run);
    let notes = wording::caveats(&trial.run, recipe, &tests.flaky);
    Ok(Verification { verdict: None, green: trial.run.green(), tests, notes, output: trial.condensed(workdir) })
}

fn cancelled() -> Error {
    Error::new(ErrorKind::Verify, "verify was cancelled")
}
