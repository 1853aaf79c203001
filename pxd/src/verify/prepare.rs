//! Supplies what a fresh worktree lacks: copied files, dependencies and whatever setup makes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use px_proto::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::{Recipe, dependencies, disk, environment, execute, guard, reuse, submodules};
use crate::base::fs::remove_all;
use crate::condense;
use crate::workdir::Workdir;
use crate::workspace::{TreeId, Workspace};

const RECORD: &str = "verify/supplies.json";
/// A short limit for tests must not cut off a download.
const SHORTEST_SETUP: Duration = Duration::from_secs(15 * 60);
const DETAIL_BYTES: usize = 3_000;

/// The untracked paths that belong in the worktree.
#[derive(Default, Serialize, Deserialize)]
pub struct Supplies {
    /// What came with the worktree, such as submodules.
    given: BTreeSet<String>,
    /// What px and setup made, each with its stamp.
    made: BTreeMap<String, String>,
    /// Why px could not install the dependencies. That matters only if the tests turn out to need them.
    pub install_failure: Option<Error>,
}

/// Copies, reuses and sets up. What that writes is never part of the change. Returns notices for the user.
pub async fn prepare(workdir: &Workdir, recipe: &Recipe) -> Result<Vec<String>> {
    let tree = workdir
        .blocking(|workspace, folder| {
            let tree = workspace.checkpoint()?.tree;
            let files = guard::files(workspace, &tree)?;
            if !folder.join(RECORD).exists() {
                Supplies { given: disk::strays(workspace.root(), &files), ..Supplies::default() }.save(folder)?;
            }
            workspace.exclude(&dependencies::output_paths(&files))?;
            Ok(tree)
        })
        .await?;
    Ok(guard::guarded(workdir, &tree, supply(workdir, recipe, &tree, false)).await?.value)
}

/// Brings the supplies in step with a changed tree, as a fresh clone would have them. Call it under a guard.
/// Returns the supplies that had been altered by hand, which the branch would not carry.
pub async fn refresh(
    workdir: &Workdir,
    recipe: &Recipe,
    tree: &TreeId,
    manifests_changed: bool,
) -> Result<Vec<String>> {
    // Setup may build from the sources, so what it made is out of date.
    let own_setup = recipe.setup.as_ref().is_some_and(|setup| !setup.is_empty());
    let altered =
        workdir.blocking(move |workspace, folder| Supplies::clear(workspace.root(), folder, own_setup)).await?;
    if own_setup || manifests_changed || !altered.is_empty() {
        supply(workdir, recipe, tree, manifests_changed).await?;
    }
    Ok(altered)
}

async fn supply(workdir: &Workdir, recipe: &Recipe, tree: &TreeId, manifests_changed: bool) -> Result<Vec<String>> {
    let (wanted, at, env, cache) = (recipe.clone(), tree.clone(), workdir.env.clone(), workdir.cache.to_owned());
    let helper = workdir.shell.tmp().to_owned();
    let (mut notices, installs) = workdir
        .blocking(move |workspace, _| {
            let files = guard::files(workspace, &at)?;
            let notices = reuse::fill(workspace, &files, &wanted, &env, &cache)?;
            let project = dependencies::Project { workspace, files: &files, recipe: &wanted, manifests_changed };
            Ok((notices, if wanted.setup.is_none() { project.installs(&helper)? } else { Vec::new() }))
        })
        .await?;

    let mut install_failure = None;
    for script in &installs {
        install_failure = install_failure.or(run(workdir, recipe, script, "installing the dependencies").await?);
    }
    notices.extend(install_failure.iter().map(|error| format!("{}; going on without them", error.message)));
    let mut failure = None;
    for script in recipe.setup.iter().flatten() {
        if failure.is_none() {
            failure = run(workdir, recipe, script, &format!("setup `{script}`")).await?;
        }
    }
    let tree = tree.clone();
    workdir
        .blocking(move |workspace, folder| {
            Supplies::record(workspace, folder, &tree, install_failure)?;
            submodules::remember(workspace.root(), folder, &guard::files(workspace, &tree)?)?;
            guard::reset(workspace, folder, &tree)
        })
        .await?;
    failure.map_or(Ok(notices), Err)
}

/// The command's own failure, if any, is the inner value.
async fn run(workdir: &Workdir, recipe: &Recipe, script: &str, what: &str) -> Result<Option<Error>> {
    let env = environment(workdir.env.clone(), workdir.checkout(), workdir.root());
    let mut command = execute::command(workdir, script, env, recipe.timeout.max(SHORTEST_SETUP));
    // `yes` always ends by SIGPIPE.
    command.pipefail = !script.contains("yes |");
    let finished = execute::run(workdir, command).await?;
    Ok((!finished.exit.success()).then(|| {
        let hint = workdir.shell.explain_denial(&finished.output);
        Error::new(ErrorKind::Verify, format!("{what} failed ({})", finished.exit))
            .detail(condense::cap(condense::clean(&finished.output).trim(), DETAIL_BYTES))
            .hint(hint.unwrap_or("it runs in a fresh worktree: see `setup` and `copy` in .px/verify.toml".into()))
    }))
}

impl Supplies {
    pub fn load(folder: &Path) -> Self {
        disk::load(&folder.join(RECORD)).unwrap_or_default()
    }

    fn save(&self, folder: &Path) -> Result<()> {
        disk::save(&folder.join(RECORD), self)
    }

    /// Whether `path` is a supply, holds one or lies within one.
    pub fn covers(&self, path: &str) -> bool {
        let related = |supply: &String| Path::new(supply).starts_with(path) || Path::new(path).starts_with(supply);
        self.given.iter().chain(self.made.keys()).any(related)
    }

    fn record(workspace: &Workspace, folder: &Path, tree: &TreeId, install_failure: Option<Error>) -> Result<()> {
        let (root, given) = (workspace.root(), Self::load(folder).given);
        let mut made: Vec<String> = disk::strays(root, &guard::files(workspace, tree)?).into_iter().collect();
        made.retain(|path| !given.contains(path) && !guard::is_cache(&root.join(path)));
        workspace.exclude(&made)?;
        Self { given, made: made.into_iter().map(|path| (path, String::new())).collect(), install_failure }.save(folder)
    }

    /// Takes the supplies as they are now for untouched.
    pub fn restamp(root: &Path, folder: &Path) -> Result<()> {
        let mut supplies = Self::load(folder);
        supplies.made.iter_mut().for_each(|(path, stamp)| *stamp = disk::stamp(&root.join(path)));
        supplies.save(folder)
    }

    /// Removes the altered supplies and names them. With `all`, only untouched dependencies stay.
    fn clear(root: &Path, folder: &Path, all: bool) -> Result<Vec<String>> {
        let mut altered = Vec::new();
        for (path, stamp) in Self::load(folder).made {
            let full = root.join(&path);
            let touched = disk::stamp(&full) != stamp;
            if (touched || (all && !path.ends_with("node_modules")))
                && disk::is_plain(root, Path::new(&path).parent().unwrap_or(root))
            {
                remove_all(&full)?;
            }
            altered.extend(touched.then_some(path));
        }
        Ok(altered)
    }
}
