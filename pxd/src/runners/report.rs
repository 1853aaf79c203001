use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// What the test runners behind one command said.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// By a name that is the same from run to run and from worktree to worktree.
    pub tests: BTreeMap<String, Outcome>,
    /// Whether any runner was recognised, even one that ran no test.
    pub recognised: bool,
    /// Files, packages or crates that did not compile or import, so that their tests never ran.
    pub build_errors: BTreeSet<String>,
    /// A runner started and never printed its summary: it crashed, was killed or was made to exit.
    pub unfinished: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    Failed,
    /// Also ignored, expected to fail, or left to do.
    Skipped,
}
