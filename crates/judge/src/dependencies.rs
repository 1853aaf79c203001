//! Asks each ecosystem what a worktree can take from the checkout, and what must be installed.

use std::collections::BTreeSet;

use px_proto::Result;
use px_workspace::Workdir;
use px_workspace::git::{TreeId, Workspace};

use super::{Recipe, disk, guard};
use px_ecosystems::{Ecosystem, Package, Setup, TOOLS, is_known_program, tool_folders};

/// Calls `work`, which blocks, with the worktree's root as the ecosystems see it.
pub async fn with_setup<T: Send + 'static>(
    workdir: &Workdir,
    recipe: &Recipe,
    tree: &TreeId,
    manifests_changed: bool,
    work: impl FnOnce(&Workdir, &Recipe, Setup) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (own, recipe, tree) = (workdir.clone(), recipe.clone(), tree.clone());
    let call = move |workspace: &Workspace| {
        let worktree = workspace.root();
        let files = guard::files(workspace, &tree)?;
        let read = |path: &str| disk::read_manifest(&worktree.join(path));
        let package = Package { folder: "", files: &files, read: &read, env: &own.env, checkout: own.checkout() };
        let commands = recipe.scripts();
        let offline = own.shell.is_offline();
        work(&own, &recipe, Setup { package, worktree, commands: &commands, manifests_changed, offline })
    };
    workdir.git(call).await
}

/// Paths in the checkout that would save an install. Not all of them exist.
pub fn reusable(root: Setup, recipe: &Recipe) -> BTreeSet<String> {
    let setups =
        |ecosystem| packages(ecosystem, root.package, recipe).into_iter().map(|package| Setup { package, ..root });
    px_ecosystems::ALL
        .iter()
        .flat_map(|ecosystem| setups(ecosystem).flat_map(|setup| (ecosystem.reusable)(&setup)))
        .collect()
}

/// The scripts that install what is missing.
pub fn installs(root: Setup, recipe: &Recipe) -> Vec<String> {
    scripts(root, recipe, |ecosystem, setup| (ecosystem.install)(setup))
}

/// The scripts that renew what an install made from the `changed` files.
pub fn rebuilds(root: Setup, recipe: &Recipe, changed: &BTreeSet<String>) -> Vec<String> {
    scripts(root, recipe, |ecosystem, setup| (ecosystem.rebuild)(setup, changed))
}

fn scripts(root: Setup, recipe: &Recipe, script_for: impl Fn(&Ecosystem, &Setup) -> Option<String>) -> Vec<String> {
    let mut scripts = Vec::new();
    for ecosystem in px_ecosystems::ALL.iter().filter(|ecosystem| may_use(ecosystem, recipe)) {
        let own = packages(ecosystem, root.package, recipe)
            .into_iter()
            .filter(|package| package.has_any(ecosystem.manifests));
        for script in own.filter_map(|package| script_for(ecosystem, &Setup { package, ..root })) {
            // The members of a workspace share one install.
            if !scripts.contains(&script) {
                scripts.push(script);
            }
        }
    }
    scripts
}

/// Whether an install builds from the project's own sources.
pub fn install_builds(root: Setup, recipe: &Recipe) -> bool {
    let mut used = px_ecosystems::ALL.iter().filter(|ecosystem| may_use(ecosystem, recipe));
    used.any(|ecosystem| packages(ecosystem, root.package, recipe).into_iter().any(ecosystem.install_builds))
}

/// The packages that the commands start in, and those whose folders they name.
fn packages<'a>(ecosystem: &Ecosystem, root: Package<'a>, recipe: &Recipe) -> Vec<Package<'a>> {
    let folders = disk::folders(root.files);
    let mut named = BTreeSet::new();
    for command in &recipe.commands {
        let start = px_ecosystems::start_folder(command).and_then(|folder| folders.get(folder).copied());
        let words = command.split([' ', '=', ';']).filter(|_| start.is_none());
        named.extend(words.filter_map(|word| folders.get(word.trim_matches(['.', '/'])).copied()));
        named.insert(start.unwrap_or(""));
    }
    let nearest =
        |folder| root.at(folder).lineage().find(|above| above.has_any(ecosystem.manifests)).unwrap_or(root).folder;
    named.into_iter().map(nearest).collect::<BTreeSet<_>>().into_iter().map(|folder| root.at(folder)).collect()
}

/// False only if every command plainly belongs to another ecosystem.
fn may_use(ecosystem: &Ecosystem, recipe: &Recipe) -> bool {
    let commands = recipe.commands.iter().flat_map(|command| command.split(['&', ';', '\n']));
    let mut programs =
        commands.filter_map(|command| command.split_whitespace().next()).filter(|&program| program != "cd");
    programs.any(|program| ecosystem.programs.contains(&program) || !is_known_program(program))
}

/// Where tools put what they fetch and build, which is no change even if nothing ignores it.
pub fn output_paths(files: &BTreeSet<String>) -> Vec<String> {
    let mut paths: BTreeSet<String> = tool_folders::at_any_root().chain([TOOLS]).map(String::from).collect();
    for file in files {
        let (home, name) = file.split_at(file.rfind('/').map_or(0, |slash| slash + 1));
        let owners = px_ecosystems::ALL.iter().filter(|ecosystem| ecosystem.manifests.contains(&name));
        paths.extend(owners.flat_map(|ecosystem| ecosystem.outputs).map(|output| format!("{home}{output}")));
    }
    let folders = disk::folders(files);
    paths.into_iter().filter(|path| !folders.contains(path.as_str()) && !files.contains(path)).collect()
}
