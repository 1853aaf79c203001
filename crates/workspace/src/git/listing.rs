//! Which files in a working tree count as work.

use std::collections::HashSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use git2::{FileMode, Oid};
use px_proto::Result;

use super::command::{GitCommand, fields, records};
use super::disk::{self, RelPath};
use px_ecosystems::tool_folders;

/// Lists the index and the untracked files. It reads no file's content, and so runs no filter.
pub const ARGS: &[&str] = &["ls-files", "-z", "-t", "--stage", "--others", "--exclude-standard"];

pub const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_UNTRACKED_BYTES: u64 = 256 << 20;
const MAX_UNTRACKED_FILES: usize = 50_000;

#[derive(Default)]
pub struct Listing {
    /// Sorted by path.
    pub tracked: Arc<[Tracked]>,
    pub untracked: Vec<RelPath>,
    /// What may be work but is left out. A folder ends in a slash.
    pub skipped: Vec<RelPath>,
}

pub struct Tracked {
    pub path: RelPath,
    /// None where the repository's ids are not SHA-1.
    pub id: Option<Oid>,
    pub mode: u32,
}

impl Tracked {
    /// From the words that git prints for a file.
    pub fn parse(path: RelPath, mode: &str, id: &str) -> Self {
        Self { path, id: Oid::from_str(id).ok(), mode: u32::from_str_radix(mode, 8).unwrap_or_default() }
    }

    fn is_submodule(&self) -> bool {
        self.mode == u32::from(FileMode::Commit)
    }
}

impl Listing {
    /// `call` is git with [`ARGS`]. What tools leave behind is not listed, whether or not it is ignored.
    pub fn read(call: GitCommand) -> Result<Self> {
        let call = tool_folders::ignore_patterns().fold(call, |call, pattern| call.arg(format!("--exclude={pattern}")));
        let (mut listing, mut tracked) = (Self::default(), Vec::new());
        for record in records(&call.bytes()?) {
            if let Some(path) = record.strip_prefix(b"? ") {
                listing.untracked.push(RelPath::new(path));
            } else if let Some(([_, mode, id, _], path)) = fields(record) {
                tracked.push(Tracked::parse(path, mode, id));
            }
        }
        // A file with a conflict is listed once for each side.
        tracked.dedup_by(|a, b| a.path == b.path);
        listing.tracked = tracked.into();
        listing.drop_marked_folders();
        // Git lists a nested repository as a folder, and does not look inside.
        listing.skipped = listing.untracked.extract_if(.., |path| path.bytes().ends_with(b"/")).collect();
        Ok(listing)
    }

    /// Lists a working tree with no process. None if it holds anything new, as only git can say whether that is ignored.
    pub fn without_git(root: &Path, tracked: &Arc<[Tracked]>, excluded: &HashSet<RelPath>) -> Option<Self> {
        let first_from = |path: &[u8]| tracked.get(tracked.partition_point(|file| file.path.bytes() < path));
        let mut folders = vec![Vec::new()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(disk::join(root, &folder)).ok()? {
                let entry = entry.ok()?;
                let is_folder = entry.file_type().ok()?.is_dir();
                let path = RelPath::new([&folder, entry.file_name().as_bytes()].concat());
                if first_from(path.bytes()).is_some_and(|file| file.path == path && file.is_submodule() == is_folder) {
                    continue;
                }
                let prefix = [path.bytes(), b"/"].concat();
                if is_folder && first_from(&prefix).is_some_and(|file| file.path.bytes().starts_with(&prefix)) {
                    folders.push(prefix);
                } else if !is_junk(&path, is_folder) && !path.lineage().any(|part| excluded.contains(part)) {
                    return None;
                }
            }
        }
        Some(Self { tracked: tracked.clone(), ..Self::default() })
    }

    /// Drops untracked paths that are in `excluded`, or below one that is.
    pub fn exclude(&mut self, excluded: &HashSet<RelPath>) {
        if !excluded.is_empty() {
            self.untracked.retain(|path| !path.lineage().any(|part| excluded.contains(part)));
            self.skipped.retain(|path| !path.lineage().any(|part| excluded.contains(part)));
        }
    }

    /// Skips the largest untracked files until the rest fit the limits.
    pub fn drop_oversized(&mut self, root: &Path) {
        let size = |path: &RelPath| fs::symlink_metadata(root.join(path.as_path())).map_or(0, |file| file.len());
        let mut sized: Vec<(u64, RelPath)> = self.untracked.drain(..).map(|path| (size(&path), path)).collect();
        sized.sort_unstable();
        let mut total = 0u64;
        for (size, path) in sized {
            total = total.saturating_add(size);
            let fits =
                size <= MAX_FILE_BYTES && total <= MAX_UNTRACKED_BYTES && self.untracked.len() < MAX_UNTRACKED_FILES;
            if fits { &mut self.untracked } else { &mut self.skipped }.push(path);
        }
    }

    /// A marker counts for nothing in a folder with tracked files, or it could hide new source.
    fn drop_marked_folders(&mut self) {
        let markers =
            self.untracked.iter().filter(|path| tool_folders::markers().any(|name| name.as_bytes() == path.name()));
        let mut marked: HashSet<RelPath> =
            markers.filter_map(|path| path.folders().next_back()).map(RelPath::new).collect();
        if !marked.is_empty() {
            for folder in self.tracked.iter().flat_map(|file| file.path.folders()) {
                marked.remove(folder);
            }
            self.exclude(&marked);
        }
    }
}

/// Whether git leaves it out whatever the project's rules say.
pub fn is_junk(path: &RelPath, is_folder: bool) -> bool {
    path.bytes() == b".git" || tool_folders::is_ignored(path.name(), is_folder)
}
