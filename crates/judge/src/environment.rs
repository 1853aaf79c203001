//! Turns the client's environment towards the worktree, so that its code is what runs.

use std::path::Path;

use px_base::env::Env;
use px_ecosystems::Relocation;

/// They would send git to the user's checkout or index.
const GIT_LOCATIONS: [&str; 5] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];

/// The environment for every command in `worktree`. Applying it again only adds what has appeared since.
pub fn environment(env: Env, checkout: &Path, worktree: &Path) -> Env {
    for_script(env, "", checkout, worktree)
}

/// Adds what follows from the folder and the interpreters that `script` names.
pub fn for_script(env: Env, script: &str, checkout: &Path, worktree: &Path) -> Env {
    if checkout == worktree {
        return env;
    }
    let relocation = Relocation { checkout, worktree };
    let movable = env.iter().filter(|&(name, _)| name != "HOME");
    let values: Vec<(String, String)> =
        movable.map(|(name, value)| (name.into(), relocation.value(value, false))).collect();
    let env = values.into_iter().fold(env, |env, (name, value)| env.with(name, value));
    let env = env.retaining(|name, _| !GIT_LOCATIONS.contains(&name) && name != "OLDPWD");
    let env = px_ecosystems::with_checkouts_trust(env, &relocation);
    px_ecosystems::ALL.iter().fold(env, |env, ecosystem| (ecosystem.environment)(env, &relocation, script))
}
