//! Install scripts often set up git's hooks, which a worktree shares with the user's checkout.

/// Gives the script a folder of hooks and a copy of the settings that are its own, and are thrown away with the other
/// temporary files. `GIT_CONFIG` is what `git config` reads and writes, and no other command. The hook managers that
/// would go round these are switched off.
const PRELUDE: &str = r#"px_git=$(mktemp -d) && mkdir "$px_git/hooks" && {
    cp "$(git rev-parse --git-path config)" "$px_git/config"
    px_count=${GIT_CONFIG_COUNT:-0}
    export "GIT_CONFIG_KEY_$px_count=core.hooksPath" "GIT_CONFIG_VALUE_$px_count=$px_git/hooks"
    export GIT_CONFIG_COUNT=$((px_count + 1)) GIT_CONFIG="$px_git/config"
    export HUSKY=0 HUSKY_SKIP_INSTALL=1 LEFTHOOK=0 SKIP_INSTALL_SIMPLE_GIT_HOOKS=1
} 2>/dev/null
"#;

/// An install script that can set up git's hooks without failing, and without touching the user's.
pub fn with_private_git_hooks(script: &str) -> String {
    format!("{PRELUDE}{script}")
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    #[test]
    fn hooks_and_settings_are_written_elsewhere() {
        let folder = tempfile::tempdir().unwrap();
        let install = "set -e; git config core.hooksPath .githooks; git config remote.origin.url\n\
                       echo lint > \"$(git rev-parse --git-path hooks)/pre-commit\"";
        let script = format!("git init -q && git remote add origin there\n{}", super::with_private_git_hooks(install));
        let mut shell = Command::new("sh");
        let done = shell.args(["-c", &script]).current_dir(&folder).env("TMPDIR", folder.path()).output().unwrap();
        assert_eq!((done.status.code(), done.stdout.as_slice()), (Some(0), &b"there\n"[..]));
        assert!(!folder.path().join(".git/hooks/pre-commit").exists());
        assert!(!std::fs::read_to_string(folder.path().join(".git/config")).unwrap().contains("hooksPath"));
    }
}
