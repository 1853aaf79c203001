//! Rust: cargo and nextest.

mod condense_build;
mod condense_tests;
pub(super) mod libtest;
mod lock;
mod mutations;
pub(super) mod nextest;
mod project;
mod source;

use super::{BuildCache, Cache, Ecosystem, Nested, Symptoms};
use crate::source::file_name;
use px_base::text::{Pattern, pattern};

static CANNOT_START: Pattern = pattern!(
    r"(?m)^error: (no such command|failed to (download|get `|load source|load manifest for dep)",
    r"|rustc \S+ is not supported|toolchain .* is not installed|rustup could not choose)|because it requires rustc ",
    r"|^error\[E0554\]|^error: failed to run custom build command for `\S+ v[^ `]+`"
);
static RUNNER: Pattern = pattern!(r"^\$ .*\bcargo (test|nextest)\b");

pub static RUST: Ecosystem = Ecosystem {
    language: "Rust",
    name: "Cargo",
    programs: &["cargo"],
    manifests: &["Cargo.toml"],
    infer: project::infer,
    nested: Nested::Listed(project::is_in_workspace),
    declares_dependencies: |path| ["Cargo.toml", "Cargo.lock"].contains(&file_name(path)),
    locking: Some(&lock::LOCKING),
    imports: None,
    outputs: &["target"],
    tool_folders: &[],
    secret_files: &[],
    build_caches: &[BuildCache { is_at: project::is_build_cache, to_redo: project::units_to_redo }],
    build: Some(&project::BUILD),
    environment: project::environment,
    volatile_variables: &[],
    installed: |_| Vec::new(),
    reusable: |_| Vec::new(),
    launchers: |_| None,
    install: |setup| setup.if_offline("cargo fetch"),
    install_builds: |_| false,
    rebuild: |_, _| None,
    symptoms: Symptoms {
        cannot_start: Some(&CANNOT_START),
        runner: Some(&RUNNER),
        absence: &["couldn't read"],
        starts_a_server: &["Command::new"],
        ..Symptoms::NONE
    },
    junit: &[],
    hooked: |env, _| env,
    shimmed: &["cargo"],
    shim: include_str!("shim.sh"),
    hooks: &[],
    parsers: &[("cargo", libtest::parse), ("nextest", nextest::parse)],
    formats: &[&condense_tests::LIBTEST, &condense_tests::NEXTEST, &condense_build::RUSTC, &condense_build::CHATTER],
    caches: &[
        Cache::Home { program: "cargo", variable: "CARGO_HOME", base: ".cargo", parts: &["registry", "git"] },
        Cache::Files {
            variable: "CARGO_HOME",
            base: ".cargo",
            names: &[".package-cache", ".package-cache-mutate", ".global-cache"],
        },
        Cache::Named("SCCACHE_DIR"),
    ],
    source: &source::SOURCE,
};
