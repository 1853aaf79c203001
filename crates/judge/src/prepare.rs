//! Supplies what a fresh worktree lacks: copied files, dependencies and whatever setup makes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use px_proto::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::dependencies::with_setup;
use super::runner::Runner;
use super::setup_files::SetupFiles;
use super::surroundings::{Plan, Remedies, surround};
use super::{Recipe, dependencies, disk, environment, execute, guard, rebuild, reuse, submodules, turns};
use px_base::fs::{remove_all, write_atomically};
use px_ecosystems::condense;
use px_ecosystems::{Setup, declares_dependencies, symptoms, with_private_git_hooks};
use px_workspace::Workdir;
use px_workspace::exec::{Access, Purpose};
use px_workspace::git::{TreeId, Workspace};

/// A short limit for tests must not cut off a download.
const SHORTEST_SETUP: Duration = Duration::from_secs(15 * 60);
const DETAIL_BYTES: usize = 3_000;
const MADE_FOR: &str = "verify/made-for.json";
const SETUP_WRITES: &str = "verify/setup-writes.json";

/// The tree that setup last ran on.
#[derive(Serialize, Deserialize)]
struct MadeFor {
    /// None while setup is running, and after it has failed.
    tree: Option<TreeId>,
    /// Whether it may have built from the sources, as the project's own setup or its install scripts may.
    from_sources: bool,
    /// The `.env` files that px wrote, each with the digest of its text.
    #[serde(default)]
    dotenvs: BTreeMap<String, String>,
}

/// Which of the things that setup supplied may have been altered.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Check {
    Everything,
    /// Only tests have run since the last check. Installed packages are many files, and tests seldom write them.
    AfterTests,
}

/// Copies, reuses and sets up. What that writes is never part of the change. Returns notices for the user.
pub async fn prepare(workdir: &Workdir, recipe: &Recipe) -> Result<Vec<String>> {
    let tree = workdir
        .blocking(|workspace, folder| {
            let tree = workspace.checkpoint()?.tree;
            let files = guard::files(workspace, &tree)?;
            SetupFiles::begin(workspace.root(), folder, &files)?;
            // After a rebase, the submodules may be at other commits.
            submodules::forget(folder)?;
            workspace.exclude(&dependencies::output_paths(&files))?;
            Ok(tree)
        })
        .await?;
    // Setup may migrate a shared database, which another job's tests could be using.
    let takes_turn = recipe.has_own_setup() && recipe.services.has_shared() && !recipe.parallel;
    let _turn = if takes_turn { Some(turns::take(workdir, 0).await?) } else { None };
    Remedies::inherit(workdir, &tree)?;
    let plan = surround(workdir, recipe, &tree).await?;
    rebuild::note_changes(workdir, recipe, &tree, &tree).await?;
    guard::begin(workdir, &tree).await?;
    let notices = supply(workdir, recipe, &tree, &plan, false).await;
    guard::end(workdir).await?;
    Ok([plan.notices(), notices?].concat())
}

/// Gives the shell of a worktree that began as `start` its surroundings. If what setup did no longer fits those, as
/// once a session has rested and its services' data is gone, it returns false, and [`refill`] mends that.
pub async fn reopen(workdir: &Workdir, recipe: &Recipe, start: &TreeId) -> Result<bool> {
    Ok(is_set_up(workdir, recipe, &surround(workdir, recipe, start).await?))
}

/// Starts the services of a worktree that began as `start` afresh, with what setup puts on them.
pub async fn refill(workdir: &Workdir, recipe: &Recipe, start: Option<&TreeId>) -> Result<()> {
    let tree = workdir.git(Workspace::checkpoint).await?.tree;
    let runner = Runner::begin(workdir, recipe, start.unwrap_or(&tree), &tree, Some(BTreeSet::new())).await?;
    runner.end(Ok(())).await
}

fn is_set_up(workdir: &Workdir, recipe: &Recipe, plan: &Plan) -> bool {
    let has_services = workdir.shell.surroundings().services.iter().any(|service| service.serves_setup);
    let lacks_data = recipe.has_own_setup() && has_services && workdir.shell.services_served().is_none();
    !lacks_data && !rebuild::is_due(&workdir.folder()) && written_dotenvs(&workdir.folder()) == plan.file_digests()
}

