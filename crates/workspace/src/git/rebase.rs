//! Moves a worktree and its branch onto another commit, and finds the conflicts that are still open afterwards.

use std::collections::BTreeMap;
use std::path::Path;

use px_proto::{Result, SessionId};
use serde::{Deserialize, Serialize};

use super::branch::OWN_COMMIT;
use super::disk::RelPath;
use super::handle::{CONFLICTS, Status, Workspace};
use super::ids::{CommitId, TreeId};
use super::intent::Plan;
use super::merge::{Changeset, OURS, THEIRS};
use super::{registry, submodules};

const SEPARATOR: &str = "=======";

/// A rebase that is worked out. Once it is stored, it is always carried out.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Rebase {
    pub onto: CommitId,
    /// Whether `onto` holds uncommitted work.
    pub uncommitted: bool,
    /// The work on top of `onto`, with git's markers in the files that conflict.
    pub merged: CommitId,
    pub conflicts: Vec<String>,
    /// The ref that keeps the result as it was before.
    pub earlier: String,
    /// Whether `onto` is the result of the job that this one follows.
    #[serde(default)]
    pub onto_leader: bool,
    /// Whether `merged` is one of the work's own commits, which the session's next commit must not replace.
    #[serde(default)]
    pub is_kept: bool,
}

/// What a rebase does with the commits of the work.
#[derive(Clone, Copy, PartialEq)]
pub enum Commits {
    Squash,
    /// Each stays one, up to the first that conflicts.
    Keep,
}

impl Plan for Rebase {
    const FILE: &'static str = "rebase.json";
}

impl Workspace {
    /// Works out a rebase onto the commit `onto`, or else onto the checkout. `change` has to be all the work that the
    /// worktree holds. None if that commit has all of the change already.
    pub fn plan_rebase(
        &self,
        session: &SessionId,
        branch: &str,
        change: &Changeset,
        onto: Option<&str>,
        commits: Commits,
        folder: &Path,
    ) -> Result<Option<Rebase>> {
        let repo = &self.repo;
        self.require_free(branch)?;
        self.refuse_to_lose([self.checkpoint()?.skipped, self.edited_submodules()?].concat())?;
        let named = onto.map(|rev| repo.resolve(rev)).transpose()?;
        let uncommitted = named.is_none() && change.uncommitted && !repo.uncommitted()?.is_empty();
        let onto = named.map_or_else(|| change.destination(repo), Ok)?;
        let merge = change.merge(repo, &onto, folder)?;
        if merge.adds_nothing(repo, &onto)? {
            return Ok(None);
        }
        let mut last = onto.clone();
        if commits == Commits::Keep {
            for draft in change.replay(repo, &merge.base, &onto, folder)? {
                last = repo.git.commit_tree(&draft.tree, &[&last], &draft.message)?;
            }
        }
        let is_kept = merge.adds_nothing(repo, &last)?;
        let merged = if is_kept { last } else { merge.commit(repo, &last)? };
        let earlier = repo.keep(session, &format!("before-rebase-{:.10}", change.result), &change.result)?;
        repo.keep(session, "rebased", &merged)?;
        Ok(Some(Rebase { onto, uncommitted, merged, conflicts: merge.conflicts, earlier, onto_leader: false, is_kept }))
    }

    /// Carries a rebase out, also one that was cut short, and returns the checkpoints of the new start and
    /// of the work on it.
    pub fn rebase(&self, branch: &str, rebase: &Rebase) -> Result<(TreeId, TreeId)> {
        self.switch(&rebase.onto)?;
        // What is untracked now was ignored by a rule that the work itself added.
        let ignored = self.list(&mut self.lock()?.memory)?.untracked;
        self.exclude(&ignored.iter().map(RelPath::to_string).collect::<Vec<_>>())?;
        let start = self.checkpoint()?.tree;
        self.switch(&rebase.merged)?;

        let merged = self.checkpoint()?.tree;
        let mut separators = BTreeMap::new();
        for path in &rebase.conflicts {
            separators.insert(path, self.markers(&merged, path)?.of_the_file_itself());
        }
        self.record(CONFLICTS, &serde_json::json!(separators).to_string())?;
        self.record(OWN_COMMIT, if rebase.is_kept { "" } else { rebase.merged.as_str() })?;
        let name = format!("refs/heads/{branch}");
        registry::clear_stale_lock(&self.repo.common.join(format!("{name}.lock")));
        self.repo.git.call(&["update-ref", &name, rebase.merged.as_str()]).run().map(|()| (start, merged))
    }

    /// Moves the worktree and its branch from the commit `from` on to `to`. Edits by hand stay.
    pub fn fast_forward(&self, branch: &str, from: &CommitId, to: &CommitId) -> Result<()> {
        let git = self.own_git()?;
        self.reattach(branch)?;
        let mut locked = self.lock()?;
        let differs = git.call(&["diff", "--quiet", "--ignore-submodules", "HEAD"]).attributes_of(from.as_str());
        let is_edited = differs.answer()?.is_none() || !self.list(&mut locked.memory)?.untracked.is_empty();
        locked.memory.forget_head();
        git.call(&["update-ref", "--no-deref", "HEAD", from.as_str()]).run()?;
        self.repo.git.call(&["update-ref", &format!("refs/heads/{branch}"), to.as_str(), from.as_str()]).run()?;
        // Setup may have left a file, such as a lock file, that `to` has committed.
        if !is_edited {
            git.call(&["checkout", "--quiet", "--force", "--detach", to.as_str()]).attributes_of(to.as_str()).run()?;
            submodules::populate(git, &self.repo)?;
        }
        drop(locked);
        self.reattach(branch)
    }

    pub fn was_rebased(&self) -> bool {
        self.recall(CONFLICTS).is_some()
    }

    /// The files of `tree` that still hold a marker from a rebase.
    pub fn unresolved(&self, start: &TreeId, tree: &TreeId) -> Result<Vec<String>> {
        let Some(json) = self.recall(CONFLICTS) else { return Ok(Vec::new()) };
        let separators: BTreeMap<String, usize> = serde_json::from_str(&json).unwrap_or_default();
        let mut paths = Vec::new();
        for change in self.changes(start, tree)?.into_iter().filter(|change| change.status != Status::Deleted) {
            let found = self.markers(tree, &change.path)?;
            let stray_separator = separators.get(&change.path).is_some_and(|&own| found.separators > own);
            if found.opening + found.closing > 0 || stray_separator {
                paths.push(change.path);
            }
        }
        Ok(paths)
    }

    fn markers(&self, tree: &TreeId, path: &str) -> Result<Markers> {
        let bytes = self.blob(tree, path)?.unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let labelled = |sign: char, label: &str| {
            let marker = format!("{} {label}", sign.to_string().repeat(SEPARATOR.len()));
            text.lines().filter(|line| line.starts_with(sign) && line.contains(&marker)).count()
        };
        let separators = text.lines().filter(|line| *line == SEPARATOR).count();
        Ok(Markers { opening: labelled('<', OURS), separators, closing: labelled('>', THEIRS) })
    }
}

/// How many lines of each kind a file has.
struct Markers {
    opening: usize,
    separators: usize,
    closing: usize,
}

impl Markers {
    /// The separators that belong to no conflict, such as the underline of a heading.
    fn of_the_file_itself(&self) -> usize {
        self.separators.saturating_sub(self.opening)
    }
}
