//! Baselines that were run before, by tree, recipe and environment.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use px_proto::Result;
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex as Turn, OwnedMutexGuard};

use super::execute::{Execution, cancelled};
use super::guard::Writes;
use super::surroundings::Remedies;
use super::{Recipe, disk};
use px_ecosystems::source::is_settings;
use px_ecosystems::{condense, tool_folders};
use px_workspace::Workdir;
use px_workspace::git::TreeId;

const KEPT: usize = 64;
const MAX_OUTPUT_BYTES: usize = 512 << 10;
/// Tests also depend on what no key can hold, such as the date and the services that they call.
const MAX_AGE: Duration = Duration::from_secs(24 * 3600);
/// They differ from one terminal or login to the next, and tests have no business with them.
const VOLATILE: [&str; 13] = [
    "_",
    "PWD",
    "OLDPWD",
    "SHLVL",
    "COLUMNS",
    "LINES",
    "WINDOWID",
    "STY",
    "GPG_TTY",
    "INVOCATION_ID",
    "JOURNAL_STREAM",
    "COLORTERM",
    "PS1",
];
const VOLATILE_PREFIXES: [&str; 12] = [
    "TERM",
    "TMUX",
    "SSH_",
    "XDG_SESSION_",
    "VSCODE_",
    "KITTY_",
    "WEZTERM_",
    "ITERM_",
    "ALACRITTY_",
    "ZELLIJ",
    "NVIM",
    "DBUS_",
];

#[derive(Clone, Serialize, Deserialize)]
pub struct CachedBaseline {
    pub execution: Execution,
    pub writes: Writes,
    /// The worktree that the outputs speak of.
    root: PathBuf,
    /// The worktree of the session that asked for the run.
    pub taken_for: PathBuf,
}

impl CachedBaseline {
    pub fn new(workdir: &Workdir, execution: Execution, writes: Writes) -> Self {
        Self { execution, writes, root: workdir.root().to_owned(), taken_for: workdir.root().to_owned() }
    }
}

/// The right to run one baseline. Others who want the same one wait, and then find it cached.
pub struct CacheLock {
    file: PathBuf,
    _turn: OwnedMutexGuard<()>,
}

impl CacheLock {
    pub async fn take(workdir: &Workdir, recipe: &Recipe, tree: &TreeId) -> Result<CacheLock> {
        static TURNS: Mutex<BTreeMap<PathBuf, Weak<Turn<()>>>> = Mutex::new(BTreeMap::new());
        let file = entry_file(workdir, &key(workdir, recipe).await?, tree);
        let turn = {
            let mut turns = TURNS.lock().unwrap_or_else(PoisonError::into_inner);
            turns.retain(|_, turn| turn.strong_count() > 0);
            let turn = turns.get(&file).and_then(Weak::upgrade).unwrap_or_default();
            turns.insert(file.clone(), Arc::downgrade(&turn));
            turn
        };
        let turn = workdir.cancel.run_until_cancelled(turn.lock_owned()).await.ok_or_else(cancelled)?;
        Ok(CacheLock { file, _turn: turn })
    }

    pub fn get(&self, workdir: &Workdir) -> Option<CachedBaseline> {
        load(workdir, &self.file)
    }
}

/// The entry for `tree`, without waiting for one that is being made.
pub async fn get(workdir: &Workdir, recipe: &Recipe, tree: &TreeId) -> Result<Option<CachedBaseline>> {
    Ok(load(workdir, &entry_file(workdir, &key(workdir, recipe).await?, tree)))
}

/// The entry, with its output turned into a log of this session's.
fn load(workdir: &Workdir, file: &Path) -> Option<CachedBaseline> {
    let mut entry: CachedBaseline = disk::load(file).filter(|_| is_fresh(file))?;
    for (number, output) in entry.execution.outputs.iter_mut().enumerate() {
        output.text = output.text.replace(entry.root.to_str()?, workdir.root().to_str()?);
        output.log = workdir.shell.logs().join(format!("baseline-{}.log", number + 1));
        std::fs::write(&output.log, &output.text).ok()?;
    }
    Some(entry)
}

