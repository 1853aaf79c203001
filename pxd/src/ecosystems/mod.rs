//! What px knows about test runners: how to make them name each test, and how to read what they say.

mod cargo;
mod events;
mod go;
mod junit;
mod nextest;
mod probe;
mod pytest;
mod report;

pub use junit::junit;
pub use probe::Probe;
pub use report::{Report, TestStatus};

#[cfg(test)]
mod tests;
mod watch;
pub use watch::run_once;
