//! Turns checkpoints into commits in the user's repository.

use px_proto::{Error, ErrorKind, Result};

use super::command::Git;
use super::disk::{RelPath, name_some};
use super::handle::Workspace;
use super::ids::{CommitId, TreeId};
use super::objects::{Delta, SUBMODULE, TreeEntry};
use super::registry;
use super::submodules;
use px_base::fs::{private_folder, remove_all};
use px_base::text::{Pattern, pattern};

/// The file that names the last commit that px made on the branch.
pub const OWN_COMMIT: &str = "commit";

/// Whether px named a branch. Its names end in a session's id, which the user's own under `px/` do not.
pub fn is_of_a_job(branch: &str) -> bool {
    static NAME: Pattern = pattern!("^px/([a-z0-9]+-)*[0-9a-f]{8}$");
    NAME.is_match(branch)
}

impl Workspace {
    /// Commits `start` plus the difference from `start_tree` to `tree` on `branch`, and detaches
    /// HEAD so that the user can switch to it. px's own earlier commit is replaced; the user's stay.
    pub fn commit(
        &self,
        branch: &str,
        start: &CommitId,
        start_tree: &TreeId,
        tree: &TreeId,
        message: &str,
    ) -> Result<CommitId> {
        let (git, repo) = (self.own_git()?, &self.repo.git);
        let mut locked = self.lock()?;
        registry::repair_link(git)?;
        registry::clear_stale_locks(&self.repo, git);
        let name = format!("refs/heads/{branch}");
        let tip = repo.commit_of(&name)?;
        let parent = self.parent(git, branch, tip.as_ref())?.unwrap_or_else(|| start.clone());
        let content = self.export(start, start_tree, tree)?;
        let result = match &tip {
            _ if content == repo.tree_of(&parent)? => parent.clone(),
            Some(tip) if content == repo.tree_of(tip)? && self.says(tip, message)? => tip.clone(),
            _ => repo.commit_tree(&content, &[&parent], message)?,
        };
        if tip.as_ref() != Some(&result) {
            if git.branch()?.as_deref() != Some(branch) {
                self.require_free(branch)?;
            }
            self.record(OWN_COMMIT, if result == parent { "" } else { result.as_str() })?;
            repo.call(&["update-ref", &name, result.as_str(), tip.as_ref().map_or("", CommitId::as_str)]).run()?;
        }
        locked.memory.forget_head();
        git.call(&["update-ref", "--no-deref", "HEAD", result.as_str()]).run()?;
        git.call(&["read-tree", "--reset", result.as_str()]).without_filters()?.run()?;
        self.remember_fresh_head(&mut locked.memory)?;
        Ok(result)
    }

    /// Goes back on `branch` before the session continues, taking in the commits made on it meanwhile.
    pub fn reattach(&self, branch: &str) -> Result<()> {
        let git = self.own_git()?;
        let mut locked = self.lock()?;
        registry::repair_link(git)?;
        if git.branch()?.as_deref() == Some(branch) {
            return Ok(());
        }
        registry::clear_stale_locks(&self.repo, git);
        self.require_free(branch)?;
        locked.memory.forget_head();
        let name = format!("refs/heads/{branch}");
        match git.commit_of(&name)? {
            None => git.call(&["update-ref", &name, "HEAD", ""]).run()?,
            Some(tip) if git.commit_of("HEAD")?.as_ref() != Some(&tip) => self.take_in(git, branch, &tip)?,
            Some(_) => {}
        }
        git.call(&["symbolic-ref", "HEAD", &name]).run()
    }

    /// Whether someone has committed changes to `branch` that the worktree lacks.
    pub fn is_behind(&self, branch: &str) -> Result<bool> {
        let git = self.own_git()?;
        let (Some(tip), Some(head)) = (git.commit_of(&format!("refs/heads/{branch}"))?, git.commit_of("HEAD")?) else {
            return Ok(false);
        };
        Ok(!git.is_ancestor(&tip, &head)? && git.tree_of(&tip)? != git.tree_of(&head)?)
    }

    /// One commit that reaches all there is: the files, the worktree's HEAD, and `refs`. None if
    /// that is no more than `start`. `files` is the starting checkpoint and the last.
    pub(super) fn gather(
        &self,
        refs: impl Iterator<Item = String>,
        start: &CommitId,
        files: Option<(&TreeId, &TreeId)>,
    ) -> Result<Option<CommitId>> {
        let repo = &self.repo.git;
        // The worktree's folder may be gone, and so may its HEAD, after `git worktree remove`.
        let mut work = match self.git.as_ref().filter(|git| git.dir.is_dir()) {
            Some(git) => repo.at(&git.dir, &repo.root).commit_of("HEAD")?,
            None => repo.commit_of(&self.recall(OWN_COMMIT).unwrap_or_default())?.or(Some(start.clone())),
        };
        if let (Some(head), Some((start_tree, tree))) = (&work, files) {
            let content = self.export(start, start_tree, tree)?;
            if content != repo.tree_of(head)? {
                work = Some(repo.commit_tree(&content, &[head], "Save the files of a px worktree")?);
            }
        }
        for name in refs {
            work = match (work, repo.commit_of(&name)?) {
                (Some(ours), Some(other)) if repo.is_ancestor(&other, &ours)? => Some(ours),
                (Some(ours), Some(other)) if !repo.is_ancestor(&ours, &other)? => {
                    let message = format!("Save a px worktree together with {name}");
                    Some(repo.commit_tree(&repo.tree_of(&ours)?, &[&ours, &other], &message)?)
                }
                (ours, other) => other.or(ours),
            };
        }
        Ok(work.filter(|work| work != start))
    }

