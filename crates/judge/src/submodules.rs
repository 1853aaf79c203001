//! Checkpoints and commits do not reach into submodules, so what is done there is not on the branch.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use px_base::fs::remove_all;
use px_proto::Result;

use super::disk;

const RECORD: &str = "verify/submodules.json";
const MOST_FILES: usize = 50_000;
const MAX_HASHED_BYTES: u64 = 1 << 20;

/// For each file in a submodule, a digest of what it holds.
type Contents = BTreeMap<String, String>;

/// Notes what the submodules' files hold, unless that is known already.
pub fn remember(root: &Path, folder: &Path, files: &BTreeSet<String>) -> Result<()> {
    if !files.contains(".gitmodules") || folder.join(RECORD).exists() {
        return Ok(());
    }
    let extra_paths = disk::extra_paths(root, files);
    let homes = files.iter().chain(&extra_paths).filter(|home| is_submodule(root, Path::new(home)));
    let paths = homes.flat_map(|home| unignored_files(root, root.join(home)));
    let with_content = paths.filter_map(|path| content(&root.join(&path)).map(|content| (path, content)));
    let contents: Contents = with_content.take(MOST_FILES).collect();
    disk::save(&folder.join(RECORD), &contents)
}

/// To be called when the submodules may have moved to other commits.
pub fn forget(folder: &Path) -> Result<()> {
    remove_all(&folder.join(RECORD))
}

/// The remembered files that have been changed or removed.
pub fn edited(root: &Path, folder: &Path) -> Vec<String> {
    let changed = load(folder).into_iter().filter(|(path, was)| content(&root.join(path)).as_ref() != Some(was));
    changed.map(|(path, _)| path).collect()
}

/// The files that are new in a submodule, and that it does not ignore.
pub fn added(root: &Path, folder: &Path) -> Vec<String> {
    let contents = load(folder);
    if contents.len() == MOST_FILES {
        return Vec::new();
    }
    let folders: BTreeSet<&Path> = contents.keys().flat_map(|path| Path::new(path).ancestors().skip(1)).collect();
    let homes = folders.into_iter().filter(|folder| is_submodule(root, folder));
    let paths: BTreeSet<String> = homes.flat_map(|home| unignored_files(root, root.join(home))).collect();
    paths.into_iter().filter(|path| !contents.contains_key(path)).collect()
}

fn load(folder: &Path) -> Contents {
    disk::load(&folder.join(RECORD)).unwrap_or_default()
}

fn is_submodule(root: &Path, path: &Path) -> bool {
    !path.as_os_str().is_empty() && root.join(path).join(".git").is_file() && disk::is_plain(root, path)
}

/// By their paths from `root`.
fn unignored_files(root: &Path, home: PathBuf) -> impl Iterator<Item = String> {
    let entries = ignore::WalkBuilder::new(home).parents(false).build().flatten();
    let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    files.filter_map(move |entry| Some(entry.path().strip_prefix(root).ok()?.to_str()?.to_owned()))
}

fn content(file: &Path) -> Option<String> {
    let size = file.symlink_metadata().ok().filter(fs::Metadata::is_file)?.len();
    Some(if size > MAX_HASHED_BYTES { size.to_string() } else { disk::hash(&fs::read(file).ok()?) })
}
