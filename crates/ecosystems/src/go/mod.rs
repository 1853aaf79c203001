//! Go.

mod condense;
mod mutations;
pub(super) mod report;
mod source;

use super::{Cache, Ecosystem, Nested, Symptoms};
use crate::source::file_name;
use px_base::text::{Pattern, pattern};

// A Go that is too old for the project rejects its `go.mod`, or lacks the newer standard packages.
static CANNOT_START: Pattern = pattern!(
    r#"(?m)^go: .*(requires go |download go|toolchain not available)|: (reading https?://|Get "https?://)"#,
    r"|replacement directory .* does not exist|unknown directive: (toolchain|tool|godebug)$|invalid go version '1\.\d+\.\d+'",
    r"|package (cmp|iter|maps|slices|unique|weak|log/slog|math/rand/v2|testing/synctest) is not in (GOROOT|std)"
);
static RUNNER: Pattern = pattern!(r"^\$ .*\bgo test\b");
static FAILURE_HEADING: Pattern = pattern!(r"^--- FAIL: ");
static INSTALL_HINTS: [(Pattern, &str); 1] = [(
    pattern!(r"requires go >= (\S+) \(running go ([0-9.]+)"),
    "this needs Go ${1}, and px found ${2}; put a newer one first on PATH",
)];

pub static GO: Ecosystem = Ecosystem {
    language: "Go",
    name: "Go",
    programs: &["go"],
    manifests: &["go.mod"],
    infer: |package| {
        let tested = package.has("go.mod") && package.paths().any(|path| path.ends_with("_test.go"));
        tested.then(|| package.suggest("go test ./...", "go.mod", "has tests"))
    },
    nested: Nested::Apart,
    declares_dependencies: |path| ["go.mod", "go.sum", "go.work"].contains(&file_name(path)),
    locking: None,
    imports: None,
    outputs: &[],
    tool_folders: &[],
    secret_files: &[],
    build_caches: &[],
    build: None,
    environment: |env, _, _| env,
    volatile_variables: &[],
    installed: |_| Vec::new(),
    reusable: |_| Vec::new(),
    launchers: |_| None,
    install: |setup| setup.if_offline("go mod download"),
    install_builds: |_| false,
    rebuild: |_, _| None,
    symptoms: Symptoms {
        cannot_start: Some(&CANNOT_START),
        runner: Some(&RUNNER),
        failure_heading: Some(&FAILURE_HEADING),
        install_hints: &INSTALL_HINTS,
        starts_a_server: &["exec.Command"],
        ..Symptoms::NONE
    },
    junit: &[],
    hooked: |env, _| env,
    shimmed: &["go"],
    shim: include_str!("shim.sh"),
    hooks: &[],
    parsers: &[("go", report::parse)],
    formats: &[&condense::FORMAT, &condense::CHATTER],
    caches: &[
        Cache::Home { program: "go", variable: "GOPATH", base: "go", parts: &["pkg"] },
        Cache::Shared { program: "go", folder: "go-build" },
        Cache::Named("GOCACHE"),
        Cache::Named("GOMODCACHE"),
    ],
    source: &source::SOURCE,
};
