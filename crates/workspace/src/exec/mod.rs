//! The only module that starts processes. `docs/containment.md` says what its sandbox promises.

mod caches;
mod capture;
mod child;
mod command;
mod denial;
mod family;
mod folders;
mod grants;
mod hook;
pub mod kernel;
mod linux;
mod mark;
mod network;
mod paths;
mod registry;
mod running;
mod sandbox;
mod server;
mod shell;
#[cfg(test)]
mod tests;
mod trusted;

pub use child::adopt_orphans;
pub use command::{Access, Command, Exit, Finished};
pub use family::is_sandboxed_peer;
pub use hook::Hook;
pub use linux::{can_confine, not_enforced};
pub use network::PrivateNetwork;
pub use px_base::seal::Seal;
pub use registry::kill_leftovers;
pub use sandbox::{Sandbox, SandboxSettings};
pub use server::{ServerProcess, server};
pub use shell::{Purpose, Service, Shell, Surroundings};
pub use trusted::*;
