//! A session's life. One task takes it from a start or a continuation to its next rest; start reading at `drive.rs`.

mod admit;
mod apply;
mod attempts;
mod children;
mod commit;
mod conclude;
mod create;
mod drive;
mod handle;
mod notify;
mod planner;
mod registry;
mod scratch;
mod setup;
mod view;

pub use apply::apply;
pub use conclude::rest;
pub use create::{child, first_cursor, keep_environment, key, plan_worktree};
pub use drive::launch;
pub use handle::{Handle, Locked};
pub use registry::Hub;
pub use scratch::ScratchWorktree;
pub use setup::trusted_name;
pub use view::{describe, describe_all, view};
