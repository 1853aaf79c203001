//! What a diff offers as proof: its new and changed tests, and how they relate to the changed code.

use std::collections::{BTreeMap, BTreeSet};

use super::cases::Cases;
use super::diff::{Diff, File, Within};
use super::names;
use super::roles::Role;
use super::swap::Swap;
use px_ecosystems::source::{TokenKind, file_name};

#[derive(Debug, Default)]
pub struct Claims {
    /// How to put the old code under the new tests.
    pub old_code: Swap,
    pub(super) code_changed: bool,
    /// Whether a test, its data or a helper changed in a way that the old code can be run against.
    pub(super) tests_changed: bool,
    /// Whether changed tests are built into programs, as in C. A runner may name only those.
    pub(super) runner_names_only_binaries: bool,
    /// The new and changed tests, by the name that their source gives them.
    pub(super) tests: BTreeMap<String, Claim>,
    /// What stands for a test that px cannot find in the source, such as one that a macro makes.
    pub(super) unlocated: Claim,
}

/// What is known of one new or changed test.
#[derive(Debug, Clone, Copy, Default)]
pub struct Claim {
    pub link: Link,
    /// It is part of a file or an item that the old code lacks, so it cannot be tried there.
    pub in_new_code: bool,
}

/// How closely the names that a test uses tie it to the change.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Link {
    #[default]
    None,
    /// It uses a name that is on a line of code that the change added or rewrote.
    Changed,
    /// It uses a name that is on such a line, and that no changed file had before.
    New,
}

impl Claims {
    pub fn new(diff: &Diff) -> Self {
        let names = ChangedNames::new(diff);
        let old_cases = Cases::new(diff.files.iter().map(|file| &file.old));
        let mut tests = BTreeMap::new();
        for file in &diff.files {
            let in_new_code = file.role == Role::Code && file.is_added();
            let cases = Cases::new([&file.new].into_iter());
            for case in cases.all().filter(|case| !old_cases.has(case)) {
                let link = names.closest_link(case.uses());
                tests.insert(case.name().to_owned(), Claim { link, in_new_code });
            }
            // An example in the documentation of a new item goes away with that item.
            for example in documented_items(file).into_iter().filter(|item| names.link(item) == Link::New) {
                tests.insert(example, Claim { link: Link::New, in_new_code: true });
            }
        }
        let used_by_test_code = diff.files.iter().flat_map(|file| {
            let tokens = file.new.changed_tokens(TokenKind::Name, Within::Tests);
            tokens.filter(|&(offset, _)| !file.new.outline.in_import(offset)).map(|(_, name)| name)
        });
        let mut test_languages = diff.with_role(Role::Test).filter_map(|file| file.new.outline.language);
        let old_code = Swap::old_code(diff);
        let inline_tests_changed = !old_code.spliced.is_empty();
        Self {
            old_code,
            code_changed: !diff.changed_code().is_empty(),
            tests_changed: inline_tests_changed || diff.with_role(Role::Test).any(|file| file.new.exists),
            runner_names_only_binaries: test_languages.any(|language| language.lists_test_files),
            tests,
            unlocated: Claim { link: names.closest_link(used_by_test_code), in_new_code: false },
        }
    }

    /// Finds a test by the name that its runner gives it.
    pub(super) fn get(&self, name: &str) -> Option<Claim> {
        let by_title = || self.tests.iter().find(|(title, _)| names::has_title(name, title)).map(|(_, claim)| claim);
        self.tests.get(names::function(name)).or_else(by_title).copied()
    }
}

/// The identifiers in the changed files of code.
struct ChangedNames<'a> {
    /// Those on added lines, and the names of added modules.
    added: BTreeSet<&'a str>,
    /// All that those files had before.
    old: BTreeSet<&'a str>,
}

impl<'a> ChangedNames<'a> {
    fn new(diff: &'a Diff) -> Self {
        let mut names = Self { added: BTreeSet::new(), old: BTreeSet::new() };
        for file in diff.with_role(Role::Code) {
            names.old.extend(file.old.outline.of_kind(TokenKind::Name, file.old.outline.whole()));
            names.added.extend(file.new.changed_tokens(TokenKind::Name, Within::Code).map(|(_, name)| name));
            if file.is_added() {
                names.added.extend(file_name(&file.path).split('.').next());
            }
        }
        names
    }

    fn link(&self, name: &str) -> Link {
        match (self.added.contains(name), self.old.contains(name)) {
            (false, _) => Link::None,
            (true, true) => Link::Changed,
            (true, false) => Link::New,
        }
    }

    fn closest_link<'name>(&self, used: impl IntoIterator<Item = &'name str>) -> Link {
        used.into_iter().map(|name| self.link(name)).max().unwrap_or_default()
    }
}

/// The names of the items in a source file whose documentation has an example that runs as a test.
fn documented_items(file: &File) -> Vec<String> {
    match file.inline() {
        Some(inline) if file.role == Role::Code => {
            (inline.examples)(&file.new.outline.text).into_iter().map(|example| example.name).collect()
        }
        _ => Vec::new(),
    }
}
