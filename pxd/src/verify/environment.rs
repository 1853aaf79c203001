//! Turns the client's environment towards the worktree, so that its code is what runs.

use std::fs;
use std::path::{Path, PathBuf};

use super::{dependencies, disk};
use crate::base::env::Env;

const VENV_NAMES: [&str; 4] = [".venv", "venv", "env", ".env"];
/// They would send git to the user's checkout or index.
const GIT_LOCATIONS: [&str; 5] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];

/// The environment for every command in `worktree`. Applying it again only adds what has appeared since.
pub fn environment(env: Env, checkout: &Path, worktree: &Path) -> Env {
    if checkout == worktree {
        return env;
    }
    let moved = Move { checkout, worktree };
    let values: Vec<(String, String)> =
        env.iter().map(|(name, value)| (name.into(), moved.value(name, value))).collect();
    let env = values.into_iter().fold(env, |env, (name, value)| env.with(name, value));
    let env = env.retaining(|name, _| !GIT_LOCATIONS.contains(&name) && name != "OLDPWD");
    python(cargo(env, worktree), &moved)
}

/// A shared build folder would let one tree's binaries pass for another's.
fn cargo(env: Env, worktree: &Path) -> Env {
    let names = ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"];
    if !worktree.join("Cargo.toml").exists() && names.iter().all(|name| env.get(name).is_none()) {
        return env;
    }
    names.into_iter().fold(env, |env, name| env.with(name, worktree.join("target").to_string_lossy()))
}

fn python(mut env: Env, moved: &Move) -> Env {
    let worktree = moved.worktree;
    // Bytecode is checked by size and whole seconds, which a quick edit can leave the same.
    env = env.with("PYTHONDONTWRITEBYTECODE", "1").retaining(|name, _| name != "PYTHONPYCACHEPREFIX");
    let active = env.get("VIRTUAL_ENV").map(PathBuf::from);
    let own = match &active {
        Some(active) if active.starts_with(worktree) => Some(active.clone()),
        Some(_) => venv_name(worktree).map(|name| worktree.join(name)),
        None => venv_name(worktree).or(venv_name(moved.checkout)).map(|name| worktree.join(name)),
    };
    if let Some(venv) = own.as_ref().filter(|venv| venv.exists()) {
        env = env.with("VIRTUAL_ENV", venv.to_string_lossy());
    }
    // A new dependency may bring a virtualenv into being later on.
    if let Some(venv) = own.or_else(|| dependencies::is_python(worktree).then(|| worktree.join(".venv"))) {
        env = prepend(env, "PATH", vec![venv.join("bin")]);
    }
    let sites = site_packages(&env).into_iter().filter(|workdir| !workdir.starts_with(worktree));
    let mut roots: Vec<PathBuf> = sites.flat_map(|workdir| editable_roots(&workdir, moved)).collect();
    let source = worktree.join("src");
    let is_module =
        |path: PathBuf| path.join("__init__.py").exists() || path.extension().is_some_and(|kind| kind == "py");
    let packaged = ["pyproject.toml", "setup.py", "setup.cfg"].iter().any(|name| worktree.join(name).exists());
    if packaged && !source.join("__init__.py").exists() && disk::children(&source).any(is_module) {
        roots.push(source);
    }
    prepend(env, "PYTHONPATH", roots)
}

/// Adds the folders of interpreters that `script` names by path, which PATH does not lead to.
pub fn for_script(env: Env, script: &str, checkout: &Path, worktree: &Path) -> Env {
    let env = environment(env, checkout, worktree);
    if checkout == worktree {
        return env;
    }
    let programs = script.split([' ', '"', '\'', ';']).filter(|word| word.contains("/bin/py"));
    let home = |word: &str| Some(env.home()?.join(word.strip_prefix("~/").or(word.strip_prefix("$HOME/"))?));
    let prefixes = programs.filter_map(|word| Some(home(word).unwrap_or(word.into()).parent()?.parent()?.to_owned()));
    let sites = prefixes.filter(|prefix| prefix.is_absolute()).flat_map(|prefix| sites_under(&prefix));
    let roots = sites.flat_map(|workdir| editable_roots(&workdir, &Move { checkout, worktree })).collect();
    prepend(env, "PYTHONPATH", roots)
}

