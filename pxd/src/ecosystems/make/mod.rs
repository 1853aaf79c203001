//! Projects whose Makefile runs their tests.

use super::Ecosystem;

pub static MAKE: Ecosystem = Ecosystem { shimmed: &[], hooks: &[], parsers: &[], formats: &[], caches: &[] };
