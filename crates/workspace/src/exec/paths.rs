//! Paths as the kernel sees them.

use std::path::{Path, PathBuf};

use px_base::env::Env;

/// The paths with `~` replaced by the home folder.
pub(super) fn expand(paths: &[PathBuf], env: &Env) -> Vec<PathBuf> {
    let expand = |path: &PathBuf| match path.strip_prefix("~") {
        Ok(rest) => Some(env.home()?.join(rest)),
        Err(_) => Some(path.clone()),
    };
    paths.iter().filter_map(expand).collect()
}

/// The path without symlinks, as far as it exists.
pub(super) fn resolve(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolve(parent).join(name),
        _ => path.to_owned(),
    })
}
