//! Ruby: minitest, test-unit and RSpec.

mod source;

use super::Ecosystem;

pub static RUBY: Ecosystem =
    Ecosystem { shimmed: &[], hooks: &[], parsers: &[], formats: &[], caches: &[], source: &source::SOURCE };
