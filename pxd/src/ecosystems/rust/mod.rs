//! Rust: cargo and nextest.

pub(super) mod libtest;
pub(super) mod nextest;

use super::Ecosystem;

pub static RUST: Ecosystem =
    Ecosystem { shimmed: &["cargo"], hooks: &[], parsers: &[("cargo", libtest::parse), ("nextest", nextest::parse)] };
