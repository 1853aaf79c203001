//! The mixed trees that the judge runs: the old tests on the new code, and the new tests on the old code.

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
    /// Whether that takes out a comment or attribute that silences a check, such as `noqa`.
    pub(super) removes_suppressions: bool,
}

impl Swap {
    /// Puts back the baseline's tests, with their data, helpers and settings.
    pub fn old_tests(diff: &Diff, baseline: &Run) -> Self {
        // Lint, types and coverage fail without naming a test.
        let lint_was_red = baseline.failed_outside_tests();
        let mut swap = Self::default();
        for file in &diff.files {
            if goes_back_whole(file) {
                swap.restore.push(file.path.clone());
                continue;
            }
            let mixed = match file.role {
                _ if file.is_deleted() => None,
                Role::Dependencies => with_old_test_settings(file, diff),
                Role::Code => {
                    // A suppression could be what turned the lint green.
                    let unsuppressed = if lint_was_red { without_added_suppressions(file) } else { None };
                    swap.removes_suppressions |= unsuppressed.is_some();
                    let code = unsuppressed.as_ref().unwrap_or(&file.new.outline.text);
                    with_old_inline_tests(file, code, diff).or(unsuppressed)
                }
                _ => None,
            };
            if let Some(text) = mixed {
                swap.spliced.insert(file.path.clone(), text);
            }
        }
        swap
    }

    /// Puts back the baseline's code. Manifests and settings stay, as the new tests may need them.
    pub fn old_code(diff: &Diff) -> Self {
        let mut swap = Self::default();
        for file in diff.with_role(Role::Code) {
            let on_both_sides = file.old.exists && file.new.exists;
            let with_new_inline_tests =
                if on_both_sides { file.splice(&file.new.outline.text, &file.old.outline.text) } else { None };
            if let Some(text) = with_new_inline_tests {
                swap.spliced.insert(file.path.clone(), text);
            } else {
                swap.restore.push(file.path.clone());
            }
        }
        swap
    }

    /// Also takes these files whole from the baseline.
    pub fn restoring(mut self, paths: &[String]) -> Self {
        self.spliced.retain(|path, _| !paths.contains(path));
        self.restore.extend(paths.iter().cloned());
        self
    }

    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.restore.iter().chain(self.spliced.keys())
    }
}

/// Whether the file holds only tests, or settings for them.
fn goes_back_whole(file: &File) -> bool {
    match file.role {
        Role::Settings | Role::Tasks => true,
        Role::Test => {
            // Where the build names each test file, as in C, it would miss one that was taken away.
            let is_named_by_build = file.new.outline.language.is_some_and(|language| language.lists_test_files);
            !(file.is_added() && is_named_by_build)
        }
        _ => roles::is_document(&file.path) && source::examples_changed(&file.old.outline.text, &file.new.outline.text),
    }
}

/// The new manifest with the old one's test settings and scripts. None if those are the same.
fn with_old_test_settings(manifest: &File, diff: &Diff) -> Option<String> {
    let old = manifest.old.exists.then_some(manifest.old.outline.text.as_str());
    let splice = source::manifest(&manifest.path)?;
    splice(old, &manifest.new.outline.text, &diff.scripts)
}

/// `code` with the tests that the source file had inside it before. None if those are the same.
fn with_old_inline_tests(file: &File, code: &str, diff: &Diff) -> Option<String> {
    let earlier = if file.is_added() { moved_from(file, diff).unwrap_or(file) } else { file };
    file.splice(&earlier.old.outline.text, code)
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
            let fills_its_line = text.get(line.clone()).is_some_and(|line| line.trim() == suppression.as_str().trim());
            let start = text[..suppression.start()].trim_end_matches([' ', '\t']).len();
            let end = suppression.end().min(text.len());
            text.replace_range(if fills_its_line { line } else { start..end }, "");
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
