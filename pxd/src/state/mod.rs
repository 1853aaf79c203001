//! A session's state, as plain data with no input or output.
//!
//! The fields of a [`Record`] are private to this folder. Other code changes them through transitions, each of which
//! returns the [`Events`] that tell clients of it. One that does not fit the record returns an error, and then
//! nothing is stored.

mod conversation;
mod ending;
mod events;
mod files;
mod forge;
mod goal;
mod landing;
mod lifecycle;
mod phase;
mod record;
mod role;
mod stop;
#[cfg(test)]
mod tests;
mod turns;

pub use conversation::{Cursor, Position, Prompt};
pub use ending::{Ending, Judged, Outcome};
pub use events::{Events, Transitioned};
pub use files::{Files, NewStart, Rebased, Repair, Worktree, WorktreePlan};
pub use forge::Issue;
pub use goal::{Goal, GoalStep};
pub use phase::Wait;
pub use record::{Key, Limits, NewSession, Record};
pub use role::{Options, Role};
pub use stop::{Stop, StopReason};
pub use turns::VERIFY;
