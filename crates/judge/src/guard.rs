//! While verify runs, the worktree holds only what the branch will hold and what setup supplied.
//! Afterwards it is as it was. A record on disk lets that be finished after a crash.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use px_proto::{Context, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::disk;
use super::setup_files::SetupFiles;
use px_base::fs::{is_folder, remove_all};
use px_ecosystems::is_build_cache;
use px_verdict::Swap;
use px_workspace::Workdir;
use px_workspace::git::{TreeId, Workspace};

const RECORD: &str = "verify/journal.json";
const ASIDE: &str = "verify/aside";

/// What the worktree has to be put back to.
#[derive(Serialize, Deserialize)]
struct Original {
    tree: TreeId,
    /// Each is kept under its position in this list.
    aside: Vec<String>,
}

pub struct Guarded<T> {
    pub value: T,
    /// Files that the branch will not have, and that were moved away meanwhile.
    pub aside: Vec<String>,
    /// The untracked files that the commands wrote.
    pub written: Vec<String>,
}

/// Awaits `work` on exactly `tree`, which must be the current checkpoint, and puts everything back however it ends.
pub async fn guarded<T>(workdir: &Workdir, tree: &TreeId, work: impl Future<Output = Result<T>>) -> Result<Guarded<T>> {
    let tree = tree.clone();
    let outcome = match workdir.blocking(move |workspace, folder| begin(workspace, folder, tree)).await {
        Ok(aside) => work.await.map(|value| (value, aside)),
        Err(error) => Err(error),
    };
    let written = workdir.blocking(finish).await?;
    outcome.map(|(value, aside)| Guarded { value, aside, written })
}

/// Undoes what an interrupted verify left in the worktree. `folder` is the session's own. Blocking.
pub fn recover(workspace: &Workspace, folder: &Path) -> Result<()> {
    finish(workspace, folder).map(drop)
}

/// The session's real tree while verify may have other files in the worktree, or was cut short with them there.
pub fn tree_under_test(folder: &Path) -> Option<TreeId> {
    disk::load(&folder.join(RECORD)).map(|Original { tree, .. }| tree)
}

fn begin(workspace: &Workspace, folder: &Path, tree: TreeId) -> Result<Vec<String>> {
    let files = files(workspace, &tree)?;
    let original = Original { tree, aside: foreign(workspace, folder, &files) };
    remove_all(&folder.join(ASIDE))?;
    disk::save(&folder.join(RECORD), &original)?;
    for (number, path) in original.aside.iter().enumerate() {
        rename(&workspace.root().join(path), &kept_at(folder, number))?;
    }
    // Build tools go by modification times, and `mv` or `cp -p` can bring in other text under an old one.
    let backdated = |meta: fs::Metadata| (meta.ctime(), meta.ctime_nsec()) > (meta.mtime(), meta.mtime_nsec());
    let paths = files.iter().map(|file| workspace.root().join(file));
    paths.filter(|path| path.symlink_metadata().is_ok_and(backdated)).for_each(|path| disk::touch(&path));
    Ok(original.aside)
}

fn finish(workspace: &Workspace, folder: &Path) -> Result<Vec<String>> {
    let Some(Original { tree, aside }) = disk::load(&folder.join(RECORD)) else { return Ok(Vec::new()) };
    // A file that is not aside was never moved or is back already, so the commands did not write it.
    let in_place = aside.iter().enumerate().filter(|&(number, _)| !disk::exists(&kept_at(folder, number)));
    let written = reset_sparing(workspace, folder, &tree, &in_place.map(|(_, path)| path).collect())?;
    for (number, path) in aside.iter().enumerate() {
        let (kept, home) = (kept_at(folder, number), workspace.root().join(path));
        if disk::exists(&kept) && !disk::exists(&home) {
            rename(&kept, &home)?;
        }
    }
    SetupFiles::restamp(workspace.root(), folder)?;
    remove_all(&folder.join(RECORD))?;
    remove_all(&folder.join(ASIDE))?;
    Ok(written)
}

/// Takes back all that commands wrote since the worktree was `tree`, but for build caches and what setup made.
/// Returns the untracked files among that.
pub fn reset(workspace: &Workspace, folder: &Path, tree: &TreeId) -> Result<Vec<String>> {
    reset_sparing(workspace, folder, tree, &BTreeSet::new())
}

fn reset_sparing(
    workspace: &Workspace,
    folder: &Path,
    tree: &TreeId,
    spared: &BTreeSet<&String>,
) -> Result<Vec<String>> {
    let (root, files) = (workspace.root(), files(workspace, tree)?);
    let mut untracked = Vec::new();
    for path in foreign(workspace, folder, &files).into_iter().filter(|path| !spared.contains(path)) {
        untracked.extend(itemised(root, &path));
        remove_all(&root.join(path))?;
    }
    let caches: Vec<String> =
        disk::extra_paths(root, &files).into_iter().filter(|path| is_build_cache(&root.join(path))).collect();
    workspace.exclude(&caches)?;
    let written = workspace.changes(tree, &workspace.checkpoint()?.tree)?;
    restore(workspace, tree, written.into_iter().map(|change| change.path).collect())?;
    Ok(untracked)
}

/// Mixes the baseline's tests, or its code, into the new tree.
pub fn swap(workspace: &Workspace, baseline: &TreeId, swap: &Swap) -> Result<()> {
    restore(workspace, baseline, swap.restore.clone())?;
    for (path, text) in &swap.spliced {
        let file = workspace.root().join(path);
        if disk::is_plain(workspace.root(), path) {
            fs::write(&file, text).context(ErrorKind::Storage, format!("cannot write {}", file.display()))?;
        }
    }
    Ok(())
}

pub fn restore(workspace: &Workspace, tree: &TreeId, paths: Vec<String>) -> Result<()> {
    if paths.is_empty() { Ok(()) } else { workspace.restore(tree, Some(&paths)) }
}

pub fn files(workspace: &Workspace, tree: &TreeId) -> Result<BTreeSet<String>> {
    Ok(workspace.files(tree)?.into_iter().collect())
}

/// What is neither in the tree, nor supplied, nor a build cache.
fn foreign(workspace: &Workspace, folder: &Path, files: &BTreeSet<String>) -> Vec<String> {
    let (root, setup_files) = (workspace.root(), SetupFiles::load(folder));
    disk::extra_paths(root, files)
        .into_iter()
        .filter(|path| !setup_files.covers(path) && !is_build_cache(&root.join(path)))
        .collect()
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