/// Keeps a run of `tree`, and the knowledge that the tests can run with its dependencies and settings.
pub async fn put(workdir: &Workdir, recipe: &Recipe, tree: &TreeId, mut entry: CachedBaseline) -> Result<()> {
    entry.taken_for = workdir.root().to_owned();
    for output in &mut entry.execution.outputs {
        output.text = condense::cap(&output.text, MAX_OUTPUT_BYTES).into_owned();
    }
    let key = key(workdir, recipe).await?;
    if entry.execution.run.green() || entry.execution.run.ran().next().is_some() {
        save(&runnable_file(workdir, &key), &settings(workdir, tree).await?);
    }
    save(&entry_file(workdir, &key, tree), &entry);
    let remedies = Remedies::load(&workdir.folder());
    if remedies != Remedies::default() {
        save(&remedies_file(workdir, tree), &remedies);
    }
    Ok(())
}

/// Whether `tree` has no cached run, though its tests have run before with the same dependencies and settings.
pub async fn is_known_to_run(workdir: &Workdir, recipe: &Recipe, tree: &TreeId) -> Result<bool> {
    let key = key(workdir, recipe).await?;
    let Some(last) = disk::load::<String>(&runnable_file(workdir, &key)) else { return Ok(false) };
    Ok(!is_fresh(&entry_file(workdir, &key, tree)) && last == settings(workdir, tree).await?)
}

/// What the cached run of `tree` was supplied with.
pub fn remedies(workdir: &Workdir, tree: &TreeId) -> Option<Remedies> {
    let file = remedies_file(workdir, tree);
    disk::load(&file).filter(|_| is_fresh(&file))
}

/// A cache that cannot be written costs only time.
fn save(file: &Path, value: &impl Serialize) {
    if let Err(error) = disk::save(file, value) {
        tracing::warn!("{error}");
    }
    if let Some(folder) = file.parent() {
        disk::prune(folder, KEPT);
    }
}

fn is_fresh(file: &Path) -> bool {
    disk::modified(file).is_some_and(|time| time.elapsed().is_ok_and(|age| age < MAX_AGE))
}

/// A digest of the manifests and the runners' settings.
async fn settings(workdir: &Workdir, tree: &TreeId) -> Result<String> {
    let tree = tree.clone();
    workdir
        .git(move |workspace| {
            let mut files = workspace.files(&tree)?;
            files.retain(|path| px_ecosystems::declares_dependencies(path) || is_settings(path, true));
            let texts = files.iter().map(|path| Ok(disk::digest(&(path, workspace.blob(&tree, path)?))));
            Ok(disk::digest(&texts.collect::<Result<Vec<_>>>()?))
        })
        .await
}

fn entry_file(workdir: &Workdir, key: &str, tree: &TreeId) -> PathBuf {
    workdir.cache.join("baselines").join(disk::digest(&(key, tree)))
}

fn runnable_file(workdir: &Workdir, key: &str) -> PathBuf {
    workdir.cache.join("runnable").join(key)
}

fn remedies_file(workdir: &Workdir, tree: &TreeId) -> PathBuf {
    workdir.cache.join("remedies").join(disk::digest(&(workdir.checkout(), tree)))
}

/// A digest of all but the tree that a run depends on.
async fn key(workdir: &Workdir, recipe: &Recipe) -> Result<String> {
    let recipe = recipe.clone();
    let env = workdir.env.clone();
    workdir
        .blocking(move |workspace, folder| {
            let (checkout, root) = (workspace.repo().root(), workspace.root());
            let matters = |name: &str| {
                let is_a_runners = px_ecosystems::ALL.iter().any(|it| it.volatile_variables.contains(&name));
                !is_a_runners
                    && !VOLATILE.contains(&name)
                    && !VOLATILE_PREFIXES.iter().any(|head| name.starts_with(head))
            };
            let portable = |(name, value): (&str, &str)| (name.to_owned(), value.replace(&*root.to_string_lossy(), ""));
            let variables: Vec<_> = env.iter().filter(|(name, _)| matters(name)).map(portable).collect();
            // A folder's time changes when a tool or a package is installed in it.
            let origin = |path: PathBuf| path.strip_prefix(root).map_or(path.clone(), |inside| checkout.join(inside));
            let tools = px_ecosystems::ALL
                .iter()
                .flat_map(|ecosystem| (ecosystem.installed)(&env))
                .chain(px_ecosystems::path_folders(&env))
                .map(origin);
            let tools: BTreeSet<_> = tools
                .chain(tool_folders::dependencies().map(|name| checkout.join(name)))
                .map(|path| disk::modified(&path))
                .collect();
            let copied = recipe.copy.iter().flat_map(|pattern| disk::matching(checkout, pattern));
            let copied: BTreeSet<String> = copied.map(|path| disk::stamp(&checkout.join(path))).collect();
            Ok(disk::digest(&(px_proto::VERSION, checkout, &recipe, variables, tools, copied, Remedies::load(folder))))
        })
        .await
}
