//! Records the working tree as it is.
//!
//! Git only lists the files; px reads them. `git add` would convert line endings, which a rewind
//! could not undo, and would run the filters that a planted `.gitattributes` names.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, Metadata};
use std::io::{self, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use git2::{ObjectType, Oid};
use px_proto::{Context, ErrorKind, Result};

use super::disk::{self, RelPath};
use super::git::{Git, fields, records};
use super::listing::{self, Listing, Tracked};
use super::store::{EXECUTABLE, Entry, FILE, LINK, SUBMODULE, Store, unwritable};
use super::{TreeId, Workspace};

/// Files beside the checkpoints: the newest tree, the excluded paths, and a worktree's HEAD as an index.
pub const LATEST: &str = "latest";
pub const EXCLUDED: &str = "excluded";
const INDEX: &str = "tracked";

/// Larger files are streamed.
const SMALL_FILE_BYTES: u64 = 1 << 20;
/// The time that `git add` takes grows with the square of the paths that it is given.
const MAX_MARKED: usize = 2000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Checkpoint {
    pub tree: TreeId,
    /// The paths left out: files that are too large or unreadable, and nested repositories (with a final slash).
    pub skipped: Vec<String>,
}

/// What makes the next checkpoint cheap. After a restart, the first one reads every file.
#[derive(Default)]
pub struct Memory {
    files: HashMap<RelPath, Seen>,
    trees: HashSet<Oid>,
    head: Option<Head>,
}

struct Head {
    /// Blobs that the repository keeps for us.
    blobs: HashSet<Oid>,
    /// New files in the worktree's own index.
    marked: HashSet<RelPath>,
}

#[derive(Clone, Copy)]
struct Seen {
    entry: Entry,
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

impl Workspace {
    /// In a worktree this also repairs `.git`, and marks new files intent-to-add so that `git diff` shows them.
    pub fn checkpoint(&self) -> Result<Checkpoint> {
        self.capture(&mut self.lock()?.memory)
    }

    /// Keeps untracked files and folders out of every later checkpoint and commit.
    pub fn exclude(&self, paths: &[String]) -> Result<()> {
        let _locked = self.lock()?;
        let known = self.recall(EXCLUDED).unwrap_or_default();
        let mut all: BTreeSet<String> = known.split('\0').map(str::to_owned).collect();
        all.extend(paths.iter().map(|path| RelPath::tidy(path).to_string()));
        self.record(EXCLUDED, &Vec::from_iter(all).join("\0"))
    }

    pub(super) fn capture(&self, memory: &mut Memory) -> Result<Checkpoint> {
        let store = self.store()?;
        let mut listing = self.list(memory)?;
        listing.drop_oversized(&self.root);
        let none = HashSet::new();
        let mut scan = Scan {
            root: &self.root,
            store: &store,
            borrowed: memory.head.as_ref().map_or(&none, |head| &head.blobs),
            began: SystemTime::now(),
            folders: HashMap::new(),
            previous: &memory.files,
            files: HashMap::with_capacity(memory.files.len()),
            skipped: listing.skipped,
        };
        listing.tracked.iter().try_for_each(|file| scan.visit(&file.path, Some(file)))?;
        listing.untracked.iter().try_for_each(|path| scan.visit(path, None))?;
        let Scan { files, mut skipped, .. } = scan;

        let mut sorted: Vec<_> = files.iter().map(|(path, seen)| (path.bytes(), seen.entry)).collect();
        sorted.sort_unstable_by_key(|&(path, _)| path);
        let tree = TreeId(store.write_tree(&sorted, &mut memory.trees)?.to_string());
        memory.files = files;
        self.advance(&store, &tree)?;
        if let Some(head) = memory.head.as_mut().filter(|_| !self.in_place())
            && let Err(error) = mark(self.git()?, &mut head.marked, &listing.untracked)
        {
            tracing::warn!(%error, "new files were not marked intent-to-add");
        }
        skipped.sort_unstable();
        Ok(Checkpoint { tree, skipped: skipped.iter().map(RelPath::to_string).collect() })
    }

    pub(super) fn list(&self, memory: &mut Memory) -> Result<Listing> {
        let git = self.git()?;
        if !self.in_place() {
            self.repair_link(git)?;
        }
        if memory.head.is_none() {
            memory.head = Some(self.read_head(git)?);
        }
        // In a worktree's own index, a file once marked would stay after it became ignored or excluded.
        let call = match self.in_place() {
            true => git.call(listing::ARGS),
            false => git.with_index(&self.home.join(INDEX)).call(listing::ARGS).dense(),
        };
        let mut listing = Listing::read(call)?;
        listing.exclude(&self.recall(EXCLUDED).iter().flat_map(|text| text.split('\0')).map(RelPath::new).collect());
        Ok(listing)
    }

    fn read_head(&self, git: &Git) -> Result<Head> {
        let output = match git.commit_of("HEAD")? {
            Some(head) => git.call(&["ls-tree", "-r", "-z", head.as_str()]).bytes()?,
            None => Vec::new(),
        };
        let committed = || records(&output).filter_map(fields::<3>);
        let mut marked = HashSet::new();
        if !self.in_place() {
            self.clear_stale_locks(git);
            for leftover in [INDEX, &format!("{INDEX}.lock")] {
                disk::remove_all(&self.home.join(leftover)).map_err(unwritable)?;
            }
            git.with_index(&self.home.join(INDEX)).load("HEAD")?;
            marked.extend(records(&git.call(&["ls-files", "-z"]).bytes()?).map(RelPath::new));
            for (_, path) in committed() {
                marked.remove(&path);
            }
            marked.shrink_to_fit();
        }
        // git2 takes the repository's path as text.
        let reachable = self.repo.common.to_str().is_some();
        let blobs = committed().filter(|_| reachable).filter_map(|([_, _, id], _)| Oid::from_str(id).ok()).collect();
        Ok(Head { blobs, marked })
    }

    fn advance(&self, store: &Store, tree: &TreeId) -> Result<()> {
        match self.recall(LATEST).map(TreeId) {
            Some(latest) if latest == *tree => return Ok(()),
            Some(latest) => store
                .own_what_changed(&latest, tree)
                .unwrap_or_else(|error| tracing::warn!(%error, "old files stay borrowed from the repository")),
            None => {}
        }
        self.record(LATEST, tree.as_str())
    }
}

impl Memory {
    /// To be called when a worktree's HEAD has moved.
    pub fn forget_head(&mut self) {
        self.head = None;
    }
}

/// Makes `new` the files that are intent-to-add. It starts no process if they already are.
fn mark(git: &Git, marked: &mut HashSet<RelPath>, new: &[RelPath]) -> Result<()> {
    let wanted: HashSet<RelPath> = new.iter().take(MAX_MARKED).cloned().collect();
    if !marked.is_subset(&wanted) {
        let call = git.call(&["update-index", "--force-remove", "-z", "--stdin"]);
        call.attributes_of("HEAD").paths(marked.difference(&wanted)).run()?;
    }
    if !wanted.is_subset(marked) {
        let call = git.call(&["add", "--intent-to-add", "--force", "--sparse"]);
        call.attributes_of("HEAD").pathspecs(wanted.difference(marked)).run()?;
    }
    *marked = wanted;
    Ok(())
}

/// One pass over the listed files.
struct Scan<'a> {
    root: &'a Path,
    store: &'a Store,
    borrowed: &'a HashSet<Oid>,
    began: SystemTime,
    /// Whether each is a real folder, as opposed to a link that could lead anywhere.
    folders: HashMap<&'a [u8], bool>,
    previous: &'a HashMap<RelPath, Seen>,
    files: HashMap<RelPath, Seen>,
    skipped: Vec<RelPath>,
}

impl<'a> Scan<'a> {
    fn visit(&mut self, path: &'a RelPath, tracked: Option<&Tracked>) -> Result<()> {
        let root = self.root;
        if !path
            .folders()
            .all(|dir| *self.folders.entry(dir).or_insert_with(|| disk::is_folder(&disk::join(root, dir))))
        {
            return Ok(());
        }
        let previous = self.previous.get(path).copied();
        let indexed = tracked.and_then(|file| Some(Entry { id: file.id?, mode: file.mode }));
        let seen = match self.look(&root.join(path.as_path()), previous, indexed)? {
            Ok(seen) => seen,
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            // It must not look deleted.
            Err(_) => {
                self.skipped.push(path.clone());
                previous.map(|seen| seen.entry).or(indexed).map(|entry| Seen { entry, stamp: None })
            }
        };
        self.files.extend(seen.map(|seen| (path.clone(), seen)));
        Ok(())
    }

    /// The outer error is the store's and ends the checkpoint. The inner one is this file's.
    fn look(&self, path: &Path, previous: Option<Seen>, indexed: Option<Entry>) -> Result<io::Result<Option<Seen>>> {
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
        } else {
            disk::open(path).map(|file| self.keep_large(path, &file, metadata.len(), indexed))
        };
        let stamp = Some(stamp).filter(|stamp| stamp.is_settled(self.began));
        match id {
            Ok(id) => Ok(Ok(Some(Seen { entry: Entry { id: id?, mode }, stamp }))),
            Err(error) => Ok(Err(error)),
        }
    }

    fn keep(&self, bytes: &[u8]) -> Result<Oid> {
        let id = Oid::hash_object(ObjectType::Blob, bytes).map_err(unwritable)?;
        if self.borrowed.contains(&id) { Ok(id) } else { self.store.write(bytes) }
    }

    fn keep_large(&self, path: &Path, mut file: &fs::File, size: u64, indexed: Option<Entry>) -> Result<Oid> {
        if let Some(id) = indexed.map(|entry| entry.id).filter(|id| self.borrowed.contains(id))
            && (self.store.points_to(id, file) || Oid::hash_file(ObjectType::Blob, path).ok() == Some(id))
        {
            return Ok(id);
        }
        file.rewind().context(ErrorKind::Storage, format!("cannot read {}", path.display()))?;
        self.store.write_stream(file, size)
    }
}

fn read_small(path: &Path, metadata: &Metadata) -> io::Result<Vec<u8>> {
    if metadata.is_symlink() {
        return Ok(fs::read_link(path)?.as_os_str().as_bytes().to_vec());
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    disk::open(path)?.take(SMALL_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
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
