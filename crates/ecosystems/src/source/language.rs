//! What a language has to say about its source files.

use std::collections::{BTreeMap, BTreeSet};

use tree_sitter::{Language, Node, Tree};

use super::mutants::Mutations;
use super::splice::{self, Region};
use px_base::text::{Pattern, pattern};

/// How to read one language. The patterns for code are tried on text without comments, and never inside a string.
pub struct Source {
    /// Each grammar, with the extensions of the files that it reads.
    pub grammars: &'static [(&'static [&'static str], Grammar)],
    /// Tells what a node of the syntax tree is, if it matters.
    pub part: for<'a> fn(Node<'a>, &'a str) -> Option<Part<'a>>,
    /// How to find tests that share a file with the code.
    pub inline: Option<Inline>,
    /// The line of a syntax error that the grammar lets pass, counted from 1.
    pub unparsed_error: fn(&Tree, &str) -> Option<usize>,
    /// The programs that run a file of it, without their versions.
    pub interpreters: &'static [&'static str],
    /// The file of a module, where a module's name is not its path.
    pub module_file: fn(&str) -> Option<String>,
    pub mutations: &'static Mutations,

    /// The paths of tests, beyond the folders that all languages share.
    pub test_paths: Pattern,
    /// The endings of the files in which its runners record expected output.
    pub snapshot_endings: &'static [&'static str],
    /// The paths of settings that also hold fixtures and helpers.
    pub fixture_paths: Pattern,
    /// The paths of code that builds the product and is no part of it.
    pub build_script_paths: Pattern,
    /// The paths of code that only makes the documentation's pages.
    pub site_paths: Pattern,
    /// Whether each test is a definition that px can tell from the others, as a shell script's are not.
    pub defines_tests: bool,
    /// Whether it is the custom to keep tests in a folder named `spec`.
    pub has_spec_folders: bool,
    /// The paths of files that configure a runner, a linter, a type checker, coverage or a bundler.
    pub settings_paths: Pattern,
    /// The paths at which a new file would be loaded in the place of a runner.
    pub runner_paths: Pattern,
    /// Whether the build lists each test file, and so breaks when one is taken away.
    pub lists_test_files: bool,
    /// The names of files that mix dependencies with test settings.
    pub manifests: &'static [(&'static str, Splice)],
    /// Programs such as `make`, each with the files that it takes its tasks from.
    pub task_runners: &'static [(&'static str, &'static [&'static str])],
    pub scripts: Option<Scripts>,

    /// The words of an import that are no imported name.
    pub import_keywords: &'static [&'static str],
    /// A line that only opens a group of tests, and differs when they move to a file of their own.
    pub test_module: Pattern,
    /// The start of a line at a test file's top level that defines something, and does nothing else when it is loaded.
    pub declaration: Pattern,
    /// A line of test code that reaches beyond its own test, other than by assigning to something imported.
    pub global_effect: Pattern,
    /// The start of a statement that checks something.
    pub assertion: Pattern,
    /// A comment or attribute that silences a linter, a type checker or coverage. It is tried on the whole text.
    pub suppression: Pattern,
    /// Code that asks whether it is being tested.
    pub detects_tests: Pattern,
    /// Code that replaces assertions, skips the running test or forces the runner's exit code.
    pub patches_tests: Pattern,
    /// A comparison that is true of everything.
    pub always_equal: Pattern,
    /// A handler that drops an error. Its first group that matches is the value that it gives instead.
    pub swallows: Pattern,
    /// What stands in for code that is still to be written.
    pub stub: Pattern,
    /// A breakpoint, or a call that serves only for debugging.
    pub debugger: Pattern,
    /// A call that prints to the terminal.
    pub print: Pattern,
}

type Grammar = fn() -> Language;

/// Gives a new manifest the test settings of the old one, which is None if the file is new. The set names the
/// scripts that the verify commands reach. The result is None if nothing changes, or if either does not parse.
pub type Splice = fn(old: Option<&str>, new: &str, scripts: &BTreeSet<String>) -> Option<String>;

pub enum Part<'a> {
    Import,
    /// Text for people that the grammar does not call a comment.
    Comment,
    /// A function, a type or a group of tests.
    Definition {
        name: &'a str,
        body: Node<'a>,
        is_test: bool,
    },
}

pub struct Inline {
    /// The items that exist only for testing. Where a name alone marks a test, `runs` tells whether it is one.
    pub tests: fn(text: &str, runs: Runs) -> Vec<Region>,
    /// The offset at which an item can be added to a scope.
    pub end_of: fn(text: &str, scope: &str) -> Option<usize>,
    /// The documentation that holds examples which run as tests, named by the item that it describes.
    pub examples: fn(&str) -> Vec<Region>,
}

pub type Runs<'a> = &'a dyn Fn(&str) -> bool;

/// Named scripts that a manifest holds.
pub struct Scripts {
    pub manifest: &'static str,
    /// The programs that run a script by its name.
    pub programs: &'static [&'static str],
    pub read: fn(&str) -> BTreeMap<String, String>,
}

impl Source {
    pub(crate) fn grammar(&self, path: &str) -> Option<Language> {
        let (_, extension) = path.rsplit_once('.')?;
        self.grammars.iter().find(|(extensions, _)| extensions.contains(&extension)).map(|(_, grammar)| grammar())
    }
}

impl Inline {
    /// Returns the code of `into` with the tests and examples of `from`. None if it has those already.
    pub fn splice(&self, from: &str, into: &str, runs: Runs) -> Option<String> {
        let text = splice::swap_examples(from, into, self.examples);
        let text = splice::swap(from, &text, |text| (self.tests)(text, runs), self.end_of);
        (text != into).then_some(text)
    }

    pub fn same_examples(&self, old: &str, new: &str) -> bool {
        splice::swap_examples(old, new, self.examples) == new
    }
}

impl<'a> Part<'a> {
    /// A definition whose node has the usual `name` and `body` fields.
    pub fn named(node: Node<'a>, text: &'a str, is_test: impl Fn(&str) -> bool) -> Option<Self> {
        let name = text.get(node.child_by_field_name("name")?.byte_range())?;
        let body = node.child_by_field_name("body").or_else(|| node.named_children(&mut node.walk()).last())?;
        Some(Self::Definition { name, body, is_test: is_test(name) })
    }
}

/// The pattern for something that a language does not have.
pub const fn never() -> Pattern {
    pattern!("[a&&b]")
}
