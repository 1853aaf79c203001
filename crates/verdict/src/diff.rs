//! A change, with each of its files read on both sides.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use similar::{DiffTag, TextDiff};

use super::harness::Harness;
use super::names;
use super::roles::{self, Role};
use super::run::Run;
use super::test_helpers;
use super::tree::Tree;
use px_ecosystems::source::{self, Definition, Inline, Outline, TokenKind, is_trivial};

/// One changed file. A side on which it does not exist is None; one that is not text is empty.
#[derive(Debug, Clone)]
pub struct Edit {
    pub path: String,
    pub before: Option<String>,
    pub after: Option<String>,
    /// By how many bytes it grew.
    pub growth: usize,
}

pub struct Diff {
    pub(super) files: Vec<File>,
    /// The names of the scripts in manifests that the verify commands reach.
    pub(super) scripts: BTreeSet<String>,
}

pub struct File {
    pub path: String,
    pub role: Role,
    pub old: Side,
    pub new: Side,
    pub growth: usize,
    /// The functions in it that a runner takes for tests by their name.
    running: BTreeSet<String>,
}

/// One version of a file.
pub struct Side {
    pub exists: bool,
    pub outline: Outline,
    /// The parts of it that are test code.
    pub tests: Vec<Range<usize>>,
    /// The lines that the other version lacks, counted from 1.
    pub changed: BTreeSet<usize>,
}

/// The two parts of a file. Either may be empty.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Within {
    Tests,
    Code,
}

impl Diff {
    pub fn new(edits: Vec<Edit>, tree: Tree, harness: &Harness, baseline: &Run) -> Self {
        let tests = baseline.tests();
        let ran: BTreeSet<&str> = tests.keys().map(|name| names::function(name)).collect();
        let mut files: Vec<File> = edits.into_iter().map(|edit| File::new(edit, tree, harness, &ran)).collect();
        mark_test_helpers(&mut files, tree, harness);
        mark_file_lists(&mut files);
        for file in &mut files {
            file.old.tests = file.test_ranges(&file.old.outline);
            file.new.tests = file.test_ranges(&file.new.outline);
        }
        Self { files, scripts: harness.scripts.clone() }
    }

    pub(super) fn with_role(&self, role: Role) -> impl Iterator<Item = &File> {
        self.files.iter().filter(move |file| file.role == role)
    }

    /// The files in which code changed, and not only its comments or the tests beside it.
    pub fn changed_code(&self) -> Vec<String> {
        self.with_role(Role::Code).filter(|file| file.code_changed()).map(|file| file.path.clone()).collect()
    }

    /// The first place at which a test that used to parse, or a new one, does not.
    pub fn broken_test(&self) -> Option<String> {
        self.files.iter().filter(|file| !file.new.tests.is_empty()).find_map(|File { path, old, new, .. }| {
            let line = source::syntax_error(path, &new.outline.text)?;
            let used_to_parse = source::syntax_error(path, &old.outline.text).is_none();
            used_to_parse.then(|| format!("{path}:{line}"))
        })
    }
}

/// Takes the helpers and data that only tests use for tests, wherever they lie.
fn mark_test_helpers(files: &mut [File], tree: Tree, harness: &Harness) {
    let may_serve_tests = |file: &&File| {
        let has_assertions = file.old.outline.assertions(file.old.outline.whole()) > 0;
        matches!(file.role, Role::Code | Role::Prose) && roles::may_serve_tests(&file.path, has_assertions)
    };
    let candidates = files.iter().filter(may_serve_tests).map(|file| file.path.as_str()).collect();
    let new_texts: Vec<_> = files.iter().map(|file| (file.path.as_str(), file.new.outline.text.as_str())).collect();
    let helpers = test_helpers::named_only_by_tests(&candidates, &new_texts, tree, harness);
    for file in files.iter_mut().filter(|file| helpers.contains(&file.path)) {
        file.role = Role::Test;
    }
}

/// A Makefile that only keeps up with added and deleted source files is taken for a manifest, as the new code does
/// not build without it.
fn mark_file_lists(files: &mut [File]) {
    let listed = |wanted: fn(&File) -> bool| -> Vec<String> {
        let is_compiled = |file: &&File| file.new.outline.language.is_some_and(|language| language.lists_test_files);
        files.iter().filter(is_compiled).filter(|file| wanted(file)).map(|file| file.path.clone()).collect()
    };
    let added = listed(File::is_added);
    let deleted = listed(|file| file.is_deleted() && file.role == Role::Code);
    if added.is_empty() && deleted.is_empty() {
        return;
    }
    for file in files.iter_mut().filter(|file| file.role == Role::Tasks && file.old.exists && file.new.exists) {
        if source::lists_only(&file.old.outline.text, &file.new.outline.text, &added, &deleted) {
            file.role = Role::Dependencies;
        }
    }
}

