//! mise and direnv load a folder's settings only if the user has trusted that folder, and a worktree is a new one.
//! It gets the checkout's trust while its settings are the same, and only for px's own commands.

use std::fs;
use std::path::{Path, PathBuf};

use crate::relocation::prepend;
use crate::toolchain::text_of;
use crate::{Relocation, TOOLS};
use px_base::env::Env;
use px_base::fs::children;

const MISE_TRUSTED: &str = "MISE_TRUSTED_CONFIG_PATHS";
const MISE_SETTINGS: [&str; 6] = [
    "mise.toml",
    ".mise.toml",
    "mise/config.toml",
    ".mise/config.toml",
    ".config/mise.toml",
    ".config/mise/config.toml",
];
/// The user's own functions, which direnv looks for beside its settings.
const DIRENVRC: &str = r#"users=${XDG_CONFIG_HOME:-$HOME/.config}/direnv
for file in "$users"/lib/*.sh "$users/direnvrc" "$HOME/.direnvrc"; do
    if [ -f "$file" ]; then source "$file"; fi
done
"#;

pub fn with_checkouts_trust(mut env: Env, relocation: &Relocation) -> Env {
    if has_same(&MISE_SETTINGS, relocation) && mise_trusts(&env, relocation.checkout) {
        env = prepend(env, MISE_TRUSTED, vec![relocation.worktree.to_owned()]);
    }
    if has_same(&[".envrc"], relocation) && direnv_trusts(&env, relocation.checkout) {
        env = env.with("DIRENV_CONFIG", relocation.worktree.join(TOOLS).join("direnv").to_string_lossy());
    }
    env
}

/// The settings that have direnv trust a worktree, each with its path there. They act only through `DIRENV_CONFIG`.
pub fn direnv_settings(worktree: &Path) -> Vec<(String, String)> {
    let Ok(envrc) = worktree.join(".envrc").canonicalize() else { return Vec::new() };
    let spellings = [envrc, worktree.join(".envrc")].map(|path| path.to_string_lossy().into_owned());
    let settings = format!("[whitelist]\nexact = {}\n", toml::Value::from(spellings.to_vec()));
    vec![(format!("{TOOLS}/direnv/direnv.toml"), settings), (format!("{TOOLS}/direnv/direnvrc"), DIRENVRC.into())]
}

/// Whether the checkout has one of these files, and the worktree has them all as the checkout does.
fn has_same(names: &[&str], relocation: &Relocation) -> bool {
    let texts = |root: &Path| names.iter().map(|name| text_of(&root.join(name))).collect::<Vec<_>>();
    let in_checkout = texts(relocation.checkout);
    in_checkout.iter().any(|text| !text.is_empty()) && in_checkout == texts(relocation.worktree)
}

/// `mise trust` leaves a link to the folder among mise's state.
fn mise_trusts(env: &Env, checkout: &Path) -> bool {
    let state = env.get("MISE_STATE_DIR").map(PathBuf::from);
    let state = state.or_else(|| Some(user_folder(env, "XDG_STATE_HOME", ".local/state")?.join("mise")));
    let links = state.into_iter().flat_map(|state| children(&state.join("trusted-configs")));
    let listed = env.get(MISE_TRUSTED).into_iter().flat_map(std::env::split_paths);
    let mut trusted = links.filter_map(|link| fs::read_link(link).ok()).chain(listed);
    trusted.any(|folder| folder.is_absolute() && checkout.starts_with(folder))
}

/// `direnv allow` leaves a file that is named by a hash of the path and the text.
fn direnv_trusts(env: &Env, checkout: &Path) -> bool {
    let envrc = checkout.join(".envrc");
    let Some(data) = user_folder(env, "XDG_DATA_HOME", ".local/share") else { return false };
    let Ok(text) = fs::read(&envrc) else { return false };
    let hashed = [format!("{}\n", envrc.display()).as_bytes(), &text].concat();
    data.join("direnv/allow").join(px_base::hash::sha256(hashed)).exists()
}

fn user_folder(env: &Env, variable: &str, default: &str) -> Option<PathBuf> {
    env.get(variable).map(PathBuf::from).or_else(|| Some(env.home()?.join(default)))
}
