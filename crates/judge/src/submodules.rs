//! Checkpoints and commits do not reach into submodules, so an edit there is tested but not on the branch.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use px_proto::Result;

use super::disk;

const RECORD: &str = "verify/submodules.json";
const MOST_FILES: usize = 50_000;
const MAX_HASHED_BYTES: u64 = 1 << 20;

/// Notes what the submodules' files hold, unless that is known already.
pub fn remember(root: &Path, folder: &Path, files: &BTreeSet<String>) -> Result<()> {
    if !files.contains(".gitmodules") || folder.join(RECORD).exists() {
        return Ok(());
    }
    let extra_paths = disk::extra_paths(root, files);
    let homes = files.iter().chain(&extra_paths).map(|path| root.join(path)).filter(|home| home.join(".git").is_file());
    let walks = homes.flat_map(|home| ignore::WalkBuilder::new(home).parents(false).build().flatten());
    let contents: BTreeMap<String, String> = walks
        .filter_map(|entry| Some((entry.path().strip_prefix(root).ok()?.to_str()?.into(), content(entry.path())?)))
        .take(MOST_FILES)
        .collect();
    disk::save(&folder.join(RECORD), &contents)
}

/// The remembered files that have been changed or removed. New ones are left out, as builds make many.
pub fn edited(root: &Path, folder: &Path) -> Vec<String> {
    let contents: BTreeMap<String, String> = disk::load(&folder.join(RECORD)).unwrap_or_default();
    let changed = contents.into_iter().filter(|(path, was)| content(&root.join(path)).as_ref() != Some(was));
    changed.map(|(path, _)| path).collect()
}

fn content(file: &Path) -> Option<String> {
    let size = file.symlink_metadata().ok().filter(fs::Metadata::is_file)?.len();
    Some(if size > MAX_HASHED_BYTES { size.to_string() } else { disk::hash(&fs::read(file).ok()?) })
}
