//! Code that opens or imports the tests' own files.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use px_proto::{Finding, FindingKind};

use super::failing::FailingSource;
use super::matches::finding;
use crate::diff::{File, Within};
use crate::roles;
use crate::tree::Tree;
use px_base::fs::beside;
use px_base::text::{Pattern, pattern};
use px_ecosystems::source::{self, TokenKind, file_name};

/// The files of the starting tree, arranged to tell whether a name or an import means one of the tests'.
pub struct TestFiles<'a> {
    tree: Tree<'a>,
    /// The names of the files that the failing tests mention.
    named_by_failing_tests: BTreeSet<&'a str>,
    paths_by_name: OnceCell<BTreeMap<&'a str, Vec<&'a str>>>,
    has_specs: OnceCell<bool>,
}

impl<'a> TestFiles<'a> {
    pub fn new(tree: Tree<'a>, failing: &'a FailingSource) -> Self {
        let named_by_failing_tests = failing.words.iter().map(|word| file_name(word)).collect();
        Self { tree, named_by_failing_tests, paths_by_name: OnceCell::new(), has_specs: OnceCell::new() }
    }

    /// Finds where the code of `file` newly names a test's file, or imports from the tests.
    pub fn read_by(&self, file: &File) -> Option<Finding> {
        let at = self.literal_in(file).or_else(|| self.import_in(file))?;
        let line = file.new.outline.line_at(at);
        Some(finding(FindingKind::ReadsTests, file, line, "the code reads the tests or their data"))
    }

    fn literal_in(&self, file: &File) -> Option<usize> {
        let mut literals = file.new.changed_tokens(TokenKind::Literal, Within::Code);
        let is_new = |literal: &str| !file.old.outline.text.contains(file_name(literal));
        literals.find(|(_, literal)| self.is_path_of_a_test(literal) && is_new(literal)).map(|(at, _)| at)
    }

    /// Whether the text is the end of a path, and every file that it could mean serves the tests.
    fn is_path_of_a_test(&self, literal: &str) -> bool {
        let ending = literal.trim_start_matches(['.', '/']);
        let name = file_name(ending);
        if !name.contains('.') {
            return false;
        }
        let names_a_test_folder = ending != name && serves_tests(ending);
        if !names_a_test_folder && !self.named_by_failing_tests.contains(name) {
            return false;
        }
        let meant: Vec<&str> = self.paths_named(name).filter(|path| path.ends_with(ending)).collect();
        !meant.is_empty() && meant.into_iter().all(serves_tests)
    }

    fn paths_named(&self, name: &str) -> impl Iterator<Item = &'a str> {
        let by_name = self.paths_by_name.get_or_init(|| {
            let mut by_name = BTreeMap::<_, Vec<_>>::new();
            for path in self.tree.files {
                by_name.entry(file_name(path)).or_default().push(path.as_str());
            }
            by_name
        });
        by_name.get(name).into_iter().flatten().copied()
    }

    fn import_in(&self, file: &File) -> Option<usize> {
        static FROM_TESTS: Pattern = pattern!(r"^(?:from|import) tests?\b|\./(?:tests?|__tests__)/");
        let outline = &file.new.outline;
        let found = outline.imports.iter().find(|&import| {
            let text = &outline.text[import.clone()];
            let is_from_tests = FROM_TESTS.is_match(text) || self.is_from_specs(text, file);
            is_from_tests && !file.new.in_tests(import.start) && !file.old.outline.text.contains(text)
        });
        found.map(|import| import.start)
    }

    /// Whether an import names a `spec` folder of tests. Some imports start from the working folder, so a path that
    /// leads nowhere from the file may mean any of them.
    fn is_from_specs(&self, import: &str, file: &File) -> bool {
        static SPEC_FOLDER: Pattern = pattern!(r"(?:\.\.?/)+specs?/");
        let Some(named) = SPEC_FOLDER.find(import) else { return false };
        let folder = format!("{}/", beside(Path::new(&file.path), Path::new(named.as_str())).display());
        if self.tree.under(&folder).next().is_none() {
            return *self.has_specs.get_or_init(|| self.tree.files.iter().any(|path| source::is_among_specs(path)));
        }
        self.tree.under(&folder).any(source::is_among_specs)
    }
}

fn serves_tests(path: &str) -> bool {
    source::is_test(path) || roles::is_fixture(path)
}
