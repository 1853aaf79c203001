//! Writes and deletes that the standard library leaves half done.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use px_proto::{Context, ErrorKind, Result};

/// Replaces a file whole or not at all. Only its owner can read the new one.
pub fn write_atomically(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    replace(path, content.as_ref(), false)
}

/// Does the same, and returns once the content would survive a power cut.
pub fn write_durably(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    replace(path, content.as_ref(), true)
}

fn replace(path: &Path, content: &[u8], durable: bool) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    private_folder(folder)?;
    let write = || -> io::Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(content)?;
        if durable {
            draft.as_file().sync_all()?;
        }
        Ok(draft.persist(path).map(drop)?)
    };
    write().context(ErrorKind::Storage, format!("cannot write {}", path.display()))
}

/// Creates a folder, and those above it, for its owner alone.
pub fn private_folder(path: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.context(ErrorKind::Storage, format!("cannot create {}", path.display()))
}

/// Deletes whatever is at `path`, also read-only folders such as Go's module cache. It follows no link.
pub fn remove_all(path: &Path) -> Result<()> {
    force_remove(path).context(ErrorKind::Storage, format!("cannot delete {}", path.display()))
}

fn force_remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            fs::set_permissions(path, Permissions::from_mode(0o700))?;
            fs::read_dir(path)?.try_for_each(|entry| force_remove(&entry?.path()))?;
            fs::remove_dir(path)
        }),
        _ => fs::remove_file(path),
    }
}

/// Whether `path` is a folder, and not a link to one.
pub fn is_folder(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_dir())
}

/// What is in a folder, in name order. Empty if the folder cannot be read.
pub fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut paths: Vec<PathBuf> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    // As paths, they would be compared part by part.
    paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    paths.into_iter()
}

/// Where `relative` leads from the folder that holds `file`, going by the names alone.
pub fn beside(file: &Path, relative: &Path) -> PathBuf {
    let mut path = PathBuf::new();
    for part in file.parent().unwrap_or(file).join(relative).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(path.pop()),
            part => path.push(part),
        }
    }
    path
}

/// Empty if the path has no name that is text.
pub fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
