//! The only module that knows SQL.

mod database;
mod journal;
mod ledger;
mod migrations;
mod prefixes;
mod sessions;
mod transcripts;

pub use database::{Store, disk_full};
pub use journal::{Journal, Writer};
pub use ledger::{NewCall, Scope, Settlement};
pub use sessions::{Batch, Filter, attachment};
pub use transcripts::{Aside, Step};
