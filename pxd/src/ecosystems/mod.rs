//! What px knows about each language and its tools. A language is one folder, and one entry in [`ALL`].

mod events;
mod junit;
mod probe;
mod report;
mod watch;

mod go;
mod make;
mod node;
mod python;
mod rust;

pub use junit::junit;
pub use probe::Probe;
pub use report::{Report, TestStatus};
pub use watch::run_once;

/// Every ecosystem.
pub static ALL: &[&Ecosystem] = &[&rust::RUST, &python::PYTHON, &node::NODE, &go::GO, &make::MAKE];

/// One language with its tools. No field has a default, so that the compiler lists what a new one lacks.
pub struct Ecosystem {
    /// The programs that `shim.sh` stands in front of, to make them name each test.
    shimmed: &'static [&'static str],
    /// The files that its runners load to report each test: a path in the probe's folder, and the text.
    hooks: &'static [(&'static str, &'static str)],
    /// Readers of its runners' output, each under the name that the shim gives to that runner's log.
    parsers: &'static [(&'static str, Parser)],
}

type Parser = fn(&str) -> Report;

#[cfg(test)]
mod tests;
