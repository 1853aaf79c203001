//! Finds the imports of packages that a project does not declare.

use super::{ALL, Package};
use crate::source::{Outline, Source};

/// How a language imports packages, where it takes whatever is installed. Compilers that read the manifest need none.
pub struct Imports {
    /// The packages that a file cannot do without, less those that come with the language.
    pub packages: fn(&Outline) -> Vec<Import>,
    /// Whether the project declares a package or has it itself, for a file in the given folder.
    pub is_provided: fn(Package, &str) -> bool,
}

pub struct Import {
    /// Where the file names it.
    pub offset: usize,
    pub package: String,
}

impl Imports {
    pub fn of(language: &Source) -> Option<&'static Self> {
        ALL.iter().find(|ecosystem| std::ptr::eq(ecosystem.source, language))?.imports
    }
}
