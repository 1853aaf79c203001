//! Ruby: minitest, test-unit and RSpec.

use super::Ecosystem;

pub static RUBY: Ecosystem = Ecosystem { shimmed: &[], hooks: &[], parsers: &[], formats: &[], caches: &[] };
