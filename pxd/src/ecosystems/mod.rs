//! What px knows about each language and its tools. A language is one folder, and one entry in [`ALL`].

mod cache;
mod events;
mod junit;
mod probe;
mod report;
pub mod source;

mod cmake;
mod go;
mod jvm;
mod make;
mod node;
mod python;
mod ruby;
mod rust;

use std::path::Path;

pub use cache::Cache;
pub use junit::junit;
pub use node::watch::run_once;
pub use probe::Probe;
pub use report::{Report, TestStatus};

use crate::condense::{self, Format};

/// Every ecosystem.
pub static ALL: &[&Ecosystem] =
    &[&rust::RUST, &python::PYTHON, &node::NODE, &go::GO, &jvm::JVM, &ruby::RUBY, &cmake::CMAKE, &make::MAKE];

/// One language with its tools. No field has a default, so that the compiler lists what a new one lacks.
pub struct Ecosystem {
    /// The programs that `shim.sh` stands in front of, to make them name each test.
    shimmed: &'static [&'static str],
    /// The files that its runners load to report each test: a path in the probe's folder, and the text.
    hooks: &'static [(&'static str, &'static str)],
    /// Readers of its runners' output, each under the name that the shim gives to that runner's log.
    parsers: &'static [(&'static str, Parser)],
    /// How its tools' output is shortened for the model.
    formats: &'static [&'static Format],
    pub caches: &'static [Cache],
    /// How its files are read, and which of them are tests or their settings.
    source: &'static source::Source,
}

type Parser = fn(&str) -> Report;

/// What the model is shown of a command's `output`, whose whole text is in `log`.
pub fn condense(output: &str, root: &Path, log: &Path, max_bytes: usize) -> String {
    let formats = ALL.iter().flat_map(|ecosystem| ecosystem.formats).copied().collect();
    condense::by_formats(formats, output, root, log, max_bytes)
}

#[cfg(test)]
mod tests;
