//! Supplies what a fresh worktree lacks: copied files, dependencies and whatever setup makes.

use std::time::Duration;

use px_proto::{Error, ErrorKind, Result};

use super::setup_files::SetupFiles;
use super::{Recipe, dependencies, disk, environment, execute, guard, reuse, submodules};
use px_ecosystems::condense;
use px_ecosystems::{Package, Setup};
use px_workspace::Workdir;
use px_workspace::exec::Access;
use px_workspace::git::{TreeId, Workspace};

/// A short limit for tests must not cut off a download.
const SHORTEST_SETUP: Duration = Duration::from_secs(15 * 60);
const DETAIL_BYTES: usize = 3_000;

/// Copies, reuses and sets up. What that writes is never part of the change. Returns notices for the user.
pub async fn prepare(workdir: &Workdir, recipe: &Recipe) -> Result<Vec<String>> {
    let tree = workdir
        .blocking(|workspace, folder| {
            let tree = workspace.checkpoint()?.tree;
            let files = guard::files(workspace, &tree)?;
            SetupFiles::begin(workspace.root(), folder, &files)?;
            workspace.exclude(&dependencies::output_paths(&files))?;
            Ok(tree)
        })
        .await?;
    Ok(guard::guarded(workdir, &tree, supply(workdir, recipe, &tree, false)).await?.value)
}

/// Brings the dependencies and what setup made in step with a changed tree, as a fresh clone would have them. Call it under a guard.
/// Returns the paths that had been altered by hand, which the branch would not carry.
pub async fn refresh(
    workdir: &Workdir,
    recipe: &Recipe,
    tree: &TreeId,
    manifests_changed: bool,
) -> Result<Vec<String>> {
    // Setup may build from the sources, so what it made is out of date.
    let own_setup = recipe.setup.as_ref().is_some_and(|setup| !setup.is_empty());
    let altered =
        workdir.blocking(move |workspace, folder| SetupFiles::clear(workspace.root(), folder, own_setup)).await?;
    if own_setup || manifests_changed || !altered.is_empty() {
        supply(workdir, recipe, tree, manifests_changed).await?;
    }
    Ok(altered)
}

async fn supply(workdir: &Workdir, recipe: &Recipe, tree: &TreeId, manifests_changed: bool) -> Result<Vec<String>> {
    let plan = {
        let workdir = workdir.clone();
        let recipe = recipe.clone();
        let tree = tree.clone();
        move |_: &Workspace| copy_and_plan(&workdir, &recipe, &tree, manifests_changed)
    };
    let (mut notices, installs) = workdir.git(plan).await?;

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
            let files = guard::files(workspace, &tree)?;
            SetupFiles::record(workspace, folder, &files, install_failure)?;
            submodules::remember(workspace.root(), folder, &files)?;
            guard::reset(workspace, folder, &tree)
        })
        .await?;
    failure.map_or(Ok(notices), Err)
}

/// Copies in what the checkout has. Returns notices for the user, and the scripts that install the rest.
fn copy_and_plan(
    workdir: &Workdir,
    recipe: &Recipe,
    tree: &TreeId,
    manifests_changed: bool,
) -> Result<(Vec<String>, Vec<String>)> {
    let worktree = workdir.root();
    let files = guard::files(&workdir.workspace, tree)?;
    let read = |path: &str| disk::read_manifest(&worktree.join(path));
    let package = Package { folder: "", files: &files, read: &read, env: &workdir.env, checkout: workdir.checkout() };
    let commands = recipe.commands.iter().chain(recipe.setup.iter().flatten()).cloned().collect::<Vec<_>>().join("\n");
    let setup =
        Setup { package, worktree, commands: &commands, manifests_changed, offline: workdir.shell.is_offline() };
    let notices =
        reuse::fill(&workdir.workspace, &files, recipe, dependencies::reusable(setup, recipe), &workdir.cache)?;
    Ok((notices, if recipe.setup.is_none() { dependencies::installs(setup, recipe) } else { Vec::new() }))
}

/// The command's own failure, if any, is the inner value.
async fn run(workdir: &Workdir, recipe: &Recipe, script: &str, what: &str) -> Result<Option<Error>> {
    let env = environment::for_script(workdir.env.clone(), script, workdir.checkout(), workdir.root());
    let mut command = execute::command(workdir, script, env, recipe.timeout.max(SHORTEST_SETUP));
    command.access = Access::Install(vec![workdir.root().to_owned()]);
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
