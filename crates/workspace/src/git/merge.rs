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
use px_base::landing::Landing;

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
    /// Results that this one goes on from and that the user may have, latest first.
    pub earlier: Vec<Landing>,
    /// Whether `start` holds uncommitted work.
    pub uncommitted: bool,
}

/// A commit that is about to be made.
pub(super) struct Draft {
    pub tree: String,
    pub message: String,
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

    /// Whether `onto` has all that the work started from, be it through a merge or a squash.
    pub fn start_is_in(&self, repo: &Repo, onto: &CommitId, folder: &Path) -> Result<bool> {
        let Some(base) = repo.git.call(&["merge-base", self.start.as_str(), onto.as_str()]).answer()? else {
            return Ok(false);
        };
        three_way(repo, &CommitId(base), onto, &self.start, folder)?.adds_nothing(repo, onto)
    }

    /// Adds the difference to `onto`. It moves no ref, and writes files only under the session's `folder`.
    pub fn merge(&self, repo: &Repo, onto: &CommitId, folder: &Path) -> Result<Merge> {
        let merge_from = |base: &CommitId| three_way(repo, base, onto, &self.result, folder);
        // If `onto` got an earlier result, that is the base, or a second change to its lines would conflict with it.
        let landed = self.earlier.iter().find(|earlier| self.has_landed(earlier, repo, onto, folder).unwrap_or(false));
        let base = landed.map_or(&self.start, |landed| &landed.result);
        if landed.is_some() && *base == self.result {
            // To apply the same result again is to ask for all of it, as after a revert. A conflict shows that the
            // user has reworked it instead.
            let again = merge_from(&self.start)?;
            return if again.conflicts.is_empty() { Ok(again) } else { merge_from(&self.result) };
        }
        // A result that the user has merged by hand counts as its own base, so it adds nothing.
        let merged_by_hand = base != onto && repo.git.is_ancestor(&self.result, onto)?;
        let taken_back = merged_by_hand && repo.git.tree_of(base)? == repo.git.tree_of(onto)?;
        merge_from(if merged_by_hand && !taken_back { &self.result } else { base })
    }

    /// Whether `onto` got the earlier result, whatever the user or their hooks have made of it.
    fn has_landed(&self, earlier: &Landing, repo: &Repo, onto: &CommitId, folder: &Path) -> Result<bool> {
        let is_in = |commit: &CommitId| {
            three_way(repo, &self.start, commit, &earlier.result, folder)?.adds_nothing(repo, commit)
        };
        // The commit may have been pruned since.
        let has_commit = earlier.commit.as_ref().is_some_and(|commit| repo.is_ancestor(commit, onto).unwrap_or(false));
        if has_commit || is_in(onto)? {
            return Ok(true);
        }
        // The user may have rebased or amended that commit, which keeps its trailer.
        let message = repo.git.message_of(&earlier.result)?;
        let Some(trailer) = message.lines().rfind(|line| line.starts_with(SESSION_TRAILER)) else { return Ok(false) };
        let search = repo.git.call(&["rev-list", "-1", "--fixed-strings", "--grep", trailer]);
        let landed = search.arg(format!("{}..{onto}", self.start)).text()?;
        Ok(!landed.is_empty() && (earlier.result == self.result || is_in(&CommitId(landed))?))
    }

    /// Each commit from `base` to the result, as it would be on top of `onto`. One that conflicts there, or that adds
    /// nothing, is left to the next.
    pub(super) fn replay(&self, repo: &Repo, base: &CommitId, onto: &CommitId, folder: &Path) -> Result<Vec<Draft>> {
        let range = format!("{base}..{}", self.result);
        let commits = repo.git.call(&["rev-list", "--first-parent", "--reverse", &range]).text()?;
        let mut drafts = Vec::new();
        let mut last_tree = repo.git.tree_of(onto)?;
        for commit in commits.lines().map(|id| CommitId(id.into())) {
            let Merge { tree, conflicts, .. } = three_way(repo, base, onto, &commit, folder)?;
            if conflicts.is_empty() && tree != last_tree {
                last_tree.clone_from(&tree);
                drafts.push(Draft { tree, message: repo.git.message_of(&commit)? });
            }
        }
        Ok(drafts)
    }
}

impl Git {
    pub(super) fn added(&self, from: &CommitId, to: &CommitId) -> Result<BTreeSet<RelPath>> {
        self.names(&["diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", from.as_str(), to.as_str()])
    }

    pub(super) fn message_of(&self, commit: &CommitId) -> Result<String> {
        self.call(&["log", "-1", "--no-show-signature", "--format=%B", commit.as_str()]).text()
    }
}

impl Repo {
    pub fn changed_files(&self, from: &CommitId, to: &CommitId) -> Result<Vec<String>> {
        Ok(self.git.changed(from, to)?.iter().map(RelPath::to_string).collect())
    }

    /// The files that `to` has and `from` lacks.
    pub fn added_files(&self, from: &CommitId, to: &CommitId) -> Result<Vec<String>> {
        Ok(self.git.added(from, to)?.iter().map(RelPath::to_string).collect())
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
