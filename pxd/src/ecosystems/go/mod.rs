//! Go.

pub(super) mod report;

use super::Ecosystem;

pub static GO: Ecosystem = Ecosystem { shimmed: &["go"], hooks: &[], parsers: &[("go", report::parse)] };
