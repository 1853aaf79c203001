//! The user's repository and checkout.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use git2::{ObjectType, Odb, Repository, TreeWalkMode, TreeWalkResult};
use px_proto::{Context, Error, ErrorKind, Result, SessionId};
use tempfile::TempDir;

use super::command::{Git, GitCommand, fields, records, require_version};
use super::disk::{self, RelPath};
use super::ids::CommitId;
use super::listing::{self, Listing};
use px_base::env::Env;
use px_base::fs::{children, file_name, remove_all};

const KEPT: &str = "refs/px/keep";
/// How the folder of a spare index is named, and an age at which no daemon can still be using it.
const SPARE_INDEX: &str = "px-index-";
const LONGEST_USE: Duration = Duration::from_secs(60 * 60);

#[derive(Debug, Clone)]
pub struct Repo {
    pub(super) git: Git,
    /// The git directory that all the repository's worktrees share.
    pub(super) common: PathBuf,
    /// Whether its object ids are of the kind that checkpoints use.
    pub(super) sha1: bool,
}

impl Repo {
    pub fn discover(cwd: &Path, env: &Env) -> Result<Self> {
        let version = require_version(env)?;
        if !cwd.is_dir() {
            return Err(Error::new(ErrorKind::Git, format!("the folder {} is gone", cwd.display()))
                .hint("if the repository has moved, run `pxctl ls --here` in its new place, and try again"));
        }
        // A path may hold newlines, so each is followed by a word that `rev-parse` prints back.
        const END: &str = "--end-of-path";
        let call = GitCommand::unpinned(cwd, env, &["rev-parse", "--show-toplevel", END, "--absolute-git-dir", END]);
        let call = call.args(&["--git-common-dir", END, "--show-object-format"]);
        let output = call.output()?;
        let lines: Vec<&[u8]> = output.stdout.split(|&byte| byte == b'\n').collect();
        let answers: Vec<_> = lines.split(|line| *line == END.as_bytes()).map(|lines| lines.join(&b'\n')).collect();
        let (true, [root, dir, common, format]) = (output.status.success(), answers.as_slice()) else {
            let message = format!("{} is not in a git checkout", cwd.display());
            return Err(Error { message, ..call.failure(&output) }.hint("run px in a repository, or `git init` one"));
        };
        let path = |bytes| disk::real(&disk::join(cwd, bytes));
        let git = Git::new(&path(dir), &path(root), env).without_declared_hooks(&version)?;
        Ok(Self { git, common: path(common), sha1: format == b"sha1\n" })
    }

    /// The folders of the repository's linked worktrees, by its own records.
    pub fn worktrees(&self) -> Vec<PathBuf> {
        super::registry::roots(self)
    }

    pub fn root(&self) -> &Path {
        &self.git.root
    }

    /// The environment of the client that it was opened for.
    pub(crate) fn env(&self) -> &Env {
        &self.git.env
    }

    /// The path of `cwd` from the root.
    pub fn folder_of(&self, cwd: &Path) -> String {
        disk::real(cwd).strip_prefix(self.root()).map(|folder| folder.to_string_lossy().into()).unwrap_or_default()
    }

    pub fn resolve(&self, rev: &str) -> Result<CommitId> {
        self.git.commit_of(rev)?.ok_or_else(|| match rev {
            "HEAD" => Error::new(ErrorKind::Git, format!("{} has no commits yet", self.root().display()))
                .detail("a run starts from a commit")
                .hint("make a first commit, or work in place with `pxctl chat`"),
            _ => Error::new(ErrorKind::Git, format!("`{rev}` is not a commit in {}", self.root().display()))
                .hint("name a branch, a tag or a commit; `git branch --all` lists the branches"),
        })
    }

    /// None on a detached HEAD.
    pub fn branch(&self) -> Result<Option<String>> {
        self.git.branch()
    }

    pub fn is_ancestor(&self, older: &CommitId, newer: &CommitId) -> Result<bool> {
        self.git.is_ancestor(older, newer)
    }

    /// The editor that the user has set in git's configuration.
    pub fn editor(&self) -> Result<Option<String>> {
        self.git.call(&["config", "core.editor"]).answer()
    }

    /// Files that are staged, edited or untracked, less obvious junk.
    pub fn uncommitted(&self) -> Result<Vec<String>> {
        let mut paths = self.edited()?;
        paths.extend(Listing::read(self.git.call(listing::ARGS))?.untracked);
        Ok(paths.iter().map(RelPath::to_string).collect())
    }

    pub fn files(&self, commit: &CommitId) -> Result<Vec<String>> {
        if let Some(files) = self.objects().and_then(|objects| list_directly(&objects, commit)) {
            return Ok(files);
        }
        let output = self.git.call(&["ls-tree", "-r", "-z", commit.as_str()]).bytes()?;
        let blobs = records(&output).filter_map(fields).filter(|([_, kind, _], _)| *kind == "blob");
        Ok(blobs.map(|(_, path)| path.to_string()).collect())
    }

