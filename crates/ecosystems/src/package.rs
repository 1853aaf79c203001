//! What an ecosystem is told about a project, to infer its command and to set it up.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::tool_folders;
use px_base::env::Env;
use px_base::text::{Pattern, pattern};
use px_base::userfile;

/// How many files are read in search of one that holds a test.
pub const MOST_READS: usize = 300;
/// The folder at a worktree's root for package managers that px fetches, and what they cannot put elsewhere.
pub const TOOLS: &str = ".px-tools";

/// One folder of a project's tree. Its methods take and give paths from that folder.
#[derive(Clone, Copy)]
pub struct Package<'a> {
    /// From the root, and empty for the root itself.
    pub folder: &'a str,
    /// All files of the tree, from the root.
    pub files: &'a BTreeSet<String>,
    pub read: &'a dyn Fn(&str) -> Option<Vec<u8>>,
    pub env: &'a Env,
    /// The root of the user's checkout.
    pub checkout: &'a Path,
}

/// A verify command that a package's files suggest.
pub struct Suggestion {
    /// It starts at the root.
    pub command: String,
    /// The evidence, as in "go.mod has tests".
    pub reason: String,
    /// Set for a command that may only wrap another or test a part of the project, so that a language's own
    /// comes first. It holds the words by which a CI file shows that it is the one.
    pub fallback: Option<&'static str>,
    /// Another command of the same ecosystem that the files suggest, and that this one was preferred to.
    pub rival: Option<String>,
}

/// A package in a worktree, which is about to get its dependencies.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub package: Package<'a>,
    pub worktree: &'a Path,
    /// The recipe's commands, and those of its own setup.
    pub commands: &'a str,
    /// The change may call for other dependencies than the starting tree.
    pub manifests_changed: bool,
    /// The tests have no network, so they cannot fetch anything for themselves.
    pub offline: bool,
}

impl<'a> Package<'a> {
    /// The root of a tree of which only the files matter, and no checkout or environment.
    pub fn of_files(files: &'a BTreeSet<String>, read: &'a dyn Fn(&str) -> Option<Vec<u8>>) -> Self {
        static NO_VARIABLES: LazyLock<Env> = LazyLock::new(Env::default);
        Self { folder: "", files, read, env: &NO_VARIABLES, checkout: Path::new("") }
    }

    pub fn at(self, folder: &'a str) -> Self {
        Self { folder, ..self }
    }

    /// This folder and those above it, the root last.
    pub fn lineage(self) -> impl Iterator<Item = Self> {
        Path::new(self.folder).ancestors().filter_map(Path::to_str).map(move |folder| self.at(folder))
    }

    /// The path from the root.
    pub fn path(self, path: &str) -> String {
        if self.folder.is_empty() { path.into() } else { format!("{}/{path}", self.folder) }
    }

    pub fn in_checkout(self) -> PathBuf {
        self.checkout.join(self.folder)
    }

    pub fn has(self, path: &str) -> bool {
        self.files.contains(&self.path(path))
    }

    pub fn has_any(self, paths: &[&str]) -> bool {
        paths.iter().any(|path| self.has(path))
    }

