//! The verdict, the proof and the findings, as pure functions of test reports and a diff. Nothing else in px says
//! "passed".

mod accepts;
mod cases;
mod changes;
mod claims;
mod decision;
mod diff;
mod findings;
mod harness;
mod helpers;
mod hidden;
mod migrations;
mod mutants;
mod names;
mod proof;
mod reach;
mod resolution;
mod roles;
mod run;
mod swap;
#[cfg(test)]
mod tests;
mod tree;

pub use accepts::{After, Before, Facts, Refusal, accepts, excused_failures};
pub use changes::TestChanges;
pub use claims::Claims;
pub use decision::{Decision, Evidence, decide, standing, without_a_run};
pub use diff::{Diff, Edit};
pub use findings::{FailingSource, Findings};
pub use harness::Harness;
pub use hidden::HiddenTests;
pub use migrations::{is_migration, migration_clashes};
pub use mutants::FileMutants;
pub use names::KnownFailures;
pub use proof::{Prover, unproven};
pub use px_ecosystems::source::is_snapshot;
pub use resolution::Resolution;
pub use roles::{RECIPE_FILE, is_code};
pub use run::{CommandEnd, CommandRun, Run};
pub use swap::Swap;
pub use tree::Tree;
