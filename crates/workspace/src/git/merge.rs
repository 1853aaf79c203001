//! Merges a session's work with another commit, away from every checkout.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use px_proto::{Context, ErrorKind, Result};

use super::command::{Git, fields, records};
use super::disk::RelPath;
use super::ids::CommitId;
use super::repo::{Repo, find_commit};
use px_base::fs::private_folder;

/// What the markers of a conflict call its two sides.
pub const OURS: &str = "upstream";
pub const THEIRS: &str = "this change";
/// Begins the line of a commit's message that names its session.
const SESSION_TRAILER: &str = "Px-Session: ";

/// A session's work: the difference from `start` to `result`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Changeset {
    pub start: CommitId,
    pub result: CommitId,
    /// An earlier result of the same session that was applied.
    pub applied: Option<CommitId>,
    /// Whether `start` holds uncommitted work.
    pub uncommitted: bool,
}

pub struct Merge {
    /// The commit that the difference was taken from.
    pub(super) base: CommitId,
    /// The merged files, with git's markers in those that conflict.
    pub(super) tree: String,
    pub conflicts: Vec<String>,
}

impl Changeset {
    /// The commit that an apply would add the change to: HEAD, with the uncommitted work if the change is to join that.
    pub fn destination(&self, repo: &Repo) -> Result<CommitId> {
        if self.uncommitted { repo.snapshot_dirty() } else { repo.resolve("HEAD") }
    }

    /// The files that would conflict with `onto`, or None if it has all of the change already. A change to other files
    /// than the new commits' starts no process.
    pub fn conflicts(&self, repo: &Repo, onto: &CommitId, folder: &Path) -> Result<Option<Vec<String>>> {
        let apart = repo.objects().and_then(|objects| {
            let [ours, theirs] = [onto, &self.result].map(|end| Touched::between(&objects, &self.start, end));
            ours.zip(theirs).map(|(ours, theirs)| !ours.meets(&theirs) && !theirs.meets(&ours))
        });
        if apart == Some(true) {
            return Ok(Some(Vec::new()));
        }
        let merge = self.merge(repo, onto, folder)?;
        Ok((!merge.adds_nothing(repo, onto)?).then_some(merge.conflicts))
    }

    /// Whether the user's branch has all that the work started from, be it through a merge or a squash.
    pub fn start_is_applied(&self, repo: &Repo, folder: &Path) -> Result<bool> {
        let onto = self.destination(repo)?;
        let Some(base) = repo.git.call(&["merge-base", self.start.as_str(), onto.as_str()]).answer()? else {
            return Ok(false);
        };
        three_way(repo, &CommitId(base), &onto, &self.start, folder)?.adds_nothing(repo, &onto)
    }

    /// Whether `onto` got the earlier result, whatever the user has made of it since.
    fn has_landed(&self, applied: &CommitId, repo: &Repo, onto: &CommitId, folder: &Path) -> Result<bool> {
        let is_in =
            |commit: &CommitId| three_way(repo, &self.start, commit, applied, folder)?.adds_nothing(repo, commit);
        let is_there = is_in(onto)?;
        // To apply the same result again is to ask for all of it, as after a revert.
        if is_there || *applied == self.result {
            return Ok(is_there);
        }
        let message = repo.git.call(&["log", "-1", "--no-show-signature", "--format=%B", applied.as_str()]).text()?;
        let Some(trailer) = message.lines().rfind(|line| line.starts_with(SESSION_TRAILER)) else { return Ok(false) };
        let search = repo.git.call(&["rev-list", "-1", "--fixed-strings", "--grep", trailer]);
        let landed = search.arg(format!("{}..{onto}", self.start)).text()?;
        Ok(!landed.is_empty() && is_in(&CommitId(landed))?)
    }

    /// Adds the difference to `onto`. It moves no ref, and writes files only under the session's `folder`.
    pub fn merge(&self, repo: &Repo, onto: &CommitId, folder: &Path) -> Result<Merge> {
        // If `onto` got the earlier result, that is the base, or a second change to its lines would conflict with it.
        let landed = |applied: &&CommitId| self.has_landed(applied, repo, onto, folder).unwrap_or(false);
        let base = self.applied.as_ref().filter(landed).unwrap_or(&self.start);
        // A result that the user has merged by hand counts as its own base, so it adds nothing.
        let merged_by_hand = base != onto && repo.git.is_ancestor(&self.result, onto)?;
        let taken_back = merged_by_hand && repo.git.tree_of(base)? == repo.git.tree_of(onto)?;
        three_way(repo, if merged_by_hand && !taken_back { &self.result } else { base }, onto, &self.result, folder)
    }
}

