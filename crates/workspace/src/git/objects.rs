//! A session's own object store. It borrows committed blobs from the repository, and never writes there.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use git2::{DiffOptions, ObjectType, Odb, Oid, Patch, Repository, Tree};
use px_proto::{Context, Diff, Diffstat, Error, ErrorKind, FileStat, Result};

use super::disk::{self, RelPath};
use super::ids::TreeId;
use super::lfs::{MAX_POINTER_BYTES, Pointer};
use super::listing::MAX_FILE_BYTES;
use super::repo::{Repo, read_only};

const MAX_PATCH_BYTES: usize = 4 << 20;

pub const FILE: u32 = 0o100644;
pub const EXECUTABLE: u32 = 0o100755;
pub const LINK: u32 = 0o120000;
pub const SUBMODULE: u32 = 0o160000;
const FOLDER: u32 = 0o40000;

pub struct ObjectStore {
    home: PathBuf,
    /// For writing. It does not see the repository, which could have an object today and prune it tomorrow.
    /// Opening it reads git's settings, which most checkpoints can do without.
    own: OnceCell<Repository>,
    /// For reading: our objects and the repository's.
    all: Repository,
    common: PathBuf,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TreeEntry {
    pub id: Oid,
    pub mode: u32,
}

pub struct Delta {
    pub path: RelPath,
    pub before: Option<TreeEntry>,
    pub after: Option<TreeEntry>,
}

impl Delta {
    pub fn is_submodule(&self) -> bool {
        [self.before, self.after].iter().flatten().any(|entry| entry.mode == SUBMODULE)
    }
}

impl ObjectStore {
    pub fn init(home: &Path) -> Result<()> {
        let head = home.join("HEAD");
        ["objects", "refs"]
            .iter()
            .try_for_each(|name| fs::create_dir_all(home.join(name)))
            .and_then(|()| if head.exists() { Ok(()) } else { fs::write(&head, "ref: refs/heads/none\n") })
            .context(ErrorKind::Storage, format!("cannot create {}", home.display()))
    }

    pub fn open(home: &Path, repo: &Repo) -> Result<Self> {
        let borrowed = Some(repo.common.join("objects")).filter(|objects| repo.sha1 && objects.is_dir());
        let all = read_only([home.join("objects")].into_iter().chain(borrowed)).map_err(unreadable)?;
        Ok(Self { home: home.into(), own: OnceCell::new(), all, common: repo.common.clone() })
    }

    fn own(&self) -> Result<Odb<'_>> {
        let own = match self.own.get() {
            Some(own) => own,
            None => Repository::open_bare(&self.home).map(|own| self.own.get_or_init(|| own)).map_err(unwritable)?,
        };
        own.odb().map_err(unwritable)
    }

    pub fn read(&self, id: Oid) -> Result<Vec<u8>> {
        Ok(self.all.find_blob(id).map_err(unreadable)?.content().to_vec())
    }

    pub fn size(&self, id: Oid) -> Option<usize> {
        self.all.odb().and_then(|odb| odb.read_header(id)).ok().map(|(size, _)| size)
    }

    pub fn write(&self, bytes: &[u8]) -> Result<Oid> {
        self.put(ObjectType::Blob, bytes)
    }

    /// Stores a file without holding it in memory.
    pub fn write_stream(&self, file: &File, size: u64) -> Result<Oid> {
        let odb = self.own()?;
        let mut writer = odb.writer(size as usize, ObjectType::Blob).map_err(unwritable)?;
        // A file that shrinks meanwhile is padded: its stamp has changed, so it will be read again.
        io::copy(&mut file.chain(io::repeat(0)).take(size), &mut writer).map_err(unwritable)?;
        writer.finalize().map_err(unwritable)
    }

    /// Stores the trees for `files`, which are sorted by path. Those in `known` are there already.
    pub fn write_tree(&self, files: &[(&[u8], TreeEntry)], known: &mut HashSet<Oid>) -> Result<Oid> {
        let (mut bytes, mut rest) = (Vec::new(), files);
        while let Some(&(path, entry)) = rest.first() {
            let (name, entry, count) = match path.iter().position(|&byte| byte == b'/') {
                None => (path, entry, 1),
                Some(slash) => {
                    let inside: Vec<_> =
                        rest.iter().map_while(|&(p, entry)| Some((p.strip_prefix(&path[..=slash])?, entry))).collect();
                    (&path[..slash], TreeEntry { id: self.write_tree(&inside, known)?, mode: FOLDER }, inside.len())
                }
            };
            for part in [format!("{:o} ", entry.mode).as_bytes(), name, b"\0", entry.id.as_bytes()] {
                bytes.extend_from_slice(part);
            }
            rest = &rest[count..];
        }
        let id = Oid::hash_object(ObjectType::Tree, &bytes).map_err(unwritable)?;
        if !known.contains(&id) {
            known.insert(self.put(ObjectType::Tree, &bytes)?);
        }
        Ok(id)
    }

