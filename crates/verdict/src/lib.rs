//! The verdict, the proof and the findings, as pure functions of test reports and a diff. Only this crate picks the
//! [`Rule`](px_proto::Rule) for a change that was tested, and each rule has one verdict. The judge runs the tests, and asks here what to run next and what the runs mean.
//!
//! A change is judged by up to four runs:
//!
//! | Run | Code | Tests | Shows |
//! |---|---|---|---|
//! | base, or baseline | old | old | what failed before |
//! | current | new | new | what fails now |
//! | old tests | new | old | whether the result depends on changed tests |
//! | old code | old | new | whether a test needs the change, which is proof |
//!
//! In the order of reading:
//!
//! - `run` is one such run, and `names` takes the names of its tests apart.
//! - `diff` parses the changed files, and `roles` tells code from tests and settings.
//! - `changes` says what the diff did to the old tests, `claims` what it offers as proof, and `swap` how to mix the
//!   two trees for the last two runs.
//! - `lists` sorts the tests into fixed, regressed and the rest, and `decision` picks the verdict. `unchecked` finds
//!   changed code that no command tests.
//! - `proof` says whether a test proves the change, and `mutation` which added lines no test would miss.
//!   The judge takes back a proof whose tests notice no mutant.
//! - `findings` is what a reviewer would ask about.
//! - `accepts` is the one rule for a result that has moved, as by a rebase or a repair.
//! - `hidden` scores a result by a past commit's tests, for `pxctl eval`.

mod accepts;
mod cases;
mod changes;
mod claims;
mod compare;
mod decision;
mod diff;
mod findings;
mod harness;
mod hidden;
mod lists;
mod migrations;
mod mutants;
mod mutation;
mod names;
mod proof;
mod reach;
mod resolution;
mod roles;
mod run;
mod swap;
mod test_helpers;
#[cfg(test)]
mod tests;
mod tree;
mod unchecked;

pub use accepts::{After, Before, Facts, Refusal, accepts, excused_failures};
pub use changes::TestChanges;
pub use claims::Claims;
pub use decision::{Decision, Evidence, decide, fails_anew, standing};
pub use diff::{Diff, Edit};
pub use findings::{FailingSource, Findings};
pub use harness::Harness;
pub use hidden::HiddenTests;
pub use migrations::{is_migration, migration_clashes};
pub use mutants::FileMutants;
pub use mutation::{Fate, Target, spread};
pub use names::KnownFailures;
pub use proof::{Prover, unproven};
pub use px_ecosystems::source::is_snapshot;
pub use resolution::Resolution;
pub use roles::{RECIPE_FILE, is_code};
pub use run::{CommandEnd, CommandRun, Run};
pub use swap::Swap;
pub use tree::Tree;
pub use unchecked::{Scope, unchecked_code};
