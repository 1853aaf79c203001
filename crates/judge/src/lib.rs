//! Runs a project's own checks before and after a change, and gathers the evidence for a verdict.

mod baseline;
mod cache;
mod dependencies;
mod diagnose;
mod disk;
mod environment;
mod execute;
mod gate;
mod guard;
mod infer;
mod init;
mod judge;
mod ports;
mod prepare;
mod recipe;
mod reuse;
mod script;
mod setup_files;
mod submodules;
#[cfg(test)]
mod tests;
mod wording;

use baseline::baseline;
pub use baseline::{Baseline, Reservation};
pub use cache::is_known_to_run;
pub use environment::{environment, for_script};
use execute::cancelled;
pub use gate::Gate;
pub use guard::{recover, tree_under_test};
pub use judge::{CommitTests, Judgement, Policy};
pub use prepare::prepare;
pub use recipe::Recipe;
pub use wording::about_findings;
