//! Why a command is refused.

use std::fmt::{self, Display};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Denial {
    /// The command and what is wrong with it, as a clause.
    pub what: String,
    /// The safe way, as a sentence.
    pub instead: String,
}

impl Denial {
    pub(super) fn new(what: impl Into<String>, instead: &str) -> Self {
        Self { what: what.into(), instead: instead.into() }
    }
}

impl Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}. {}", self.what, self.instead)
    }
}