/// Brings the dependencies and what setup made in step with `tree`, which is on disk, as a fresh clone would have
/// them. The worktree began as `base`. Returns the supplied paths that had been altered.
pub async fn refresh(
    workdir: &Workdir,
    recipe: &Recipe,
    base: &TreeId,
    tree: &TreeId,
    check: Check,
) -> Result<Vec<String>> {
    let has_own_setup = recipe.has_own_setup();
    let plan = surround(workdir, recipe, tree).await?;
    let clear = {
        let base = base.clone();
        let tree = tree.clone();
        move |workspace: &Workspace, folder: &Path| clear_stale(workspace, folder, &base, &tree, has_own_setup, check)
    };
    let Stale { altered, needs_supply, other_dependencies } = workdir.blocking(clear).await?;
    rebuild::note_changes(workdir, recipe, base, tree).await?;
    if needs_supply || !is_set_up(workdir, recipe, &plan) {
        supply(workdir, recipe, tree, &plan, other_dependencies).await?;
        workdir.blocking(|workspace, folder| SetupFiles::restamp(workspace.root(), folder)).await?;
    }
    Ok(altered)
}

/// Has the next run set the worktree up again. What setup built while other trees were `visited`, such as the old
/// code or a mutant, is removed now.
pub fn invalidate(root: &Path, folder: &Path, visited: &[TreeId]) -> Result<()> {
    let Some(made_for) = disk::load::<MadeFor>(&folder.join(MADE_FOR)) else { return Ok(()) };
    if made_for.from_sources && !visited.is_empty() {
        SetupFiles::load(folder).remove_all_but_packages(root)?;
    }
    if !visited.is_empty() {
        rebuild::set_due(folder, true)?;
    }
    disk::save(&folder.join(MADE_FOR), &MadeFor { tree: None, ..made_for })
}

struct Stale {
    altered: Vec<String>,
    needs_supply: bool,
    /// Whether the packages of the user's checkout may not be the right ones.
    other_dependencies: bool,
}

/// Removes what setup supplied and that is no longer right for `tree`.
fn clear_stale(
    workspace: &Workspace,
    folder: &Path,
    base: &TreeId,
    tree: &TreeId,
    has_own_setup: bool,
    check: Check,
) -> Result<Stale> {
    let root = workspace.root();
    let supplied = SetupFiles::load(folder);
    let unknown = MadeFor { tree: None, from_sources: has_own_setup, dotenvs: BTreeMap::new() };
    let MadeFor { tree: made_for, from_sources, .. } = disk::load(&folder.join(MADE_FOR)).unwrap_or(unknown);
    let altered = supplied.remove_altered(root, check)?;
    let is_built_from_other_sources = (has_own_setup || from_sources) && made_for.as_ref() != Some(tree);
    if is_built_from_other_sources {
        supplied.remove_all_but_packages(root)?;
    }

    let manifests_differ = |other: &TreeId| match workspace.changes(other, tree) {
        Ok(changes) => changes.iter().any(|change| declares_dependencies(&change.path)),
        Err(_) => true,
    };
    let differs_from_base = manifests_differ(base);
    let differs_from_installed = made_for.as_ref().map_or(differs_from_base, manifests_differ);
    let install_may_work_now = differs_from_base && check == Check::Everything && supplied.install_failure.is_some();
    Ok(Stale {
        needs_supply: is_built_from_other_sources
            || differs_from_installed
            || install_may_work_now
            || !altered.is_empty(),
        other_dependencies: differs_from_base || differs_from_installed,
        altered,
    })
}

/// Supplies what `tree` needs, and then takes back what that did to the tree's own files.
async fn supply(
    workdir: &Workdir,
    recipe: &Recipe,
    tree: &TreeId,
    plan: &Plan,
    manifests_changed: bool,
) -> Result<Vec<String>> {
    write_dotenvs(workdir, plan, tree).await?;
    let from_sources = builds_from_sources(workdir, recipe, tree).await?;
    let record = |tree: Option<TreeId>| {
        let made_for = MadeFor { tree, from_sources, dotenvs: plan.file_digests() };
        workdir.blocking(move |_, folder| disk::save(&folder.join(MADE_FOR), &made_for))
    };
    record(None).await?;
    let supplied = install_and_set_up(workdir, recipe, tree, manifests_changed).await;
    let own_tree = tree.clone();
    workdir.blocking(move |workspace, folder| take_back_writes(workspace, folder, &own_tree)).await?;
    let notices = supplied?;
    record(Some(tree.clone())).await?;
    Ok(notices)
}

fn written_dotenvs(folder: &Path) -> BTreeMap<String, String> {
    disk::load::<MadeFor>(&folder.join(MADE_FOR)).map(|made_for| made_for.dotenvs).unwrap_or_default()
}

/// Replaces the `.env` files of an earlier plan. It comes before the copying, which overwrites nothing, so that the
/// address of a server of the user's is never in the worktree.
async fn write_dotenvs(workdir: &Workdir, plan: &Plan, tree: &TreeId) -> Result<()> {
    let dotenvs = plan.files.clone();
    let tree = tree.clone();
    let write = move |workspace: &Workspace, folder: &Path| {
        let root = workspace.root();
        let is_reachable = |path: &&String| Path::new(path).parent().is_some_and(|parent| disk::is_plain(root, parent));
        for path in written_dotenvs(folder).keys().filter(is_reachable) {
            if workspace.blob(&tree, path)?.is_none() {
                remove_all(&root.join(path))?;
            }
        }
        dotenvs.keys().filter(is_reachable).try_for_each(|path| write_atomically(&root.join(path), &dotenvs[path]))
    };
    workdir.blocking(write).await
}

