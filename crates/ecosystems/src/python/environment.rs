//! Makes Python use the worktree's virtualenv, and import the worktree's code.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use url::Url;

use super::manifest::{MANIFESTS, PACKAGING};
use super::toolchain::TOOLCHAIN;
use crate::relocation::{path_folders, prepend};
use crate::toolchain::text_of;
use crate::{Relocation, TOOLS, start_folder};
use px_base::env::Env;
use px_base::fs::{children, file_name};

const VENV_NAMES: [&str; 4] = [".venv", "venv", "env", ".env"];
/// Makes pytest name its tests in the output, for when the plugin does not get loaded.
const PYTEST_OPTIONS: &str = " -rfEp --maxfail=0 --continue-on-collection-errors";

pub fn environment(env: Env, relocation: &Relocation, script: &str) -> Env {
    // uv could not install one in the sandbox, and would then blame a folder and not the version.
    let env = env.with("UV_PYTHON_DOWNLOADS", "never");
    let worktree = relocation.worktree;
    // Bytecode is checked by size and whole seconds, which a quick edit can leave the same.
    let env = env.with("PYTHONDONTWRITEBYTECODE", "1").retaining(|name, _| name != "PYTHONPYCACHEPREFIX");
    // Poetry keys its other environments by the project's path, so the worktree's would be empty.
    let env = env.with("POETRY_VIRTUALENVS_IN_PROJECT", "true");
    let mut env = relocation.code_paths(env, &["PYTHONPATH", "VIRTUAL_ENV"]);
    let active = env.get("VIRTUAL_ENV").map(PathBuf::from);
    // Another Python has none of the user's packages, and only a manifest says which to install.
    let folder = start_folder(script).unwrap_or_default();
    let has_manifest = MANIFESTS.iter().any(|name| worktree.join(folder).join(name).exists());
    if has_manifest && active.is_none() && env.get("PYENV_VERSION").is_none() {
        env = TOOLCHAIN.select(env, relocation, folder);
    }
    let venv = match active {
        Some(active) if active.starts_with(worktree) => active,
        // Setup or a new dependency may bring it into being later on.
        _ => worktree.join(venv_name(worktree).or(venv_name(relocation.checkout)).unwrap_or(".venv")),
    };
    if venv.exists() {
        env = env.with("VIRTUAL_ENV", venv.to_string_lossy());
    }
    let env = prepend(env, "PATH", vec![venv.join("bin"), worktree.join(TOOLS).join("bin")]);
    let sites = [site_packages(&env), sites_named_in(script, &env)].concat();
    let outside = sites.iter().filter(|site| !site.starts_with(worktree));
    let mut roots: Vec<PathBuf> = outside.flat_map(|site| editable_roots(site, relocation)).collect();
    let records = sites.iter().flat_map(|site| children(site));
    let copies: Vec<InstalledCopy> = records.filter_map(|record| installed_copy(&record, relocation)).collect();
    roots.extend(copies.iter().map(|copy| copy.root.clone()));
    let was_guarded = env.get("PX_PROBE_CHECKOUT").is_some();
    let env = if roots.is_empty() && !was_guarded { env } else { with_import_guard(env, relocation, &copies) };
    roots.extend(source_root(&worktree.join(folder)));
    roots.extend(source_root(worktree));
    prepend(env, "PYTHONPATH", roots)
}

/// An install stays on Python's path behind the worktree, where it would stand in for a module that was deleted.
/// These variables have `px_probe_imports.py` shut it out.
fn with_import_guard(env: Env, relocation: &Relocation, copies: &[InstalledCopy]) -> Env {
    let real = |path: &Path| path.canonicalize().unwrap_or(path.into()).to_string_lossy().into_owned();
    let copied: Vec<&str> = copies.iter().flat_map(|copy| &copy.top_modules).map(String::as_str).collect();
    env.with("PX_PROBE_CHECKOUT", real(relocation.checkout))
        .with("PX_PROBE_WORKTREE", real(relocation.worktree))
        .with("PX_PROBE_COPIED", copied.join(" "))
}

