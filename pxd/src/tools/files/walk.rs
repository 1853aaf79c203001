//! Lists the files that git would not ignore, for `grep`, `glob` and suggestions.

use std::path::Path;
use std::time::{Duration, Instant};

use globset::{GlobBuilder, GlobMatcher};
use ignore::WalkBuilder;

use super::place::{Files, Place};

/// A search of an enormous tree answers with what it has found by then.
pub const PATIENCE: Duration = Duration::from_secs(20);
const MAX_COMPARED: usize = 20_000;

/// The files and symlinks under `top`, in order. Symlinks are never followed.
pub fn files_under(files: &Files, top: &Place) -> impl Iterator<Item = Place> {
    let hidden = files.hidden_paths();
    WalkBuilder::new(top.path())
        .standard_filters(top.in_root)
        .hidden(false)
        // That would be found through the daemon's environment, which is not the user's.
        .git_global(false)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(move |entry| {
            !entry.file_name().eq_ignore_ascii_case(".git") && !hidden.iter().any(|path| path == entry.path())
        })
        .build()
        .flatten()
        .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file() || kind.is_symlink()))
        .filter_map(|entry| top.at(entry.path()))
}

/// The file or folder that a search's `path` names, by default the root.
pub fn top(files: &Files, path: Option<&str>) -> Result<Place, String> {
    let top = files.to_read(path.unwrap_or("."))?;
    if top.path().exists() { Ok(top) } else { Err(not_found(files, &top)) }
}

/// A glob that matches from the folder searched or from the root, and at any depth if it has no `/`.
pub struct Pattern {
    matcher: GlobMatcher,
    negated: bool,
}

impl Pattern {
    pub fn new(pattern: &str) -> Result<Self, String> {
        let (negated, pattern) = pattern.strip_prefix('!').map_or((false, pattern), |rest| (true, rest));
        let depth = if pattern.trim_end_matches('/').contains('/') { "" } else { "**/" };
        let contents = if pattern.ends_with('/') { "**" } else { "" };
        let glob = GlobBuilder::new(&format!("{depth}{}{contents}", pattern.trim_start_matches("./")))
            .literal_separator(true)
            .build();
        Ok(Self { matcher: glob.map_err(|error| format!("bad glob: {}", error.kind()))?.compile_matcher(), negated })
    }

    pub fn matches(&self, top: &Place, file: &Place) -> bool {
        let from_top = file.within.strip_prefix(&top.within).unwrap_or(&file.within);
        self.negated != [from_top, &file.within, &file.path()].iter().any(|path| self.matcher.is_match(path))
    }
}

/// Says that `missing` does not exist, and names the files that were most likely meant.
pub fn not_found(files: &Files, missing: &Place) -> String {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let wanted = name(&missing.within);
    let deadline = Instant::now() + PATIENCE / 10;
    let mut near: Vec<(f32, String)> = Vec::new();
    if let Some(base) = missing.at(&missing.base) {
        for file in files_under(files, &base).take(MAX_COMPARED).take_while(|_| Instant::now() < deadline) {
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
