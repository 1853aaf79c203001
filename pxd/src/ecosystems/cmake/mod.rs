//! C and C++: CMake with ctest.

use super::{Cache, Ecosystem};

pub static CMAKE: Ecosystem =
    Ecosystem { shimmed: &[], hooks: &[], parsers: &[], formats: &[], caches: &[Cache::Named("CCACHE_DIR")] };