/// The `src` folder of a package that keeps its modules there.
fn source_root(home: &Path) -> Option<PathBuf> {
    let source = home.join("src");
    let is_module =
        |path: PathBuf| path.join("__init__.py").exists() || path.extension().is_some_and(|kind| kind == "py");
    let packaged = PACKAGING.iter().any(|name| home.join(name).exists());
    (packaged && !source.join("__init__.py").exists() && children(&source).any(is_module)).then_some(source)
}

/// tox passes on only the variables that it is told to. The sandbox lets it write only the cache that the user named.
pub fn hooked(env: Env, probe: &str) -> Env {
    let passed = ["testenv", "tool.tox.env_run_base", "env_run_base"].map(|section| format!("{section}.pass_env"));
    let names = ["PX_PROBE*", "PYTEST_ADDOPTS", "PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "CI", "XDG_CACHE_HOME"];
    let ours = passed.iter().flat_map(|key| names.map(|name| format!("{key}+={name}")));
    let overrides: Vec<String> = env.get("TOX_OVERRIDE").map(String::from).into_iter().chain(ours).collect();
    let options = format!("{}{PYTEST_OPTIONS}", env.get("PYTEST_ADDOPTS").unwrap_or_default());
    let env = env.with("TOX_OVERRIDE", overrides.join(";")).with("PYTEST_ADDOPTS", options);
    prepend(env.with("PX_PROBE_ADDOPTS", PYTEST_OPTIONS), "PYTHONPATH", vec![format!("{probe}/python").into()])
}

pub fn venv_name(home: &Path) -> Option<&'static str> {
    VENV_NAMES.into_iter().find(|name| home.join(name).join("pyvenv.cfg").is_file())
}

/// The files of a virtualenv that hold its own path or the project's.
pub fn launchers(folder: &Path) -> Option<Vec<PathBuf>> {
    if !folder.join("pyvenv.cfg").exists() {
        return None;
    }
    let entries = sites_under(folder).into_iter().flat_map(|site| children(&site)).filter_map(|entry| {
        let name = file_name(&entry);
        let leads_to_code = name.ends_with(".pth") || name.ends_with(".egg-link") || name.contains("editable");
        if name.ends_with(".dist-info") { Some(entry.join("direct_url.json")) } else { leads_to_code.then_some(entry) }
    });
    Some(children(&folder.join("bin")).chain(entries).collect())
}

/// The packages of interpreters that `script` names by path, which PATH does not lead to.
fn sites_named_in(script: &str, env: &Env) -> Vec<PathBuf> {
    let programs = script.split([' ', '"', '\'', ';']).filter(|word| word.contains("/bin/py"));
    let home = |word: &str| Some(env.home()?.join(word.strip_prefix("~/").or(word.strip_prefix("$HOME/"))?));
    let prefixes = programs.filter_map(|word| Some(home(word).unwrap_or(word.into()).parent()?.parent()?.to_owned()));
    prefixes.filter(|prefix| prefix.is_absolute()).flat_map(|prefix| sites_under(&prefix)).collect()
}

/// Where the Pythons on PATH, pyenv's and the user's own keep their packages.
pub fn site_packages(env: &Env) -> Vec<PathBuf> {
    let mut prefixes: Vec<PathBuf> = env.home().map(|home| home.join(".local")).into_iter().collect();
    for folder in path_folders(env) {
        let Some(prefix) = folder.parent() else { continue };
        if folder.ends_with("shims") {
            prefixes.extend(children(&prefix.join("versions")));
        }
        prefixes.push(prefix.to_owned());
    }
    prefixes.sort();
    prefixes.dedup();
    prefixes.iter().flat_map(|prefix| sites_under(prefix)).collect()
}

