//! Copies files, dependencies and build output into a worktree. Nothing is ever shared by a link.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use px_proto::{Context, ErrorKind, Result};

use super::{Recipe, disk};
use px_base::fs::remove_all;
use px_ecosystems::Build;
use px_workspace::copy::Copier;
use px_workspace::git::Workspace;

const KEPT_BUILDS: usize = 4;

/// Brings in whatever of the recipe's files, the dependencies and the build is not there yet. Returns notices.
pub fn fill(
    workspace: &Workspace,
    files: &BTreeSet<String>,
    recipe: &Recipe,
    dependencies: BTreeSet<String>,
    cache: &Path,
) -> Result<Vec<String>> {
    let (checkout, root) = (workspace.repo().root(), workspace.root());
    let (copier, mut notices) = (Copier { checkout, worktree: root }, Vec::new());
    for pattern in &recipe.copy {
        let mut found = disk::matching(checkout, pattern);
        if found.is_empty() {
            notices.push(format!("`{pattern}` is listed under `copy`, but the checkout does not have it"));
        }
        found.retain(|path| !files.contains(path));
        for path in found {
            // A committed link can lead anywhere, and this runs outside the sandbox.
            if Path::new(&path)
                .parent()
                .is_some_and(|parent| !disk::is_plain(root, parent) || !disk::is_plain(checkout, parent))
            {
                notices.push(format!("{path} was not copied, as it lies behind a symbolic link"));
            } else {
                copier.bring(&path).context(ErrorKind::Verify, format!("cannot copy {path} into the worktree"))?;
            }
        }
    }
    let is_wanted = |path: &String| {
        let parent = Path::new(path).parent().unwrap_or(root);
        checkout.join(path).exists() && !disk::exists(&root.join(path)) && disk::is_plain(root, parent)
    };
    for path in dependencies.into_iter().filter(is_wanted) {
        if let Err(error) = copier.bring(&path) {
            remove_all(&root.join(&path))?;
            notices.push(format!("could not reuse {path}: {error}"));
        }
    }
    for (path, text) in px_ecosystems::direnv_settings(root) {
        let file = root.join(&path);
        if disk::is_plain(root, &path) && !disk::exists(&file) {
            let written = disk::make_parent(&file).and_then(|()| fs::write(&file, text));
            written.context(ErrorKind::Storage, format!("cannot write {path} in the worktree"))?;
        }
    }
    for build in builds().filter(|build| files.contains(build.manifest) && !disk::exists(&root.join(build.folder))) {
        let sources = [kept_build(build, cache, checkout), checkout.join(build.folder)];
        if let Some(source) = sources.iter().max_by_key(|source| disk::modified(&source.join(build.units)))
            && copy_build(build, source, &root.join(build.folder)).is_err()
        {
            remove_all(&root.join(build.folder))?;
        }
    }
    // Cargo and make trust what is newer than its sources, and these copies were built from other sources.
    if !recipe.copy.is_empty() || builds().any(|build| disk::exists(&root.join(build.folder))) {
        files.iter().for_each(|file| disk::touch(&root.join(file)));
    }
    Ok(notices)
}

fn builds() -> impl Iterator<Item = &'static Build> {
    px_ecosystems::ALL.iter().filter_map(|ecosystem| ecosystem.build)
}

/// Keeps a baseline's builds, which no model has touched, for later runs on the same checkout.
pub fn keep_build(workspace: &Workspace, cache: &Path) -> io::Result<()> {
    builds().try_for_each(|build| keep(build, workspace, cache))
}

fn keep(build: &Build, workspace: &Workspace, cache: &Path) -> io::Result<()> {
    let built = workspace.root().join(build.folder);
    let kept = kept_build(build, cache, workspace.repo().root());
    let units = |target: &Path| -> BTreeSet<String> {
        disk::children(&target.join(build.units)).map(|unit| disk::name(&unit).into()).collect()
    };
    if units(&built).is_subset(&units(&kept)) {
        return Ok(());
    }
    let builds = cache.join("builds");
    fs::create_dir_all(&builds)?;
    let staging = tempfile::tempdir_in(&builds)?;
    copy_build(build, &built, &staging.path().join("new"))?;
    fs::rename(&kept, staging.path().join("old")).ok();
    fs::rename(staging.path().join("new"), &kept)?;
    drop(staging);
    disk::prune(&builds, KEPT_BUILDS);
    Ok(())
}

fn kept_build(build: &Build, cache: &Path, checkout: &Path) -> PathBuf {
    cache.join("builds").join(disk::digest(&checkout.join(build.folder)))
}

fn copy_build(build: &Build, from: &Path, to: &Path) -> io::Result<()> {
    for source in (build.parts)(from).iter().filter(|source| source.exists()) {
        let target = to.join(source.strip_prefix(from).map_err(io::Error::other)?);
        disk::make_parent(&target)?;
        Copier { checkout: from, worktree: to }.copy(source, &target)?;
    }
    Ok(())
}