async fn builds_from_sources(workdir: &Workdir, recipe: &Recipe, tree: &TreeId) -> Result<bool> {
    if recipe.setup.is_some() {
        return Ok(recipe.has_own_setup());
    }
    with_setup(workdir, recipe, tree, false, |_, recipe, setup| Ok(dependencies::install_builds(setup, recipe))).await
}

/// Puts back the tree's own files. Those that the first setup did not write too may have been edited by a person.
fn take_back_writes(workspace: &Workspace, folder: &Path, tree: &TreeId) -> Result<()> {
    let expected: Option<BTreeSet<String>> = disk::load(&folder.join(SETUP_WRITES));
    let writes = guard::reset(workspace, folder, tree, expected.as_ref())?;
    if expected.is_none() {
        disk::save(&folder.join(SETUP_WRITES), &writes.tracked)?;
    }
    Ok(())
}

async fn install_and_set_up(
    workdir: &Workdir,
    recipe: &Recipe,
    tree: &TreeId,
    manifests_changed: bool,
) -> Result<Vec<String>> {
    let (mut notices, installs) = with_setup(workdir, recipe, tree, manifests_changed, copy_and_plan).await?;

    let mut install_failure = None;
    for script in &installs {
        install_failure = install_failure.or(run(workdir, recipe, script, "installing the dependencies").await?);
    }
    notices.extend(install_failure.iter().map(|error| format!("{}; going on without them", error.message)));
    let set_up = build(workdir, recipe, tree).await;
    let tree = tree.clone();
    workdir
        .blocking(move |workspace, folder| {
            let files = guard::files(workspace, &tree)?;
            SetupFiles::record(workspace, folder, &files, install_failure)?;
            submodules::remember(workspace.root(), folder, &files)
        })
        .await?;
    set_up.map(|()| notices)
}

/// Unlike an install, this has to succeed.
async fn build(workdir: &Workdir, recipe: &Recipe, tree: &TreeId) -> Result<()> {
    for script in rebuild::scripts(workdir, recipe, tree).await? {
        run(workdir, recipe, &script, "building the project's own packages").await?.map_or(Ok(()), Err)?;
    }
    rebuild::set_due(&workdir.folder(), false)?;
    // The project's setup may fill the services, as a migration does, and so finds them empty.
    if recipe.has_own_setup() {
        workdir.shell.clear_services().await?;
        workdir.start_services(Purpose::Setup).await?;
    }
    for script in recipe.setup.iter().flatten() {
        run(workdir, recipe, script, &format!("setup `{script}`")).await?.map_or(Ok(()), Err)?;
    }
    Ok(())
}

/// Copies in what the checkout has. Returns notices for the user, and the scripts that install the rest.
fn copy_and_plan(workdir: &Workdir, recipe: &Recipe, setup: Setup) -> Result<(Vec<String>, Vec<String>)> {
    let reusable = dependencies::reusable(setup, recipe);
    let notices = reuse::fill(&workdir.workspace, setup.package.files, recipe, reusable, &workdir.cache)?;
    Ok((notices, if recipe.setup.is_none() { dependencies::installs(setup, recipe) } else { Vec::new() }))
}

/// The command's own failure, if any, is the inner value.
async fn run(workdir: &Workdir, recipe: &Recipe, script: &str, what: &str) -> Result<Option<Error>> {
    let env = environment::for_script(workdir.env.clone(), script, workdir.checkout(), workdir.root());
    let timeout = recipe.setup_timeout.unwrap_or(recipe.timeout.max(SHORTEST_SETUP));
    let mut command = execute::command(workdir, &with_private_git_hooks(script), env, timeout);
    command.access = Access::Install(vec![workdir.root().to_owned()]);
    // `yes` always ends by SIGPIPE.
    command.pipefail = !script.contains("yes |");
    let finished = execute::run(workdir, command).await?;
    Ok((!finished.exit.success()).then(|| {
        let output = condense::clean(&finished.output);
        let hint = workdir.shell.explain_denial(&output).or_else(|| symptoms::install_hint(&output));
        Error::new(ErrorKind::Verify, format!("{what} failed ({})", finished.exit))
            .detail(condense::cap(output.trim(), DETAIL_BYTES))
            .hint(hint.unwrap_or("it runs in a fresh worktree: see `setup` and `copy` in .px/verify.toml".into()))
    }))
}
