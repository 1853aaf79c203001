//! Python: pytest and unittest.

mod condense_pytest;
mod condense_unittest;
mod environment;
mod infer;
mod manifest;
mod mutations;
pub(super) mod report;
mod setup;
mod source;

use std::path::Path;

use super::{Cache, Ecosystem};
use px_base::fs::file_name;
use px_base::text::{Pattern, pattern};

// Python's own words for a failed `-m` have no quotes, where those of a failed import do.
static CANNOT_START: Pattern = pattern!(
    r"(?m): No module named [^'\n]+$|pytest.*: error: unrecognized arguments|__main__\.py: error: unrecognized arg",
    r"|^ERROR: Missing required plugins|^Command not found: |^error: Failed to spawn: "
);
static RUNNER: Pattern = pattern!(r"^\$ .*\b(pytest|tox|nox|unittest|uv run|poetry run)\b|/_pytest/|/pluggy/");

pub static PYTHON: Ecosystem = Ecosystem {
    name: "pytest, unittest",
    programs: &["python", "python3", "pytest", "uv", "poetry", "tox"],
    manifests: &["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "requirements-dev.txt", "tox.ini"],
    infer: infer::infer,
    declares_dependencies: |path| {
        let name = file_name(Path::new(path));
        ["pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "uv.lock", "poetry.lock"].contains(&name)
            || (path.contains("requirements") && name.ends_with(".txt"))
    },
    outputs: &[".venv", ".pytest_cache", ".tox"],
    is_build_cache: |folder| [".mypy_cache", ".tox", ".nox"].contains(&file_name(folder)),
    build: None,
    environment: environment::environment,
    installed: environment::site_packages,
    reusable: setup::reusable,
    launchers: environment::launchers,
    install: setup::install,
    cannot_start: Some(&CANNOT_START),
    runner: Some(&RUNNER),
    junit: &[],
    hooked: environment::hooked,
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
