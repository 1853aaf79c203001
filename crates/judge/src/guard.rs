//! While tests run, the worktree holds only the tree under test and what setup supplied.
//! Afterwards it is as it was. A journal on disk lets that be finished after a crash.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use px_base::fs::{is_folder, remove_all};
use px_ecosystems::{altered_build_parts, is_build_cache};
use px_proto::{Context, Error, ErrorKind, Result};
use px_workspace::Workdir;
use px_workspace::git::{TreeId, Workspace};
use serde::{Deserialize, Serialize};

use crate::setup_files::SetupFiles;
use crate::{disk, overwritten, prepare, submodules};

const JOURNAL: &str = "verify/journal.json";
/// Its time is when the first mutant was put in the worktree.
const MUTATED: &str = "verify/mutated.json";
const ASIDE: &str = "verify/aside";
/// Its time is when the judge last left the worktree.
const LEFT: &str = "verify/left.json";

#[derive(Serialize, Deserialize)]
struct Journal {
    /// What the worktree has to be put back to.
    tree: TreeId,
    /// The files that were moved away. Each is kept under its position in this list.
    aside: Vec<String>,
    /// The other trees that have been put in the worktree meanwhile, the latest last.
    #[serde(default)]
    visited: Vec<TreeId>,
}

/// What was written in the worktree while tests ran.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Writes {
    pub untracked: BTreeSet<String>,
    pub tracked: BTreeSet<String>,
}

/// Moves away all that is not in `tree`, which must be the current checkpoint, and names it.
pub async fn begin(workdir: &Workdir, tree: &TreeId) -> Result<Vec<String>> {
    let tree = tree.clone();
    let begun = workdir.blocking(move |workspace, folder| set_aside(workspace, folder, tree)).await;
    if begun.is_err() {
        workdir.blocking(recover).await?;
    }
    begun
}

/// Brings back what [`begin`] moved away. The worktree must have been reset to its own tree.
pub async fn end(workdir: &Workdir) -> Result<()> {
    let end = |workspace: &Workspace, folder: &Path| match load(folder) {
        Some(journal) => bring_back(workspace, folder, &journal),
        None => Ok(()),
    };
    workdir.blocking(end).await
}

/// Ends a use of the worktree that broke off, after which setup may be out of step.
pub async fn abort(workdir: &Workdir) -> Result<()> {
    let invalidate = |workspace: &Workspace, folder: &Path| {
        let visited = load(folder).map(|journal| journal.visited).unwrap_or_default();
        prepare::invalidate(workspace.root(), folder, &visited)
    };
    workdir.blocking(invalidate).await?;
    end(workdir).await
}

/// Has all that is built from now on removed at the end, also after a crash.
pub async fn expect_mutants(workdir: &Workdir) -> Result<()> {
    workdir.blocking(|_, folder| disk::save(&folder.join(MUTATED), &())).await
}

/// Undoes what an interrupted run left in the worktree. `folder` is the session's own. Blocking.
pub fn recover(workspace: &Workspace, folder: &Path) -> Result<()> {
    let Some(journal) = load(folder) else { return Ok(()) };
    // A file that is not aside was never moved or is back already, so the commands did not write it.
    let in_place = journal.aside.iter().enumerate().filter(|&(number, _)| !disk::exists(&kept_at(folder, number)));
    let spared: BTreeSet<&String> = in_place.map(|(_, path)| path).collect();
    let files = files(workspace, &journal.tree)?;
    exclude_build_caches(workspace, &files)?;

    // The crash may have come between two trees, so only a file that is in neither was written by someone.
    let found = workspace.checkpoint()?.tree;
    let mut paths = changed(workspace, &journal.tree, &found)?;
    for visited in journal.visited.iter().rev().take(2) {
        paths = &paths & &changed(workspace, visited, &found)?;
    }
    overwritten::note(workspace, folder, &journal.tree, &found, paths)?;

    remove_foreign(workspace, folder, &files, &spared)?;
    workspace.restore(&journal.tree, None)?;
    prepare::invalidate(workspace.root(), folder, &journal.visited)?;
    bring_back(workspace, folder, &journal)
}

