//! Runs the `git` program on a repository that px names, never on one that git finds.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::sync::Arc;

use nix::errno::Errno;
use parking_lot::Mutex;
use px_proto::{Error, ErrorKind, Result};
use tokio_util::sync::CancellationToken;

use super::disk::RelPath;
use super::ids::CommitId;
use crate::exec;
use px_base::env::Env;

/// A git directory and its working tree.
#[derive(Debug, Clone)]
pub struct Git {
    pub dir: PathBuf,
    pub root: PathBuf,
    pub env: Env,
    /// An index to use in place of the repository's own.
    index: Option<PathBuf>,
    /// A setting that switches it off, for each hook that git's configuration declares.
    hooks_off: Arc<[String]>,
}

/// The oldest git that px works with, which is Ubuntu 22.04's.
const OLDEST: [u32; 2] = [2, 34];
/// The first git whose configuration can declare hooks, which `core.hooksPath` does not reach.
const DECLARED_HOOKS_SINCE: [u32; 2] = [2, 54];

/// What px's own calls do differently from the user's, whatever is configured.
const SETTINGS: &[&str] = &[
    "core.hooksPath=/dev/null",
    // These also reach the hooks that a submodule declares, but git 2.54 knows a hook only by its name.
    "hook.reference-transaction.enabled=false",
    "hook.post-index-change.enabled=false",
    "hook.post-checkout.enabled=false",
    "core.fsmonitor=false",
    "core.untrackedCache=false",
    "core.splitIndex=false",
    "core.safecrlf=false",
    "core.filesRefLockTimeout=10000",
    "core.packedRefsTimeout=10000",
    "reftable.lockTimeout=10000",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    "worktree.useRelativePaths=false",
];

/// Variables that would point git elsewhere. A client that runs inside a git hook has several.
const REDIRECTS: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_ATTR_SOURCE",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GLOB_PATHSPECS",
    "GIT_GRAFT_FILE",
    "GIT_ICASE_PATHSPECS",
    "GIT_INDEX_FILE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NAMESPACE",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// The version of the git on the client's PATH, such as `2.47.3`. It fails if that is too old for px.
pub fn git_version(env: &Env) -> Result<String> {
    let line = GitCommand::unpinned(Path::new("/"), env, &["version"]).text()?;
    let version = line.trim_start_matches("git version ");
    if is_at_least(version, OLDEST) {
        return Ok(version.into());
    }
    Err(Error::new(ErrorKind::Git, format!("git {version} is too old for px")).hint(install_git()))
}

/// The same, except that a git that has passed is not asked again.
pub fn require_version(env: &Env) -> Result<String> {
    static PASSED: Mutex<BTreeMap<Option<PathBuf>, String>> = Mutex::new(BTreeMap::new());
    let program = env.which("git");
    if let Some(version) = PASSED.lock().get(&program) {
        return Ok(version.clone());
    }
    let version = git_version(env)?;
    PASSED.lock().insert(program, version.clone());
    Ok(version)
}

fn is_at_least(version: &str, wanted: [u32; 2]) -> bool {
    version.split('.').map(|number| number.parse().unwrap_or(0)).ge(wanted)
}

fn install_git() -> String {
    format!("install git {}.{} or newer, and put it on your PATH", OLDEST[0], OLDEST[1])
}

impl Git {
    pub fn new(dir: &Path, root: &Path, env: &Env) -> Self {
        Self { dir: dir.into(), root: root.into(), env: env.clone(), index: None, hooks_off: Arc::default() }
    }

    /// Keeps the hooks that the configuration declares from running in px's own calls.
    pub fn without_declared_hooks(self, version: &str) -> Result<Self> {
        if !is_at_least(version, DECLARED_HOOKS_SINCE) {
            return Ok(self);
        }
        let keys = self.call(&["config", "-z", "--name-only", "--get-regexp", r"^hook\..*\.event$"]).answer()?;
        let hooks = keys.iter().flat_map(|keys| keys.split('\0')).filter_map(|key| key.strip_suffix(".event"));
        Ok(Self { hooks_off: hooks.map(|hook| format!("{hook}.enabled=false")).collect(), ..self })
    }

    /// Another repository or working tree, for the same client.
    pub fn at(&self, dir: &Path, root: &Path) -> Self {
        Self { hooks_off: self.hooks_off.clone(), ..Self::new(dir, root, &self.env) }
    }

    pub fn with_index(&self, index: &Path) -> Self {
        Self { index: Some(index.into()), ..self.clone() }
    }

    /// Fills the index with all of a commit, also what a sparse checkout leaves out.
    pub fn load(&self, rev: &str) -> Result<()> {
        self.call(&["read-tree", rev]).dense().run()
    }

    pub fn call(&self, args: &[&str]) -> GitCommand {
        let mut call = self.unpinned(args);
        call.options =
            vec!["--git-dir".into(), self.dir.clone().into(), "--work-tree".into(), self.root.clone().into()];
        match &self.index {
            Some(index) => call.env("GIT_INDEX_FILE", &index.to_string_lossy()),
            None => call,
        }
    }

