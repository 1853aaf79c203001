//! File work that verify's parts share.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use px_proto::{Context, ErrorKind, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

pub use px_base::fs::{children, file_name as name};
use px_base::fs::{remove_all, write_atomically};

pub fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// The folders that hold these files, the root's empty name among them.
pub fn folders(files: &BTreeSet<String>) -> BTreeSet<&str> {
    files.iter().flat_map(|file| file.match_indices('/').map(|(at, _)| &file[..at])).chain([""]).collect()
}

/// What is under `root` and not among `files`, each by its topmost path.
pub fn extra_paths(root: &Path, files: &BTreeSet<String>) -> BTreeSet<String> {
    let folders = folders(files);
    let inside = folders.iter().filter(|folder| is_plain(root, folder)).flat_map(|folder| children(&root.join(folder)));
    let paths = inside.filter_map(|path| Some(path.strip_prefix(root).ok()?.to_str()?.to_owned()));
    paths.filter(|path| path != ".git" && !files.contains(path) && !folders.contains(path.as_str())).collect()
}

/// Whether `folder` is reached from `root` through no link. px works outside the sandbox, and must not be led out.
pub fn is_plain(root: &Path, folder: impl AsRef<Path>) -> bool {
    folder.as_ref().ancestors().all(|part| part.as_os_str().is_empty() || !root.join(part).is_symlink())
}

/// The paths under `root` that `pattern` matches, relative to it.
pub fn matching(root: &Path, pattern: &str) -> Vec<String> {
    let is_pattern = |part: &str| part.contains(['*', '?', '[', '{']);
    if !is_pattern(pattern) {
        return exists(&root.join(pattern)).then(|| pattern.to_owned()).into_iter().collect();
    }
    let Ok(glob) = globset::GlobBuilder::new(pattern).literal_separator(true).build() else { return Vec::new() };
    let (glob, start) = (glob.compile_matcher(), pattern.split('/').take_while(|part| !is_pattern(part)));
    let depth = (!pattern.contains("**")).then(|| pattern.split('/').count() - start.clone().count());
    let mut walk = ignore::WalkBuilder::new(root.join(start.collect::<PathBuf>()));
    walk.standard_filters(false).max_depth(depth).filter_entry(|entry| entry.file_name() != ".git");
    let paths =
        walk.build().flatten().filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_str()?.to_owned()));
    paths.filter(|path| glob.is_match(path)).collect()
}

/// Changes when anything under `path` is written, added or removed.
pub fn stamp(path: &Path) -> String {
    fn add(path: &Path, hash: &mut Sha256) {
        let Ok(meta) = path.symlink_metadata() else { return };
        hash.update(path.as_os_str().as_bytes());
        if meta.is_dir() {
            // Tools write these as they run, which says nothing about the code.
            let is_scratch = |name: &str| name == ".git" || px_ecosystems::tool_folders::is_scratch(name);
            children(path).filter(|child| !is_scratch(name(child))).for_each(|child| add(&child, hash));
        } else {
            [meta.size() as i64, meta.ctime(), meta.ctime_nsec()].iter().for_each(|n| hash.update(n.to_le_bytes()));
        }
    }
    let mut hash = Sha256::new();
    add(path, &mut hash);
    hex(&hash.finalize())
}

pub fn digest(value: &impl Serialize) -> String {
    hash(&serde_json::to_vec(value).unwrap_or_default())
}

pub fn hash(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

fn hex(bytes: &[u8]) -> String {
    hex::encode(&bytes[..16])
}

pub fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|meta| meta.modified()).ok()
}

/// Makes the file newer than any build. One that is gone needs no new time.
pub fn touch(path: &Path) {
    let now = TimeSpec::UTIME_NOW;
    utimensat(AT_FDCWD, path, &now, &now, UtimensatFlags::NoFollowSymlink).ok();
}

/// The bytes of a regular file of up to 64 MB, which is room for any lock file.
pub fn read_manifest(path: &Path) -> Option<Vec<u8>> {
    path.metadata().ok().filter(|meta| meta.is_file() && meta.len() <= 64 << 20).and_then(|_| fs::read(path).ok())
}

pub fn make_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

pub fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_reader(io::BufReader::new(File::open(path).ok()?)).ok()
}

/// Whole or not at all.
pub fn save(path: &Path, value: &impl Serialize) -> Result<()> {
    write_atomically(path, serde_json::to_vec(value).context(ErrorKind::Other, "a value is not JSON")?)
}

/// Removes all but the `keep` newest entries of a cache.
pub fn prune(folder: &Path, keep: usize) {
    let mut entries: Vec<PathBuf> = children(folder).collect();
    entries.sort_by_cached_key(|path| std::cmp::Reverse(modified(path)));
    entries.iter().skip(keep).for_each(|old| drop(remove_all(old)));
}
