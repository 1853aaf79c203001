//! Where work happens: git repositories and their worktrees, and the sandboxed commands that run in them.

pub mod copy;
pub mod exec;
pub mod forge;
pub mod git;
pub mod slots;
pub mod task;
mod workdir;

pub use workdir::Workdir;
