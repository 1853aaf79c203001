//! Python: pytest and unittest.

mod condense_pytest;
mod condense_unittest;
mod environment;
mod imports;
mod infer;
mod lock;
mod manifest;
mod mutations;
pub(super) mod report;
mod setup;
mod source;

use super::{Cache, Ecosystem, Symptoms, ToolFolder};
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
    manifests: &manifest::MANIFESTS,
    infer: infer::infer,
    tests_nested_packages: true,
    declares_dependencies: manifest::declares_dependencies,
    locking: Some(&lock::LOCKING),
    imports: Some(&imports::IMPORTS),
    outputs: &[".venv", ".pytest_cache", ".tox"],
    tool_folders: &[
        ToolFolder::Cache("__pycache__"),
        ToolFolder::Cache(".pytest_cache"),
        ToolFolder::Cache(".mypy_cache"),
        ToolFolder::Cache(".ruff_cache"),
        ToolFolder::Cache(".coverage"),
        ToolFolder::Libraries(".venv"),
        ToolFolder::Libraries("site-packages"),
        ToolFolder::Libraries("dist-packages"),
        ToolFolder::MarkedBy("pyvenv.cfg"),
    ],
    is_build_cache: |folder| [".mypy_cache", ".tox", ".nox"].iter().any(|name| folder.ends_with(name)),
    build: None,
    environment: environment::environment,
    volatile_variables: &["PYTEST_CURRENT_TEST"],
    installed: environment::site_packages,
    reusable: setup::reusable,
    launchers: environment::launchers,
    install: setup::install,
    symptoms: Symptoms {
        cannot_start: Some(&CANNOT_START),
        runner: Some(&RUNNER),
        absence: &["no module named"],
        ..Symptoms::NONE
    },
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