    /// Copies the borrowed blobs that going back from `to` to `from` would need.
    pub fn own_what_changed(&self, from: &TreeId, to: &TreeId) -> Result<()> {
        let own = self.own()?;
        for entry in self.deltas(from, to)?.iter().filter_map(|delta| delta.before) {
            if !own.exists(entry.id) && self.size(entry.id).is_some_and(|size| size as u64 <= MAX_FILE_BYTES) {
                self.write(&self.read(entry.id)?)?;
            }
        }
        Ok(())
    }

    pub fn import(&self, other: &Self, trees: &[TreeId]) -> Result<()> {
        let mut pending = trees.iter().map(|tree| Ok((other.tree(tree)?.id(), true))).collect::<Result<Vec<_>>>()?;
        let mut seen = HashSet::new();
        while let Some((id, is_tree)) = pending.pop() {
            if !seen.insert(id) {
                continue;
            }
            if is_tree {
                let tree = other.all.find_tree(id).map_err(unreadable)?;
                pending.extend(tree.iter().map(|entry| (entry.id(), entry.kind() == Some(ObjectType::Tree))));
            }
            let (from, to) = (other.loose_file(id), self.loose_file(id));
            if from.exists() && !to.exists() {
                to.parent().map_or(Ok(()), fs::create_dir_all).map_err(unwritable)?;
                fs::hard_link(&from, &to).or_else(|_| fs::copy(&from, &to).map(drop)).map_err(unwritable)?;
            }
        }
        Ok(())
    }

    /// Writes an entry to disk under `root`.
    pub fn check_out(&self, entry: TreeEntry, root: &Path, path: &RelPath) -> Result<()> {
        let blob = self.all.find_blob(entry.id).map_err(unreadable)?;
        let (mut bytes, executable) = (blob.content(), entry.mode == EXECUTABLE);
        let large = Pointer::parse(bytes).and_then(|pointer| pointer.open(&self.common));
        match large {
            _ if entry.mode == LINK => disk::link(root, path, bytes),
            Some(mut content) => disk::write(root, path, &mut content, executable),
            None => disk::write(root, path, &mut bytes, executable),
        }
        .context(ErrorKind::Storage, format!("cannot write {path}"))
    }

    /// Whether the blob `id` is an LFS pointer to this very content, which the repository has.
    pub fn points_to(&self, id: Oid, file: &File) -> bool {
        let blob = self.size(id).filter(|&size| size <= MAX_POINTER_BYTES).and_then(|_| self.read(id).ok());
        let pointer = blob.as_deref().and_then(Pointer::parse);
        pointer.is_some_and(|pointer| pointer.open(&self.common).is_some() && pointer.describes(file).unwrap_or(false))
    }

    pub fn deltas(&self, from: &TreeId, to: &TreeId) -> Result<Vec<Delta>> {
        let mut deltas = Vec::new();
        self.compare(b"", Some(self.tree(from)?.id()), Some(self.tree(to)?.id()), &mut deltas)?;
        deltas.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(deltas)
    }

    pub fn files(&self, tree: &TreeId) -> Result<Vec<(RelPath, TreeEntry)>> {
        let files = self.deltas_from_nothing(tree)?.into_iter().filter_map(|delta| Some((delta.path, delta.after?)));
        Ok(files.filter(|(_, entry)| entry.mode != SUBMODULE).collect())
    }

    /// Every file and submodule of `tree`, as an addition.
    pub fn deltas_from_nothing(&self, tree: &TreeId) -> Result<Vec<Delta>> {
        let mut deltas = Vec::new();
        self.compare(b"", None, Some(self.tree(tree)?.id()), &mut deltas)?;
        Ok(deltas)
    }

    /// Looks a file up by the name that it is displayed under.
    pub fn find(&self, tree: &TreeId, path: &str) -> Result<Option<TreeEntry>> {
        if path.contains(char::REPLACEMENT_CHARACTER) {
            return Ok(self.files(tree)?.into_iter().find(|(name, _)| name.to_string() == path).map(|(_, e)| e));
        }
        let found = self.tree(tree)?.get_path(RelPath::tidy(path).as_path()).ok();
        Ok(found.filter(|entry| entry.kind() == Some(ObjectType::Blob)).map(|entry| TreeEntry::from(&entry)))
    }

