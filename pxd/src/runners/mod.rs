//! What px knows about test runners: how to make them name each test, and how to read what they say.

mod report;

pub use report::{Outcome, Report};
