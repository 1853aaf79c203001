//! The command, the environment and the install of a JavaScript project.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use px_proto::{Error, ErrorKind};

use super::lock::LOCKS;
use super::manifest::{Manager, Manifest};
use super::toolchain::TOOLCHAIN;
use crate::package::{does_something, quoted, start_folder};
use crate::relocation::prepend;
use crate::{Package, Relocation, Setup, Suggestion, TOOLS};
use px_base::env::Env;
use px_base::fs::children;
use px_base::text::{Pattern, pattern};

/// `tests-only` is by convention `test` without its audit of the registry, which no change could mend.
const SCRIPTS: [&str; 6] = ["tests-only", "test", "test:ci", "test:unit", "tests", "unit"];

pub fn infer(package: Package) -> Option<Suggestion> {
    let manifest = Manifest::read(package)?;
    let manager = manifest.manager().name;
    if let Some(script) = test_script(&manifest) {
        let run = if script == "test" && manager != "bun" { "" } else { "run " };
        let build = if needs_build(&manifest, script) { format!("{manager} run build && ") } else { String::new() };
        let passed_over = script != "test" && manifest.script("test").is_some_and(does_something);
        let evidence = if passed_over { "keeps the tests themselves in that script" } else { "has that script" };
        let suggestion = package.suggest(&format!("{build}{manager} {run}{script}"), "package.json", evidence);
        return Some(suggestion.instead_of(passed_over.then(|| format!("{manager} run test"))));
    }
    if manifest.members().into_iter().any(has_test_script) {
        let command = match manager {
            "pnpm" => "pnpm -r --no-bail test",
            "bun" => "bun run --filter '*' test",
            "yarn" if is_berry(package) => "yarn workspaces foreach --all run test",
            _ => "npm test --workspaces --if-present",
        };
        return Some(package.suggest(command, "package.json", "has workspaces with a test script"));
    }
    let has_tests = manager == "bun" && package.paths().any(|path| path.contains(".test."));
    has_tests.then(|| package.suggest("bun test", "package.json", "is Bun's, and has tests"))
}

/// Whether `top` tests its packages by their own scripts, and `member` has one. Its runner may not name its tests.
pub fn runs_script_of(top: Package, member: Package) -> bool {
    static HANDS_ON: Pattern =
        pattern!(r"\b(?:p?npm|bun)\b[^&;]* (?:-r|-ws|--recursive|--filter)\b|\b(?:workspaces?|turbo|nx|lerna)\b");
    let Some(manifest) = Manifest::read(top) else { return false };
    let own_script = test_script(&manifest).and_then(|name| manifest.script(name));
    own_script.is_none_or(|script| HANDS_ON.is_match(script)) && has_test_script(member)
}

fn has_test_script(package: Package) -> bool {
    Manifest::read(package).is_some_and(|manifest| manifest.script("test").is_some_and(does_something))
}

/// The first script that runs tests. One that only lints or checks types is the last resort.
fn test_script(manifest: &Manifest) -> Option<&'static str> {
    let scripts =
        SCRIPTS.into_iter().filter_map(|name| Some((name, manifest.script(name).filter(|it| does_something(it))?)));
    scripts.min_by_key(|(_, script)| only_lints(manifest, script, 4)).map(|(name, _)| name)
}

/// Whether each command of `script` lints, checks types or builds, by itself or up to `depth` scripts further on.
fn only_lints(manifest: &Manifest, script: &str, depth: u8) -> bool {
    static CHECKER: Pattern = pattern!(
        r"(?:^|[ :])(?:(?:es|ox|style|ts)?lint|(?:vue-)?tsc|tsgo|tsd|type-?check|flow|prettier|xo|standard|biome|build)(?:[ :]|$)"
    );
    static RUNS: Pattern = pattern!(r"^(?:npm|pnpm|yarn|bun) (?:run )?(\S+)");
    script.split(['&', ';']).map(str::trim).filter(|command| !command.is_empty()).all(|command| {
        let named = RUNS.captures(command).and_then(|found| manifest.script(&found[1]));
        CHECKER.is_match(command) || named.is_some_and(|next| depth > 0 && only_lints(manifest, next, depth - 1))
    })
}

