//! Go.

mod condense;
pub(super) mod report;
mod source;

use super::{Cache, Ecosystem};

pub static GO: Ecosystem = Ecosystem {
    shimmed: &["go"],
    hooks: &[],
    parsers: &[("go", report::parse)],
    formats: &[&condense::FORMAT, &condense::CHATTER],
    caches: &[
        Cache::Home { program: "go", variable: "GOPATH", base: "go", parts: &["pkg"] },
        Cache::Shared { program: "go", folder: "go-build" },
        Cache::Named("GOCACHE"),
        Cache::Named("GOMODCACHE"),
    ],
    source: &source::SOURCE,
};
