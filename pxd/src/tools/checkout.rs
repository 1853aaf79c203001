//! Notices a command that goes to the user's checkout, where the session's edits are not.

use std::path::{Path, PathBuf};

use px_base::text::{Pattern, pattern};
use px_workspace::Workdir;

/// How many words of a command are tried as paths.
const MAX_WORDS: usize = 200;

/// What to tell the model, if `script` names the checkout of a session that works in a copy.
pub fn warning(workdir: &Workdir, cwd: &Path, script: &str) -> Option<String> {
    let checkout = workdir.checkout();
    let root = workdir.root();
    if workdir.workspace.in_place() {
        return None;
    }
    let home = workdir.env.home().unwrap_or_default();
    let leads_there = |path: PathBuf| {
        let Ok(path) = cwd.join(path).canonicalize() else { return false };
        path.starts_with(checkout) && !path.starts_with(root)
    };
    let words = shell_words(script).take(MAX_WORDS);
    if !words.filter_map(|word| outward_path(&word, &home)).any(leads_there) {
        return None;
    }
    Some(format!(
        "{} is the user's checkout, which has none of your edits. Your copy is {}, where each command starts",
        checkout.display(),
        root.display()
    ))
}

/// The words of a script, without their quotes.
fn shell_words(script: &str) -> impl Iterator<Item = String> {
    static WORD: Pattern = pattern!(r#"(?:"[^"\n]*"|'[^'\n]*'|\\.|[^ \t\n;&|()<>=:'"\\])+"#);
    WORD.find_iter(script).map(|word| word.as_str().replace(['"', '\'', '\\'], ""))
}

/// The path that a word spells, if it starts outside the working directory.
fn outward_path(word: &str, home: &Path) -> Option<PathBuf> {
    let under_home = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|prefix| word.strip_prefix(prefix));
    match under_home {
        Some(rest) => Some(home.join(rest)),
        None => (word.starts_with('/') || word.starts_with("..")).then(|| word.into()),
    }
}
