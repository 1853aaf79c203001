//! The px daemon. `docs/architecture.md` is the map of this crate.

pub mod condense;

pub mod deepseek;

pub mod anchors;

pub mod env;

pub mod exec;

pub mod mcp;

pub mod policy;

pub mod pricing;

pub mod runners;

pub mod tools;

pub mod userfile;

pub mod verdict;

pub mod verify;

pub mod workspace;
