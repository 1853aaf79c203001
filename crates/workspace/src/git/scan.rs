//! Reads the files that have changed since the last checkpoint into the store.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::io::{self, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use git2::{ObjectType, Oid};
use px_proto::{Context, ErrorKind, Result};

use super::disk::{self, RelPath};
use super::listing::{Listing, Tracked};
use super::objects::{EXECUTABLE, FILE, LINK, ObjectStore, SUBMODULE, TreeEntry, unwritable};
use px_base::fs::is_folder;

/// Larger files are streamed, and if untracked come out of an allowance.
const SMALL_FILE_BYTES: u64 = 1 << 20;

/// One pass over a working tree.
pub struct Scan<'a> {
    pub root: &'a Path,
    pub store: &'a ObjectStore,
    /// Blobs that the repository keeps for us.
    pub borrowed: &'a HashSet<Oid>,
    pub previous: &'a HashMap<RelPath, Seen>,
    /// The bytes that may still go to large untracked files.
    pub allowance: u64,
}

pub struct Scanned {
    pub files: HashMap<RelPath, Seen>,
    pub skipped: Vec<RelPath>,
    pub allowance: u64,
}

#[derive(Clone, Copy)]
pub struct Seen {
    pub entry: TreeEntry,
    /// None if the file could have changed again without its stamp changing.
    stamp: Option<Stamp>,
}

/// Programs can set a file's modification time, but not its change time.
#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    changed: (i64, i64),
    modified: (i64, i64),
    inode: u64,
    size: u64,
}

impl Scan<'_> {
    pub fn run(mut self, listing: &Listing) -> Result<Scanned> {
        let (mut files, mut skipped) = (HashMap::with_capacity(self.previous.len()), listing.skipped.clone());
        // A link in place of a folder could lead anywhere.
        let mut is_real = HashMap::new();
        let tracked = listing.tracked.iter().map(|file| (&file.path, Some(file)));
        for (path, tracked) in tracked.chain(listing.untracked.iter().map(|path| (path, None))) {
            let real = |dir| *is_real.entry(dir).or_insert_with(|| is_folder(&disk::join(self.root, dir)));
            if !path.folders().all(real) {
                continue;
            }
            let previous = self.previous.get(path).copied();
            let seen = match self.look(&self.root.join(path.as_path()), previous, tracked)? {
                Ok(seen) => seen,
                Err(error) if error.kind() == io::ErrorKind::NotFound => None,
                // It must not look deleted.
                Err(_) => {
                    skipped.push(path.clone());
                    previous.map(|seen| seen.entry).or(indexed(tracked)).map(|entry| Seen { entry, stamp: None })
                }
            };
            files.extend(seen.map(|seen| (path.clone(), seen)));
        }
        skipped.sort_unstable();
        Ok(Scanned { files, skipped, allowance: self.allowance })
    }

    /// The outer error is the store's and ends the checkpoint. The inner one is this file's.
    fn look(
        &mut self,
        path: &Path,
        previous: Option<Seen>,
        tracked: Option<&Tracked>,
    ) -> Result<io::Result<Option<Seen>>> {
        let (now, indexed) = (SystemTime::now(), indexed(tracked));
        let metadata = match fs::symlink_metadata(path) {
            Ok(metadata) => metadata,
            Err(error) => return Ok(Err(error)),
        };
        if !metadata.is_file() && !metadata.is_symlink() {
            return Ok(Ok(indexed.filter(|entry| entry.mode == SUBMODULE).map(|entry| Seen { entry, stamp: None })));
        }
        let stamp = Stamp::of(&metadata);
        if previous.is_some_and(|seen| seen.stamp == Some(stamp)) {
            return Ok(Ok(previous));
        }
        let mode = match metadata.mode() & 0o100 {
            _ if metadata.is_symlink() => LINK,
            0 => FILE,
            _ => EXECUTABLE,
        };
        let id = if metadata.len() <= SMALL_FILE_BYTES {
            read_small(path, &metadata).map(|bytes| self.keep(&bytes))
        } else if tracked.is_none() && metadata.len() > self.allowance {
            Err(io::ErrorKind::QuotaExceeded.into())
        } else {
            self.allowance -= if tracked.is_none() { metadata.len() } else { 0 };
            disk::open(path).map(|file| self.keep_large(path, &file, metadata.len(), indexed))
        };
        let stamp = Some(stamp).filter(|stamp| stamp.is_settled(now));
        match id {
            Ok(id) => Ok(Ok(Some(Seen { entry: TreeEntry { id: id?, mode }, stamp }))),
            Err(error) => Ok(Err(error)),
        }
    }

    fn keep(&self, bytes: &[u8]) -> Result<Oid> {
        let id = Oid::hash_object(ObjectType::Blob, bytes).map_err(unwritable)?;
        if self.borrowed.contains(&id) { Ok(id) } else { self.store.write(bytes) }
    }

    fn keep_large(&self, path: &Path, mut file: &fs::File, size: u64, indexed: Option<TreeEntry>) -> Result<Oid> {
        if let Some(id) = indexed.map(|entry| entry.id).filter(|id| self.borrowed.contains(id))
            && (self.store.points_to(id, file) || Oid::hash_file(ObjectType::Blob, path).ok() == Some(id))
        {
            return Ok(id);
        }
        file.rewind().context(ErrorKind::Storage, format!("cannot read {}", path.display()))?;
        self.store.write_stream(file, size)
    }
}

fn indexed(tracked: Option<&Tracked>) -> Option<TreeEntry> {
    tracked.and_then(|file| Some(TreeEntry { id: file.id?, mode: file.mode }))
}

fn read_small(path: &Path, metadata: &Metadata) -> io::Result<Vec<u8>> {
    if metadata.is_symlink() {
        return Ok(fs::read_link(path)?.as_os_str().as_bytes().to_vec());
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    disk::open(path)?.take(SMALL_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl Seen {
    /// Whether the file at `path` is still the one that was seen.
    pub fn is_still(&self, path: &Path) -> bool {
        let Ok(metadata) = fs::symlink_metadata(path) else { return false };
        // A large file may be stored as an LFS pointer, and reading it again would take long.
        let same_bytes = || {
            let id = read_small(path, &metadata).ok().and_then(|bytes| Oid::hash_object(ObjectType::Blob, &bytes).ok());
            metadata.len() > SMALL_FILE_BYTES || id == Some(self.entry.id)
        };
        self.stamp.map_or_else(same_bytes, |stamp| stamp == Stamp::of(&metadata))
    }
}

impl Stamp {
    fn of(file: &Metadata) -> Self {
        let (changed, modified) = ((file.ctime(), file.ctime_nsec()), (file.mtime(), file.mtime_nsec()));
        Self { changed, modified, inode: file.ino(), size: file.len() }
    }

    /// Whether the file system's clock had moved on by `now`, so that another write would show.
    fn is_settled(&self, now: SystemTime) -> bool {
        let (seconds, nanos) = self.changed;
        let tick = if nanos == 0 { Duration::from_secs(2) } else { Duration::from_millis(50) };
        let changed = Duration::from_secs(seconds.unsigned_abs()) + Duration::from_nanos(nanos.unsigned_abs());
        now.duration_since(UNIX_EPOCH).is_ok_and(|now| changed + tick < now)
    }
}
