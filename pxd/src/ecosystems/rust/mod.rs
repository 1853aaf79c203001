//! Rust: cargo and nextest.

mod condense_build;
mod condense_tests;
pub(super) mod libtest;
pub(super) mod nextest;
mod source;

use super::{Cache, Ecosystem};

pub static RUST: Ecosystem = Ecosystem {
    shimmed: &["cargo"],
    hooks: &[],
    parsers: &[("cargo", libtest::parse), ("nextest", nextest::parse)],
    formats: &[&condense_tests::LIBTEST, &condense_tests::NEXTEST, &condense_build::RUSTC, &condense_build::CHATTER],
    caches: &[
        Cache::Home { program: "cargo", variable: "CARGO_HOME", base: ".cargo", parts: &["registry", "git"] },
        Cache::Files {
            variable: "CARGO_HOME",
            base: ".cargo",
            names: &[".package-cache", ".package-cache-mutate", ".global-cache"],
        },
        Cache::Named("SCCACHE_DIR"),
    ],
    source: &source::SOURCE,
};
