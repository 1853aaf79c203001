//! Which whole files are tests or test configuration.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::base::text::pattern;

pub const RECIPE_FILE: &str = ".px/verify.toml";

static TEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?:^|/)(?:tests?|specs?|e2e|testdata|test[-_]data|__tests__|__mocks__|__snapshots__)/",
        r"|(?:^|/)(?:tests?\.\w+|test[_-][^/]*\.(?:py|sh|c|cc|cpp|rb|lua|[cm]?[jt]s|txt))$",
        r"|[_-](?:tests?|spec)\.(?:py|go|sh|c|cc|cpp|rb|lua|exs|dart|[cm]?[jt]s)$|\.(?:test|spec)\.\w+$",
        r"|\.(?:snap|snapshot|ambr|golden|bats)$|\.approved\.\w+$"
    ))
});
static CONFIGURATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?:^|/)(?:conftest\.py|\.?pytest\.(?:ini|toml)|tox\.(?:ini|toml)|noxfile\.py|\.coveragerc",
        r"|(?:site|user)customize(?:\.py|/.*)|[^/]*\.(?:dist|egg)-info/entry_points\.txt",
        r"|\.cargo/config(?:\.toml)?|\.config/nextest\.toml|\.npmrc|node_modules/.*|\.mocharc\.\w+|setupTests\.\w+",
        r"|(?:jest|vitest|playwright|karma|ava)[.-](?:conf|config|setup|workspace)\.[\w.]+|phpunit\.xml[\w.]*|\.rspec)$"
    ))
});
/// Modules that Python would import in the place of a runner or of what it is built on.
static SHADOW: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:src/|lib/)?(?:_?pytest(?:_\w+)?|py|unittest|doctest|pluggy|iniconfig|nose2?|tox|nox|coverage)(?:\.pyc?|/.*\.py)$",
    )
});
static JUDGING_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)(?:^|[^a-z])(?:(?:run|self)?tests?|checks?|verify|spec|ci|lint|smoke|expected|golden)(?:[^a-z]|$)")
});
const INTERPRETERS: &[&str] =
    &["sh", "bash", "zsh", "dash", ".", "source", "node", "ruby", "perl", "php", "tsx", "lua"];
const TASK_RUNNERS: &[(&str, &[&str])] = &[
    ("make", &["Makefile", "makefile", "GNUmakefile"]),
    ("just", &["justfile", "Justfile"]),
    ("task", &["Taskfile.yml", "Taskfile.yaml"]),
    ("rake", &["Rakefile"]),
];

/// A test, its data or its snapshot, going by its path.
pub fn is_test(path: &str) -> bool {
    TEST.is_match(path)
}

/// Expected output that a runner records, and that belongs on the branch.
pub fn is_snapshot(path: &str) -> bool {
    path.contains("snapshots") || [".snap", ".ambr", ".golden"].iter().any(|ending| path.ends_with(ending))
}

pub fn is_configuration(path: &str, added: bool) -> bool {
    CONFIGURATION.is_match(path) || (added && SHADOW.is_match(path))
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// What the verify commands go through on their way to the tests: scripts, makefiles and package scripts.
#[derive(Debug, Default)]
pub struct Harness {
    files: BTreeSet<String>,
    /// Names that count in any folder, because a new `GNUmakefile` wins over the `Makefile`.
    task_files: BTreeSet<&'static str>,
    pub(super) package_scripts: BTreeSet<String>,
}

impl Harness {
    /// `files` and `read` give the baseline's tree.
    pub fn trace(commands: &[String], files: &BTreeSet<String>, read: impl Fn(&str) -> Option<String>) -> Self {
        const MOST_SCRIPTS: usize = 200;
        let package: Option<serde_json::Value> = read("package.json").and_then(|text| serde_json::from_str(&text).ok());
        let scripts: BTreeMap<String, String> = package
            .and_then(|package| serde_json::from_value(package.get("scripts")?.clone()).ok())
            .unwrap_or_default();
        let mut harness = Self::default();
        let mut queue: Vec<(String, bool)> = commands.iter().map(|command| (command.clone(), true)).collect();
        for _ in 0..MOST_SCRIPTS {
            let Some((script, direct)) = queue.pop() else { break };
            let words = words(&script);
            for path in harness.follow(&script, &words, direct, files) {
                let runs_others = path.ends_with(".sh") || !file_name(&path).contains('.');
                queue.extend(runs_others.then(|| read(&path)).flatten().map(|text| (text, false)));
            }
            if words.iter().any(|word| ["npm", "pnpm", "yarn", "bun", "run-s", "run-p", "npm-run-all"].contains(word)) {
                for (name, body) in scripts.iter().filter(|(name, _)| words.contains(&name.as_str())) {
                    if harness.package_scripts.insert(name.clone()) {
                        queue.push((body.clone(), direct && JUDGING_NAME.is_match(name)));
                    }
                }
            }
        }
        harness
    }

    pub fn contains(&self, path: &str) -> bool {
        self.files.contains(path)
            || self.task_files.contains(file_name(path))
            || (path.ends_with(".mk") && self.task_files.contains("Makefile"))
    }

    /// Adds the files that `script` names and returns the new ones. A named file may just as well be the
    /// code under test, so it counts only if its name says that it judges, or its exit code is the command's.
    fn follow(&mut self, script: &str, words: &[&str], direct: bool, files: &BTreeSet<String>) -> Vec<String> {
        let decides = direct && !script.replace("||", "").contains(['|', '`']) && !script.contains("$(");
        let (mut found, mut folder) = (Vec::new(), String::new());
        for (at, word) in words.iter().enumerate() {
            let before = at.checked_sub(1).map_or(";", |at| file_name(words[at]));
            if matches!(before, "cd" | "-C") {
                folder = format!("{}/", word.trim_end_matches('/'));
            }
            if let Some((_, names)) = TASK_RUNNERS.iter().find(|(runner, _)| runner == word) {
                self.task_files.extend(*names);
                found.extend(names.iter().map(|name| format!("{folder}{name}")));
            }
            let executed =
                matches!(before, ";" | "-m") || INTERPRETERS.contains(&before) || before.starts_with("python");
            let configures = matches!(before, "-c" | "-p" | "--config" | "--config-file" | "--require" | "--file")
                || (before == "-f" && words.contains(&"make"));
            let path = word.trim_start_matches("./");
            if (decides && executed) || (direct && configures) || JUDGING_NAME.is_match(file_name(path)) {
                found.extend([path.to_owned(), format!("{folder}{path}")]);
                found.extend(matches!(before, "-m" | "-p").then(|| format!("{}.py", path.replace('.', "/"))));
            } else if executed && ["scripts/", "ci/", ".ci/", "tools/"].iter().any(|home| path.starts_with(home)) {
                found.push(path.to_owned());
            }
        }
        found.retain(|path| files.contains(path) && !super::manifest::is_manifest(file_name(path)));
        found.retain(|path| self.files.insert(path.clone()));
        found
    }
}

/// A rough split, in which `;` stands for everything that starts a new command.
fn words(script: &str) -> Vec<&str> {
    let commands = script.split([';', '&', '|', '\n', '(', ')', '`']);
    let words = commands.flat_map(|command| {
        let words = command.split_whitespace().skip_while(|word| word.contains('=') || ["exec", "env"].contains(word));
        words.flat_map(|word| word.split(['=', '<', '>'])).chain([";"])
    });
    words.map(|word| word.trim_matches(['"', '\'', '@'])).filter(|word| !word.is_empty()).collect()
}
