//! Makes a commit as the user's `git commit` would, with their hooks and signing, but on no branch and away from
//! their files.
//!
//! The hooks run in a scratch worktree whose HEAD is the user's own branch, so that one which reads the branch's
//! name gets the real one. `git commit` would move that branch, so px runs each hook itself.

use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};
use px_proto::{Error, ErrorKind, Result};
use tokio_util::sync::CancellationToken;

use super::command::{Git, records};
use super::disk::{self, RelPath};
use super::ids::CommitId;
use super::repo::Repo;
use super::{registry, submodules};
use px_base::fs::{is_folder, remove_all};

/// The scratch worktree's folder in the session's.
pub const SCRATCH: &str = "commit-tree";
const MESSAGE: &str = ".git/COMMIT_EDITMSG";
/// The hooks that come before a commit, in order, with their arguments.
const BEFORE_COMMIT: [(&str, &[&str]); 3] =
    [("pre-commit", &[]), ("prepare-commit-msg", &[MESSAGE, "message"]), ("commit-msg", &[MESSAGE])];

pub struct Hooks<'a> {
    repo: &'a Repo,
    /// As git gives it: absolute, or from the root of the checkout.
    folder: PathBuf,
    cancel: &'a CancellationToken,
}

/// A commit that is about to be made.
pub struct Draft<'a> {
    /// None on a detached HEAD.
    pub branch: Option<&'a str>,
    pub parent: &'a CommitId,
    pub tree: String,
    pub message: String,
}

