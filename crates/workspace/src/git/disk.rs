//! Paths inside a working tree, and writes to them that never follow a link out of it.

use std::borrow::Borrow;
use std::ffi::OsStr;
use std::fmt;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use nix::fcntl::OFlag;

use px_base::fs::{is_folder, remove_all};

/// A path from the root of a working tree. It need not be UTF-8, and sorts as git sorts.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RelPath(Box<[u8]>);

impl RelPath {
    pub fn new(bytes: impl AsRef<[u8]>) -> Self {
        Self(bytes.as_ref().into())
    }

    /// Takes `./build/` for `build`.
    pub fn tidy(text: &str) -> Self {
        Self::new(text.split('/').filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/"))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn as_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }

    pub fn name(&self) -> &[u8] {
        self.0.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
    }

    /// The folders above it, outermost first.
    pub fn folders(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.0.iter().enumerate().filter(|&(_, &byte)| byte == b'/').map(|(at, _)| &self.0[..at])
    }

    /// The folders above it, then itself.
    pub fn lineage(&self) -> impl Iterator<Item = &[u8]> {
        self.folders().chain([self.bytes()])
    }
}

impl Borrow<[u8]> for RelPath {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for RelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.0))
    }
}

pub fn join(root: &Path, path: &[u8]) -> PathBuf {
    root.join(OsStr::from_bytes(path))
}

/// `path` without links, as far as it exists.
pub fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real(parent).join(name),
        _ => path.into(),
    })
}

/// Neither follows a link nor waits on a pipe that has just taken the file's place.
pub fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags((OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK).bits()).open(path)
}

/// Replaces whatever is at `path`, atomically. A file that is there keeps its other permissions.
pub fn write(root: &Path, path: &RelPath, content: &mut dyn Read, executable: bool) -> io::Result<()> {
    let (target, old) = make_way(root, path)?;
    let mode = Permissions::from_mode(if executable { 0o777 } else { 0o666 });
    let mut draft = drafts().permissions(mode).tempfile_in(target.parent().unwrap_or(root))?;
    let size = io::copy(content, &mut draft)?;
    if let Some(old) = old.filter(Metadata::is_file) {
        let mode = match (old.mode() & 0o7777, executable) {
            (mode, true) if mode & 0o100 == 0 => mode | (mode & 0o444) >> 2,
            (mode, false) if mode & 0o100 != 0 => mode & !0o111,
            (mode, _) => mode,
        };
        draft.as_file().set_permissions(Permissions::from_mode(mode))?;
        // Python's bytecode cache takes the same size and the same second for the same source.
        if old.len() == size && (0..60).contains(&(old.mtime() - draft.as_file().metadata()?.mtime())) {
            draft.as_file().set_modified(UNIX_EPOCH + Duration::from_secs(old.mtime().unsigned_abs() + 1))?;
        }
    }
    draft.persist(target)?;
    Ok(())
}

pub fn link(root: &Path, path: &RelPath, destination: &[u8]) -> io::Result<()> {
    let (target, _) = make_way(root, path)?;
    let make = |draft: &Path| symlink(OsStr::from_bytes(destination), draft);
    Ok(drafts().make_in(target.parent().unwrap_or(root), make)?.persist(target)?)
}

/// Deletes a file, and the folders that this leaves empty.
pub fn delete(root: &Path, path: &RelPath) -> io::Result<()> {
    if !path.folders().all(|folder| is_folder(&join(root, folder))) {
        return Ok(());
    }
    match fs::remove_file(root.join(path.as_path())) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    let _stopped_at_one_in_use = path.folders().rev().try_for_each(|folder| fs::remove_dir(join(root, folder)));
    Ok(())
}

/// Whether a file at `path` would displace another, apart from those that are `leaving`.
pub fn is_obstructed(root: &Path, path: &RelPath, leaving: &dyn Fn(&[u8]) -> bool) -> bool {
    for part in path.lineage() {
        match fs::symlink_metadata(join(root, part)) {
            Ok(metadata) if metadata.is_dir() => {}
            Ok(_) => return !leaving(part),
            Err(_) => return false,
        }
    }
    let inside = |entry: fs::DirEntry| RelPath::new([path.bytes(), entry.file_name().as_bytes()].join(&b'/'));
    fs::read_dir(root.join(path.as_path()))
        .map_or(true, |entries| entries.flatten().any(|entry| is_obstructed(root, &inside(entry), leaving)))
}

fn drafts() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".px-");
    builder
}

/// Makes real folders down to `path`, and says what is there now.
fn make_way(root: &Path, path: &RelPath) -> io::Result<(PathBuf, Option<Metadata>)> {
    for folder in path.folders().map(|folder| join(root, folder)).filter(|folder| !is_folder(folder)) {
        remove_all(&folder).map_err(io::Error::other)?;
        fs::create_dir(&folder)?;
    }
    let target = root.join(path.as_path());
    let old = fs::symlink_metadata(&target).ok();
    if old.as_ref().is_some_and(Metadata::is_dir) {
        remove_all(&target).map_err(io::Error::other)?;
    }
    Ok((target, old))
}

/// Names for an error's detail, one a line.
pub fn name_some(names: impl IntoIterator<Item = impl fmt::Display>) -> String {
    const SHOWN: usize = 20;
    let mut names = names.into_iter();
    let mut lines: Vec<String> = names.by_ref().take(SHOWN).map(|name| name.to_string()).collect();
    lines.extend(Some(names.count()).filter(|&rest| rest > 0).map(|rest| format!("and {rest} more")));
    lines.join("\n")
}
