use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Keeps commands from reading where the answer to their task is.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Seal {
    pub closed: Vec<PathBuf>,
    /// The folders inside those that stay readable.
    pub open: Vec<PathBuf>,
}