/// The session's real tree while the judge may have other files in the worktree, or was cut short with them there.
pub fn tree_under_test(folder: &Path) -> Option<TreeId> {
    load(folder).map(|journal| journal.tree)
}

/// Makes the worktree hold `tree`, build caches and what setup supplied, and nothing else. It returns what had been
/// written there. Of that, whatever is not `expected` may be a person's work, and is kept in a checkpoint.
pub fn reset(
    workspace: &Workspace,
    folder: &Path,
    tree: &TreeId,
    expected: Option<&BTreeSet<String>>,
) -> Result<Writes> {
    let mut journal =
        load(folder).ok_or_else(|| Error::new(ErrorKind::Storage, "the journal of a test run is gone"))?;
    let previous = journal.visited.last().unwrap_or(&journal.tree).clone();
    let files = files(workspace, &previous)?;
    exclude_build_caches(workspace, &files)?;
    if let Some(expected) = expected {
        let found = workspace.checkpoint()?.tree;
        let mut paths = changed(workspace, &previous, &found)?;
        paths.retain(|path| !expected.contains(path));
        overwritten::note(workspace, folder, &previous, &found, paths)?;
    }
    let untracked = remove_foreign(workspace, folder, &files, &BTreeSet::new())?;
    let found = workspace.checkpoint()?.tree;
    let tracked = &changed(workspace, &previous, &found)? & &files;

    if *tree != previous {
        journal.visited.push(tree.clone());
        disk::save(&folder.join(JOURNAL), &journal)?;
    }
    if *tree != found {
        workspace.restore(tree, None)?;
    }
    Ok(Writes { untracked, tracked })
}

pub fn files(workspace: &Workspace, tree: &TreeId) -> Result<BTreeSet<String>> {
    Ok(workspace.files(tree)?.into_iter().collect())
}

fn load(folder: &Path) -> Option<Journal> {
    disk::load(&folder.join(JOURNAL))
}

fn set_aside(workspace: &Workspace, folder: &Path, tree: TreeId) -> Result<Vec<String>> {
    let files = files(workspace, &tree)?;
    let journal = Journal { tree, aside: foreign(workspace, folder, &files), visited: Vec::new() };
    remove_all(&folder.join(ASIDE))?;
    disk::save(&folder.join(JOURNAL), &journal)?;
    for (number, path) in journal.aside.iter().enumerate() {
        rename(&workspace.root().join(path), &kept_at(folder, number))?;
    }
    remove_builds_since(workspace, &folder.join(LEFT), &files)?;
    // Build tools go by modification times, and `mv` or `cp -p` can bring in other text under an old one.
    let is_backdated = |meta: fs::Metadata| (meta.ctime(), meta.ctime_nsec()) > (meta.mtime(), meta.mtime_nsec());
    for file in &files {
        let path = workspace.root().join(file);
        if path.symlink_metadata().is_ok_and(is_backdated) {
            disk::touch(&path);
        }
    }
    Ok(journal.aside)
}

/// Has the tools make again what was written in their build caches since the time of `mark`. The user's own builds stay.
fn remove_builds_since(workspace: &Workspace, mark: &Path, files: &BTreeSet<String>) -> Result<()> {
    let root = workspace.root();
    let Some(since) = disk::modified(mark) else { return Ok(()) };
    if root == workspace.repo().root() {
        return Ok(());
    }
    let mut edited =
        disk::extra_paths(root, files).into_iter().flat_map(|path| altered_build_parts(&root.join(path), since));
    edited.try_for_each(|part| remove_all(&part))
}

