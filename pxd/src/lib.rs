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

// Effects
mod config;
mod deepseek;
mod mcp;
mod store;

// Pure
mod anchors;
mod plan;
mod policy;
mod pricing;
mod prompt;
mod state;

// Helpers
mod http;
mod image;

pub use daemon::main;
