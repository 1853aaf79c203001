//! Turns paths in the user's checkout into the worktree's.

use std::path::{Path, PathBuf};

use px_base::env::Env;

pub struct Relocation<'a> {
    pub checkout: &'a Path,
    pub worktree: &'a Path,
}

impl Relocation<'_> {
    /// None if `path` is not in the checkout.
    pub fn path(&self, path: &Path) -> Option<PathBuf> {
        if !path.is_absolute() || path.starts_with(self.worktree) {
            return None;
        }
        // The checkout may be known under another name, through a link.
        let real = if path.starts_with(self.checkout) { path.to_owned() } else { path.canonicalize().ok()? };
        Some(self.worktree.components().chain(real.strip_prefix(self.checkout).ok()?.components()).collect())
    }

    /// A variable's value with its paths moved. Unless they are `of_code`, those that the worktree lacks stay,
    /// as they name a tool or a cache.
    pub fn value(&self, value: &str, of_code: bool) -> String {
        let entry = |entry: &str| {
            let (option, path) = entry.split_at(entry.find('/').unwrap_or(0));
            let starts_path = option.is_empty() || option.ends_with(['=', ' ']) || option.starts_with('-');
            let moved = self.path(Path::new(path)).filter(|moved| starts_path && (of_code || moved.exists()));
            moved.map_or_else(|| entry.to_owned(), |moved| format!("{option}{}", moved.display()))
        };
        value.split(':').map(entry).collect::<Vec<_>>().join(":")
    }

    /// Moves all paths of the variables that say where code is found.
    pub fn code_paths(&self, env: Env, names: &[&str]) -> Env {
        names.iter().fold(env, |env, &name| match env.get(name).map(|value| self.value(value, true)) {
            Some(value) => env.with(name, value),
            None => env,
        })
    }
}

/// Puts `folders` first in a variable such as `PATH`, each once.
pub fn prepend(env: Env, name: &str, mut folders: Vec<PathBuf>) -> Env {
    if folders.is_empty() {
        return env;
    }
    folders.extend(env.get(name).into_iter().flat_map(std::env::split_paths));
    let unique = folders.iter().enumerate().filter(|&(at, folder)| !folders[..at].contains(folder));
    env.with(name, unique.map(|(_, folder)| folder.to_string_lossy()).collect::<Vec<_>>().join(":"))
}

/// Adds `options` to a variable that holds a command line.
pub fn append(env: Env, name: &str, options: &str) -> Env {
    let value = env.get(name).map_or_else(|| options.to_owned(), |theirs| format!("{theirs} {options}"));
    env.with(name, value)
}

pub fn path_folders(env: &Env) -> impl Iterator<Item = PathBuf> {
    std::env::split_paths(env.get("PATH").unwrap_or_default()).filter(|folder| folder.is_absolute())
}
