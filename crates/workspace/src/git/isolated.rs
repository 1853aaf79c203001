//! Checkouts in a repository of their own, which leave no trace in the user's.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use px_proto::{Context, ErrorKind, Result};

use super::CommitId;
use super::command::{Git, records};
use super::handle::Workspace;
use super::registry;
use super::repo::Repo;

/// What an isolated checkout sees of the repository's history.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum History {
    /// Only its own commit, so that what came later cannot be read.
    Hidden,
    /// All commits, branches and tags, as a build may take its version from them.
    Borrowed,
}

impl Workspace {
    /// Checks `commit` out at `path`, in a new repository at `git_dir` that has no remote.
    pub fn create_isolated(
        repo: &Repo,
        path: &Path,
        git_dir: &Path,
        commit: &CommitId,
        history: History,
        folder: &Path,
    ) -> Result<Self> {
        let format = if repo.sha1 { "--object-format=sha1" } else { "--object-format=sha256" };
        let init = repo.git.unpinned(&["init", "--quiet", "--template=", format, "--separate-git-dir"]);
        init.env("GIT_DEFAULT_REF_FORMAT", "files").arg(git_dir).arg(path).run()?;
        let git = repo.git.at(git_dir, path);
        match history {
            History::Hidden => fetch_alone(repo, &git, commit)?,
            History::Borrowed => borrow(repo, git_dir)?,
        }
        git.call(&["update-ref", "--no-deref", "HEAD", commit.as_str()]).run()?;

        let wanted = r"^(filter\.|submodule\..*\.active$|core\.(autocrlf|eol)$)";
        let settings =
            repo.git.call(&["config", "-z", "--local", "--get-regexp", wanted]).answer()?.unwrap_or_default();
        for setting in records(settings.as_bytes()).map(String::from_utf8_lossy) {
            let (name, value) = setting.split_once('\n').unwrap_or((&setting, "true"));
            git.call(&["config", "--", name, value]).run()?;
        }
        git.call(&["config", "lfs.storage"]).arg(repo.common.join("lfs")).run()?;
        let excludes = fs::read(repo.common.join("info/exclude")).unwrap_or_default();
        fs::create_dir_all(git_dir.join("info"))
            .and_then(|()| fs::write(git_dir.join("info/exclude"), excludes))
            .context(ErrorKind::Storage, format!("cannot write in {}", git_dir.display()))?;
        registry::inherit(repo, &git)?;

        let mut workspace = Self::open(repo, path, folder)?;
        workspace.git = Some(git);
        workspace.fill(commit)?;
        Ok(workspace)
    }
}

fn fetch_alone(repo: &Repo, git: &Git, commit: &CommitId) -> Result<()> {
    let fetch = git.call(&["fetch", "--quiet", "--depth=1", "--no-tags", "--no-write-fetch-head"]);
    // Only version 2 of the protocol gives a commit that no ref names.
    let fetch = fetch.setting("protocol.version=2").setting("protocol.file.allow=always");
    fetch.arg("--no-recurse-submodules").arg(&repo.common).arg(commit.as_str()).run()
}

/// Does what `git clone --shared` does, which git refuses for a shallow repository.
fn borrow(repo: &Repo, git_dir: &Path) -> Result<()> {
    let list = ["for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes", "refs/tags"];
    let refs = repo.git.call(&list).bytes()?;
    let write = || {
        fs::write(git_dir.join("objects/info/alternates"), repo.common.join("objects").as_os_str().as_bytes())?;
        if repo.common.join("shallow").exists() {
            fs::copy(repo.common.join("shallow"), git_dir.join("shallow"))?;
        }
        fs::write(git_dir.join("packed-refs"), refs)
    };
    write().context(ErrorKind::Storage, format!("cannot write in {}", git_dir.display()))
}
