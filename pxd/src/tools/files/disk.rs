//! Reads and writes at a [`Place`] without following any symlink.
//!
//! The daemon is not sandboxed, and a background command could put a link in the way after the path
//! was checked. So each folder is opened from the one above it.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, fchown};

use nix::errno::Errno;
use nix::fcntl::{OFlag, openat, renameat};
use nix::sys::stat::{Mode, mkdirat};
use nix::unistd::{UnlinkatFlags, unlinkat};

use super::place::Place;

pub const MAX_FILE_BYTES: u64 = 32 << 20;
/// Without O_NONBLOCK, opening a FIFO would wait for a writer.
const CAUTIOUS: OFlag = OFlag::O_NOFOLLOW.union(OFlag::O_CLOEXEC).union(OFlag::O_NONBLOCK).union(OFlag::O_NOCTTY);

pub fn read(place: &Place) -> io::Result<Vec<u8>> {
    let (folder, name) = parent(place, false)?;
    let file = open_regular(&folder, name)?;
    let size = file.metadata()?.len();
    let mut bytes = Vec::new();
    if size <= MAX_FILE_BYTES {
        bytes.reserve(size as usize + 1);
        file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    }
    if size.max(bytes.len() as u64) > MAX_FILE_BYTES {
        let advice = format!("it is over {} MB; use bash (head, tail, sed, grep)", MAX_FILE_BYTES >> 20);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, advice));
    }
    Ok(bytes)
}

/// Replaces the file in one step, keeping its mode, or creates it and the folders above it.
pub fn write(place: &Place, bytes: &[u8]) -> Result<(), String> {
    replace(place, bytes).map_err(|error| format!("cannot write {}: {error}", place.name))
}

fn replace(place: &Place, bytes: &[u8]) -> io::Result<()> {
    let (folder, name) = parent(place, true)?;
    let old = match open_regular(&folder, name) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        file => Some(file?.metadata()?),
    };
    let draft = format!(".px-{:016x}.tmp", fastrand::u64(..));
    let mode = Mode::from_bits_truncate(if old.is_some() { 0o600 } else { 0o666 });
    let mut file =
        File::from(openat(&folder, draft.as_str(), CAUTIOUS | OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL, mode)?);
    let written = file.write_all(bytes).and_then(|()| {
        if let Some(old) = old {
            // Only root may give a file away, and for anyone else it is usually theirs already.
            _ = fchown(&file, Some(old.uid()), Some(old.gid()));
            file.set_permissions(old.permissions())?;
        }
        Ok(renameat(&folder, draft.as_str(), &folder, name)?)
    });
    written.inspect_err(|_| _ = unlinkat(&folder, draft.as_str(), UnlinkatFlags::NoRemoveDir))
}

fn parent(place: &Place, create: bool) -> io::Result<(OwnedFd, &OsStr)> {
    let mut parts = place.within.iter();
    let Some(name) = parts.next_back() else {
        // A readable path can be a single file, which is then its own base.
        let (above, name) = place.base.parent().zip(place.base.file_name()).ok_or(io::ErrorKind::IsADirectory)?;
        return Ok((File::open(above)?.into(), name));
    };
    let mut folder = OwnedFd::from(File::open(&place.base)?);
    for part in parts {
        let enter = || openat(&folder, part, CAUTIOUS | OFlag::O_DIRECTORY, Mode::empty());
        folder = match enter() {
            Err(Errno::ENOENT) if create => {
                mkdirat(&folder, part, Mode::from_bits_truncate(0o777)).and_then(|()| enter())?
            }
            entered => entered?,
        };
    }
    Ok((folder, name))
}

fn open_regular(folder: &OwnedFd, name: &OsStr) -> io::Result<File> {
    let file = File::from(openat(folder, name, CAUTIOUS, Mode::empty())?);
    match file.metadata()?.file_type() {
        kind if kind.is_file() => Ok(file),
        kind if kind.is_dir() => {
            Err(io::Error::new(io::ErrorKind::IsADirectory, "it is a folder; glob lists its files"))
        }
        _ => Err(io::Error::other("it is not a regular file")),
    }
}