/// Whether the tests import what the `build` script makes, and their own script does not run it.
fn needs_build(manifest: &Manifest, script: &str) -> bool {
    static OUTPUT: Pattern = pattern!(r#"['"](?:\.\.?/)+(dist|build|lib|out)[/'"]"#);
    let package = manifest.package;
    let builds = |name: &str| manifest.script(name).is_some_and(|it| it.contains("build") || it.contains("tsc"));
    let is_tracked = |name: &str| package.paths().any(|path| path.split(['/', '.']).any(|part| part == name));
    let imports_output = |text: String| OUTPUT.captures_iter(&text).any(|found| !is_tracked(&found[1]));
    manifest.script("build").is_some()
        && !builds(script)
        && !builds(&format!("pre{script}"))
        && package.texts(|path| path.contains("test") && path.ends_with('s')).any(imports_output)
}

/// The refusal for tests that import from a build folder which nothing has made.
pub fn never_built(output: &str, files: &[String]) -> Option<Error> {
    static BUILT: Pattern = pattern!(
        r#"(?m)^.*Cannot find (?:module|package) '[^']*/(dist|build|out)[/'].*|^.*Failed to resolve (entry) for package.*"#
    );
    let is_tracked = |name: &str| files.iter().any(|file| file.split('/').any(|part| part == name));
    let mut complaints = BUILT.captures_iter(output).map(|found| found.extract());
    let (line, _) = complaints.find(|(_, [folder])| !is_tracked(folder))?;
    let message = "the tests import files that a build makes, and the verify command runs no build";
    let hint =
        "build first, as in --verify 'npm run build && npm test', or list both under `commands` in .px/verify.toml";
    Some(Error::new(ErrorKind::Verify, message).detail(line.trim()).hint(hint))
}

fn is_berry(package: Package) -> bool {
    package.has(".yarnrc.yml") || package.text("yarn.lock").contains("\n__metadata:")
}

/// Turborepo and Nx would keep their caches in the checkout, which is the main worktree.
pub fn environment(env: Env, relocation: &Relocation, script: &str) -> Env {
    let mut env = TOOLCHAIN.select(env, relocation, start_folder(script).unwrap_or_default());
    let worktree = relocation.worktree;
    let inside = |path: &str| worktree.join(path).to_string_lossy().into_owned();
    if ["turbo.json", "turbo.jsonc"].iter().any(|file| worktree.join(file).exists()) {
        env = env.with("TURBO_CACHE_DIR", inside(".turbo/cache")).with("TURBO_DAEMON", "false");
    }
    if worktree.join("nx.json").exists() {
        env = env.with("NX_CACHE_DIRECTORY", inside(".nx/cache")).with("NX_DAEMON", "false");
        env = env.with("NX_WORKSPACE_DATA_DIRECTORY", inside(".nx/workspace-data"));
    }
    prepend(relocation.code_paths(env, &["NODE_PATH"]), "PATH", vec![worktree.join(TOOLS).join("node_modules/.bin")])
}

/// Turborepo passes the hooks' variables on, and neither it nor Nx replays a cached result.
pub fn hooked(env: Env, probe: &str) -> Env {
    let path = probe.replace('\\', "\\\\").replace('"', "\\\"");
    let options = format!("--require \"{path}/node/preload.cjs\" {}", env.get("NODE_OPTIONS").unwrap_or_default());
    let env = env.with("NODE_OPTIONS", options.trim_end());
    // Bun names no passing test if it takes its caller for a coding agent.
    let env = env.retaining(|name, value| !matches!((name, value), ("CLAUDECODE" | "REPL_ID", _) | ("AGENT", "1")));
    env.with("TURBO_ENV_MODE", "loose").with("TURBO_FORCE", "true").with("NX_SKIP_NX_CACHE", "true")
}

/// Every package's `node_modules`, unless the recipe's setup makes them afresh.
pub fn reusable(setup: &Setup) -> Vec<String> {
    if setup.commands.contains("npm ci") || setup.commands.split_whitespace().any(|word| word.ends_with("node_modules"))
    {
        return Vec::new();
    }
    let homes = setup.package.files.iter().filter_map(|file| file.strip_suffix("package.json"));
    homes.filter(|home| home.is_empty() || home.ends_with('/')).map(|home| format!("{home}node_modules")).collect()
}

pub fn launchers(folder: &Path) -> Option<Vec<PathBuf>> {
    folder.ends_with("node_modules").then(|| children(&folder.join(".bin")).collect())
}

pub fn install(setup: &Setup) -> Option<String> {
    let own = Manifest::read(setup.package)?;
    let manifest = own.workspace().unwrap_or(own);
    let manager = manifest.manager();
    let install = lacks_packages(&manifest, setup).then(|| install_command(&manifest));
    let needed = install.is_some() || setup.commands.contains(manager.name);
    let steps: Vec<String> =
        fetch(&manager, manifest.package, setup).filter(|_| needed).into_iter().chain(install).collect();
    (!steps.is_empty()).then(|| manifest.package.script(&steps.join(" && ")))
}

fn install_command(manifest: &Manifest) -> String {
    match manifest.manager().name {
        "pnpm" => "CI=1 pnpm install --no-frozen-lockfile".into(),
        "yarn" => "YARN_ENABLE_IMMUTABLE_INSTALLS=false yarn install".into(),
        "bun" => "bun install".into(),
        _ => npm_install(manifest),
    }
}

/// npm links a dependency that comes from a folder. The other managers copy it, and an edit would not reach the copy.
pub fn rebuild(setup: &Setup, changed: &BTreeSet<String>) -> Option<String> {
    let own = Manifest::read(setup.package)?;
    let manifest = own.workspace().unwrap_or(own);
    let manager = manifest.manager();
    let packages = manifest.members().into_iter().chain([manifest.package]);
    let copied: Vec<PathBuf> =
        packages.filter_map(Manifest::read).flat_map(|it| it.local_dependencies(setup.worktree)).collect();
    let is_copied = |path: &String| copied.iter().any(|source| setup.worktree.join(path).starts_with(source));
    if manager.name == "npm" || !changed.iter().any(is_copied) {
        return None;
    }
    let mut install = install_command(&manifest);
    // Yarn 1 alone would take the copies for current.
    if manager.name == "yarn" && !is_berry(manifest.package) {
        install += " --force";
    }
    let steps: Vec<String> = fetch(&manager, manifest.package, setup).into_iter().chain([install]).collect();
    Some(manifest.package.script(&steps.join(" && ")))
}

/// When one install script fails, npm takes every package away again. They are then installed without their scripts,
/// and built one by one. The project's own scripts run too, unless they only set up git's hooks.
fn npm_install(manifest: &Manifest) -> String {
    const INSTALL: &str = "npm install --no-save --no-audit --no-fund --prefer-offline";
    const BUILD_EACH: &str = r#"for home in node_modules/[!@]* node_modules/@*/*; do
        [ -f "$home/binding.gyp" ] || grep -qsE '"(pre|post)?install" *:' "$home/package.json" || continue
        npm rebuild "${home#node_modules/}" || built=false
    done"#;
    let own_scripts =
        manifest.generating_scripts().map(|name| format!("npm run --ignore-scripts {name} || built=false; "));
    let own_scripts: String = own_scripts.collect();
    format!(
        "{{ {INSTALL} || {{ {INSTALL} --ignore-scripts && {{ built=true; {BUILD_EACH}; {own_scripts}$built; }}; }}; }}"
    )
}

fn lacks_packages(manifest: &Manifest, setup: &Setup) -> bool {
    let (package, members) = (manifest.package, manifest.members());
    let home = setup.worktree.join(package.folder);
    let same = |name: &str| fs::read(home.join(name)).ok() == fs::read(package.in_checkout().join(name)).ok();
    let current = !setup.manifests_changed
        && home.join("node_modules").exists()
        && manifest.dependencies().all(|name| home.join("node_modules").join(name).exists())
        && same("package.json")
        && LOCKS.iter().all(|(lock, _)| !package.has(lock) || same(lock));
    // Yarn 2 and later run no script before an install.
    let needs_any = manifest.dependencies().next().is_some() || !members.is_empty() || is_berry(package);
    has_generating_scripts(manifest) || (needs_any && !current)
}

pub fn install_builds(package: Package) -> bool {
    Manifest::read(package).is_some_and(|own| has_generating_scripts(&own.workspace().unwrap_or(own)))
}

/// Whether the package, or a member of its workspace, has a script such as `prepare` that an install runs.
fn has_generating_scripts(manifest: &Manifest) -> bool {
    let packages = manifest.members().into_iter().chain([manifest.package]);
    packages.filter_map(Manifest::read).any(|it| it.generating_scripts().next().is_some())
}

/// Fetches the package manager into the worktree, if it is missing or is not the pinned version.
fn fetch(manager: &Manager, package: Package, setup: &Setup) -> Option<String> {
    let name = manager.name;
    let is_installed = package.env.which(name).is_some();
    if is_installed && manager.pinned.is_none() {
        return None;
    }
    let lock = package.text("pnpm-lock.yaml").replace('\'', "");
    let version = manager.pinned.as_deref().unwrap_or(match name {
        "pnpm" if lock.starts_with("lockfileVersion: 5") => "7",
        "pnpm" if lock.starts_with("lockfileVersion: 6") => "8",
        "pnpm" => "10",
        "yarn" if is_berry(package) => "4",
        "yarn" | "bun" => "1",
        _ => return None,
    });
    let source = if name == "yarn" && version.split('.').next() != Some("1") { "@yarnpkg/cli-dist" } else { name };
    let tools = quoted(&setup.worktree.join(TOOLS).to_string_lossy());
    // npm runs outside the project, whose settings may forbid any manager but its own.
    let fetch = format!("(cd / && npm install --prefix {tools} --no-save --no-audit --no-fund {source}@{version})");
    let is_right = match name {
        // From version 10 on, pnpm switches to the pinned version by itself.
        "pnpm" if is_installed => r#"! (cd / && pnpm --version) | grep -q '^[0-9]\.'"#.into(),
        _ => format!(r#"[ "$({name} --version 2>/dev/null)" = {version} ]"#),
    };
    Some(format!("{{ {is_right} || {fetch}; }} && hash -r"))
}
