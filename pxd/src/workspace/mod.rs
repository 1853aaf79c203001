//! The only module that knows git. Everything in it blocks.
//!
//! There are two object stores. The user's repository is reached only through the `git` program,
//! which alone gets filters, LFS, sparse checkouts and reftable right. A session's checkpoints are
//! in a store of px's own, reached through git2, and hold files byte for byte as they were on
//! disk. Work crosses from the second to the first in `branch`, and nowhere else.

#[allow(dead_code)]
mod apply;
mod branch;
mod checkpoint;
mod disk;
#[allow(dead_code)]
mod forge;
mod git;
mod handle;
#[allow(dead_code)]
mod hooks;
mod ids;
#[allow(dead_code)]
mod intent;
mod landing;
mod lfs;
mod listing;
#[allow(dead_code)]
mod merge;
mod objects;
#[allow(dead_code)]
mod rebase;
mod registry;
mod repo;
mod rewind;
mod scan;
mod submodules;
#[allow(dead_code)]
mod switch;
#[cfg(test)]
mod tests;
mod worktree;

pub use checkpoint::Checkpoint;
pub use git::git_version;
pub use handle::Workspace;
pub use ids::{CommitId, TreeId};
pub use landing::{Landing, Offer};
pub use repo::Repo;
