//! The two mixed trees that verify runs: the old tests on the new code, and the new tests on the old code.

use std::collections::{BTreeMap, BTreeSet};

use super::diff::{Diff, File, Side, Within};
use super::roles::{self, Role};
use super::run::Run;
use px_ecosystems::source::{self, file_name};

/// How to turn the new tree into a mixed one.
#[derive(Debug, Clone, Default)]
pub struct Swap {
    /// Files to take whole from the baseline, or to remove if it lacks them.
    pub restore: Vec<String>,
    /// Files that get a text made from both versions.
    pub spliced: BTreeMap<String, String>,
    /// Whether that takes out a comment or attribute that silences a check.
    pub(super) unsilences: bool,
}

impl Swap {
    /// Puts back the baseline's tests, with their data, helpers and settings.
    pub fn old_tests(diff: &Diff, baseline: &Run) -> Self {
        // Lint, types and coverage fail without naming a test.
        let lint_was_red = baseline.failed_to_start();
        let mut swap = Self::default();
        for file in &diff.files {
            let (old, new) = (&file.old.outline.text, &file.new.outline.text);
            let listed = file.is_added() && file.new.outline.language.is_some_and(|it| it.lists_test_files);
            let whole = match file.role {
                Role::Settings | Role::Tasks => true,
                Role::Test => !listed,
                _ => roles::is_document(&file.path) && source::examples_changed(old, new),
            };
            let mixed = match file.role {
                _ if whole || file.is_deleted() => None,
                Role::Dependencies => {
                    let old = file.old.exists.then_some(old.as_str());
                    source::manifest(&file.path).and_then(|splice| splice(old, new, &diff.scripts))
                }
                Role::Code => {
                    let bare = lint_was_red.then(|| without_added_suppressions(file)).flatten();
                    swap.unsilences |= bare.is_some();
                    let ancestor = if file.is_added() { moved_from(file, diff).unwrap_or(file) } else { file };
                    file.splice(&ancestor.old.outline.text, bare.as_ref().unwrap_or(new)).or(bare)
                }
                _ => None,
            };
            swap.restore.extend(whole.then(|| file.path.clone()));
            swap.spliced.extend(mixed.map(|text| (file.path.clone(), text)));
        }
        swap
    }

    /// Puts back the baseline's code. Manifests and settings stay, as the new tests may need them.
    pub fn old_code(diff: &Diff) -> Self {
        let mut swap = Self::default();
        for file in diff.with_role(Role::Code) {
            let on_both_sides = file.old.exists && file.new.exists;
            match on_both_sides.then(|| file.splice(&file.new.outline.text, &file.old.outline.text)).flatten() {
                Some(text) => drop(swap.spliced.insert(file.path.clone(), text)),
                None => swap.restore.push(file.path.clone()),
            }
        }
        swap
    }

    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.restore.iter().chain(self.spliced.keys())
    }
}

/// Returns the new text without the suppressions on changed lines, if there are more than there were.
fn without_added_suppressions(File { old, new, .. }: &File) -> Option<String> {
    let pattern = &new.outline.language?.suppression;
    let mut text = new.outline.text.clone();
    let found: Vec<_> = pattern.find_iter(&new.outline.text).collect();
    if found.len() <= pattern.find_iter(&old.outline.text).count() {
        return None;
    }
    for suppression in found.iter().rev().filter(|found| !new.outline.in_string(found.start())) {
        let number = new.outline.line_at(suppression.start());
        if new.changed.contains(&number) {
            let line = new.outline.line(number);
            let alone = text.get(line.clone()).is_some_and(|line| line.trim() == suppression.as_str().trim());
            let start = text[..suppression.start()].trim_end_matches([' ', '\t']).len();
            let end = suppression.end().min(text.len());
            text.replace_range(if alone { line } else { start..end }, "");
        }
    }
    Some(text)
}

/// The deleted file whose inline tests the new `file` took over.
fn moved_from<'a>(file: &File, diff: &'a Diff) -> Option<&'a File> {
    fn tests(side: &Side) -> BTreeSet<&str> {
        side.definitions(Within::Tests).filter(|it| it.is_test).map(|it| it.name.as_str()).collect()
    }
    let taken = tests(&file.new);
    diff.with_role(Role::Code).filter(|other| other.is_deleted() && other.inline().is_some()).find(|other| {
        let had = tests(&other.old);
        if had.is_empty() { file_name(&other.path) == file_name(&file.path) } else { had.is_subset(&taken) }
    })
}