    /// What the next commit goes on top of. None if the branch was deleted.
    fn parent(&self, git: &Git, branch: &str, tip: Option<&CommitId>) -> Result<Option<CommitId>> {
        let Some(tip) = tip else { return Ok(None) };
        if self.recall(OWN_COMMIT).as_deref() == Some(tip.as_str()) {
            return git.commit_of(&format!("{tip}^"));
        }
        match git.commit_of("HEAD")? {
            Some(head) if git.is_ancestor(tip, &head)? => Ok(Some(tip.clone())),
            _ => Err(Error::new(ErrorKind::Conflict, format!("{branch} has commits that its worktree lacks"))
                .hint("`pxctl send` takes them in and continues")),
        }
    }

    fn says(&self, commit: &CommitId, message: &str) -> Result<bool> {
        let text = self.repo.git.call(&["cat-file", "commit", commit.as_str()]).text()?;
        Ok(text.split_once("\n\n").is_some_and(|(_, body)| body == message.trim_end()))
    }

    /// Moving a branch under a checkout would make its files look edited.
    pub(super) fn require_free(&self, branch: &str) -> Result<()> {
        let registry = registry::lock(&self.repo);
        let list = self.repo.git.call(&["worktree", "list", "--porcelain"]).text()?;
        drop(registry);
        let line = format!("branch refs/heads/{branch}");
        let Some(holder) = list.split("\n\n").find(|entry| entry.lines().any(|found| found == line)) else {
            return Ok(());
        };
        let place = holder.lines().next().unwrap_or_default().trim_start_matches("worktree ");
        Err(Error::new(ErrorKind::Busy, format!("{branch} is checked out in {place}"))
            .hint("switch to another branch there, and try again"))
    }

    fn take_in(&self, git: &Git, branch: &str, tip: &CommitId) -> Result<()> {
        let edited = submodules::edited(git)?;
        if !edited.is_empty() {
            return Err(Error::new(
                ErrorKind::Conflict,
                format!("taking in the new commits on {branch} would reset edited submodules"),
            )
            .detail(name_some(edited))
            .hint("undo those edits, and try again"));
        }
        let checkout = git.call(&["checkout", "--quiet", "--detach", tip.as_str()]).attributes_of(tip.as_str());
        checkout.run().map_err(|error| {
            let message = format!("the new commits on {branch} overlap with edits in {}", self.root.display());
            Error { kind: ErrorKind::Conflict, message, ..error }.hint("undo those edits, and try again")
        })?;
        submodules::populate(git, &self.repo)
    }

    /// Writes `start` plus a difference between checkpoints to the repository, and returns the
    /// tree. The changed files pass through a scratch folder, so that git converts and filters
    /// them as it would have in a checkout.
    pub(super) fn export(&self, start: &CommitId, from: &TreeId, to: &TreeId) -> Result<String> {
        let store = self.store()?;
        let deltas = store.deltas(from, to)?;
        if deltas.is_empty() {
            return self.repo.git.tree_of(start);
        }
        let scratch = self.home.join("export");
        let files = scratch.join("files");
        remove_all(&scratch)?;
        private_folder(&files)?;
        let index = self.repo.git.at(&self.repo.git.dir, &files).with_index(&scratch.join("index"));
        index.load(start.as_str())?;

        // Attribute files are written and deleted last, so that only those that the user committed choose the filters.
        let written = deltas.iter().filter_map(|delta| Some((&delta.path, delta.after?)));
        let (attributes, others): (Vec<_>, Vec<_>) = written
            .filter(|(_, entry)| entry.mode != SUBMODULE)
            .partition(|(path, _)| path.name() == b".gitattributes");
        let add = |batch: Vec<(&RelPath, TreeEntry)>, filtered: bool| {
            if batch.is_empty() {
                return Ok(());
            }
            for &(path, entry) in &batch {
                store.check_out(entry, &files, path)?;
            }
            let add = index.call(&["update-index", "--add", "--replace", "-z", "--stdin"]).dense();
            let add = if filtered { add } else { add.without_filters()? };
            add.attributes_of(start.as_str()).paths(batch.iter().map(|&(path, _)| path)).run()
        };
        add(others, true)?;
        let lines: Vec<u8> = deltas.iter().filter_map(|delta| index_line(delta, start)).flatten().collect();
        if !lines.is_empty() {
            index.call(&["update-index", "-z", "--index-info"]).dense().without_filters()?.stdin(lines).run()?;
        }
        add(attributes, false)?;
        let tree = index.call(&["write-tree"]).dense().without_filters()?.text()?;
        remove_all(&scratch)?;
        Ok(tree)
    }
}

/// The `--index-info` line for a change that has no file: a deletion, or a submodule's new commit.
fn index_line(delta: &Delta, any_id: &CommitId) -> Option<Vec<u8>> {
    let words = match delta.after {
        None => format!("0 {any_id}\t"),
        Some(entry) if entry.mode == SUBMODULE => format!("{SUBMODULE:o} {}\t", entry.id),
        Some(_) => return None,
    };
    Some([words.as_bytes(), delta.path.bytes(), b"\0"].concat())
}
