//! The record of edits that were made while tests ran, and that a reset took back. The judge cannot tell a person's
//! edits from what a command wrote, so it keeps both.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use px_base::fs::remove_all;
use px_proto::Result;
use px_workspace::git::{TreeId, Workspace};
use serde::{Deserialize, Serialize};

use crate::{disk, wording};

const RECORD: &str = "verify/overwritten.json";

#[derive(Default, Serialize, Deserialize)]
struct Overwritten {
    paths: BTreeSet<String>,
    /// The checkpoints without and with the edits, oldest first.
    steps: Vec<(TreeId, TreeId)>,
}

pub fn has_overwritten(folder: &Path) -> bool {
    folder.join(RECORD).exists()
}

/// Commits the recorded edits on the ref `name`, and returns a note for the user if there were any. Blocking.
pub fn save_overwritten(workspace: &Workspace, folder: &Path, name: &str) -> Result<Option<String>> {
    let Some(record) = disk::load::<Overwritten>(&folder.join(RECORD)) else { return Ok(None) };
    workspace.save_differences(name, &record.steps, "Save what was written while px ran the tests")?;
    remove_all(&folder.join(RECORD))?;
    Ok(wording::overwritten(&Vec::from_iter(record.paths), name))
}

/// Records that `paths` are about to go back from how they are in `found` to how they are in `tree`.
pub fn note(
    workspace: &Workspace,
    folder: &Path,
    tree: &TreeId,
    found: &TreeId,
    paths: BTreeSet<String>,
) -> Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    let paths = Vec::from_iter(paths);
    let step = (tree.clone(), workspace.mix(tree, found, &paths, &BTreeMap::new())?);
    let mut record: Overwritten = disk::load(&folder.join(RECORD)).unwrap_or_default();
    record.paths.extend(paths);
    if !record.steps.contains(&step) {
        record.steps.push(step);
    }
    disk::save(&folder.join(RECORD), &record)
}
