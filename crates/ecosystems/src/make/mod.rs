//! Projects whose Makefile runs their tests.

mod file_lists;
mod mutations;
mod project;
mod source;

pub use file_lists::lists_only;

use super::{Ecosystem, Symptoms};

/// Each program, with the files that it takes its tasks from.
pub const TASK_RUNNERS: [(&str, &[&str]); 3] = [
    ("make", &["Makefile", "makefile", "GNUmakefile"]),
    ("just", &["justfile", "Justfile"]),
    ("task", &["Taskfile.yml", "Taskfile.yaml"]),
];

pub static MAKE: Ecosystem = Ecosystem {
    language: "shell",
    name: "Make",
    programs: &[],
    manifests: &[],
    infer: project::infer,
    tests_nested_packages: true,
    declares_dependencies: |_| false,
    locking: None,
    imports: None,
    outputs: &[],
    tool_folders: &[],
    build_caches: &[],
    build: None,
    environment: |env, _, _| env,
    volatile_variables: &[],
    installed: |_| Vec::new(),
    reusable: |_| Vec::new(),
    launchers: |_| None,
    install: |_| None,
    install_builds: |_| false,
    rebuild: |_, _| None,
    symptoms: Symptoms::NONE,
    junit: &[],
    hooked: |env, _| env,
    shimmed: &[],
    shim: "",
    hooks: &[],
    parsers: &[],
    formats: &[],
    caches: &[],
    source: &source::SOURCE,
};
