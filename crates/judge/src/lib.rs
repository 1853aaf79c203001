//! Runs a project's own tests before and after a change, and gathers the evidence for a verdict.
//! It knows no session, store or model.
//!
//! [`Gate`] is the way in. `judge` decides which trees to run, and `runner` is the only way to run one.

mod baseline;
mod cache;
mod dependencies;
mod diagnose;
mod disk;
mod environment;
mod execute;
mod flaky;
mod gate;
mod guard;
mod hidden;
mod infer;
mod init;
mod judge;
mod overwritten;
mod ports;
mod prepare;
mod rebuild;
mod recipe;
mod reuse;
mod runner;
mod script;
mod setup_files;
mod submodules;
mod surroundings;
mod survey;
mod test_first;
#[cfg(test)]
mod tests;
mod turns;
mod wording;

use baseline::baseline;
pub use baseline::{Baseline, Reservation};
pub use cache::is_known_to_run;
pub use environment::{environment, for_script};
pub use gate::Gate;
pub use guard::{recover, tree_under_test};
pub use hidden::CommitTests;
pub use judge::{Judgement, Policy, Stage};
pub use overwritten::{has_overwritten, save_overwritten};
pub use prepare::{prepare, refill, reopen};
pub use recipe::Recipe;
pub use surroundings::describe_services;
pub use test_first::TestFirst;
pub use wording::{about_findings, about_untested};
