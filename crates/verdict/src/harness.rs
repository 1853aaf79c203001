//! What the verify commands go through on their way to the tests: scripts, makefiles and package scripts.

use std::collections::BTreeSet;

use super::tree::Tree;
use px_base::text::{Pattern, pattern};
use px_ecosystems::shell::{self, Usage, Word};
use px_ecosystems::source::{self, file_name};

/// The name of a file or a script that checks the code.
static JUDGING_NAME: Pattern =
    pattern!(r"(?i)(?:^|[^a-z])(?:(?:run|self)?tests?|checks?|verify|spec|ci|lint|smoke|expected|golden)(?:[^a-z]|$)");
const SCRIPT_FOLDERS: [&str; 4] = ["scripts/", "ci/", ".ci/", "tools/"];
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
                if source::may_be_shell_script(&path)
                    && let Some(text) = (tree.read)(&path)
                {
                    queue.push(Script { text, folder: script.folder.clone(), direct: false });
                }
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
        source::holds_tasks(path, &self.task_files)
    }

    /// Adds the files that `script` names and returns the new ones. A named file may just as well be the
    /// code under test, so it counts only if its name says that it judges, or its exit code is the command's.
    fn follow_files(&mut self, script: &Script, words: &[Word], files: &BTreeSet<String>) -> Vec<String> {
        let passes_exit_codes_on = script.direct && !script.has_pipes_or_substitutions();
        let mut folder = script.folder.clone();
        let mut found = Vec::new();
        for Word { text, usage } in words {
            if *usage == Usage::Folder {
                folder = format!("{}{}/", script.folder, text.trim_end_matches('/'));
            }
            if let Some(names) = source::task_files(text) {
                self.task_files.extend(names);
                found.extend(names.iter().map(|name| format!("{folder}{name}")));
            }
            let path = text.trim_start_matches("./");
            let decides_the_result = match usage {
                Usage::Program => passes_exit_codes_on || SCRIPT_FOLDERS.iter().any(|home| path.starts_with(home)),
                Usage::Settings => script.direct,
                Usage::Folder | Usage::Other => false,
            };
            if decides_the_result || JUDGING_NAME.is_match(file_name(path)) {
                found.extend([path.to_owned(), format!("{folder}{path}")]);
            }
        }
        found.retain(|path| files.contains(path) && source::manifest(path).is_none());
        found.retain(|path| self.files.insert(path.clone()));
        found
    }

    /// Adds the manifests' scripts that `script` names and returns the new ones. A workspace may run a script
    /// in any of its packages, so a name counts in all of them.
    fn follow_scripts(&mut self, script: &Script, words: &[Word], tree: Tree) -> Vec<Script> {
        let is_named = |name: &str| words.iter().any(|word| word.text == name);
        let already_followed = self.scripts.clone();
        let mut found = Vec::new();
        for kind in source::all().filter_map(|source| source.scripts.as_ref()) {
            if !kind.programs.iter().any(|program| is_named(program)) {
                continue;
            }
            let is_manifest = |path: &str| file_name(path) == kind.manifest && !source::is_test(path);
            for (path, manifest) in tree.texts(is_manifest).take(MOST_SCRIPTS) {
                let folder = path.trim_end_matches(kind.manifest);
                for (name, text) in (kind.read)(&manifest) {
                    if is_named(&name) && !already_followed.contains(&name) {
                        let direct = script.direct && JUDGING_NAME.is_match(&name);
                        found.push(Script { text, folder: folder.into(), direct });
                        self.scripts.insert(name);
                    }
                }
            }
        }
        found
    }
}

impl Script {
    /// Then a program's output is what gets checked, so the program is the code under test.
    fn has_pipes_or_substitutions(&self) -> bool {
        self.text.replace("||", "").contains(['|', '`']) || self.text.contains("$(")
    }
}
