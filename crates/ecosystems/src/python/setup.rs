//! Reuses the checkout's virtualenv, and lets uv, Poetry or pip install what is missing.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::json;

use super::environment::venv_name;
use super::manifest::{DEV_GROUPS, EXTRAS, Installer, Manifest, PACKAGING, normalised};
use crate::package::quoted;
use crate::{Package, Setup, TOOLS};
use px_base::fs::{children, file_name};
use px_base::text::{Pattern, pattern};

/// The virtualenv, unless the recipe's setup makes its own, and what installing the project wrote into the checkout.
pub fn reusable(setup: &Setup) -> Vec<String> {
    static VERSION_FILE: Pattern = pattern!(r#"(?:version[_-]file|write_to)['"]?\s*[=:]\s*['"]([\w./-]+\.py)['"]"#);
    let own = Manifest::read(setup.package);
    let top = own.workspace().map_or(setup.package, |workspace| workspace.package);
    let mut paths = Vec::from_iter(venv(setup, top));
    for package in top.members(&PACKAGING).into_iter().chain([top]) {
        let settings = PACKAGING.map(|file| package.text(file)).join("\n");
        let named = VERSION_FILE.captures_iter(&settings).map(|found| package.path(&found[1]));
        paths.extend(named.filter(|path| !path.contains("..") && !path.starts_with('/')));
        for folder in ["", "src/"] {
            let entries = children(&package.in_checkout().join(folder));
            let metadata = entries.filter(|entry| file_name(entry).ends_with(".egg-info"));
            paths.extend(metadata.map(|entry| package.path(&format!("{folder}{}", file_name(&entry)))));
        }
    }
    let modules = top.paths().filter_map(|path| path.strip_suffix("__init__.py"));
    paths.extend(modules.map(|module| top.path(&format!("{module}_version.py"))));
    paths
}

fn venv(setup: &Setup, package: Package) -> Option<String> {
    if ["-m venv", "uv venv", "virtualenv"].iter().any(|maker| setup.commands.contains(maker)) {
        return None;
    }
    let active = package.env.get("VIRTUAL_ENV").map(Path::new);
    let inside = active
        .and_then(|path| path.strip_prefix(setup.worktree).or(path.strip_prefix(package.checkout)).ok()?.to_str());
    // A virtualenv elsewhere that the user activated wins, unless the commands name the checkout's.
    let wanted = |name: &&str| active.is_none() || setup.commands.contains(&format!("{name}/bin"));
    let nearest =
        || package.lineage().find_map(|above| Some(above.path(venv_name(&above.in_checkout()).filter(wanted)?)));
    inside.map(String::from).or_else(nearest)
}

pub fn install(setup: &Setup) -> Option<String> {
    static SELF_SERVING: Pattern = pattern!(r"(?:^|[\s;&])(tox|nox|hatch|pdm run|pipenv run)(?:\s|$)");
    if let Some(tool) = SELF_SERVING.captures(setup.commands).filter(|_| !setup.commands.contains(" run tox")) {
        let ahead = setup.if_offline("tox -e py --notest").unwrap_or("true".into());
        return (&tool[1] == "tox").then(|| format!("{} && {ahead}", fetch(setup, "tox")));
    }
    let own = Manifest::read(setup.package);
    let workspace = own.workspace();
    let manifest = workspace.as_ref().unwrap_or(&own);
    let setup = &Setup { package: manifest.package, ..*setup };
    let steps = match manifest.installer() {
        Installer::Uv => uv(setup, manifest, &own),
        Installer::Poetry => poetry(setup, manifest),
        Installer::Pip if setup.commands.contains("uv run") => return None,
        Installer::Pip => pip(setup, manifest)?,
    };
    if setup.package.folder.is_empty() {
        return Some(steps);
    }
    // Only the root's virtualenv is on PATH, so a link there leads to the package's.
    let (name, root) =
        (venv_name(&setup.home()).unwrap_or(".venv"), quoted(&setup.worktree.join(".venv").to_string_lossy()));
    let link = format!("{{ [ -e {root} ] || [ ! -d {name} ] || ln -s \"$PWD/{name}\" {root}; }}");
    Some(setup.package.script(&format!("{link} && {steps} && {link}")))
}

pub fn root_venv(setup: &Setup) -> String {
    setup.worktree.join(venv_name(setup.worktree).unwrap_or(".venv")).display().to_string()
}

fn uv(setup: &Setup, manifest: &Manifest, member: &Manifest) -> String {
    let venv = venv_name(&setup.home()).unwrap_or(".venv");
    let all = if manifest.get("tool.uv.workspace").is_some() { " --all-packages" } else { "" };
    let sync = format!("UV_PROJECT_ENVIRONMENT={venv} uv sync --inexact{all}");
    let flags = |flag: &str, table: &str, names: &[&str]| -> String {
        let present: BTreeSet<_> = [manifest, member].into_iter().flat_map(|it| it.present(table, names)).collect();
        present.iter().map(|name| format!(" {flag} {}", quoted(name))).collect()
    };
    let names = [manifest.test_groups(), member.test_groups()].concat();
    let mut wanted = flags("--group", "dependency-groups", &names) + &flags("--extra", EXTRAS, &names);
    if wanted.is_empty() {
        wanted = flags("--extra", EXTRAS, &DEV_GROUPS);
    }
    // uv keeps the locked versions. With `--frozen` it also does without the index that it would check them against.
    let add = format!("uv pip install --python {venv}");
    let list = format!("uv export --frozen --no-hashes --no-emit-workspace{all}{wanted}");
    let one_by_one = format!(
        "{sync} --frozen --no-default-groups && {list} | grep '^[a-z0-9].*==' | \
         while read -r need; do {add} -q --no-deps \"$need\"; done"
    );
    // One package that does not build stops the whole sync, and the tests may well run without it.
    let everything = format!("{{ {sync}{wanted} || {sync}{wanted} --frozen || {{ {one_by_one}; false; }}; }}");
    by_tool(setup, "uv", &format!("{sync} --no-default-groups"), &everything, &add)
}

fn poetry(setup: &Setup, manifest: &Manifest) -> String {
    let tests = manifest.test_groups();
    let names = [&tests[..], &DEV_GROUPS].concat();
    let groups =
        ["tool.poetry.group", "dependency-groups"].into_iter().flat_map(|table| manifest.present(table, &names));
    let extras = [EXTRAS, "tool.poetry.extras"].into_iter().flat_map(|table| manifest.present(table, &tests));
    let flags = groups.map(|name| ("--with", name)).chain(extras.map(|name| ("--extras", name)));
    let wanted: String = flags.map(|(flag, name)| format!(" {flag} {}", quoted(name))).collect();
    // Poetry installs into an activated environment, which may be the user's own.
    let active = venv_name(&setup.home()).map(|venv| format!("VIRTUAL_ENV=\"$PWD/{venv}\" ")).unwrap_or_default();
    let poetry =
        format!("env -u VIRTUAL_ENV -u CONDA_PREFIX {active}POETRY_VIRTUALENVS_CREATE=true poetry --no-interaction");
    // Poetry 1 needs `--no-update` to keep the locked versions, and Poetry 2 refuses it.
    let relock = format!("{{ {poetry} lock --no-update 2>/dev/null || {poetry} lock; }}");
    let install = format!("{poetry} install{wanted}");
    // One package that does not build stops the whole install, and the tests may need no more than their runner.
    let least = format!("{poetry} install --no-root --only main && {poetry} run pip install -q pytest");
    let again = format!("{relock} && {{ {install} || {install} --no-root; }}");
    let everything = format!("{{ {install} || {{ {again}; }} || {{ {least}; false; }}; }}");
    by_tool(
        setup,
        "poetry",
        &format!("{poetry} install --only main"),
        &everything,
        &format!("{poetry} run pip install"),
    )
}

/// A virtualenv of the user's that works gets only the locked versions of what the code needs, and no more tools.
fn by_tool(setup: &Setup, tool: &str, runtime: &str, everything: &str, add: &str) -> String {
    let venv = venv_name(&setup.home());
    let mut steps = format!("{} && {everything}", fetch(setup, tool));
    if setup.commands.contains("-m pytest") {
        let python = format!("{}/bin/python", venv.unwrap_or(".venv"));
        steps += &format!(" && {{ {python} -c 'import pytest' 2>/dev/null || {add} pytest; }}");
    }
    if setup.commands.contains("build_ext") {
        let needs: Vec<String> = Manifest::read(setup.package).build_needs().iter().map(|need| quoted(need)).collect();
        return format!("{steps} && {add} {}", needs.join(" "));
    }
    if venv.is_none() || setup.manifests_changed {
        return steps;
    }
    let check = helper(setup, &json!({ "check_only": true }));
    format!("{{ {check} && {{ ! command -v {tool} >/dev/null || {runtime}; }} || {{ {steps}; }}; }}")
}

/// Installs a tool in the worktree, unless the user has it.
fn fetch(setup: &Setup, tool: &str) -> String {
    let tools = quoted(&setup.worktree.join(TOOLS).to_string_lossy());
    format!(
        "{{ command -v {tool} >/dev/null || {{ python3 -m venv {tools}/python && {tools}/python/bin/pip install -q {tool} \
         && mkdir -p {tools}/bin && ln -s ../python/bin/{tool} {tools}/bin; }} \
         || {{ echo 'this project needs {tool}, which is not installed'; false; }}; }}"
    )
}

fn pip(setup: &Setup, manifest: &Manifest) -> Option<String> {
    let package = setup.package;
    let (mut first, mut rest) = (needs(manifest, &manifest.test_groups()), needs(manifest, &DEV_GROUPS));
    let lists_test_tools = !first.is_empty();
    first.extend(manifest.dependencies().into_iter().chain(requirement_files(package, &[])));
    rest.extend(manifest.tests_require());
    first.extend(manifest.build_needs().into_iter().filter(|_| setup.commands.contains("build_ext")));
    // A pytest that is a program on PATH need not be a package too.
    first.extend(setup.commands.contains("-m pytest").then(|| "pytest".into()));
    let local = local_packages(package, &[&first[..], &rest].concat());
    for list in [&mut first, &mut rest] {
        list.retain(|need| local.iter().all(|(name, _)| *name != normalised(need)));
    }
    if first.is_empty() && rest.is_empty() && local.is_empty() && !manifest.is_installable() && !package.has("tox.ini")
    {
        return None;
    }
    let read = |path: &str| fs::read(package.checkout.join(path)).ok();
    let in_checkout = Manifest::read(Package { read: &read, ..package });
    let names = [&in_checkout.test_groups()[..], &DEV_GROUPS].concat();
    let known = [
        in_checkout.dependencies(),
        in_checkout.tests_require(),
        needs(&in_checkout, &names),
        requirement_files(package, &[]),
    ]
    .concat();
    let is_built_by_install = manifest.compiles() && !setup.commands.contains("build_ext");
    let plan = json!({
        "venv": root_venv(setup),
        "worktree": setup.worktree.to_string_lossy(),
        "checkout": package.in_checkout().to_string_lossy(),
        "python": manifest.get("project.requires-python").and_then(toml::Value::as_str),
        "needs": first,
        "dev": rest,
        "lists_test_tools": lists_test_tools,
        "known": known,
        "local": local.iter().map(|(_, folder)| setup.worktree.join(folder).display().to_string()).collect::<Vec<_>>(),
        "project": manifest.is_installable().then(|| manifest.name().unwrap_or_default()),
        "needs_install": is_built_by_install || (manifest.is_installable() && manifest.uses_its_install()),
        "reinstall": setup.manifests_changed && (package.has("setup.py") || manifest.get("project.dependencies").is_none()),
    });
    Some(helper(setup, &plan))
}

pub fn helper(setup: &Setup, plan: &serde_json::Value) -> String {
    let python =
        if setup.commands.contains("python3") { "python3" } else { "\"$(command -v python || echo python3)\"" };
    let runner = if setup.commands.contains("pytest") { "pytest" } else { "unittest" };
    // With `-c`, a module of the project's would come before the standard library's.
    let source = format!("import sys; sys.path[:] = filter(None, sys.path)\n{}", include_str!("install.py"));
    format!("{python} -c {} {runner} {}", quoted(&source), quoted(&plan.to_string()))
}

pub fn needs(manifest: &Manifest, groups: &[&str]) -> Vec<String> {
    [manifest.groups(groups), requirement_files(manifest.package, groups)].concat()
}

/// The requirements files for these groups as pip's options; with no group, those for the code itself.
fn requirement_files(package: Package, groups: &[&str]) -> Vec<String> {
    let is_wanted = |path: &&str| {
        let Some(stem) = path.strip_suffix(".txt").filter(|stem| stem.contains("requirements")) else { return false };
        let mut words =
            stem.split(['-', '_', '.', '/']).filter(|word| !["requirements", "base"].contains(word)).peekable();
        words.peek().is_none() == groups.is_empty() && words.all(|word| groups.contains(&word))
    };
    package.paths().filter(is_wanted).map(|path| format!("-r{path}")).collect()
}

/// The other packages of the repository that this one needs, directly or not, each with its name and folder.
/// Asked for by name alone, they would come from the public index, where the name may be a stranger's.
pub fn local_packages<'a>(package: Package<'a>, needs: &[String]) -> Vec<(String, &'a str)> {
    let words = |text: &str| text.split(['\n', '"', '\'', ' ']).map(normalised).collect::<Vec<_>>();
    let declared = |package: Package| words(&["setup.py", "setup.cfg"].map(|file| package.text(file)).join("\n"));
    let listed = needs
        .iter()
        .flat_map(|need| need.strip_prefix("-r").map_or(vec![normalised(need)], |file| words(&package.text(file))));
    let mut wanted: BTreeSet<String> = listed.chain(declared(package)).collect();
    let root = package.at("");
    let others = root.members(&PACKAGING).into_iter().chain([root]).filter(|other| other.folder != package.folder);
    let mut others: Vec<_> = others.map(Manifest::read).filter_map(|other| Some((other.name()?, other))).collect();
    let mut local = Vec::new();
    let itself = Manifest::read(package).name();
    while let Some(at) = others.iter().position(|(name, _)| wanted.contains(name) && Some(name) != itself.as_ref()) {
        let (name, other) = others.remove(at);
        wanted.extend(other.dependencies().iter().map(|need| normalised(need)).chain(declared(other.package)));
        local.push((name, other.package.folder));
    }
    local
}