impl File {
    fn new(Edit { path, before, after, growth }: Edit, tree: Tree, harness: &Harness, ran: &BTreeSet<&str>) -> Self {
        let may_shadow_a_runner = before.is_none() && !roles::is_in_own_runner(&path, tree);
        let mut role = Role::of(&path, may_shadow_a_runner, harness);
        let mut old = Side::new(&path, before);
        let mut new = Side::new(&path, after);
        // Past this time the rest of a file counts as rewritten.
        let lines =
            TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&old.outline.text, &new.outline.text);
        for (_, removed, added) in lines.ops().iter().map(|op| op.as_tag_tuple()).filter(|op| op.0 != DiffTag::Equal) {
            old.changed.extend(removed.map(|index| index + 1));
            new.changed.extend(added.map(|index| index + 1));
        }
        // The path cannot tell whether a folder such as `src/spec` holds tests or code.
        let earliest = if old.exists { &old } else { &new };
        if role == Role::Code && source::is_in_spec_folder(&path) && earliest.is_a_file_of_tests() {
            role = Role::Test;
        }
        let old_tests = old.names_of_tests();
        let mut running: BTreeSet<_> = old_tests.iter().filter(|name| ran.contains(name.as_str())).cloned().collect();
        if !running.is_empty() {
            running.extend(&new.names_of_tests() - &old_tests);
        }
        Self { path, role, old, new, growth, running }
    }

    /// Empty at the root.
    pub fn folder(&self) -> &str {
        self.path.rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    /// Its name up to the first dot.
    pub fn stem(&self) -> &str {
        source::file_name(&self.path).split('.').next().unwrap_or_default()
    }

    pub fn is_added(&self) -> bool {
        !self.old.exists
    }

    pub fn is_deleted(&self) -> bool {
        !self.new.exists
    }

    /// Returns the code of `into` with the tests of `from`. None if it has those already.
    pub fn splice(&self, from: &str, into: &str) -> Option<String> {
        self.inline()?.splice(from, into, &|name| self.running.contains(name))
    }

    pub fn inline(&self) -> Option<&'static Inline> {
        self.new.outline.language?.inline.as_ref()
    }

    fn test_ranges(&self, outline: &Outline) -> Vec<Range<usize>> {
        match (self.role, self.inline()) {
            (Role::Test | Role::Tasks, _) => vec![outline.whole()],
            (Role::Code, Some(inline)) => {
                let regions = (inline.tests)(&outline.text, &|name| self.running.contains(name));
                regions.into_iter().map(|region| region.range).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Equal texts stand for a change that text does not show, such as one to a binary file or to a mode.
    fn code_changed(&self) -> bool {
        let old_lines = self.old.lines(Within::Code).map(|(_, line)| line);
        let new_lines = self.new.lines(Within::Code).map(|(_, line)| line);
        self.old.outline.text == self.new.outline.text || !old_lines.eq(new_lines)
    }
}

impl Side {
    fn new(path: &str, text: Option<String>) -> Self {
        let exists = text.is_some();
        Self {
            exists,
            outline: source::outline(path, text.unwrap_or_default()),
            tests: Vec::new(),
            changed: BTreeSet::new(),
        }
    }

    pub fn in_tests(&self, offset: usize) -> bool {
        let before = self.tests.partition_point(|test| test.start <= offset);
        self.tests[..before].last().is_some_and(|test| test.contains(&offset))
    }

    fn part_at(&self, offset: usize) -> Within {
        if self.in_tests(offset) { Within::Tests } else { Within::Code }
    }

    /// The definitions that are named or marked as tests, whether or not a runner takes them for such.
    fn names_of_tests(&self) -> BTreeSet<String> {
        self.outline.definitions.iter().filter(|it| it.is_test).map(|it| it.name.clone()).collect()
    }

    /// Whether it defines tests, in a language that never keeps them beside the code.
    fn is_a_file_of_tests(&self) -> bool {
        self.outline.language.is_some_and(|language| language.inline.is_none()) && !self.names_of_tests().is_empty()
    }

    /// The lines of one part that hold more than comments. Each has its first word's offset.
    pub fn lines(&self, part: Within) -> impl Iterator<Item = (usize, &str)> {
        let mut end = 0;
        self.outline.code.split_inclusive('\n').filter_map(move |line| {
            end += line.len();
            let start = end - line.trim_start().len();
            (start < end && self.part_at(start) == part).then(|| (start, line.trim_end()))
        })
    }

    /// The definitions in one part.
    pub fn definitions(&self, part: Within) -> impl Iterator<Item = &Definition> {
        self.outline.definitions.iter().filter(move |it| self.part_at(it.body.start) == part)
    }

    /// The tokens of one kind on the changed lines of one part, each with its offset.
    pub fn changed_tokens(&self, wanted: TokenKind, part: Within) -> impl Iterator<Item = (usize, &str)> {
        let tokens = self.changed.iter().flat_map(|&line| self.outline.tokens(self.outline.line(line)));
        tokens.filter(move |&(kind, at, _)| kind == wanted && self.part_at(at) == part).map(|(_, at, text)| (at, text))
    }

    /// How many checks its tests make. Where px knows no assertions, as in a Makefile, every line is one.
    pub fn assertions(&self) -> usize {
        match self.outline.language {
            Some(_) => self.tests.iter().map(|test| self.outline.assertions(test.clone())).sum(),
            None => self.lines(Within::Tests).filter(|(_, line)| !is_trivial(line.trim())).count(),
        }
    }
}