pub fn venv_name(root: &Path) -> Option<&'static str> {
    VENV_NAMES.into_iter().find(|name| root.join(name).join("pyvenv.cfg").is_file())
}

pub fn path_folders(env: &Env) -> impl Iterator<Item = PathBuf> {
    std::env::split_paths(env.get("PATH").unwrap_or_default()).filter(|folder| folder.is_absolute())
}

/// Where the Pythons on PATH, pyenv's and the user's own keep their packages.
pub fn site_packages(env: &Env) -> Vec<PathBuf> {
    let mut prefixes: Vec<PathBuf> = env.home().map(|home| home.join(".local")).into_iter().collect();
    for folder in path_folders(env) {
        let Some(prefix) = folder.parent() else { continue };
        if folder.ends_with("shims") {
            prefixes.extend(disk::children(&prefix.join("versions")));
        }
        prefixes.push(prefix.to_owned());
    }
    prefixes.sort();
    prefixes.dedup();
    prefixes.iter().flat_map(|prefix| sites_under(prefix)).collect()
}

pub fn sites_under(prefix: &Path) -> Vec<PathBuf> {
    let pythons = disk::children(&prefix.join("lib")).filter(|path| disk::name(path).starts_with("python"));
    let sites = pythons.flat_map(|python| ["site-packages", "dist-packages"].map(|name| python.join(name)));
    sites.filter(|workdir| workdir.is_dir()).collect()
}

/// The worktree's counterparts of the folders that editable installs in `workdir` import from the checkout.
fn editable_roots(workdir: &Path, moved: &Move) -> Vec<PathBuf> {
    let mut roots = Vec::new();
    for file in disk::children(workdir) {
        let name = disk::name(&file);
        let is_finder = name.ends_with(".py") && name.contains("editable");
        let text = (is_finder || name.ends_with(".pth")).then(|| fs::read_to_string(&file).unwrap_or_default());
        for path in text.iter().flat_map(|text| text.split(['\n', '\'', '"'])) {
            // A finder maps each package to its own folder, and a .pth file names the folder above.
            let path = Path::new(path.trim());
            let path = if path.ends_with("__init__.py") { path.parent().unwrap_or(path) } else { path };
            let root = if is_finder { path.parent() } else { Some(path) };
            roots.extend(root.and_then(|root| moved.path(root)).filter(|root| root.is_dir()));
        }
    }
    roots
}

fn prepend(env: Env, name: &str, mut folders: Vec<PathBuf>) -> Env {
    if folders.is_empty() {
        return env;
    }
    folders.extend(env.get(name).into_iter().flat_map(std::env::split_paths));
    let unique = folders.iter().enumerate().filter(|&(at, folder)| !folders[..at].contains(folder));
    env.with(name, unique.map(|(_, folder)| folder.to_string_lossy()).collect::<Vec<_>>().join(":"))
}

struct Move<'a> {
    checkout: &'a Path,
    worktree: &'a Path,
}

impl Move<'_> {
    fn path(&self, path: &Path) -> Option<PathBuf> {
        if !path.is_absolute() || path.starts_with(self.worktree) {
            return None;
        }
        // The checkout may be known under another name, through a link.
        let real = if path.starts_with(self.checkout) { path.to_owned() } else { path.canonicalize().ok()? };
        Some(self.worktree.components().chain(real.strip_prefix(self.checkout).ok()?.components()).collect())
    }

    /// Paths of code move. One that the worktree has no counterpart for is a tool or a cache, and stays.
    fn value(&self, name: &str, value: &str) -> String {
        let of_code = ["PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV"].contains(&name);
        let entry = |entry: &str| {
            let (option, path) = entry.split_at(entry.find('/').unwrap_or(0));
            let starts_path = option.is_empty() || option.ends_with(['=', ' ']) || option.starts_with('-');
            match self.path(Path::new(path)).filter(|moved| starts_path && (of_code || moved.exists())) {
                Some(moved) if name != "HOME" => format!("{option}{}", moved.display()),
                _ => entry.to_owned(),
            }
        };
        value.split(':').map(entry).collect::<Vec<_>>().join(":")
    }
}