impl<'a> Hooks<'a> {
    pub fn find(repo: &'a Repo, cancel: &'a CancellationToken) -> Result<Self> {
        let folder = repo.git.call(&["rev-parse", "--git-path", "hooks"]).on_behalf_of_user().text()?;
        Ok(Self { repo, folder: folder.into(), cancel })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Commits what the hooks leave of `draft`. `folder` is the session's.
    pub fn commit(&self, mut draft: Draft, folder: &Path) -> Result<CommitId> {
        if BEFORE_COMMIT.iter().any(|(name, _)| self.has(name)) {
            let scratch = folder.join(SCRATCH);
            let reviewed = self.review(&mut draft, &scratch);
            remove_all(&scratch).unwrap_or_else(|error| tracing::warn!(%error, "a scratch worktree was left"));
            reviewed?;
        }
        let git = &self.repo.git;
        let message = git.call(&["stripspace"]).message(&draft.message).text()?;
        if message.is_empty() {
            return Err(Error::usage("the commit message is empty, so nothing was applied").hint("give a message"));
        }
        let signs = git.call(&["config", "--bool", "commit.gpgSign"]).answer()?.as_deref() == Some("true");
        let sign = if signs { "--gpg-sign" } else { "--no-gpg-sign" };
        let commit = git.call(&["commit-tree", sign, "-p", draft.parent.as_str(), &draft.tree]).with_identity()?;
        commit.on_behalf_of_user().cancelled_by(self.cancel).message(&message).text().map(CommitId).map_err(|error| {
            let message =
                format!("git could not {} the commit, so nothing was applied", if signs { "sign" } else { "make" });
            Error { message, ..error }.hint("check that `git commit` works in your checkout, and apply again")
        })
    }

    /// Runs `post-commit` in the checkout, once the commit is there. Like git, it ignores the hook's result.
    pub fn after_commit(&self) {
        if self.has("post-commit")
            && let Err(error) = self.run(&self.repo.git, "post-commit", &[])
        {
            tracing::debug!(%error, "the post-commit hook failed");
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.repo.root().join(&self.folder).join(name)
    }

    fn has(&self, name: &str) -> bool {
        access(&self.path(name), AccessFlags::X_OK).is_ok()
    }

    fn review(&self, draft: &mut Draft, scratch: &Path) -> Result<()> {
        let git = self.check_out(draft, scratch)?;
        let message = scratch.join(MESSAGE);
        fs::write(&message, format!("{}\n", draft.message.trim_end())).map_err(unwritable)?;
        for (name, args) in BEFORE_COMMIT.into_iter().filter(|(name, _)| self.has(name)) {
            self.run(&git, name, args).map_err(|error| {
                let remedy = if args.is_empty() { "satisfy the hook" } else { "give another message with --message" };
                let message = format!("your {name} hook refused the commit, so nothing was applied");
                Error { message, ..error }.hint(format!("{remedy}, and apply again"))
            })?;
        }
        draft.message = String::from_utf8_lossy(&fs::read(&message).map_err(unwritable)?).into_owned();
        draft.tree = git.call(&["write-tree"]).text()?;
        Ok(())
    }

    /// Hooks find their helpers from their own path, so it is the one in `git`'s working tree if there is one.
    fn run(&self, git: &Git, name: &str, args: &[&str]) -> Result<()> {
        let usual = self.folder == self.repo.common.join("hooks");
        let near = if usual { Path::new(".git/hooks") } else { &self.folder }.join(name);
        let hook = if git.root.join(&near).exists() { Path::new(".").join(near) } else { self.path(name) };
        let mut command = git.script(r#""$@" >&2"#).arg(hook).args(args).with_identity()?;
        if git.root != self.repo.root() {
            command = command.setting(&format!("core.excludesFile={}", git.dir.join("linked").display()));
        }
        let command = command.env("GIT_EDITOR", ":").env("GIT_INDEX_FILE", &git.dir.join("index").to_string_lossy());
        command.on_behalf_of_user().cancelled_by(self.cancel).run()
    }

    /// Makes a worktree with the draft staged. The repository does not list it, so a kill leaves nothing there.
    fn check_out(&self, draft: &Draft, scratch: &Path) -> Result<Git> {
        let git = self.repo.git.at(&scratch.join(".git"), scratch);
        remove_all(scratch)?;
        self.make_git_dir(&git.dir).map_err(unwritable)?;
        registry::inherit(self.repo, &git)?;
        match draft.branch {
            Some(branch) => git.call(&["symbolic-ref", "HEAD", &format!("refs/heads/{branch}")]).run()?,
            None => git.call(&["update-ref", "--no-deref", "HEAD", draft.parent.as_str()]).run()?,
        }
        let fill = git.call(&["read-tree", "--reset", "-u", &draft.tree]).attributes_of(draft.parent.as_str());
        fill.cancelled_by(self.cancel).run()?;
        submodules::populate(&git, self.repo)?;
        let untracked = self.repo.git.call(&["ls-files", "-z", "--others", "--directory"]).bytes()?;
        self.link(records(&untracked), &git).map_err(unwritable)?;
        Ok(git)
    }

    fn make_git_dir(&self, dir: &Path) -> io::Result<()> {
        let common = &self.repo.common;
        fs::create_dir_all(dir)?;
        fs::write(dir.join("commondir"), common.as_os_str().as_bytes())?;
        fs::write(dir.join("HEAD"), "ref: refs/heads/px-unborn\n")?;
        symlink(common.join("hooks"), dir.join("hooks"))?;
        if common.join("reftable").is_dir() {
            fs::create_dir(dir.join("reftable"))?;
        }
        Ok(())
    }

    /// Links what the checkout has beside its tracked files, such as `node_modules`, a virtualenv or husky's folder.
    /// The links are ignored by name, as a rule such as `node_modules/` matches only a real folder.
    fn link<'p>(&self, untracked: impl Iterator<Item = &'p [u8]>, git: &Git) -> io::Result<()> {
        let mut rules = Vec::new();
        for path in untracked.map(|path| RelPath::new(path.strip_suffix(b"/").unwrap_or(path))) {
            let link = git.root.join(path.as_path());
            if path.folders().all(|folder| is_folder(&disk::join(&git.root, folder)))
                && link.symlink_metadata().is_err()
            {
                symlink(self.repo.root().join(path.as_path()), link)?;
                rules.push(b'/');
                rules.extend(
                    path.bytes().iter().flat_map(|&byte| (byte != b'/').then_some(b'\\').into_iter().chain([byte])),
                );
                rules.push(b'\n');
            }
        }
        fs::write(git.dir.join("linked"), rules)
    }
}

fn unwritable(cause: io::Error) -> Error {
    Error::new(ErrorKind::Storage, "cannot set up a worktree for your hooks, so nothing was applied").detail(cause)
}
