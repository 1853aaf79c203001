//! Where a result is meant to land, and where one has.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ids::CommitId;

/// It is fixed when the apply is asked for, whatever the user switches to afterwards.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Destination {
    /// None for a detached HEAD.
    pub branch: Option<String>,
}

/// A result, and what is known of where it was applied.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Landing {
    pub result: CommitId,
    /// The commit that px made of it.
    pub commit: Option<CommitId>,
    pub branch: Option<String>,
}

impl Destination {
    pub fn reference(&self) -> String {
        self.branch.as_ref().map_or("HEAD".into(), |branch| format!("refs/heads/{branch}"))
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.branch.as_deref().unwrap_or("a detached HEAD"))
    }
}

impl Landing {
    /// A result that may have been applied, with no more known.
    pub fn of(result: CommitId) -> Self {
        Self { result, commit: None, branch: None }
    }
}
