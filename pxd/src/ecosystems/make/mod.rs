//! Projects whose Makefile runs their tests.

mod source;

use super::Ecosystem;

pub static MAKE: Ecosystem =
    Ecosystem { shimmed: &[], hooks: &[], parsers: &[], formats: &[], caches: &[], source: &source::SOURCE };
