//! Projects whose Makefile runs their tests.

mod file_lists;
mod mutations;
mod project;
mod source;

use std::collections::BTreeSet;

pub use file_lists::lists_only;

use super::{Ecosystem, Nested, Symptoms};
use crate::source::file_name;

/// Each program, with the files that it takes its tasks from.
pub const TASK_RUNNERS: [(&str, &[&str]); 3] = [
    ("make", &["Makefile", "makefile", "GNUmakefile"]),
    ("just", &["justfile", "Justfile"]),
    ("task", &["Taskfile.yml", "Taskfile.yaml"]),
];

/// Whether `path` is one of the `task_files` by its name, or a part that one of them may include.
pub fn holds_tasks(path: &str, task_files: &BTreeSet<&str>) -> bool {
    task_files.contains(file_name(path)) || (path.ends_with(".mk") && task_files.contains("Makefile"))
}

/// Going by its name alone, a program with no extension may be one.
pub fn may_be_shell_script(path: &str) -> bool {
    source::SOURCE.grammar(path).is_some() || !file_name(path).contains('.')
}

pub static MAKE: Ecosystem = Ecosystem {
    language: "shell",
    name: "Make",
    programs: &[],
    manifests: &[],
    infer: project::infer,
    nested: Nested::Searched(|_, _| false),
    declares_dependencies: |_| false,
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