    /// A file's committed bytes, through links that stay inside the commit.
    pub fn read(&self, commit: &CommitId, path: &str) -> Result<Option<Vec<u8>>> {
        self.read_from(self.objects().as_ref(), commit, path)
    }

    /// Does what [`Self::read`] does for many files of one commit.
    pub fn reader(&self, commit: &CommitId) -> impl Fn(&str) -> Option<Vec<u8>> {
        let objects = self.objects();
        move |path| self.read_from(objects.as_ref(), commit, path).ok()?
    }

    /// An ordinary file takes no process.
    fn read_from(&self, objects: Option<&Repository>, commit: &CommitId, path: &str) -> Result<Option<Vec<u8>>> {
        if let Some(answer) = objects.and_then(|objects| read_directly(objects, commit, path)) {
            return Ok(answer);
        }
        let name = format!("{commit}:{}", RelPath::tidy(path));
        if name.contains('\n') {
            return Ok(self.git.call(&["cat-file", "blob", &name]).bytes().ok());
        }
        let call = self.git.call(&["cat-file", "--batch=%(objecttype)", "--follow-symlinks"]);
        let output = call.stdin(format!("{name}\n").into_bytes()).bytes()?;
        Ok(output.strip_prefix(b"blob\n").and_then(|rest| rest.strip_suffix(b"\n")).map(<[u8]>::to_vec))
    }

    /// The repository's objects, for reading without a process. It fails for kinds that only git can read.
    pub(super) fn objects(&self) -> Option<Repository> {
        read_only([self.common.join("objects")]).ok().filter(|_| self.sha1)
    }

    /// The subjects of the latest commits up to `commit`, newest first, without merges.
    pub fn recent_subjects(&self, commit: &CommitId, count: usize) -> Result<Vec<String>> {
        if let Some(objects) = self.objects()
            && let Some(latest) = find_commit(&objects, commit)
        {
            // A merge's last parent is the work that it brought in.
            let line = std::iter::successors(Some(latest), |commit| {
                objects.find_commit(commit.parent_ids().next_back()?).ok()
            });
            let plain = line.filter(|commit| commit.parent_count() < 2).take(count);
            return Ok(plain
                .filter_map(|commit| Some(String::from_utf8_lossy(commit.summary_bytes()?).into()))
                .collect());
        }
        let log = self.git.call(&["log", "--no-merges", "--no-show-signature", "--format=%s", &format!("-{count}")]);
        Ok(log.args(&[commit.as_str(), "--"]).text()?.lines().map(Into::into).collect())
    }

    /// Keeps `commit` from git's pruning until [`Self::release`], and returns the ref that does so.
    pub fn keep(&self, session: &SessionId, name: &str, commit: &CommitId) -> Result<String> {
        let name = format!("{KEPT}/{session}/{name}");
        self.git.call(&["update-ref", &name, commit.as_str()]).run().map(|()| name)
    }

    /// The kept refs whose names begin with `prefix`, each with its commit.
    pub(super) fn kept_under(&self, session: &SessionId, prefix: &str) -> Result<Vec<(String, String)>> {
        let pattern = format!("{KEPT}/{session}/{prefix}*");
        let list = self.git.call(&["for-each-ref", "--format=%(refname) %(objectname)", &pattern]).text()?;
        Ok(list.lines().filter_map(|line| line.split_once(' ')).map(|(name, id)| (name.into(), id.into())).collect())
    }

    /// A result from before a rebase is work, so it moves to where a discard saves that.
    pub fn release(&self, session: &SessionId) -> Result<()> {
        let list = |format: &str, pattern: &str| {
            self.git
                .call(&["for-each-ref", &format!("--format={format}"), &format!("{KEPT}/{session}{pattern}")])
                .bytes()
        };
        let save = format!("update refs/px/saved/{session}-%(refname:lstrip=4) %(objectname)");
        let updates = [list(&save, "/before-rebase-*")?, list("delete %(refname)", "")?].concat();
        self.git.call(&["update-ref", "--stdin"]).stdin(updates).run()
    }

    /// HEAD and all uncommitted work as a commit; HEAD itself if there is none. The index and the
    /// files are not touched. Untracked files that a checkpoint would skip are left out.
    pub fn snapshot_dirty(&self) -> Result<CommitId> {
        self.snapshot(&self.spare_index()?.0)
    }

    /// What [`Self::snapshot_dirty`] leaves out: large untracked files and nested repositories.
    pub fn beyond_a_snapshot(&self) -> Result<Vec<String>> {
        let mut listing = Listing::read(self.git.call(listing::ARGS))?;
        listing.drop_oversized(self.root());
        Ok(listing.skipped.iter().map(RelPath::to_string).collect())
    }

