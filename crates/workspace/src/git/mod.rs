//! The only module that knows git. Everything in it blocks.
//!
//! There are two object stores. The user's repository is reached only through the `git` program,
//! which alone gets filters, LFS, sparse checkouts and reftable right. A session's checkpoints are
//! in a store of px's own, reached through git2, and hold files byte for byte as they were on
//! disk. Work crosses from the second to the first in `branch`, and nowhere else.

mod apply;
mod branch;
mod checkpoint;
mod command;
mod destination;
mod disk;
mod fork_point;
mod handle;
mod history;
mod hook_tree;
mod hooks;
mod ignored;
mod intent;
mod isolated;
mod lfs;
mod listing;
mod merge;
mod objects;
mod rebase;
mod registry;
mod remote;
mod repo;
mod rewind;
mod scan;
mod submodules;
mod switch;
#[cfg(test)]
mod tests;
mod trees;
mod worktree;

pub use apply::{Apply, Candidate, Fit};
pub use checkpoint::Checkpoint;
pub use command::git_version;
pub use disk::name_some;
pub use handle::Workspace;
pub use history::PastCommit;
pub use ids::{CommitId, TreeId};
pub use intent::Plan;
pub use isolated::History;
pub use merge::Changeset;
use px_base::ids;
pub use px_base::landing::{Destination, Landing};
pub use rebase::{Commits, Rebase};
pub use registry::unlist;
pub use remote::Remote;
pub use repo::Repo;
pub use rewind::Rewind;
pub use switch::Switch;
pub use trees::ChangedFile;
