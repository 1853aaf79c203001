//! Reads a failed command's output for causes that lie outside the project's code.

use px_proto::Error;

use super::ALL;
use px_base::text::Pattern;

/// How one ecosystem's tools say what is wrong. `files` are those of the tree.
pub struct Symptoms {
    /// Output which shows that no edit to the code could make the tests run.
    pub cannot_start: Option<&'static Pattern>,
    /// Shows, in `$ command` and its output, that a runner was started which should have named its tests.
    pub runner: Option<&'static Pattern>,
    /// Its own words, in small letters, for a file or a module that is not there.
    pub absence: &'static [&'static str],
    /// Whether the output misses a library of the system's.
    pub lacks_library: fn(output: &str, files: &[String]) -> bool,
    /// The refusal for tests that need a build which the commands do not run.
    pub never_built: fn(output: &str, files: &[String]) -> Option<Error>,
}

impl Symptoms {
    pub const NONE: Self =
        Self { cannot_start: None, runner: None, absence: &[], lacks_library: |_, _| false, never_built: |_, _| None };
}

fn all() -> impl Iterator<Item = &'static Symptoms> {
    ALL.iter().map(|ecosystem| &ecosystem.symptoms)
}

/// Whether the output shows that no edit to the code could make the tests run.
pub fn cannot_start(output: &str) -> bool {
    all().filter_map(|symptoms| symptoms.cannot_start).any(|sign| sign.is_match(output))
}

/// Whether a runner was started that should have named its tests.
pub fn started_a_runner(command: &str, output: &str) -> bool {
    let transcript = format!("$ {command}\n{output}");
    all().filter_map(|symptoms| symptoms.runner).any(|sign| sign.is_match(&transcript))
}

/// Whether a line says that a file or a module is not there.
pub fn tells_of_absence(line: &str) -> bool {
    const SHARED: [&str; 6] = ["no such file", "enoent", "not found", "notfound", "does not exist", "cannot find"];
    let line = line.to_lowercase();
    all().flat_map(|symptoms| symptoms.absence).chain(&SHARED).any(|phrase| line.contains(phrase))
}

pub fn lacks_library(output: &str, files: &[String]) -> bool {
    all().any(|symptoms| (symptoms.lacks_library)(output, files))
}

pub fn never_built(output: &str, files: &[String]) -> Option<Error> {
    all().find_map(|symptoms| (symptoms.never_built)(output, files))
}