impl Merge {
    pub(super) fn adds_nothing(&self, repo: &Repo, onto: &CommitId) -> Result<bool> {
        Ok(self.conflicts.is_empty() && self.tree == repo.git.tree_of(onto)?)
    }

    /// The merged files as a commit on top of `onto`, on no branch.
    pub fn commit(&self, repo: &Repo, onto: &CommitId) -> Result<CommitId> {
        repo.git.commit_tree(&self.tree, &[onto], "Trial merge by px")
    }
}

/// What one side of a merge changed.
struct Touched {
    files: BTreeSet<RelPath>,
    /// The folders that lost a file, and so may have been renamed.
    folders: BTreeSet<RelPath>,
}

impl Touched {
    fn between(objects: &git2::Repository, from: &CommitId, to: &CommitId) -> Option<Self> {
        let tree = |commit: &CommitId| find_commit(objects, commit)?.tree().ok();
        let diff = objects.diff_tree_to_tree(Some(&tree(from)?), Some(&tree(to)?), None).ok()?;
        let mut touched = Self { files: BTreeSet::new(), folders: BTreeSet::new() };
        for delta in diff.deltas() {
            let path = RelPath::new(delta.old_file().path_bytes()?);
            touched.folders.extend(path.folders().next_back().filter(|_| !delta.new_file().exists()).map(RelPath::new));
            touched.files.insert(path);
        }
        Some(touched)
    }

    fn meets(&self, other: &Self) -> bool {
        self.files
            .iter()
            .flat_map(RelPath::lineage)
            .any(|part| other.files.contains(part) || other.folders.contains(part))
    }
}

/// `merge-tree` would need no scratch folder, but it needs git 2.40 to take a base.
fn three_way(repo: &Repo, base: &CommitId, ours: &CommitId, theirs: &CommitId, folder: &Path) -> Result<Merge> {
    let merged = |tree, conflicts| Ok(Merge { base: base.clone(), tree, conflicts });
    if ours == base || ours == theirs || theirs == base {
        return merged(repo.git.tree_of(if ours == base { theirs } else { ours })?, Vec::new());
    }
    private_folder(folder)?;
    let scratch = tempfile::Builder::new().prefix("merge-").tempdir_in(folder);
    let scratch = scratch.and_then(|scratch| fs::create_dir(scratch.path().join("files")).map(|()| scratch));
    let scratch = scratch.context(ErrorKind::Storage, format!("cannot write in {}", folder.display()))?;
    let git = repo.git.at(&repo.git.dir, &scratch.path().join("files")).with_index(&scratch.path().join("index"));
    git.load(ours.as_str())?;

    // Git writes only the files that the merge changes, and takes the absent ones for untouched.
    let merge = git.call(&["merge-recursive", base.as_str(), "--", ours.as_str(), theirs.as_str()]);
    let merge = merge.env(&format!("GITHEAD_{ours}"), OURS).env(&format!("GITHEAD_{theirs}"), THEIRS);
    let mut conflicts = BTreeSet::<RelPath>::new();
    if merge.setting("merge.conflictStyle=merge").dense().without_filters()?.answer()?.is_none() {
        conflicts = stage_conflicts(&git)?;
    }
    let tree = git.call(&["write-tree"]).dense().without_filters()?.text()?;
    merged(tree, conflicts.iter().map(RelPath::to_string).collect())
}

/// Stages what git left of each conflict, and returns their paths. Where a file met a folder, that is both, with the
/// file under another name. Where git wrote nothing, as for a submodule or a file that the change deletes, ours stays.
fn stage_conflicts(git: &Git) -> Result<BTreeSet<RelPath>> {
    let update = |options: &[&str]| git.call(&["update-index", "-z"]).args(options).dense().without_filters();
    let unmerged = git.call(&["ls-files", "-z", "--unmerged"]).dense().bytes()?;
    let mut conflicts = BTreeSet::new();
    let mut unwritten = Vec::new();
    for ([mode, id, stage], path) in records(&unmerged).filter_map(fields::<3>) {
        if stage == "2" && git.root.join(path.as_path()).symlink_metadata().is_err() {
            unwritten.extend([format!("{mode} {id}\t").as_bytes(), path.bytes(), b"\0"].concat());
        }
        conflicts.insert(path);
    }
    update(&["--force-remove", "--stdin"])?.paths(&conflicts).run()?;
    update(&["--index-info"])?.stdin(unwritten).run()?;
    let written = git.call(&["ls-files", "-z", "--others"]).dense().bytes()?;
    update(&["--add", "--replace", "--stdin"])?.stdin(written).run()?;
    Ok(conflicts)
}
