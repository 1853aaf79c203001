//! The px daemon. `docs/architecture.md` is the map of this crate.

pub mod condense;

pub mod env;

pub mod exec;

pub mod runners;

pub mod userfile;
