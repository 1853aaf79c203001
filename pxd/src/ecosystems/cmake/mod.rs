//! C and C++: CMake with ctest.

mod source;

use super::{Cache, Ecosystem};

pub static CMAKE: Ecosystem = Ecosystem {
    shimmed: &[],
    hooks: &[],
    parsers: &[],
    formats: &[],
    caches: &[Cache::Named("CCACHE_DIR")],
    source: &source::SOURCE,
};