    /// Has git run a line of shell in the working tree, with the environment that it gives hooks. The arguments that
    /// are added become `$1`, `$2` and so on.
    pub fn script(&self, line: &str) -> GitCommand {
        // Git appends the arguments to an alias, and the comment swallows them.
        self.call(&["px-script"]).setting(&format!("alias.px-script=!{line} #"))
    }

    /// The paths that a command with `-z` prints.
    pub fn names(&self, args: &[&str]) -> Result<BTreeSet<RelPath>> {
        Ok(records(&self.call(args).bytes()?).map(RelPath::new).collect())
    }

    pub fn changed(&self, from: &CommitId, to: &CommitId) -> Result<BTreeSet<RelPath>> {
        self.names(&["diff-tree", "-r", "-z", "--name-only", from.as_str(), to.as_str()])
    }

    /// For commands that make a repository of their own.
    pub fn unpinned(&self, args: &[&str]) -> GitCommand {
        GitCommand { hooks_off: self.hooks_off.clone(), ..GitCommand::unpinned(&self.root, &self.env, args) }
    }

    pub fn commit_of(&self, rev: &str) -> Result<Option<CommitId>> {
        let rev = format!("{rev}^{{commit}}");
        Ok(self.call(&["rev-parse", "--quiet", "--verify", "--end-of-options", &rev]).answer()?.map(CommitId))
    }

    /// A commit's tree never changes, and px asks about the same few again and again.
    pub fn tree_of(&self, commit: &CommitId) -> Result<String> {
        const MOST_KNOWN: usize = 1000;
        static KNOWN: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());
        if let Some(tree) = KNOWN.lock().get(commit.as_str()) {
            return Ok(tree.clone());
        }
        let tree = self.call(&["rev-parse", "--verify", &format!("{commit}^{{tree}}")]).text()?;
        let mut known = KNOWN.lock();
        if known.len() == MOST_KNOWN {
            known.clear();
        }
        known.insert(commit.to_string(), tree.clone());
        Ok(tree)
    }

    /// The branch that is checked out. None on a detached HEAD.
    pub fn branch(&self) -> Result<Option<String>> {
        let name = self.call(&["symbolic-ref", "--quiet", "HEAD"]).answer()?;
        Ok(name.map(|name| name.strip_prefix("refs/heads/").unwrap_or(&name).to_owned()))
    }

    pub fn is_ancestor(&self, older: &CommitId, newer: &CommitId) -> Result<bool> {
        Ok(older == newer || self.call(&["merge-base", "--is-ancestor", &older.0, &newer.0]).answer()?.is_some())
    }

    /// An unsigned commit that moves no ref.
    pub fn commit_tree(&self, tree: &str, parents: &[&CommitId], message: &str) -> Result<CommitId> {
        let mut args = vec!["commit-tree", "--no-gpg-sign", tree];
        args.extend(parents.iter().flat_map(|parent| ["-p", parent.as_str()]));
        self.call(&args).with_identity()?.message(message).text().map(CommitId)
    }
}

/// One run of git.
#[must_use]
pub struct GitCommand {
    cwd: PathBuf,
    env: Env,
    options: Vec<OsString>,
    args: Vec<OsString>,
    stdin: Vec<u8>,
    as_user: bool,
    hooks_off: Arc<[String]>,
    cancel: CancellationToken,
}

impl GitCommand {
    pub fn unpinned(cwd: &Path, env: &Env, args: &[&str]) -> Self {
        let env = env.clone().retaining(|name, _| !REDIRECTS.contains(&name));
        Self {
            cwd: cwd.into(),
            env,
            options: Vec::new(),
            args: args.iter().map(Into::into).collect(),
            stdin: Vec::new(),
            as_user: false,
            hooks_off: Arc::default(),
            cancel: CancellationToken::new(),
        }
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.args.push(arg.as_ref().into());
        self
    }

    pub fn args(self, args: &[&str]) -> Self {
        args.iter().fold(self, Self::arg)
    }

    pub fn cancelled_by(self, cancel: &CancellationToken) -> Self {
        Self { cancel: cancel.clone(), ..self }
    }

    pub fn env(self, name: &str, value: &str) -> Self {
        Self { env: self.env.with(name, value), ..self }
    }

    pub fn setting(mut self, setting: &str) -> Self {
        self.options.extend(["-c".into(), setting.into()]);
        self
    }

    pub fn dense(self) -> Self {
        self.setting("core.sparseCheckout=false").setting("index.sparse=false")
    }

    /// Takes attributes, and so filters, from a commit rather than from files that commands can write.
    /// Git before 2.41 ignores this, so use it only where the files are known to say the same.
    pub fn attributes_of(self, rev: &str) -> Self {
        self.env("GIT_ATTR_SOURCE", rev)
    }

    /// Switches off every filter, whatever the attributes say. Merely writing an index makes git
    /// reread recent files through them.
    pub fn without_filters(mut self) -> Result<Self> {
        let query = ["config", "-z", "--name-only", "--get-regexp", r"^filter\..*\.(clean|smudge|process|required)$"];
        for key in self.question(&query).answer()?.unwrap_or_default().split_terminator('\0') {
            self = self.setting(&format!("{key}="));
        }
        Ok(self)
    }