fn bring_back(workspace: &Workspace, folder: &Path, journal: &Journal) -> Result<()> {
    for (number, path) in journal.aside.iter().enumerate() {
        let kept = kept_at(folder, number);
        let home = workspace.root().join(path);
        if disk::exists(&kept) && !disk::exists(&home) {
            rename(&kept, &home)?;
        }
    }
    if disk::exists(&folder.join(MUTATED)) {
        remove_builds_since(workspace, &folder.join(MUTATED), &files(workspace, &journal.tree)?)?;
        remove_all(&folder.join(MUTATED))?;
    }
    SetupFiles::restamp(workspace.root(), folder)?;
    disk::save(&folder.join(LEFT), &())?;
    remove_all(&folder.join(JOURNAL))?;
    remove_all(&folder.join(ASIDE))
}

fn changed(workspace: &Workspace, from: &TreeId, to: &TreeId) -> Result<BTreeSet<String>> {
    Ok(workspace.changes(from, to)?.into_iter().map(|change| change.path).collect())
}

/// Keeps them out of checkpoints, also where nothing ignores them.
fn exclude_build_caches(workspace: &Workspace, files: &BTreeSet<String>) -> Result<()> {
    let root = workspace.root();
    let extra_paths = disk::extra_paths(root, files).into_iter();
    let caches: Vec<String> = extra_paths.filter(|path| is_build_cache(&root.join(path))).collect();
    workspace.exclude(&caches)
}

/// Returns the names of what it removed.
fn remove_foreign(
    workspace: &Workspace,
    folder: &Path,
    files: &BTreeSet<String>,
    spared: &BTreeSet<&String>,
) -> Result<BTreeSet<String>> {
    let root = workspace.root();
    let mut removed = BTreeSet::new();
    for path in foreign(workspace, folder, files).into_iter().filter(|path| !spared.contains(path)) {
        removed.extend(itemised(root, &path));
        remove_all(&root.join(path))?;
    }
    Ok(removed)
}

/// What is neither in the tree or its submodules, nor supplied, nor a build cache.
fn foreign(workspace: &Workspace, folder: &Path, files: &BTreeSet<String>) -> Vec<String> {
    let root = workspace.root();
    let setup_files = SetupFiles::load(folder);
    let mut paths = Vec::from_iter(disk::extra_paths(root, files));
    paths.retain(|path| !setup_files.covers(path) && !is_build_cache(&root.join(path)));
    paths.extend(submodules::added(root, folder));
    paths
}

/// A small folder is named file by file, so that excluding them leaves room for real work beside it.
fn itemised(root: &Path, path: &str) -> Vec<String> {
    const FEW: usize = 20;
    let whole = !is_folder(&root.join(path)) || disk::name(Path::new(path)).starts_with(['.', '_']);
    let mut inside = if whole { Vec::new() } else { disk::matching(root, &format!("{}/**", globset::escape(path))) };
    inside.retain(|path| !is_folder(&root.join(path)));
    if whole || inside.len() > FEW { vec![path.to_owned()] } else { inside }
}

fn kept_at(folder: &Path, number: usize) -> PathBuf {
    folder.join(ASIDE).join(number.to_string())
}

/// Moving a folder writes to it and to both of its parents, so those that are read-only are opened meanwhile.
fn rename(from: &Path, to: &Path) -> Result<()> {
    const OWNER_WRITES: u32 = 0o200;
    let mut opened = Vec::new();
    for folder in [Some(from), from.parent(), to.parent()].into_iter().flatten() {
        let mode = folder.symlink_metadata().ok().filter(fs::Metadata::is_dir).map(|meta| meta.mode());
        if let Some(mode) = mode.filter(|mode| mode & OWNER_WRITES == 0) {
            fs::set_permissions(folder, Permissions::from_mode(mode | OWNER_WRITES)).ok();
            opened.push((folder, mode));
        }
    }
    let moved = disk::make_parent(to).and_then(|()| fs::rename(from, to));
    for (folder, mode) in opened {
        let folder = if folder == from && moved.is_ok() { to } else { folder };
        fs::set_permissions(folder, Permissions::from_mode(mode)).ok();
    }
    moved.context(ErrorKind::Storage, format!("cannot move {} to {}", from.display(), to.display()))
}