    pub fn diff(&self, from: &TreeId, to: &TreeId) -> Result<Diff> {
        let mut options = DiffOptions::new();
        options.old_prefix("a/").new_prefix("b/").ignore_submodules(true).max_size(MAX_FILE_BYTES as i64);
        let (from, to) = (self.tree(from)?, self.tree(to)?);
        let diff = self.all.diff_tree_to_tree(Some(&from), Some(&to), Some(&mut options)).map_err(unreadable)?;
        let (mut text, mut diffstat, mut truncated) = (String::new(), Diffstat::default(), false);
        let mut files = Vec::new();
        for index in 0..diff.deltas().len() {
            diffstat.files += 1;
            let Some(mut patch) = Patch::from_diff(&diff, index).map_err(unreadable)? else { continue };
            let (_, insertions, deletions) = patch.line_stats().map_err(unreadable)?;
            diffstat.insertions += insertions as u64;
            diffstat.deletions += deletions as u64;
            let delta = patch.delta();
            files.push(FileStat {
                path: String::from_utf8_lossy(delta.new_file().path_bytes().unwrap_or_default()).into(),
                insertions: insertions as u64,
                deletions: deletions as u64,
                binary: delta.flags().is_binary(),
            });
            if !truncated {
                text.push_str(&String::from_utf8_lossy(&patch.to_buf().map_err(unreadable)?));
                truncated = text.len() > MAX_PATCH_BYTES;
            }
        }
        if truncated {
            let last_line_end = text.as_bytes()[..MAX_PATCH_BYTES].iter().rposition(|&byte| byte == b'\n');
            text.truncate(last_line_end.map_or(0, |at| at + 1));
        }
        Ok(Diff { patch: text, diffstat, files, truncated })
    }

    /// Unlike git2's diff, this never opens a folder that is the same on both sides.
    fn compare(&self, prefix: &[u8], from: Option<Oid>, to: Option<Oid>, deltas: &mut Vec<Delta>) -> Result<()> {
        let load = |id: Option<Oid>| id.map(|id| self.all.find_tree(id)).transpose().map_err(unreadable);
        let (from, to) = (load(from)?, load(to)?);
        let get = |tree: &Option<Tree>, name: &[u8]| Some(TreeEntry::from(&tree.as_ref()?.get_name_bytes(name)?));
        let added = to.iter().flatten().filter(|entry| get(&from, entry.name_bytes()).is_none());
        for entry in from.iter().flatten().chain(added) {
            let sides = [&from, &to].map(|tree| get(tree, entry.name_bytes()));
            if sides[0] == sides[1] {
                continue;
            }
            let path = [prefix, entry.name_bytes()].concat();
            let [old, new] = sides.map(|side| side.filter(|entry| entry.mode == FOLDER).map(|entry| entry.id));
            if old != new {
                self.compare(&[&path[..], b"/"].concat(), old, new, deltas)?;
            }
            let [before, after] = sides.map(|side| side.filter(|entry| entry.mode != FOLDER));
            if before != after {
                deltas.push(Delta { path: RelPath::new(path), before, after });
            }
        }
        Ok(())
    }

    fn tree(&self, id: &TreeId) -> Result<Tree<'_>> {
        Oid::from_str(id.as_str()).and_then(|id| self.all.find_tree(id)).map_err(unreadable)
    }

    fn put(&self, kind: ObjectType, bytes: &[u8]) -> Result<Oid> {
        self.own()?.write(kind, bytes).map_err(unwritable)
    }

    fn loose_file(&self, id: Oid) -> PathBuf {
        let hex = id.to_string();
        self.home.join("objects").join(&hex[..2]).join(&hex[2..])
    }
}

impl From<&git2::TreeEntry<'_>> for TreeEntry {
    fn from(entry: &git2::TreeEntry<'_>) -> Self {
        Self { id: entry.id(), mode: entry.filemode().unsigned_abs() }
    }
}

fn unreadable(cause: git2::Error) -> Error {
    Error::new(ErrorKind::Storage, "cannot read a checkpoint").detail(cause.message())
}

pub fn unwritable(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Storage, "cannot write a checkpoint")
        .detail(cause)
        .hint("if the disk is full, `pxctl gc` frees old worktrees and checkpoints")
}
