//! Keeps what an install compiled or copied from the project's own files in step with them.
//!
//! Nothing is built again until one of those files changes. From then on, each setup of the worktree builds again.

use std::collections::BTreeSet;
use std::path::Path;

use px_proto::Result;
use px_workspace::Workdir;
use px_workspace::git::{TreeId, Workspace};
use serde::{Deserialize, Serialize};

use super::dependencies::{self, with_setup};
use super::{Recipe, disk, guard};

const RECORD: &str = "verify/built.json";

#[derive(Serialize, Deserialize)]
struct Built {
    /// A tree with the sources of the newest build, or of the one that is due.
    tree: TreeId,
    is_due: bool,
    /// The files that differed each time that a build became due.
    changed: BTreeSet<String>,
}

impl Built {
    fn first(base: &TreeId) -> Self {
        Self { tree: base.clone(), is_due: false, changed: BTreeSet::new() }
    }
}

/// Makes a build due if `tree` calls for one. The worktree began as `base`.
pub async fn note_changes(workdir: &Workdir, recipe: &Recipe, base: &TreeId, tree: &TreeId) -> Result<()> {
    if recipe.setup.is_some() {
        return Ok(());
    }
    let record = workdir.folder().join(RECORD);
    if !record.exists() {
        disk::save(&record, &Built::first(base))?;
    }
    let mut built = disk::load(&record).unwrap_or_else(|| Built::first(base));
    let (from, to) = (built.tree.clone(), tree.clone());
    let changed = workdir.git(move |workspace| changed_files(workspace, &from, &to)).await?;
    if scripts_for(workdir, recipe, tree, changed.clone()).await?.is_empty() {
        return Ok(());
    }
    built.changed.extend(changed);
    disk::save(&record, &Built { tree: tree.clone(), is_due: true, ..built })
}

pub fn is_due(folder: &Path) -> bool {
    disk::load::<Built>(&folder.join(RECORD)).is_some_and(|built| built.is_due)
}

/// What a setup has to run. They have to succeed, or the tests would run on what was built from other sources.
pub async fn scripts(workdir: &Workdir, recipe: &Recipe, tree: &TreeId) -> Result<Vec<String>> {
    let built = disk::load::<Built>(&workdir.folder().join(RECORD)).filter(|_| recipe.setup.is_none());
    scripts_for(workdir, recipe, tree, built.map(|built| built.changed).unwrap_or_default()).await
}

/// Records whether the scripts are still to be run, if there ever were any.
pub fn set_due(folder: &Path, is_due: bool) -> Result<()> {
    match disk::load::<Built>(&folder.join(RECORD)).filter(|built| !built.changed.is_empty()) {
        Some(built) => disk::save(&folder.join(RECORD), &Built { is_due, ..built }),
        None => Ok(()),
    }
}

/// All files count as changed if the earlier tree is gone.
fn changed_files(workspace: &Workspace, from: &TreeId, to: &TreeId) -> Result<BTreeSet<String>> {
    match workspace.changes(from, to) {
        Ok(changes) => Ok(changes.into_iter().map(|change| change.path).collect()),
        Err(_) => guard::files(workspace, to),
    }
}

async fn scripts_for(
    workdir: &Workdir,
    recipe: &Recipe,
    tree: &TreeId,
    changed: BTreeSet<String>,
) -> Result<Vec<String>> {
    if changed.is_empty() {
        return Ok(Vec::new());
    }
    with_setup(workdir, recipe, tree, false, move |_, recipe, setup| {
        Ok(dependencies::rebuilds(setup, recipe, &changed))
    })
    .await
}