    pub fn paths(self) -> impl Iterator<Item = &'a str> {
        let prefix = self.path("");
        self.files.range(prefix.clone()..).map_while(move |file| file.strip_prefix(&prefix))
    }

    /// Empty if there is no such file.
    pub fn text(self, path: &str) -> String {
        let bytes = self.has(path).then(|| (self.read)(&self.path(path))).flatten().unwrap_or_default();
        userfile::decode(Path::new(path), &bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into_owned())
    }

    /// The texts of the wanted files, those with "test" in their path first.
    pub fn texts(self, wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = String> {
        let mut paths: Vec<&str> = self.paths().filter(|path| wanted(path)).collect();
        paths.sort_by_key(|path| !path.contains("test"));
        paths.into_iter().take(MOST_READS).map(move |path| self.text(path))
    }

    /// The folders below this one that have one of these files, less samples and test data.
    pub fn members(self, manifests: &[&str]) -> Vec<Self> {
        let prefix = self.path("");
        let files = self.files.iter().filter_map(|file| file.rsplit_once('/'));
        let homes = files.filter(|(_, name)| manifests.contains(name)).map(|(folder, _)| folder);
        let own = homes.filter(|folder| folder.strip_prefix(&prefix).is_some_and(|inside| !is_auxiliary(inside)));
        own.collect::<BTreeSet<_>>().into_iter().map(|folder| self.at(folder)).collect()
    }

    /// Whether one of these files of settings names the folder here that leads to `member`, or any folder, by a star.
    pub fn names(self, member: Self, settings: &[&str]) -> bool {
        static ANY_FOLDER: Pattern = pattern!(r#"(?:[>"' ]|\./)\*+/"#);
        let way = member.folder.strip_prefix(&self.path("")).unwrap_or_default();
        let first_folder = way.split('/').next().unwrap_or_default();
        let text = settings.iter().map(|file| self.text(file)).collect::<Vec<_>>().join("\n");
        let mut lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        lines.any(|line| has_name(line, first_folder) || ANY_FOLDER.is_match(line))
    }

    /// The first CI file that holds `words` outside a comment.
    pub fn ci_file_with(self, words: &str) -> Option<&'a str> {
        let root = self.at("");
        let says = |line: &str| !line.trim_start().starts_with('#') && line.contains(words);
        let mut files = root.paths().filter(|path| crate::source::is_ci(path));
        files.find(|path| root.text(path).lines().any(says))
    }

    /// A script that runs `command` in this folder.
    pub fn script(self, command: &str) -> String {
        let dot = if self.folder.starts_with('-') { "./" } else { "" };
        if self.folder.is_empty() { command.into() } else { format!("cd {dot}{} && {command}", quoted(self.folder)) }
    }

    pub fn suggest(self, command: &str, file: &str, evidence: &str) -> Suggestion {
        let reason = format!("{} {evidence}", self.path(file));
        Suggestion { command: self.script(command), reason, fallback: None, rival: None }
    }
}

impl Suggestion {
    pub fn instead_of(self, rival: Option<impl Into<String>>) -> Self {
        Self { rival: rival.map(Into::into), ..self }
    }
}

impl Setup<'_> {
    /// The package's folder in the worktree.
    pub fn home(&self) -> PathBuf {
        self.worktree.join(self.package.folder)
    }

    /// `command` for a tool that fetches as it runs the tests, if it will not be able to.
    pub fn if_offline(&self, command: &str) -> Option<String> {
        self.offline.then(|| self.package.script(command))
    }
}

/// Whether `path` lies among tests, samples or other people's code, where a manifest is no package of the project's.
pub fn is_auxiliary(path: &str) -> bool {
    const NAMES: [&str; 11] = [
        "test",
        "tests",
        "spec",
        "fixtures",
        "__fixtures__",
        "testdata",
        "example",
        "examples",
        "doc",
        "docs",
        "templates",
    ];
    path.split('/').any(|part| NAMES.contains(&part)) || tool_folders::is_third_party(path)
}

/// Whether `text` has this name of a folder, other than as a part of a longer one.
pub fn has_name(text: &str, name: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && !"_-.".contains(c)).any(|word| word == name)
}

/// Whether a script of the project's is more than a placeholder.
pub fn does_something(script: &str) -> bool {
    let mut programs = script.split(['&', ';', '|']).filter_map(|command| command.split_whitespace().next());
    programs.any(|program| {
        !["echo", "exit", "true", "false", ":", "#", ""].contains(&program.trim_start_matches(['@', '-']))
    })
}

/// One word for the shell.
pub fn quoted(word: &str) -> String {
    let plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-./@".contains(c));
    if plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// The folder that a script goes to first, as those of [`Package::script`] do.
pub fn start_folder(script: &str) -> Option<&str> {
    let (folder, _) = script.strip_prefix("cd ")?.split_once("&&")?;
    Some(folder.trim().trim_matches(['\'', '"']).trim_start_matches("./").trim_end_matches('/'))
}
