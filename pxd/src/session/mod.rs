//! A session's life. One task takes it from a start or a continuation to its next rest; start reading at `drive.rs`.

mod admit;
mod apply;
mod attempts;
mod baseline;
mod changeset;
mod children;
mod commit;
mod conclude;
mod create;
mod drive;
mod handle;
mod interrupted;
mod merges;
mod notify;
mod planner;
mod rebase;
mod registry;
mod retry;
mod scratch;
mod setup;
mod standing;
mod test_first;
mod view;

pub use apply::{ApplyOptions, ApplyOutcome, apply, require_pass};
pub use commit::commit_message;
pub use conclude::rest;
pub use create::{child, first_cursor, keep_environment, key, plan_worktree};
pub use drive::launch;
pub use handle::{Handle, Locked};
pub use interrupted::{UnfinishedFork, was_interrupted};
pub use merges::add_merges;
pub use registry::Hub;
pub use scratch::ScratchWorktree;
pub use setup::trusted_name;
pub use view::{describe, describe_all, view};
