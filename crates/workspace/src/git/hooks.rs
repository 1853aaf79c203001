//! Makes commits as the user's `git commit` would, with their hooks and signing, but on no branch and away from
//! their files. `git commit` would move their branch, so px runs each hook itself.

use std::fs;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};
use px_proto::{Error, Result};
use tokio_util::sync::CancellationToken;

use super::Destination;
use super::command::Git;
use super::hook_tree::{HookTree, unwritable};
use super::ids::CommitId;
use super::merge::Draft;
use super::repo::Repo;

const MESSAGE: &str = ".git/COMMIT_EDITMSG";
const PRE_COMMIT: &str = "pre-commit";
/// The hooks that follow `pre-commit`, in order, with their arguments.
const MESSAGE_HOOKS: [(&str, &[&str]); 2] = [("prepare-commit-msg", &[MESSAGE, "message"]), ("commit-msg", &[MESSAGE])];

pub struct Hooks<'a> {
    repo: &'a Repo,
    /// As git gives it: absolute, or from the root of the checkout.
    folder: PathBuf,
    /// The events for which git's configuration declares a hook.
    declared: Vec<String>,
    cancel: &'a CancellationToken,
}

impl<'a> Hooks<'a> {
    pub fn find(repo: &'a Repo, cancel: &'a CancellationToken) -> Result<Self> {
        let folder = repo.git.call(&["rev-parse", "--git-path", "hooks"]).on_behalf_of_user().text()?;
        let events = repo.git.call(&["config", "--get-regexp", r"^hook\..*\.event$"]).on_behalf_of_user();
        let events = events.answer()?.unwrap_or_default();
        let declared = events.lines().filter_map(|line| line.rsplit(' ').next()).map(Into::into).collect();
        Ok(Self { repo, folder: folder.into(), declared, cancel })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Commits what the hooks leave of each draft, one on top of the other, and returns the last commit. `folder` is
    /// the session's.
    pub(super) fn commit(
        &self,
        destination: &Destination,
        parent: &CommitId,
        mut drafts: Vec<Draft>,
        folder: &Path,
    ) -> Result<CommitId> {
        if self.has(PRE_COMMIT) || MESSAGE_HOOKS.iter().any(|(name, _)| self.has(name)) {
            let mut tree = HookTree::create(self.repo, destination, parent, folder)?;
            for draft in &mut drafts {
                tree.stage(&draft.tree, self.cancel)?;
                self.review(draft, &tree.git)?;
            }
        }
        drafts.iter().try_fold(parent.clone(), |parent, draft| self.sign_and_commit(draft, &parent))
    }

    /// Runs `post-commit` in the checkout, once the commit is there. Like git, it ignores the hook's result.
    pub fn after_commit(&self) {
        if let Err(error) = self.run(&self.repo.git, "post-commit", &[]) {
            tracing::debug!(%error, "the post-commit hook failed");
        }
    }

    /// Runs the hooks on a draft that is staged in `git`, and takes over their changes to its files and message.
    fn review(&self, draft: &mut Draft, git: &Git) -> Result<()> {
        let message = git.root.join(MESSAGE);
        fs::write(&message, format!("{}\n", draft.message.trim_end())).map_err(unwritable)?;
        self.pre_commit(draft, git).map_err(|error| refused(error, PRE_COMMIT, "satisfy the hook"))?;
        for (name, args) in MESSAGE_HOOKS {
            self.run(git, name, args).map_err(|error| refused(error, name, "give another message with --message"))?;
        }
        draft.message = String::from_utf8_lossy(&fs::read(&message).map_err(unwritable)?).into_owned();
        draft.tree = git.call(&["write-tree"]).text()?;
        Ok(())
    }

    /// A fixer mends files and fails for having done so. Like its user, px stages the fix and tries once more.
    fn pre_commit(&self, draft: &Draft, git: &Git) -> Result<()> {
        let Err(error) = self.run(git, PRE_COMMIT, &[]) else { return Ok(()) };
        git.call(&["add", "--update"]).run()?;
        if git.call(&["write-tree"]).text()? == draft.tree {
            return Err(error);
        }
        self.run(git, PRE_COMMIT, &[])
    }

    fn sign_and_commit(&self, draft: &Draft, parent: &CommitId) -> Result<CommitId> {
        let git = &self.repo.git;
        let message = git.call(&["stripspace"]).message(&draft.message).text()?;
        if message.is_empty() {
            return Err(Error::usage("the commit message is empty, so nothing was applied").hint("give a message"));
        }
        let signs = git.call(&["config", "--bool", "commit.gpgSign"]).answer()?.as_deref() == Some("true");
        let (flag, verb) = if signs { ("--gpg-sign", "sign") } else { ("--no-gpg-sign", "make") };
        let commit = git.call(&["commit-tree", flag, "-p", parent.as_str(), &draft.tree]).with_identity()?;
        commit.on_behalf_of_user().cancelled_by(self.cancel).message(&message).text().map(CommitId).map_err(|error| {
            let message = format!("git could not {verb} the commit, so nothing was applied");
            Error { message, ..error }.hint("check that `git commit` works in your checkout, and apply again")
        })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.repo.root().join(&self.folder).join(name)
    }

    fn is_declared(&self, name: &str) -> bool {
        self.declared.iter().any(|event| event == name)
    }

    fn has(&self, name: &str) -> bool {
        self.is_declared(name) || access(&self.path(name), AccessFlags::X_OK).is_ok()
    }

    /// Runs the hook in `git`'s working tree, if the user has one.
    fn run(&self, git: &Git, name: &str, args: &[&str]) -> Result<()> {
        if !self.has(name) {
            return Ok(());
        }
        let command = if self.is_declared(name) {
            git.call(&["hook", "run", "--ignore-missing", name, "--"])
        } else {
            git.script(r#""$@" >&2"#).arg(self.script(git, name))
        };
        let mut command = command.args(args).with_identity()?;
        if git.root != self.repo.root() {
            command = command.setting(&format!("core.excludesFile={}", HookTree::copies_list(git).display()));
        }
        let command = command.env("GIT_EDITOR", ":").env("GIT_INDEX_FILE", &git.dir.join("index").to_string_lossy());
        command.on_behalf_of_user().cancelled_by(self.cancel).run()
    }

    /// Hooks find their helpers from their own path, so this is the one in `git`'s working tree if there is one.
    fn script(&self, git: &Git, name: &str) -> PathBuf {
        let in_usual_folder = self.folder == self.repo.common.join("hooks");
        let near = if in_usual_folder { Path::new(".git/hooks") } else { &self.folder }.join(name);
        if git.root.join(&near).exists() { Path::new(".").join(near) } else { self.path(name) }
    }
}

fn refused(error: Error, hook: &str, remedy: &str) -> Error {
    let message = format!("your {hook} hook refused the commit, so nothing was applied");
    Error { message, ..error }.hint(format!("{remedy}, and apply again"))
}