/// The environments of tox or nox whose packages were written to. The project's own is installed anew in each run.
pub fn environments_to_redo(folder: &Path, written: &[PathBuf]) -> Vec<PathBuf> {
    let mut altered = Vec::new();
    for environment in children(folder) {
        for site in sites_under(&environment) {
            let own_records: Vec<PathBuf> =
                children(&site).filter(|entry| entry.join("direct_url.json").is_file()).collect();
            let own_files: String = own_records.iter().map(|record| text_of(&record.join("RECORD"))).collect();
            let own_files: BTreeSet<PathBuf> =
                own_files.lines().filter_map(|line| line.split(',').next()).map(|file| site.join(file)).collect();
            let is_foreign = |file: PathBuf| {
                let is_own = own_files.contains(&file) || own_records.iter().any(|record| file.starts_with(record));
                let is_bytecode = file.parent().is_some_and(|parent| parent.ends_with("__pycache__"));
                file.starts_with(&site) && !is_own && !is_bytecode
            };
            if written.iter().map(|file| folder.join(file)).any(is_foreign) {
                altered.push(file_name(&environment).into());
            }
        }
    }
    altered
}

fn sites_under(prefix: &Path) -> Vec<PathBuf> {
    let pythons = children(&prefix.join("lib")).filter(|path| file_name(path).starts_with("python"));
    let sites = pythons.flat_map(|python| ["site-packages", "dist-packages"].map(|name| python.join(name)));
    sites.filter(|site| site.is_dir()).collect()
}

/// The worktree's counterparts of the folders that editable installs in `site` import from the checkout.
fn editable_roots(site: &Path, relocation: &Relocation) -> Vec<PathBuf> {
    let mut roots = Vec::new();
    for file in children(site) {
        let name = file_name(&file);
        let is_finder = name.ends_with(".py") && name.contains("editable");
        let text = (is_finder || name.ends_with(".pth")).then(|| fs::read_to_string(&file).unwrap_or_default());
        for path in text.iter().flat_map(|text| text.split(['\n', '\'', '"'])) {
            // A finder maps each package to its own folder, and a .pth file names the folder above.
            let path = Path::new(path.trim());
            let path = if path.ends_with("__init__.py") { path.parent().unwrap_or(path) } else { path };
            let root = if is_finder { path.parent() } else { Some(path) };
            roots.extend(root.and_then(|root| relocation.path(root)).filter(|root| root.is_dir()));
        }
    }
    roots
}

/// A package that was installed from the repository as a copy, which no edit would reach.
struct InstalledCopy {
    /// Where the worktree has its modules.
    root: PathBuf,
    /// Those of its top-level modules that the checkout has, and no build made.
    top_modules: BTreeSet<String>,
}

/// `record` is a package's `.dist-info` folder. A compiled extension exists only in the copy, which then stays.
fn installed_copy(record: &Path, relocation: &Relocation) -> Option<InstalledCopy> {
    if !file_name(record).ends_with(".dist-info") {
        return None;
    }
    let origin: Value = serde_json::from_slice(&fs::read(record.join("direct_url.json")).ok()?).ok()?;
    let folder = Url::parse(origin["url"].as_str()?).ok()?.to_file_path().ok()?;
    let home = if folder.starts_with(relocation.worktree) { folder } else { relocation.path(&folder)? };
    let listing = fs::read_to_string(record.join("RECORD")).ok()?;
    if origin["dir_info"]["editable"] == true || listing.contains(".so,") {
        return None;
    }
    let modules = || listing.lines().filter_map(|line| line.split(',').next()).filter(|path| path.ends_with(".py"));
    let in_checkout = relocation.checkout.join(home.strip_prefix(relocation.worktree).ok()?);
    let has_modules = |folder: &Path| modules().any(|module| folder.join(module).is_file());
    let inner =
        ["src", "lib", ""].into_iter().find(|it| has_modules(&home.join(it)) || has_modules(&in_checkout.join(it)))?;
    let own_modules = modules().filter(|module| in_checkout.join(inner).join(module).is_file());
    let top_modules = own_modules.filter_map(|module| module.split(['/', '.']).next()).map(String::from).collect();
    Some(InstalledCopy { root: home.join(inner).components().collect(), top_modules })
}
