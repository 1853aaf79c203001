//! Keeps a runner that would watch for changes from waiting for ever.

use std::path::Path;

use px_base::env::Env;
use px_base::text::{Pattern, pattern};

/// They watch unless `CI` is set, even with no terminal.
const WATCHERS: [&str; 2] = ["vitest", "react-scripts"];

/// Sets `CI` for a command that may start such a runner, and for no other: it also makes
/// installs refuse to update a lock file, and pytest print much more.
pub fn run_once(env: Env, script: &str, root: &Path) -> Env {
    static TESTS: Pattern = pattern!(r"\b(npm|pnpm|yarn|bun)\s+(run\s+)?(t|test)\b|\b(vitest|react-scripts\s+test)\b");
    static INSTALLS: Pattern = pattern!(r"\b(npm|pnpm|yarn|bun)\s+(i|install|add)\b");
    let installed = |tool: &&str| root.join("node_modules/.bin").join(tool).exists();
    let may_watch = TESTS.is_match(script) && !INSTALLS.is_match(script) && WATCHERS.iter().any(installed);
    if may_watch && env.get("CI").is_none() { env.with("CI", "true") } else { env }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_tests_of_a_project_with_a_watcher_are_told_to_run_once() {
        let root = tempfile::tempdir().unwrap();
        let told = |script| run_once(Env::new([].into()), script, root.path()).get("CI").is_some();
        assert!(!told("npm test"));
        std::fs::create_dir_all(root.path().join("node_modules/.bin/vitest")).unwrap();
        assert!(told("npm test") && told("yarn run test:unit | tail") && told("npx vitest a.test.js"));
        assert!(!told("pnpm add -D vitest") && !told("pytest"));
    }
}