    /// Which of these paths git ignores.
    pub fn ignored(&self, paths: &[String]) -> Result<Vec<String>> {
        // The prefix keeps a leading colon from being read as pathspec magic.
        let asked: Vec<RelPath> = paths.iter().map(|path| RelPath::new(format!("./{path}"))).collect();
        let answer = match self.git.call(&["check-ignore", "-z", "--stdin"]).paths(&asked).answer() {
            Ok(answer) => answer.unwrap_or_default(),
            // Git gives up on all paths if one is beyond a link or inside a submodule.
            Err(_) if paths.len() > 1 => {
                let (left, right) = paths.split_at(paths.len() / 2);
                return Ok([self.ignored(left)?, self.ignored(right)?].concat());
            }
            Err(error) => return self.git.branch().map(|_| Vec::new()).or(Err(error)),
        };
        Ok(answer.split('\0').filter_map(|path| path.strip_prefix("./")).map(str::to_owned).collect())
    }

    /// Tracked files that differ from HEAD, in the index or on disk.
    pub(super) fn edited(&self) -> Result<BTreeSet<RelPath>> {
        let args = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=dirty"];
        Ok(records(&self.git.call(&args).bytes()?).filter_map(|record| record.get(3..)).map(RelPath::new).collect())
    }

    /// Brings `index` up to date with the files, and commits it on no branch.
    pub(super) fn snapshot(&self, index: &Git) -> Result<CommitId> {
        index.call(&["add", "--update"]).run()?;
        let mut listing = Listing::read(index.call(listing::ARGS))?;
        listing.drop_oversized(self.root());
        index.call(&["update-index", "--add", "--remove", "-z", "--stdin"]).paths(&listing.untracked).run()?;
        let tree = index.call(&["write-tree"]).text()?;
        match self.git.commit_of("HEAD")? {
            Some(head) if self.git.tree_of(&head)? == tree => Ok(head),
            head => self.git.commit_tree(&tree, &Vec::from_iter(&head), "Uncommitted work that px started from"),
        }
    }

    /// A copy of the user's index, which lasts as long as the folder.
    pub(super) fn spare_index(&self) -> Result<(Git, TempDir)> {
        self.remove_abandoned_indexes();
        let copy = || -> io::Result<_> {
            let folder = tempfile::Builder::new().prefix(SPARE_INDEX).tempdir_in(&self.git.dir)?;
            let path = folder.path().join("index");
            match File::open(self.git.dir.join("index")) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                original => {
                    let (mut original, mut spare) = (original?, fs::File::create(&path)?);
                    io::copy(&mut original, &mut spare)?;
                    // Git rereads the files that are as new as the index, so the copy must be no newer.
                    spare.set_modified(original.metadata()?.modified()?)?;
                }
            }
            Ok((self.git.with_index(&path), folder))
        };
        copy().context(ErrorKind::Storage, format!("cannot copy the index in {}", self.git.dir.display()))
    }

    /// A daemon that is killed leaves its spare index behind.
    fn remove_abandoned_indexes(&self) {
        let age = |folder: &Path| folder.metadata().ok()?.modified().ok()?.elapsed().ok();
        let spares = children(&self.git.dir).filter(|path| file_name(path).starts_with(SPARE_INDEX));
        for folder in spares.filter(|folder| age(folder) > Some(LONGEST_USE)) {
            let _may_be_another_users = remove_all(&folder);
        }
    }
}

/// The objects in these folders, with no refs, settings or files.
pub(super) fn read_only(folders: impl IntoIterator<Item = PathBuf>) -> Result<Repository, git2::Error> {
    let objects = Odb::new()?;
    folders.into_iter().try_for_each(|folder| objects.add_disk_alternate(&folder.to_string_lossy()))?;
    Repository::from_odb(objects)
}

pub(super) fn find_commit<'a>(objects: &'a Repository, commit: &CommitId) -> Option<git2::Commit<'a>> {
    objects.find_commit(commit.as_str().parse().ok()?).ok()
}

/// None if only git can tell, as when a partial clone lacks a folder.
fn list_directly(objects: &Repository, commit: &CommitId) -> Option<Vec<String>> {
    let mut files = Vec::new();
    let walked = find_commit(objects, commit)?.tree().ok()?.walk(TreeWalkMode::PreOrder, |folder, entry| {
        if entry.kind() == Some(ObjectType::Blob) {
            files.push(RelPath::new([folder.as_bytes(), entry.name_bytes()].concat()).to_string());
        }
        TreeWalkResult::Ok
    });
    walked.ok().map(|()| files)
}

/// The outer None means that only git can tell, as when a link is on the way or a partial clone lacks the file.
fn read_directly(objects: &Repository, commit: &CommitId, path: &str) -> Option<Option<Vec<u8>>> {
    let tree = find_commit(objects, commit)?.tree().ok()?;
    let path = RelPath::tidy(path);
    let mut found = None;
    for part in path.lineage().map(RelPath::new) {
        found = tree.get_path(part.as_path()).ok();
        if part.name() == b".."
            || found.as_ref().is_some_and(|entry| entry.filemode() == i32::from(git2::FileMode::Link))
        {
            return None;
        }
    }
    let Some(file) = found.filter(|entry| entry.kind() == Some(ObjectType::Blob)) else { return Some(None) };
    Some(Some(objects.find_blob(file.id()).ok()?.content().to_vec()))
}
