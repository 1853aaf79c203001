//! The one step of an apply that touches the user's checkout, and its undoing.
//!
//! The intent is stored, the files and the index are written, and the branch moves last. So an apply counts exactly
//! if the branch has its commit, and anything short of that is taken back.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::time::Duration;

use px_proto::{Context, Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::command::Git;
use super::disk::{self, RelPath};
use super::ids::CommitId;
use super::intent::Plan;
use super::registry;
use super::repo::Repo;
use px_base::landing::Landing;

/// A write that is cut short ends at a multiple of this many bytes.
const BLOCK: usize = 512;
/// A lock on the index that was taken later than this after the intent is the user's own.
const LOCK_WINDOW: Duration = Duration::from_secs(10);
const WRITE_FILES: &str = r#"git update-index -q --refresh; git read-tree -m -u "$1" "$2""#;
const MOVE_BRANCH: &str = r#"git -c core.hooksPath="$3" update-ref -m "$4" "$5" "$2" "$1""#;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Switch {
    pub(super) from: CommitId,
    pub(super) to: CommitId,
    /// The ref that moves to `to`. None if the change is left uncommitted.
    pub(super) reference: Option<String>,
    /// The session's result that this applies.
    pub(super) result: CommitId,
    pub(super) done: bool,
    /// The branch is not checked out, so only its ref moves.
    #[serde(default)]
    pub(super) elsewhere: bool,
}

impl Plan for Switch {
    const FILE: &'static str = "apply.json";
}

impl Switch {
    /// Makes the switch, or changes nothing. After a success the intent stays, until the caller has recorded the
    /// apply and calls [`Plan::clear`].
    pub(super) fn make(mut self, repo: &Repo, hooks: &Path, subject: &str, folder: &Path) -> Result<()> {
        let spare = self.reference.is_none().then(|| repo.spare_index()).transpose()?;
        let (git, script) = match &spare {
            Some((git, _)) => (git, WRITE_FILES.to_owned()),
            None if self.elsewhere => (&repo.git, MOVE_BRANCH.to_owned()),
            None => (&repo.git, format!("{WRITE_FILES} && {MOVE_BRANCH}")),
        };
        if spare.is_some() {
            repo.snapshot(git)?;
        }
        registry::wait_for_lock(&repo.git.dir.join("index.lock"));
        self.store(folder, repo)?;
        // Both steps are one process, which finishes even if the daemon is killed between them.
        let switch = git.script(&script).args(&[self.from.as_str(), self.to.as_str()]).arg(hooks);
        let switch = switch.arg(format!("commit (px): {subject}")).arg(self.reference.as_deref().unwrap_or_default());
        let Err(error) = switch.run() else {
            self.done = true;
            self.store(folder, repo).unwrap_or_else(|error| tracing::warn!(%error, "an apply was not marked done"));
            return Ok(());
        };
        if self.finish_or_undo(repo, folder)? {
            return Ok(());
        }
        let message = "git could not update your checkout, so nothing was applied".into();
        Err(Error { message, ..error }.hint("remove the cause, and apply again"))
    }

    /// Deals with an apply that was cut short. If it counts, this returns what was applied, and the caller
    /// records that and calls [`Plan::clear`].
    pub fn recover(folder: &Path) -> Result<Option<Landing>> {
        let Some(intent) = Self::load(folder)? else { return Ok(None) };
        if intent.plan.done {
            return Ok(Some(intent.plan.landing()));
        }
        let Some(repo) = intent.repo()? else { return Self::clear(folder).map(|()| None) };
        intent.plan.clear_locks(&repo, folder);
        Ok(intent.plan.finish_or_undo(&repo, folder)?.then(|| intent.plan.landing()))
    }

    fn landing(&self) -> Landing {
        let branch = self.reference.as_ref().and_then(|name| name.strip_prefix("refs/heads/"));
        let commit = self.reference.is_some().then(|| self.to.clone());
        Landing { result: self.result.clone(), commit, branch: branch.map(Into::into) }
    }

    /// Whether the switch was made. If it was not, the checkout is put back and the intent is cleared.
    fn finish_or_undo(&self, repo: &Repo, folder: &Path) -> Result<bool> {
        let tip = self.reference.as_deref().map(|name| repo.git.commit_of(name)).transpose()?.flatten();
        if tip.map_or(Ok(false), |tip| repo.git.is_ancestor(&self.to, &tip))? {
            return Ok(true);
        }
        self.undo(repo).map_err(|error| {
            Error::new(error.kind, format!("an apply is half done in {}", repo.root().display()))
                .detail(error)
                .hint("remove the cause; px takes the change out again at its next start, or when you apply this job")
        })?;
        Self::clear(folder).map(|()| false)
    }

    /// Takes out only what px wrote. A file that the user has since edited, staged or committed stays as it is.
    fn undo(&self, repo: &Repo) -> Result<()> {
        if self.elsewhere {
            return Ok(());
        }
        let mut paths = repo.git.changed(&self.from, &self.to)?;
        let spare = self.reference.is_none().then(|| repo.spare_index()).transpose()?;
        let git = spare.as_ref().map_or(&repo.git, |(git, _)| git);
        if spare.is_some() {
            git.load(self.from.as_str())?;
        } else {
            paths = &paths - &git.changed(&self.from, &repo.resolve("HEAD")?)?;
        }
        // Deleting comes first, as it makes room on a full disk.
        for path in paths.iter().filter(|path| self.wrote(git, path)) {
            disk::delete(repo.root(), path).context(ErrorKind::Storage, format!("cannot delete {path}"))?;
        }
        let staged = |commit: &CommitId| git.names(&["diff-index", "-z", "--cached", "--name-only", commit.as_str()]);
        let staged_by_px = &(&paths & &staged(&self.from)?) - &staged(&self.to)?;
        if !staged_by_px.is_empty() {
            git.call(&["reset", "--quiet", self.from.as_str()]).pathspecs(&staged_by_px).run()?;
        }
        let missing: BTreeSet<RelPath> = &paths & &git.names(&["ls-files", "-z", "--deleted"])?;
        git.call(&["checkout-index", "-z", "--stdin"]).paths(&missing).run()
    }

    /// Whether the file holds what the switch writes there, or the beginning of it.
    fn wrote(&self, git: &Git, path: &RelPath) -> bool {
        let file = git.root.join(path.as_path());
        let link = fs::read_link(&file).map(|target| target.into_os_string().into_vec());
        let Ok(found) = link.or_else(|_| fs::read(&file)) else { return false };
        let mut name = std::ffi::OsString::from(format!("{}:", self.to));
        name.push(path.as_path());
        let whole = git.call(&["cat-file", "--filters"]).arg(name).bytes();
        whole.is_ok_and(|whole| whole == found || (found.len() % BLOCK == 0 && whole.starts_with(&found)))
    }

    /// Removes the locks of a switch that died with the machine.
    fn clear_locks(&self, repo: &Repo, folder: &Path) {
        let Some(reference) = &self.reference else { return };
        let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
        let index = repo.git.dir.join("index.lock");
        let age = || modified(&index)?.duration_since(modified(&folder.join(Self::FILE))?).ok();
        if age().is_some_and(|age| age < LOCK_WINDOW) {
            registry::clear_stale_lock(&index);
        }
        registry::clear_stale_lock(&repo.git.dir.join("HEAD.lock"));
        registry::clear_stale_lock(&repo.common.join(format!("{reference}.lock")));
    }
}
