//! Lists the project's files, for `grep`, `glob` and suggestions. Symlinks are never followed.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use ignore::WalkBuilder;

use super::place::{Files, Place};
use px_base::fs::file_name;
use px_ecosystems::tool_folders;

const SUGGESTING_PATIENCE: Duration = Duration::from_secs(2);
const MAX_COMPARED: usize = 20_000;

/// The files under `top` that are tracked or not ignored. If it holds none, the ignored ones were meant.
pub fn list(files: &Files, top: &Place, deadline: Instant) -> BTreeSet<PathBuf> {
    let in_time = |_: &PathBuf| Instant::now() < deadline;
    let mut listed: BTreeSet<_> = walk(files, top, top.in_root).take_while(in_time).collect();
    for name in files.tracked.iter().filter(|name| top.in_root && Path::new(name).starts_with(&top.within)) {
        let path = top.base.join(name);
        if !listed.contains(&path) && path.is_file() && files.to_read(name).is_ok() {
            listed.insert(path);
        }
    }
    if listed.is_empty() { walk(files, top, false).take_while(in_time).collect() } else { listed }
}

fn walk(files: &Files, top: &Place, skip_ignored: bool) -> impl Iterator<Item = PathBuf> {
    let hidden = files.hidden_paths();
    WalkBuilder::new(top.path())
        .standard_filters(skip_ignored)
        .hidden(false)
        // That would be found through the daemon's environment, which is not the user's.
        .git_global(false)
        .filter_entry(move |entry| {
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            // Package stores and caches would flood a search, whether or not the project ignores them.
            let is_noise = skip_ignored && is_folder && tool_folders::is_tool_folder(entry.path());
            !is_noise && !is_private(entry.path(), &hidden)
        })
        .build()
        .flatten()
        .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file() || kind.is_symlink()))
        .map(ignore::DirEntry::into_path)
}

fn is_private(path: &Path, hidden: &[PathBuf]) -> bool {
    path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(".git")) || hidden.iter().any(|other| other == path)
}

/// The files and folders under `top` that `listed` leaves out, shallowest first.
pub fn skipped(files: &Files, top: &Place, listed: &BTreeSet<PathBuf>) -> Vec<String> {
    let hidden = files.hidden_paths();
    let mut skipped = Vec::new();
    let mut folders = VecDeque::from([top.path()]);
    while let Some(folder) = folders.pop_front() {
        let entries: BTreeSet<_> =
            folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        for path in entries.into_iter().filter(|path| !listed.contains(path) && !is_private(path, &hidden)) {
            let name = top.at(&path).map(|place| place.name).unwrap_or_default();
            if listed.range(path.clone()..).next().is_some_and(|file| file.starts_with(&path)) {
                folders.push_back(path);
            } else if path.is_file() {
                skipped.push(name);
            } else if !tool_folders::is_cache(file_name(&path))
                && path.read_dir().is_ok_and(|mut inside| inside.next().is_some())
            {
                skipped.push(name + "/");
            }
        }
    }
    skipped
}

/// Says that `missing` does not exist, and names the files that were most likely meant.
pub fn not_found(files: &Files, missing: &Place) -> String {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let wanted = name(&missing.within);
    let deadline = Instant::now() + SUGGESTING_PATIENCE;
    let mut near: Vec<(f32, String)> = Vec::new();
    if let Some(base) = missing.at(&missing.base) {
        for file in list(files, &base, deadline).iter().take(MAX_COMPARED).filter_map(|path| base.at(path)) {
            let score = likeness(&wanted, &name(&file.within));
            if score >= 0.6 {
                near.push((2.0 * score + likeness(&missing.name, &file.name), file.name));
            }
        }
    }
    near.sort_by(|a, b| b.0.total_cmp(&a.0));
    let names: Vec<&str> = near.iter().take(3).map(|(_, name)| name.as_str()).collect();
    if names.is_empty() {
        format!("{} does not exist; glob finds files by name", missing.name)
    } else {
        format!("{} does not exist; did you mean {}?", missing.name, names.join(" or "))
    }
}

/// From 0 to 1: the share of neighbouring byte pairs that two short texts have in common.
pub fn likeness(a: &str, b: &str) -> f32 {
    let pairs = |text: &str| -> Vec<(u8, u8)> {
        let bytes = || text.bytes().take(200);
        [0].into_iter().chain(bytes()).zip(bytes().chain([0])).collect()
    };
    let (ours, mut theirs) = (pairs(a), pairs(b));
    let total = ours.len() + theirs.len();
    let shared =
        ours.iter().filter_map(|pair| Some(theirs.swap_remove(theirs.iter().position(|other| other == pair)?)));
    2.0 * shared.count() as f32 / total as f32
}
