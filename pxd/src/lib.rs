//! The px daemon. `docs/architecture.md` is the map of this crate.
//!
//! A module uses only those of its own group and the groups below it.

// Edge
mod daemon;
mod rpc;

// Control
mod requests;
mod session;

// Logic
mod agent;
mod model;
mod services;
mod tools;
mod verify;

// Effects
mod config;
mod deepseek;
mod exec;
mod mcp;
mod store;
mod workdir;
mod workspace;

// Pure
mod anchors;
mod condense;
mod ecosystems;
mod policy;
mod pricing;
mod prompt;
mod state;
mod verdict;

// Helpers
mod base;

pub use daemon::main;
