//! The px daemon. `docs/architecture.md` is the map of this crate.
//!
//! A module uses only those of its own group and the groups below it.

// Edge
mod daemon;
mod logging;
mod rpc;

// Control
mod canary;
mod credentials;
mod doctor;
mod ledger;
mod session;
mod supervisor;

// Logic
mod agent;
mod settings;
mod tools;
mod verify;
mod work;

// Effects
mod clock;
mod deepseek;
mod exec;
mod home;
mod mcp;
mod route;
mod store;
mod userfile;
mod workspace;

// Pure
mod anchors;
mod condense;
mod digest;
mod env;
mod policy;
mod pricing;
mod prompt;
mod runners;
mod verdict;

pub use daemon::main;
