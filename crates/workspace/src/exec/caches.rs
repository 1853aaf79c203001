//! Where package managers keep what they download. Never their programs or settings.

use std::fs;
use std::path::{Path, PathBuf};

use px_base::env::Env;
use px_ecosystems::Cache;

/// The caches outside `checkout`. Missing ones are made, as a command could not write their parents.
pub(super) fn prepare(env: &Env, checkout: &Path) -> Vec<PathBuf> {
    let home = env.home().filter(|home| home.is_absolute());
    let named = |variable: &str| std::env::split_paths(env.get(variable)?).next().filter(|path| path.is_absolute());
    let locate = |variable, base| named(variable).or_else(|| Some(home.as_ref()?.join(base)));
    let allowed = |path: &PathBuf| {
        !super::paths::resolve(path).starts_with(checkout) && !home.as_ref().is_some_and(|home| home.starts_with(path))
    };
    let make = |folder: &PathBuf| _ = fs::create_dir_all(folder);

    let shared = locate("XDG_CACHE_HOME", ".cache").filter(allowed);
    let mut caches = Vec::from_iter(shared.clone());
    caches.iter().for_each(make);
    for cache in px_ecosystems::caches() {
        match *cache {
            Cache::Named(variable) => caches.extend(named(variable).filter(allowed).inspect(make)),
            // With the checkout in the shared cache, only what already exists there is writable.
            Cache::Shared { program, folder } => {
                let missing = shared.iter().map(|shared| shared.join(folder)).filter(|folder| !folder.exists());
                missing.filter(|_| env.which(program).is_some()).for_each(|folder| make(&folder));
            }
            Cache::Home { program, variable, base, parts } => {
                let used = |base: &PathBuf| base.exists() || env.which(program).is_some();
                let Some(base) = locate(variable, base).filter(allowed).filter(used) else { continue };
                let whole = parts.is_empty().then(|| base.clone());
                caches.extend(parts.iter().map(|part| base.join(part)).chain(whole).inspect(make));
            }
            Cache::Files { variable, base, names } => {
                let Some(base) = locate(variable, base).filter(allowed) else { continue };
                caches.extend(names.iter().map(|name| base.join(name)).inspect(|file| _ = fs::File::create_new(file)));
            }
        }
    }
    caches
}
