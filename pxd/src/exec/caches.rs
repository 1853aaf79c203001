//! Where package managers keep what they download. Never their programs or settings.

use std::fs;
use std::path::{Path, PathBuf};

use super::child::which;
use crate::base::env::Env;

struct Cache {
    /// The folder is made in advance only for someone who has this program.
    program: &'static str,
    /// The variable that moves `base`, if there is one.
    variable: &'static str,
    /// Relative to the home folder.
    base: &'static str,
    /// The writable parts of `base`. None means all of it.
    parts: &'static [&'static str],
}

const CACHES: [Cache; 9] = [
    Cache { program: "cargo", variable: "CARGO_HOME", base: ".cargo", parts: &["registry", "git"] },
    Cache { program: "go", variable: "GOPATH", base: "go", parts: &["pkg"] },
    Cache { program: "npm", variable: "npm_config_cache", base: ".npm", parts: &[] },
    Cache { program: "pnpm", variable: "PNPM_HOME", base: ".local/share/pnpm", parts: &["store"] },
    Cache { program: "yarn", variable: "YARN_GLOBAL_FOLDER", base: ".yarn/berry", parts: &[] },
    Cache { program: "bun", variable: "BUN_INSTALL", base: ".bun", parts: &["install/cache"] },
    Cache { program: "mvn", variable: "", base: ".m2", parts: &["repository", "wrapper"] },
    Cache { program: "dotnet", variable: "NUGET_PACKAGES", base: ".nuget/packages", parts: &[] },
    Cache {
        program: "gradle",
        variable: "GRADLE_USER_HOME",
        base: ".gradle",
        parts: &["caches", "wrapper", "daemon", "native", "notifications", "workers", ".tmp"],
    },
];

/// Variables that name a cache outright.
const MOVED: [&str; 8] = [
    "GOCACHE",
    "GOMODCACHE",
    "PIP_CACHE_DIR",
    "UV_CACHE_DIR",
    "NPM_CONFIG_CACHE",
    "YARN_CACHE_FOLDER",
    "CCACHE_DIR",
    "SCCACHE_DIR",
];

/// These lie beside cargo's `bin` and settings, so they are granted one by one.
const CARGO_FILES: [&str; 3] = [".package-cache", ".package-cache-mutate", ".global-cache"];

/// The caches outside `checkout`. Missing ones are made, as a command could not write their parents.
pub(super) fn prepare(env: &Env, checkout: &Path) -> Vec<PathBuf> {
    let home = env.home().filter(|home| home.is_absolute());
    let named = |variable: &str| std::env::split_paths(env.get(variable)?).next().filter(|path| path.is_absolute());
    let locate = |variable, base| named(variable).or_else(|| Some(home.as_ref()?.join(base)));
    let allowed = |path: &PathBuf| {
        !super::grants::resolve(path).starts_with(checkout) && !home.as_ref().is_some_and(|home| home.starts_with(path))
    };
    let make = |folder: &PathBuf| _ = fs::create_dir_all(folder);

    let shared = locate("XDG_CACHE_HOME", ".cache").filter(allowed);
    let mut caches: Vec<_> = MOVED.into_iter().filter_map(named).filter(allowed).chain(shared.clone()).collect();
    caches.iter().for_each(make);
    if let Some(shared) = shared {
        // With the checkout in it, only what already exists there is writable. These two fail without a cache.
        for (program, folder) in [("go", shared.join("go-build")), ("uv", shared.join("uv"))] {
            if !folder.exists() && which(program, env).is_some() {
                make(&folder);
            }
        }
    }
    for cache in CACHES {
        let Some(base) = locate(cache.variable, cache.base).filter(allowed) else { continue };
        if !base.exists() && which(cache.program, env).is_none() {
            continue;
        }
        let whole = cache.parts.is_empty().then(|| base.clone());
        for folder in cache.parts.iter().map(|part| base.join(part)).chain(whole) {
            make(&folder);
            caches.push(folder);
        }
    }
    if let Some(cargo) = locate("CARGO_HOME", ".cargo").filter(allowed) {
        for file in CARGO_FILES.map(|name| cargo.join(name)) {
            let _ = fs::File::create_new(&file);
            caches.push(file);
        }
    }
    caches
}
