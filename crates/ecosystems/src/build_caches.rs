//! Build folders stay between runs, as their tools check them against the sources. No tool checks them against an
//! edit, so what was written there outside a judged run has to be made again.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::ALL;
use px_base::fs::{children, is_folder};

pub struct BuildCache {
    /// Whether a folder is one.
    pub is_at: fn(&Path) -> bool,
    /// What to delete in `folder` so that the tool makes the `written` files again. All paths are from `folder`.
    pub to_redo: fn(folder: &Path, written: &[PathBuf]) -> Vec<PathBuf>,
}

pub fn is_build_cache(path: &Path) -> bool {
    kind_of(path).is_some()
}

/// What to delete in a build cache so that nothing written there after `since` can sway a run. Links are not followed.
pub fn altered_build_parts(folder: &Path, since: SystemTime) -> Vec<PathBuf> {
    let Some(kind) = kind_of(folder) else { return Vec::new() };
    let written = written_since(folder, since);
    if written.is_empty() {
        return Vec::new();
    }
    let mut parts: Vec<PathBuf> = (kind.to_redo)(folder, &written).iter().map(|part| folder.join(part)).collect();
    parts.retain(|part| part.ancestors().skip(1).take_while(|above| above.starts_with(folder)).all(is_folder));
    parts.sort();
    parts.dedup();
    parts
}

/// For a cache that is cheap to make again.
pub fn everything(folder: &Path, _written: &[PathBuf]) -> Vec<PathBuf> {
    children(folder).filter_map(|child| child.file_name().map(PathBuf::from)).collect()
}

fn kind_of(path: &Path) -> Option<&'static BuildCache> {
    if !is_folder(path) {
        return None;
    }
    ALL.iter().flat_map(|ecosystem| ecosystem.build_caches).find(|kind| (kind.is_at)(path))
}

/// The time of the last change to a file's status, which `touch` cannot set back.
pub fn changed_at(file: &Path) -> SystemTime {
    let since_epoch = |metadata: Metadata| Duration::new(metadata.ctime() as u64, metadata.ctime_nsec() as u32);
    UNIX_EPOCH + file.symlink_metadata().map(since_epoch).unwrap_or_default()
}

fn written_since(top: &Path, since: SystemTime) -> Vec<PathBuf> {
    let mut written = Vec::new();
    let mut pending: Vec<PathBuf> = children(top).collect();
    while let Some(path) = pending.pop() {
        if is_folder(&path) {
            pending.extend(children(&path));
        } else if changed_at(&path) > since {
            written.extend(path.strip_prefix(top).map(Path::to_owned));
        }
    }
    written
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// What goes in a folder of these files, if all of them are new.
    fn redone(name: &str, files: &[(&str, &str)]) -> Vec<String> {
        let top = tempfile::tempdir().unwrap();
        let folder = top.path().join(name);
        for (path, text) in files {
            fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
            fs::write(folder.join(path), text).unwrap();
        }
        assert!(altered_build_parts(&folder, SystemTime::now() + Duration::from_secs(60)).is_empty());
        let parts = altered_build_parts(&folder, UNIX_EPOCH);
        parts.iter().map(|part| part.strip_prefix(&folder).unwrap().display().to_string()).collect()
    }

    #[test]
    fn cargo_keeps_only_what_a_later_fingerprint_vouches_for() {
        let files = [
            "debug/build/a-1/out/x.rs",
            "debug/deps/libb-3.rlib",
            "debug/deps/libc-2.rlib",
            "debug/.fingerprint/c-2/x",
            "debug/incremental/x",
        ];
        let expected = ["debug/.fingerprint/a-1", "debug/build/a-1", "debug/deps/libb-3.rlib"];
        assert_eq!(redone("target", &files.map(|path| (path, ""))), expected);
    }

    #[test]
    fn cmake_loses_the_edited_files_or_with_fetched_sources_everything() {
        assert_eq!(redone("cmake-build-px", &[("CMakeCache.txt", ""), ("a/a.o", "")]), ["CMakeCache.txt", "a/a.o"]);
        assert_eq!(
            redone("cmake-build-px", &[("CMakeCache.txt", ""), ("_deps/b-src/b.h", "")]),
            ["CMakeCache.txt", "_deps"]
        );
    }

    #[test]
    fn tox_loses_an_environment_unless_only_the_project_was_installed_again() {
        let files = [
            ("edited/lib/python3/site-packages/pytest/main.py", ""),
            ("run/log/1.log", ""),
            ("run/lib/python3/site-packages/calc.py", ""),
            ("run/lib/python3/site-packages/calc-1.dist-info/direct_url.json", ""),
            ("run/lib/python3/site-packages/calc-1.dist-info/RECORD", "calc.py,,\n"),
        ];
        assert_eq!(redone(".tox", &files), ["edited"]);
    }
}
