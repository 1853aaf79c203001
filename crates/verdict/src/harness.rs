//! What the verify commands go through on their way to the tests: scripts, makefiles and package scripts.

use std::collections::BTreeSet;

use super::tree::Tree;
use px_base::text::{Pattern, pattern};
use px_ecosystems::source::shell::{self, START};
use px_ecosystems::source::{self, file_name};

static JUDGING_NAME: Pattern =
    pattern!(r"(?i)(?:^|[^a-z])(?:(?:run|self)?tests?|checks?|verify|spec|ci|lint|smoke|expected|golden)(?:[^a-z]|$)");
const INTERPRETERS: &[&str] =
    &["sh", "bash", "zsh", "dash", ".", "source", "node", "ruby", "perl", "php", "tsx", "lua"];
const MOST_SCRIPTS: usize = 200;

#[derive(Debug, Default)]
pub struct Harness {
    files: BTreeSet<String>,
    /// Names that count in any folder, because a new `GNUmakefile` wins over the `Makefile`.
    task_files: BTreeSet<&'static str>,
    /// The names of the scripts in manifests that the commands reach.
    pub scripts: BTreeSet<String>,
}

/// Shell text that verify runs.
struct Script {
    text: String,
    /// Where it starts: empty, or a path that ends in a slash.
    folder: String,
    /// Whether its exit code is the verify command's own.
    direct: bool,
}

impl Harness {
    pub fn trace(commands: &[String], tree: Tree) -> Self {
        let mut harness = Self::default();
        let start = |command: &String| Script { text: command.clone(), folder: String::new(), direct: true };
        let mut queue: Vec<Script> = commands.iter().map(start).collect();
        for _ in 0..MOST_SCRIPTS {
            let Some(script) = queue.pop() else { break };
            let words = shell::words(&script.text);
            for path in harness.follow_files(&script, &words, tree.files) {
                let runs_others = path.ends_with(".sh") || !file_name(&path).contains('.');
                let text = runs_others.then(|| (tree.read)(&path)).flatten();
                queue.extend(text.map(|text| Script { text, folder: script.folder.clone(), direct: false }));
            }
            queue.extend(harness.follow_scripts(&script, &words, tree));
        }
        harness
    }

    pub fn contains(&self, path: &str) -> bool {
        self.files.contains(path) || self.holds_tasks(path)
    }

    /// Whether it is a file such as a Makefile, which may build the code as well as test it.
    pub fn holds_tasks(&self, path: &str) -> bool {
        self.task_files.contains(file_name(path)) || (path.ends_with(".mk") && self.task_files.contains("Makefile"))
    }

    /// Adds the files that `script` names and returns the new ones. A named file may just as well be the
    /// code under test, so it counts only if its name says that it judges, or its exit code is the command's.
    fn follow_files(&mut self, script: &Script, words: &[&str], files: &BTreeSet<String>) -> Vec<String> {
        let Script { text, direct, .. } = script;
        let decides = *direct && !text.replace("||", "").contains(['|', '`']) && !text.contains("$(");
        let mut folder = script.folder.clone();
        let mut found = Vec::new();
        for (at, word) in words.iter().enumerate() {
            let before = at.checked_sub(1).map_or(START, |at| file_name(words[at]));
            if matches!(before, "cd" | "-C") {
                folder = format!("{}{}/", script.folder, word.trim_end_matches('/'));
            }
            let mut runners = source::all().flat_map(|source| source.task_runners);
            if let Some((_, names)) = runners.find(|(runner, _)| runner == word) {
                self.task_files.extend(*names);
                found.extend(names.iter().map(|name| format!("{folder}{name}")));
            }
            let executed =
                matches!(before, START | "-m") || INTERPRETERS.contains(&before) || before.starts_with("python");
            let configures = matches!(before, "-c" | "-p" | "--config" | "--config-file" | "--require" | "--file")
                || (before == "-f" && words.contains(&"make"));
            let path = word.trim_start_matches("./");
            if (decides && executed) || (*direct && configures) || JUDGING_NAME.is_match(file_name(path)) {
                found.extend([path.to_owned(), format!("{folder}{path}")]);
                found.extend(matches!(before, "-m" | "-p").then(|| format!("{}.py", path.replace('.', "/"))));
            } else if executed && ["scripts/", "ci/", ".ci/", "tools/"].iter().any(|home| path.starts_with(home)) {
                found.push(path.to_owned());
            }
        }
        found.retain(|path| files.contains(path) && source::manifest(path).is_none());
        found.retain(|path| self.files.insert(path.clone()));
        found
    }

    /// Adds the manifests' scripts that `script` names and returns the new ones. A workspace may run a script
    /// in any of its packages, so a name counts in all of them.
    fn follow_scripts(&mut self, script: &Script, words: &[&str], tree: Tree) -> Vec<Script> {
        let mut found = Vec::new();
        let known = self.scripts.clone();
        let kinds = source::all().filter_map(|source| source.scripts.as_ref());
        for kind in kinds.filter(|kind| words.iter().any(|word| kind.programs.contains(word))) {
            let is_manifest = |path: &str| file_name(path) == kind.manifest && !source::is_test(path);
            for (path, text) in tree.texts(is_manifest).take(MOST_SCRIPTS) {
                let scripts = (kind.read)(&text).into_iter();
                for (name, text) in scripts.filter(|(name, _)| words.contains(&name.as_str()) && !known.contains(name))
                {
                    let folder = path.trim_end_matches(kind.manifest).to_owned();
                    found.push(Script { text, folder, direct: script.direct && JUDGING_NAME.is_match(&name) });
                    self.scripts.insert(name);
                }
            }
        }
        found
    }
}
