//! Fills a worktree's submodules from the user's own clones, without the network and without
//! `git submodule init`, which would write to the configuration that the user shares.

use std::fs;
use std::path::{Component, Path, PathBuf};

use px_proto::{Context, Error, ErrorKind, Result};

use super::command::{Git, fields, records};
use super::disk::{self, RelPath};
use super::repo::Repo;
use px_base::fs::{is_folder, remove_all};

struct Submodule {
    name: String,
    path: String,
    commit: String,
}

/// Where the user may have a clone of a repository.
struct Source {
    checkout: PathBuf,
    dirs: Vec<PathBuf>,
}

/// Call it right after a checkout.
pub fn populate(git: &Git, repo: &Repo) -> Result<()> {
    if !git.root.join(".gitmodules").exists() {
        return Ok(());
    }
    populate_from(git, &Source { checkout: repo.root().into(), dirs: vec![repo.git.dir.clone(), repo.common.clone()] })
}

/// The paths of the submodules, nested ones too, whose tracked files differ from their commit.
pub fn edited(parent: &Git) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    for module in list(parent)? {
        let git = module.git(parent);
        if !git.dir.is_dir() || !module.has_folder(parent) || !git.root.join(".git").exists() {
            continue;
        }
        let status = git.call(&["status", "--porcelain", "--untracked-files=no", "--ignore-submodules=all"]);
        if !status.attributes_of("HEAD").bytes()?.is_empty() {
            paths.push(module.path.clone());
        }
        paths.extend(edited(&git)?.iter().map(|inner| format!("{}/{inner}", module.path)));
    }
    Ok(paths)
}

fn populate_from(parent: &Git, source: &Source) -> Result<()> {
    for module in list(parent)? {
        let (git, source) = (module.git(parent), source.of(&module));
        let switched_off = || parent.call(&["config", "--bool", &format!("submodule.{}.active", module.name)]).answer();
        // A sparse checkout makes no folder for a submodule that it leaves out.
        if !module.has_folder(parent) || switched_off()?.as_deref() == Some("false") {
            continue;
        }
        if borrow(&git, &source, &module.commit).is_err() {
            fetch(parent, &module)?;
        }
        if git.dir.is_dir() {
            populate_from(&git, &source)?;
        }
    }
    Ok(())
}

/// Checks `commit` out from a clone that shares the user's objects.
fn borrow(git: &Git, source: &Source, commit: &str) -> Result<()> {
    if let Some(origin) = source.clone_path().filter(|_| !git.dir.exists()) {
        git.dir.parent().map_or(Ok(()), fs::create_dir_all).context(ErrorKind::Storage, "cannot add a submodule")?;
        let clone = git.unpinned(&["clone", "--quiet", "--shared", "--no-checkout", "--separate-git-dir"]);
        clone.arg(&git.dir).arg(origin).arg(&git.root).run()?;
    }
    git.call(&["checkout", "--quiet", "--force", "--detach", commit]).attributes_of(commit).run()
}

/// Clones from the submodule's own address, unless it is set to `update = none`.
fn fetch(parent: &Git, module: &Submodule) -> Result<()> {
    let git = module.git(parent);
    remove_all(&git.dir)?;
    remove_all(&git.root)?;
    fs::create_dir(&git.root).context(ErrorKind::Storage, "cannot add a submodule")?;
    let update = parent.call(&["submodule", "--quiet", "update", "--", &module.path]);
    update.setting("submodule.active=.").run().map_err(|error| {
        Error { message: format!("the submodule {} is missing and cannot be fetched", module.path), ..error }.hint(format!(
            "run `git submodule update --init --recursive`, or do without it: `git config submodule.{}.active false`",
            module.name
        ))
    })
}

/// The submodules in HEAD. The `.gitmodules` on disk is not to be trusted.
fn list(git: &Git) -> Result<Vec<Submodule>> {
    let args = ["config", "-z", "--blob", "HEAD:.gitmodules", "--get-regexp", r"^submodule\..*\.path$"];
    let mut modules = Vec::new();
    for setting in git.call(&args).answer()?.unwrap_or_default().split('\0') {
        let Some((name, path)) = setting.strip_prefix("submodule.").and_then(|rest| rest.split_once(".path\n")) else {
            continue;
        };
        if !stays_inside(name) || !stays_inside(path) {
            continue;
        }
        let entry = git.call(&["ls-tree", "-z", "HEAD", "--", path]).env("GIT_LITERAL_PATHSPECS", "1").bytes()?;
        if let Some(([_, "commit", commit], _)) = records(&entry).find_map(fields) {
            modules.push(Submodule { name: name.into(), path: path.into(), commit: commit.into() });
        }
    }
    Ok(modules)
}

fn stays_inside(path: &str) -> bool {
    !path.is_empty() && Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
}

impl Submodule {
    /// False also where a link is on the way, which could lead out of the worktree.
    fn has_folder(&self, parent: &Git) -> bool {
        RelPath::tidy(&self.path).lineage().all(|folder| is_folder(&disk::join(&parent.root, folder)))
    }

    fn git(&self, parent: &Git) -> Git {
        parent.at(&parent.dir.join("modules").join(&self.name), &parent.root.join(&self.path))
    }
}

impl Source {
    fn of(&self, module: &Submodule) -> Self {
        let dirs = self.dirs.iter().map(|dir| dir.join("modules").join(&module.name)).collect();
        Self { checkout: self.checkout.join(&module.path), dirs }
    }

    fn clone_path(&self) -> Option<&PathBuf> {
        let checkout = Some(&self.checkout).filter(|checkout| checkout.join(".git").exists());
        checkout.or_else(|| self.dirs.iter().find(|dir| dir.is_dir()))
    }
}
