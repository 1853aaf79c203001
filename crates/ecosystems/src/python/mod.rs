//! Python: pytest and unittest.

mod condense_pytest;
mod condense_unittest;
mod environment;
mod extensions;
mod imports;
mod infer;
mod lock;
mod manifest;
mod mutations;
pub(super) mod report;
mod setup;
mod source;
mod toolchain;

use super::{BuildCache, Cache, Ecosystem, Nested, Symptoms, ToolFolder, build_caches};
use crate::symptoms::Step;
use px_base::text::{Pattern, pattern};

// Python's own words for a failed `-m` have no quotes, where those of a failed import do.
static CANNOT_START: Pattern = pattern!(
    r"(?m): No module named [^'\n]+$|pytest.*: error: unrecognized arguments|__main__\.py: error: unrecognized arg",
    r"|^ERROR: Missing required plugins|^Command not found: |^error: Failed to spawn: "
);
static RUNNER: Pattern = pattern!(r"^\$ .*\b(pytest|tox|nox|unittest|uv run|poetry run)\b|/_pytest/|/pluggy/");
static FAILURE_TRACE: Pattern = pattern!(r"^([^ ]+\.py:[0-9]+: |[a-z_0-9]+ = |Ran [0-9]+ tests?$)");
static INSTALL_HINTS: [(Pattern, &str); 10] = [
    (
        pattern!(r"(\S+ \S+) is for Python (\S+), and this is (\S+)"),
        "this needs Python ${2} for ${1}, and px found ${3}; name an installed one in .python-version",
    ),
    (
        pattern!(r"requires a different Python: (\S+) not in '([^']+)'"),
        "this needs Python ${2}, and px found ${1}; install it with pyenv, uv or mise, and px will use it",
    ),
    (
        pattern!(r"Python version (\S+) is not supported by the project \(([^)]+)\)"),
        "this needs Python ${2}, and px found ${1}; install it with pyenv, uv or mise, and px will use it",
    ),
    (
        pattern!(r"resolved to Python (\S+), which is incompatible with the project's Python requirement: `([^`]+)`"),
        "this needs Python ${2}, and px found ${1}; install it with pyenv, uv or mise, and px will use it",
    ),
    (
        pattern!(r"(?:No interpreter found for Python|pyenv: version `) ?((?:[^\s']+, )?[^\s']+)"),
        "this needs Python ${1}, which is not installed; install it with pyenv, uv or mise, and px will use it",
    ),
    (
        pattern!(r"pg_config executable not found|libpq-fe\.h"),
        "a package needs PostgreSQL's headers to build; install libpq-dev or libpq-devel",
    ),
    (
        pattern!(r"Python\.h: No such file"),
        "a package needs Python's headers to build; install python3-dev or python3-devel",
    ),
    (
        pattern!(
            r"(?:Failed (?:building wheel for|to build)|backend operation failed[^\n]*for) [`']?([A-Za-z][\w.-]*)"
        ),
        "${1} does not build here; install the compiler or the library that it names above",
    ),
    (
        pattern!(r"(?:No matching distribution found for|Because there is no version of) (\S+)"),
        "the package index has no ${1} for this Python; check its name and version",
    ),
    (
        pattern!(r"ResolutionImpossible|No solution found when resolving|version solving failed"),
        "the project's requirements contradict each other; the lines above say which",
    ),
];

static NO_SETTING: [Pattern; 2] = [
    pattern!(r"(?s)\benviron\b.*?KeyError: '([A-Z][A-Z0-9_]{2,})'"),
    pattern!(r"validation errors? for \w*Settings\s+(?:E\s+)?(\w+)\s+(?:E\s+)?[Ff]ield required"),
];

static STEPS: [Step; 1] = [Step {
    sign: pattern!(r"Missing staticfiles manifest entry for '[^']*'"),
    makes: "Django's collected static files",
    command: "python manage.py collectstatic --noinput",
    words: "collectstatic",
}];

pub static PYTHON: Ecosystem = Ecosystem {
    language: "Python",
    name: "pytest, unittest",
    programs: &["python", "python3", "pytest", "uv", "poetry", "tox"],
    manifests: &manifest::MANIFESTS,
    infer: infer::infer,
    nested: Nested::Searched(|_, _| false),
    declares_dependencies: manifest::declares_dependencies,
    locking: Some(&lock::LOCKING),
    imports: Some(&imports::IMPORTS),
    outputs: &[".venv", ".pytest_cache", ".tox"],
    tool_folders: &[
        ToolFolder::Cache("__pycache__"),
        ToolFolder::Cache(".pytest_cache"),
        ToolFolder::Cache(".mypy_cache"),
        ToolFolder::Cache(".ruff_cache"),
        ToolFolder::CacheFile(".coverage"),
        ToolFolder::Libraries(".venv"),
        ToolFolder::Libraries("site-packages"),
        ToolFolder::Libraries("dist-packages"),
        ToolFolder::MarkedBy("pyvenv.cfg"),
    ],
    secret_files: &[],
    build_caches: &[
        BuildCache { is_at: |folder| folder.ends_with(".mypy_cache"), to_redo: build_caches::everything },
        BuildCache {
            is_at: |folder| [".tox", ".nox"].iter().any(|name| folder.ends_with(name)),
            to_redo: environment::environments_to_redo,
        },
    ],
    build: None,
    environment: environment::environment,
    volatile_variables: &["PYTEST_CURRENT_TEST"],
    installed: environment::site_packages,
    reusable: setup::reusable,
    launchers: environment::launchers,
    install: setup::install,
    install_builds: |_| false,
    rebuild: extensions::rebuild,
    symptoms: Symptoms {
        cannot_start: Some(&CANNOT_START),
        runner: Some(&RUNNER),
        failure_trace: Some(&FAILURE_TRACE),
        absence: &["no module named"],
        no_setting: &NO_SETTING,
        starts_a_server: &["Popen", "serve_forever"],
        install_hints: &INSTALL_HINTS,
        steps: &STEPS,
        ..Symptoms::NONE
    },
    junit: &[],
    hooked: environment::hooked,
    shimmed: &["python", "python3", "pytest", "py.test"],
    shim: include_str!("shim.sh"),
    hooks: &[
        ("python/sitecustomize.py", include_str!("hooks/sitecustomize.py")),
        ("python/px_probe.py", include_str!("hooks/px_probe.py")),
        ("python/px_probe_imports.py", include_str!("hooks/px_probe_imports.py")),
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
