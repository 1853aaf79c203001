//! What px knows about each language and its tools. A language is one folder, and one entry in [`ALL`].

mod build_caches;
mod cache;
pub mod condense;
mod events;
mod git_hooks;
mod imports;
mod infer;
mod junit;
mod languages;
mod left_out;
mod locks;
mod package;
mod probe;
mod relocation;
mod report;
mod secret_files;
pub mod shell;
pub mod source;
pub mod symptoms;
mod tap;
pub mod tool_folders;
mod toolchain;
mod trust;

mod cmake;
mod go;
mod jvm;
mod make;
mod node;
mod php;
mod python;
mod ruby;
mod rust;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use build_caches::BuildCache;
pub use build_caches::{altered_build_parts, is_build_cache};
pub use cache::{Cache, caches};
pub use git_hooks::with_private_git_hooks;
pub use imports::{Import, Imports};
pub use infer::{Inferred, infer};
pub use junit::{junit, junit_or_cut};
pub use languages::{language_of, language_of_command};
pub use left_out::LeftOut;
use left_out::Nested;
use locks::Locking;
pub use locks::{StaleLock, stale_lock};
pub use node::watch::run_once;
use package::Suggestion;
pub use package::{Package, Setup, TOOLS, quoted, start_folder};
pub use probe::Probe;
pub use relocation::{Relocation, path_folders};
pub use report::{Report, TestStatus};
use secret_files::SecretFile;
pub use secret_files::with_secrets_of;

use crate::condense::Format;
use px_base::env::Env;
use symptoms::Symptoms;
use tool_folders::ToolFolder;
pub use trust::{direnv_settings, with_checkouts_trust};

/// Every ecosystem, in the order in which their commands run.
pub static ALL: &[&Ecosystem] = &[
    &rust::RUST,
    &python::PYTHON,
    &node::NODE,
    &go::GO,
    &jvm::JVM,
    &ruby::RUBY,
    &php::PHP,
    &cmake::CMAKE,
    &make::MAKE,
];

/// One language with its tools. No field has a default, so that the compiler lists what a new one lacks.
pub struct Ecosystem {
    /// What its source is called.
    pub language: &'static str,
    /// Its tools, as an error lists them.
    pub name: &'static str,
    /// The programs that start a command which plainly belongs to it.
    pub programs: &'static [&'static str],
    /// The files that make a folder one of its packages.
    pub manifests: &'static [&'static str],
    infer: fn(Package) -> Option<Suggestion>,
    nested: Nested,

    /// Whether a change to this file may call for other dependencies.
    declares_dependencies: fn(&str) -> bool,
    locking: Option<&'static Locking>,
    imports: Option<&'static Imports>,
    /// What its tools write beside a manifest, which is no change even if nothing ignores it.
    pub outputs: &'static [&'static str],
    tool_folders: &'static [ToolFolder],
    secret_files: &'static [SecretFile<'static>],
    /// Output that its tools check against the sources, so that it can stay between runs.
    build_caches: &'static [BuildCache],
    pub build: Option<&'static Build>,
    /// Turns variables towards the worktree, for one script or, if that is empty, for any. It may be applied twice.
    pub environment: fn(Env, &Relocation, &str) -> Env,
    /// The variables that its runners set, which say nothing about how tests will fare.
    pub volatile_variables: &'static [&'static str],
    /// The folders outside the project where its packages get installed.
    pub installed: fn(&Env) -> Vec<PathBuf>,
    /// The paths to copy from the checkout, where it has them.
    pub reusable: fn(&Setup) -> Vec<String>,
    /// For one of its folders of dependencies, the files there that hold absolute paths.
    pub launchers: fn(&Path) -> Option<Vec<PathBuf>>,
    /// The script that installs what is still missing.
    pub install: fn(&Setup) -> Option<String>,
    /// Whether that script also builds from the project's own sources.
    pub install_builds: fn(Package) -> bool,
    /// The script that renews what an install compiled or copied from the changed files, and would leave as it is.
    pub rebuild: fn(&Setup, changed: &BTreeSet<String>) -> Option<String>,

    symptoms: Symptoms,
    /// Patterns of the JUnit XML that its runners write unasked.
    junit: &'static [&'static str],
    /// Adds the variables that load its hooks from the probe's folder.
    hooked: fn(Env, &str) -> Env,
    /// The programs that `shim.sh` stands in front of, to make them name each test.
    shimmed: &'static [&'static str],
    /// Its part of `shim.sh`, whose function `adapt` gets the program's arguments.
    shim: &'static str,
    /// The files that its runners load to report each test: a path in the probe's folder, and the text.
    hooks: &'static [(&'static str, &'static str)],
    /// Readers of its runners' output, each under the name that the shim gives to that runner's log.
    parsers: &'static [(&'static str, Parser)],
    /// How its tools' output is shortened for the model.
    formats: &'static [&'static Format],
    caches: &'static [Cache],
    /// How its files are read, and which of them are tests or their settings.
    source: &'static source::Source,
}

type Parser = fn(&str) -> Report;

/// A build folder of which a copy saves a cold build.
pub struct Build {
    /// The file at the root that calls for it.
    pub manifest: &'static str,
    pub folder: &'static str,
    /// The folder in it that has an entry for each thing that was built.
    pub units: &'static str,
    /// What is worth copying, in order.
    pub parts: fn(&Path) -> Vec<PathBuf>,
}

/// The files that make a folder a package of any ecosystem.
pub fn manifests() -> Vec<&'static str> {
    ALL.iter().flat_map(|ecosystem| ecosystem.manifests).copied().collect()
}

pub fn declares_dependencies(path: &str) -> bool {
    ALL.iter().any(|ecosystem| (ecosystem.declares_dependencies)(path))
}

/// Whether a program plainly belongs to one of the ecosystems.
pub fn is_known_program(program: &str) -> bool {
    ALL.iter().any(|ecosystem| ecosystem.programs.contains(&program))
}

/// Where the runners behind `script` may write JUnit XML.
pub fn junit_patterns(root: &Path, script: &str) -> Vec<String> {
    let home = root.join(start_folder(script).unwrap_or_default());
    let used = ALL.iter().filter(|ecosystem| {
        ecosystem.manifests.iter().any(|name| home.join(name).exists())
            || ecosystem.programs.iter().any(|program| script.contains(program))
    });
    used.flat_map(|ecosystem| ecosystem.junit).map(|&pattern| pattern.into()).collect()
}

/// What the model is shown of a command's `output`, whose whole text is in `log`.
pub fn condense(output: &str, root: &Path, log: &Path, max_bytes: usize) -> String {
    let formats = ALL.iter().flat_map(|ecosystem| ecosystem.formats).copied().chain([&tap::FORMAT]).collect();
    condense::by_formats(formats, output, root, log, max_bytes)
}

#[cfg(test)]
mod tests;
