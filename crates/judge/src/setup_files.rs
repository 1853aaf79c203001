//! The record of what a worktree holds besides its tree: copied files, dependencies and whatever setup made.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use px_proto::{Error, Result};
use serde::{Deserialize, Serialize};

use super::disk;
use super::prepare::Check;
use px_base::fs::remove_all;
use px_ecosystems::{TOOLS, is_build_cache, tool_folders};
use px_workspace::git::Workspace;

const RECORD: &str = "verify/supplies.json";

/// The untracked paths that belong in the worktree.
#[derive(Default, Serialize, Deserialize)]
pub struct SetupFiles {
    /// What came with the worktree, such as submodules.
    given: BTreeSet<String>,
    /// What px and setup made, each with its stamp.
    made: BTreeMap<String, String>,
    /// Why px could not install the dependencies. That matters only if the tests turn out to need them.
    pub install_failure: Option<Error>,
}

impl SetupFiles {
    pub fn load(folder: &Path) -> Self {
        disk::load(&folder.join(RECORD)).unwrap_or_default()
    }

    /// Notes what came with the worktree, unless that is known already.
    pub fn begin(root: &Path, folder: &Path, files: &BTreeSet<String>) -> Result<()> {
        if folder.join(RECORD).exists() {
            return Ok(());
        }
        Self { given: disk::extra_paths(root, files), ..Self::default() }.save(folder)
    }

    fn save(&self, folder: &Path) -> Result<()> {
        disk::save(&folder.join(RECORD), self)
    }

    /// Whether `path` is one of them, holds one or lies within one.
    pub fn covers(&self, path: &str) -> bool {
        let related = |own: &String| Path::new(own).starts_with(path) || Path::new(path).starts_with(own);
        self.given.iter().chain(self.made.keys()).any(related)
    }

    pub fn record(
        workspace: &Workspace,
        folder: &Path,
        files: &BTreeSet<String>,
        install_failure: Option<Error>,
    ) -> Result<()> {
        let (root, given) = (workspace.root(), Self::load(folder).given);
        let mut made: Vec<String> = disk::extra_paths(root, files).into_iter().collect();
        // Unlike a build cache, a tool's cache is removed before each run, since what is in it could sway a result.
        let is_cache = |path: &Path| tool_folders::is_cache(disk::name(path)) || is_build_cache(path);
        made.retain(|path| !given.contains(path) && !is_cache(&root.join(path)));
        workspace.exclude(&made)?;
        Self { given, made: made.into_iter().map(|path| (path, String::new())).collect(), install_failure }.save(folder)
    }

    /// Takes the files as they are now for untouched.
    pub fn restamp(root: &Path, folder: &Path) -> Result<()> {
        let mut record = Self::load(folder);
        record.made.iter_mut().for_each(|(path, stamp)| *stamp = disk::stamp(&root.join(path)));
        record.save(folder)
    }

    /// Removes those that have been altered since they were stamped, and names them.
    pub fn remove_altered(&self, root: &Path, check: Check) -> Result<Vec<String>> {
        let mut altered = Vec::new();
        for (path, stamp) in &self.made {
            let is_checked = check == Check::Everything || !tool_folders::is_tool_folder(&root.join(path));
            if is_checked && disk::stamp(&root.join(path)) != *stamp {
                remove(root, path)?;
                altered.push(path.clone());
            }
        }
        Ok(altered)
    }

    pub fn remove_all_but_packages(&self, root: &Path) -> Result<()> {
        let holds_packages =
            |path: &str| tool_folders::dependencies().chain([TOOLS]).any(|name| Path::new(path).ends_with(name));
        self.made.keys().filter(|path| !holds_packages(path)).try_for_each(|path| remove(root, path))
    }
}

fn remove(root: &Path, path: &str) -> Result<()> {
    let parent = Path::new(path).parent().unwrap_or(root);
    if disk::is_plain(root, parent) { remove_all(&root.join(path)) } else { Ok(()) }
}
