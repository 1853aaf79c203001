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
    pub old_code: Swap,
    pub(super) code_changed: bool,
    /// Whether a test, its data or a helper changed in a way that the old code can be run against.
    pub(super) tests_changed: bool,
    /// Whether changed tests are built into programs, as in C. A runner may name only those.
    pub(super) in_programs: bool,
    /// Whether changed tests run in a fixed order, and so may rely on earlier ones.
    pub(super) in_order: bool,
    /// The new and changed tests, by the name that their source gives them.
    pub(super) tests: BTreeMap<String, Claim>,
    /// What stands for a test that px cannot find in the source, such as one that a macro makes.
    pub(super) elsewhere: Claim,
}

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
    /// It uses a name that is on a changed line of code.
    Changed,
    /// It uses a name that the old code did not have.
    New,
}

impl Claims {
    pub fn new(diff: &Diff) -> Self {
        let code = || diff.with_role(Role::Code);
        let old_names = code().flat_map(|file| file.old.outline.of_kind(TokenKind::Name, file.old.outline.whole()));
        let old_names: BTreeSet<&str> = old_names.collect();
        let mut changed: BTreeSet<&str> = code()
            .flat_map(|file| file.new.changed_tokens(TokenKind::Name, Within::Code))
            .map(|(_, name)| name)
            .collect();
        changed
            .extend(code().filter(|file| file.is_added()).filter_map(|file| file_name(&file.path).split('.').next()));
        let link = |name: &str| match (changed.contains(name), old_names.contains(name)) {
            (false, _) => Link::None,
            (true, true) => Link::Changed,
            (true, false) => Link::New,
        };

        let old = Cases::new(diff.files.iter().map(|file| &file.old));
        let mut tests = BTreeMap::new();
        for file in &diff.files {
            let in_new_code = file.role == Role::Code && file.is_added();
            for case in Cases::new([&file.new].into_iter()).all().filter(|case| !old.has(case)) {
                let link = case.uses().into_iter().map(link).max().unwrap_or_default();
                tests.insert(case.name().to_owned(), Claim { link, in_new_code });
            }
            let examples =
                file.inline().filter(|_| file.role == Role::Code).map(|it| (it.examples)(&file.new.outline.text));
            for example in examples.into_iter().flatten().filter(|example| link(&example.name) == Link::New) {
                tests.insert(example.name, Claim { link: Link::New, in_new_code: true });
            }
        }
        let on_test_lines = diff.files.iter().flat_map(|File { new, .. }| {
            new.changed_tokens(TokenKind::Name, Within::Tests).filter(|&(at, _)| !new.outline.in_import(at))
        });
        let test_languages = || diff.with_role(Role::Test).filter_map(|file| file.new.outline.language);
        let old_code = Swap::old_code(diff);
        Self {
            code_changed: !diff.changed_code().is_empty(),
            tests_changed: diff.with_role(Role::Test).any(|file| file.new.exists) || !old_code.spliced.is_empty(),
            in_programs: test_languages().any(|language| language.lists_test_files),
            in_order: test_languages().any(|language| language.tests_run_in_order),
            elsewhere: Claim {
                link: on_test_lines.map(|(_, name)| link(name)).max().unwrap_or_default(),
                in_new_code: false,
            },
            tests,
            old_code,
        }
    }

    /// Finds a test by the name that its runner gives it.
    pub(super) fn get(&self, name: &str) -> Option<Claim> {
        let by_title = || self.tests.iter().find(|(title, _)| names::has_title(name, title)).map(|(_, claim)| claim);
        self.tests.get(names::function(name)).or_else(by_title).copied()
    }
}
