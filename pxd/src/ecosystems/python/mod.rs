//! Python: pytest and unittest.

mod condense_pytest;
mod condense_unittest;
pub(super) mod report;
mod source;

use super::{Cache, Ecosystem};

pub static PYTHON: Ecosystem = Ecosystem {
    shimmed: &["python", "python3", "pytest", "py.test"],
    hooks: &[
        ("python/sitecustomize.py", include_str!("hooks/sitecustomize.py")),
        ("python/px_probe.py", include_str!("hooks/px_probe.py")),
        ("python/px_probe_pytest.py", include_str!("hooks/px_probe_pytest.py")),
        ("python/px_probe_unittest.py", include_str!("hooks/px_probe_unittest.py")),
        ("python/px_probe-0.dist-info/METADATA", "Metadata-Version: 2.1\nName: px-probe\nVersion: 0\n"),
        ("python/px_probe-0.dist-info/entry_points.txt", "[pytest11]\npx_probe = px_probe_pytest\n"),
    ],
    parsers: &[("pytest", report::parse)],
    formats: &[&condense_pytest::FORMAT, &condense_unittest::UNITTEST],
    caches: &[
        Cache::Shared { program: "uv", folder: "uv" },
        Cache::Named("PIP_CACHE_DIR"),
        Cache::Named("UV_CACHE_DIR"),
    ],
    source: &source::SOURCE,
};