    /// Leaves the user's hooks and settings in force.
    pub fn on_behalf_of_user(self) -> Self {
        Self { as_user: true, ..self }
    }

    /// Stands in as author or committer where git knows of none.
    pub fn with_identity(mut self) -> Result<Self> {
        for role in ["AUTHOR", "COMMITTER"] {
            if !self.question(&["var", &format!("GIT_{role}_IDENT")]).output()?.status.success() {
                self = self.env(&format!("GIT_{role}_NAME"), "px").env(&format!("GIT_{role}_EMAIL"), "px@localhost");
            }
        }
        Ok(self)
    }

    /// Another call on the same repository.
    fn question(&self, args: &[&str]) -> Self {
        Self { options: self.options.clone(), ..Self::unpinned(&self.cwd, &self.env, args) }
    }

    pub fn stdin(self, stdin: Vec<u8>) -> Self {
        Self { stdin, ..self }
    }

    pub fn message(self, message: &str) -> Self {
        self.stdin(format!("{}\n", message.replace('\0', "").trim_end()).into_bytes())
    }

    /// Gives these paths on stdin, each ended by a NUL.
    pub fn paths<'a>(self, paths: impl IntoIterator<Item = &'a RelPath>) -> Self {
        self.stdin(paths.into_iter().flat_map(|path| path.bytes().iter().copied().chain([0])).collect())
    }

    /// Limits the command to exactly these paths, of which there must be at least one.
    pub fn pathspecs<'a>(self, paths: impl IntoIterator<Item = &'a RelPath>) -> Self {
        self.env("GIT_LITERAL_PATHSPECS", "1").arg("--pathspec-from-file=-").arg("--pathspec-file-nul").paths(paths)
    }

    pub fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    pub fn text(self) -> Result<String> {
        self.bytes().map(|bytes| line(&bytes))
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        let output = self.output()?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(&output)) }
    }

    /// For commands that say "no" by exiting 1.
    pub fn answer(self) -> Result<Option<String>> {
        let output = self.output()?;
        match output.status.code() {
            Some(0) => Ok(Some(line(&output.stdout))),
            Some(1) => Ok(None),
            _ => Err(self.failure(&output)),
        }
    }

    pub fn output(&self) -> Result<Output> {
        let mut env = self.env.clone().with("GIT_TERMINAL_PROMPT", "0");
        let mut args: Vec<&OsStr> = Vec::new();
        if !self.as_user {
            // A relative entry would find a `git` that a command left in the worktree.
            let path: Vec<&str> =
                self.env.get("PATH").unwrap_or_default().split(':').filter(|dir| dir.starts_with('/')).collect();
            env = env.with("PATH", path.join(":")).with("GIT_OPTIONAL_LOCKS", "0");
            let settings = SETTINGS.iter().copied().chain(self.hooks_off.iter().map(String::as_str));
            args.extend(settings.flat_map(|setting| ["-c", setting]).map(OsStr::new));
        }
        args.extend(self.options.iter().chain(&self.args).map(OsString::as_os_str));
        let output = exec::trusted_until(&self.cancel, "git", &args, &self.cwd, &env, &self.stdin);
        output.map_err(|cause| self.not_run(&cause))
    }

    fn not_run(&self, cause: &io::Error) -> Error {
        if !self.cwd.is_dir() {
            return Error::new(ErrorKind::Git, format!("the folder {} is gone", self.cwd.display()));
        }
        let error = Error::new(ErrorKind::Git, "cannot run git").detail(cause);
        match cause.raw_os_error().map(Errno::from_raw) {
            Some(Errno::ENOENT) => error.hint(install_git()),
            Some(Errno::EMFILE | Errno::ENFILE) => {
                Error::new(ErrorKind::Busy, "pxd has too many files open to run git")
                    .hint("lower `max_jobs` in config.toml, or raise `ulimit -n` and run `pxctl daemon stop`")
            }
            _ => error,
        }
    }

    pub fn failure(&self, output: &Output) -> Error {
        const LINES: usize = 40;
        const COLUMNS: usize = 500;
        let said = String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
        let mut tail: Vec<&str> =
            said.trim().lines().rev().take(LINES).map(|line| &line[..line.floor_char_boundary(COLUMNS)]).collect();
        tail.reverse();
        let command = self.args.first().map(|name| name.to_string_lossy()).unwrap_or_default();
        let error = Error::new(ErrorKind::Git, format!("`git {command}` failed in {}", self.cwd.display()));
        if tail.is_empty() { error.detail(output.status) } else { error.detail(tail.join("\n")) }
    }
}

fn line(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\n').to_owned()
}

/// The records of `-z` output.
pub fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}

/// Splits a record such as `100644 blob 3b18e5<TAB>path` into its `N` words and its path.
pub fn fields<const N: usize>(record: &[u8]) -> Option<([&str; N], RelPath)> {
    let mut halves = record.splitn(2, |&byte| byte == b'\t');
    let words: Vec<&str> = std::str::from_utf8(halves.next()?).ok()?.split(' ').collect();
    Some((words.try_into().ok()?, RelPath::new(halves.next()?)))
}
