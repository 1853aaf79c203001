//! Compiles extensions again. An install does it once, and the tests would go on using that copy.

use std::collections::BTreeSet;

use serde_json::json;

use super::manifest::{DEV_GROUPS, Manifest, PACKAGING};
use super::setup::{helper, local_packages, needs, root_venv};
use crate::{Package, Setup};
use px_base::text::{Pattern, pattern};

/// An extension may be built from any of these in the repository, as from a crate beside its own.
static COMPILED: Pattern = pattern!(
    r"\.(?:[ch](?:c|h|pp|xx)?|cu|rs|pyx|px[di]|f|f90)$|(?:^|/)(?:Cargo\.(?:toml|lock)|CMakeLists\.txt|meson\.build)$"
);
/// These install the project for each run.
static INSTALLS_ANEW: Pattern = pattern!(r"(?:^|[ \n;&])(?:tox|nox|hatch)(?:[ \n]|$)");

pub fn rebuild(setup: &Setup, changed: &BTreeSet<String>) -> Option<String> {
    if !changed.iter().any(|path| COMPILED.is_match(path)) || INSTALLS_ANEW.is_match(setup.commands) {
        return None;
    }
    let is_stale = |package: &Package| {
        let manifest = Manifest::read(*package);
        let is_built_by_the_commands = package.folder == setup.package.folder
            && manifest.has_ext_modules()
            && setup.commands.contains("build_ext");
        manifest.compiles() && !is_built_by_the_commands
    };
    let stale = installed_packages(setup.package).into_iter().filter(is_stale);
    let folders: BTreeSet<String> = stale.map(|it| setup.worktree.join(it.folder).display().to_string()).collect();
    if folders.is_empty() {
        return None;
    }
    let plan = json!({ "venv": root_venv(setup), "worktree": setup.worktree.to_string_lossy(), "rebuild": folders });
    Some(setup.package.script(&helper(setup, &plan)))
}

/// The package, and those of the repository that it needs or shares a workspace with.
fn installed_packages(package: Package) -> Vec<Package> {
    let own = Manifest::read(package);
    let groups = [&own.test_groups()[..], &DEV_GROUPS].concat();
    let for_poetry = own.get("tool.poetry.dependencies").and_then(toml::Value::as_table);
    let for_poetry = for_poetry.into_iter().flat_map(|table| table.keys().cloned()).collect();
    let wanted = [own.dependencies(), needs(&own, &[]), needs(&own, &groups), for_poetry].concat();
    let needed = local_packages(package, &wanted).into_iter().map(|(_, folder)| package.at(folder));
    let workspace = own.workspace().or(own.get("tool.uv.workspace").is_some().then_some(own));
    let members = workspace.map(|workspace| workspace.package.members(&PACKAGING)).unwrap_or_default();
    needed.chain(members).chain([package]).collect()
}
