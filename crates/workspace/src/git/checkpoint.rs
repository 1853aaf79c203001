//! Records the working tree as it is.
//!
//! Git only lists the files; px reads them. `git add` would convert line endings, which a rewind
//! could not undo, and would run the filters that a planted `.gitattributes` names.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use px_proto::Result;

use super::command::{Git, fields, records};
use super::disk::RelPath;
use super::handle::{Head, Memory, Workspace};
use super::ids::TreeId;
use super::listing::{self, Listing, Tracked};
use super::objects::ObjectStore;
use super::registry;
use super::scan::{Scan, Scanned};
use px_base::fs::remove_all;

/// The file that names the newest checkpoint.
pub const LATEST: &str = "latest";
pub const EXCLUDED: &str = "excluded";
/// The file that says how much of [`MAX_LARGE_BYTES`] is left.
pub const ALLOWANCE: &str = "allowance";
/// A worktree's HEAD, as an index.
const INDEX: &str = "tracked";

/// For all versions of all large untracked files: a log that grows is stored anew each turn.
const MAX_LARGE_BYTES: u64 = 2 << 30;
/// The time that `git add` takes grows with the square of the paths that it is given.
const MAX_MARKED: usize = 500;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Checkpoint {
    pub tree: TreeId,
    /// The paths left out: files that are too large or unreadable, and nested repositories (with a final slash).
    pub skipped: Vec<String>,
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
        let all = Vec::from_iter(all).join("\0");
        if all == known { Ok(()) } else { self.record(EXCLUDED, &all) }
    }

    pub(super) fn capture(&self, memory: &mut Memory) -> Result<Checkpoint> {
        let store = self.store()?;
        let mut listing = self.list(memory)?;
        listing.drop_oversized(&self.root);
        let allowed = self.recall(ALLOWANCE).and_then(|bytes| bytes.parse().ok()).unwrap_or(MAX_LARGE_BYTES);
        let none = HashSet::new();
        let borrowed = memory.head.as_ref().map_or(&none, |head| &head.blobs);
        let scan = Scan { root: &self.root, store: &store, borrowed, previous: &memory.files, allowance: allowed };
        let Scanned { files, skipped, allowance } = scan.run(&listing)?;
        if allowance != allowed {
            self.record(ALLOWANCE, &allowance.to_string())?;
        }

        let mut sorted: Vec<_> = files.iter().map(|(path, seen)| (path.bytes(), seen.entry)).collect();
        sorted.sort_unstable_by_key(|&(path, _)| path);
        let tree = TreeId(store.write_tree(&sorted, &mut memory.trees)?.to_string());
        memory.files = files;
        self.advance(&store, &tree)?;
        if let Err(error) = self.mark(memory, &listing.untracked) {
            tracing::warn!(%error, "new files were not marked intent-to-add");
        }
        Ok(Checkpoint { tree, skipped: skipped.iter().map(RelPath::to_string).collect() })
    }

    pub(super) fn list(&self, memory: &mut Memory) -> Result<Listing> {
        let git = self.git()?;
        if !self.in_place() {
            registry::repair_link(git)?;
        }
        let head = memory.head.take().map_or_else(|| self.read_head(git), Ok)?;
        let tracked = &memory.head.insert(head).tracked;
        let excluded = self.recall(EXCLUDED).iter().flat_map(|text| text.split('\0')).map(RelPath::new).collect();
        if !self.in_place()
            && let Some(listing) = Listing::without_git(&self.root, tracked, &excluded)
        {
            return Ok(listing);
        }
        // In a worktree's own index, a file once marked would stay after it became ignored or excluded.
        let call = match self.in_place() {
            true => git.call(listing::ARGS),
            false => git.with_index(&self.home.join(INDEX)).call(listing::ARGS).dense(),
        };
        let mut listing = Listing::read(call)?;
        listing.exclude(&excluded);
        Ok(listing)
    }

    /// Makes `new` the files that are intent-to-add in a worktree. It starts no process if they already are.
    pub(super) fn mark(&self, memory: &mut Memory, new: &[RelPath]) -> Result<()> {
        let Some(Head { marked, .. }) = memory.head.as_mut().filter(|_| !self.in_place()) else { return Ok(()) };
        let git = self.git()?;
        let call = |args| git.call(args).without_filters();
        let wanted: HashSet<RelPath> = new.iter().take(MAX_MARKED).cloned().collect();
        if !marked.is_subset(&wanted) {
            call(&["update-index", "--force-remove", "-z", "--stdin"])?.paths(marked.difference(&wanted)).run()?;
        }
        if !wanted.is_subset(marked) {
            call(&["add", "--intent-to-add", "--force", "--sparse"])?.pathspecs(wanted.difference(marked)).run()?;
        }
        *marked = wanted;
        Ok(())
    }

    /// Call it when a worktree's index is just its HEAD. It spares the next checkpoint the four processes of
    /// [`Self::read_head`].
    pub(super) fn remember_fresh_head(&self, memory: &mut Memory) -> Result<()> {
        let git = self.git()?;
        // A sparse checkout's index does not list all of HEAD, and git2 reads no index with other ids than SHA-1.
        if self.repo.sha1
            && !git.dir.join("info/sparse-checkout").exists()
            && std::fs::copy(git.dir.join("index"), self.home.join(INDEX)).is_ok()
            && let Ok(index) = git2::Index::open(&self.home.join(INDEX))
        {
            let files =
                index.iter().map(|file| Tracked { path: RelPath::new(file.path), id: Some(file.id), mode: file.mode });
            memory.head = Some(self.head(files.collect(), HashSet::new()));
        }
        Ok(())
    }

    fn read_head(&self, git: &Git) -> Result<Head> {
        let output = match git.commit_of("HEAD")? {
            Some(head) => git.call(&["ls-tree", "-r", "-z", head.as_str()]).bytes()?,
            None => Vec::new(),
        };
        let files = records(&output).filter_map(fields).map(|([mode, _, id], path)| Tracked::parse(path, mode, id));
        let tracked: Arc<[Tracked]> = files.collect();
        let mut marked = HashSet::new();
        if !self.in_place() {
            registry::clear_stale_locks(&self.repo, git);
            for leftover in [INDEX, &format!("{INDEX}.lock")] {
                remove_all(&self.home.join(leftover))?;
            }
            git.with_index(&self.home.join(INDEX)).load("HEAD")?;
            marked.extend(records(&git.call(&["ls-files", "-z"]).bytes()?).map(RelPath::new));
            for file in tracked.iter() {
                marked.remove(&file.path);
            }
            marked.shrink_to_fit();
        }
        Ok(self.head(tracked, marked))
    }

    fn head(&self, tracked: Arc<[Tracked]>, marked: HashSet<RelPath>) -> Head {
        // git2 takes the repository's path as text.
        let reachable = self.repo.common.to_str().is_some();
        let blobs = tracked.iter().filter(|_| reachable).filter_map(|file| file.id).collect();
        Head { tracked, blobs, marked }
    }

    fn advance(&self, store: &ObjectStore, tree: &TreeId) -> Result<()> {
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
