//! Finds the helpers and data outside the test folders that only tests use.

use std::collections::BTreeSet;

use regex::Regex;

use super::harness::Harness;
use super::roles::{self, Role};
use super::tree::Tree;
use px_ecosystems::source::{self, Outline, file_name};

/// Each is looked for in every source file.
const MOST_CANDIDATES: usize = 200;

struct Candidate<'a> {
    path: &'a str,
    mention: Regex,
    named_by_tests: bool,
    named_by_code: bool,
}

/// Those of `paths` that tests name and the rest of the project does not. `new_texts` are the changed
/// files as they are now, which count for the paths that the starting tree lacks.
pub fn named_only_by_tests(
    paths: &BTreeSet<&str>,
    new_texts: &[(&str, &str)],
    tree: Tree,
    harness: &Harness,
) -> BTreeSet<String> {
    let mut candidates: Vec<Candidate> =
        paths.iter().take(MOST_CANDIDATES).filter_map(|it| Candidate::new(it)).collect();
    if candidates.is_empty() {
        return BTreeSet::new();
    }
    let may_name_files = |path: &str| {
        let is_readable =
            source::language(path).is_some() || source::manifest(path).is_some() || harness.contains(path);
        is_readable && !paths.contains(path)
    };
    for (path, text) in tree.texts(may_name_files) {
        note_mentions(candidates.iter_mut(), path, &text, harness);
    }
    for (path, text) in new_texts.iter().filter(|(path, _)| may_name_files(path)) {
        let added = candidates.iter_mut().filter(|candidate| !tree.files.contains(candidate.path));
        note_mentions(added, path, text, harness);
    }
    candidates.retain(|candidate| candidate.named_by_tests && !candidate.named_by_code);
    candidates.into_iter().map(|candidate| candidate.path.into()).collect()
}

/// Notes which candidates the file at `path` names, and whether it does so in its tests or in its code.
fn note_mentions<'a, 'b: 'a>(
    candidates: impl Iterator<Item = &'a mut Candidate<'b>>,
    path: &str,
    text: &str,
    harness: &Harness,
) {
    let role = Role::of(path, false, harness);
    if role == Role::Prose || (role == Role::Code && roles::is_named_like_a_helper(path)) {
        return;
    }
    let is_test = source::is_test(path) || source::matches_path(path, |language| &language.fixture_paths);
    let mut outline = None;
    for candidate in candidates.filter(|candidate| !candidate.named_by_code && candidate.mention.is_match(text)) {
        // A script may name the very data that it checks, so its word is taken only for a likely fixture.
        candidate.named_by_tests |= is_test || (harness.contains(path) && roles::is_fixture(candidate.path));
        if matches!(role, Role::Code | Role::Dependencies) {
            candidate.note_mentions_in_code(outline.get_or_insert_with(|| source::outline(path, text.into())));
        }
    }
}

impl<'a> Candidate<'a> {
    fn new(path: &'a str) -> Option<Self> {
        Some(Self { path, mention: mention(path)?, named_by_tests: false, named_by_code: false })
    }

    /// A source file may have tests of its own beside its code.
    fn note_mentions_in_code(&mut self, outline: &Outline) {
        let inline = outline.language.and_then(|language| language.inline.as_ref());
        let tests = inline.map_or(Vec::new(), |inline| (inline.tests)(&outline.text, &|_| false));
        for found in self.mention.find_iter(&outline.code) {
            if tests.iter().any(|test| test.range.contains(&found.start())) {
                self.named_by_tests = true;
            } else {
                self.named_by_code = true;
            }
        }
    }
}

/// Matches the ways in which source names a file: by its file name, as a module, or by its folder.
fn mention(path: &str) -> Option<Regex> {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let mut ways = vec![format!(r"(?-u:\b){}(?-u:\b)", regex::escape(name))];
    if let Some(language) = source::language(path) {
        let stem = regex::escape(name.split('.').next().unwrap_or(name));
        ways.push(format!(r#"[./"']{stem}(?-u:\b)"#));
        ways.extend(language.import_keywords.iter().map(|keyword| format!(r"{keyword} {stem}(?-u:\b)")));
    }
    if !folder.is_empty() {
        let folder = regex::escape(file_name(folder));
        ways.push(format!(r#"[/"' ]{folder}/|[/"']{folder}["']|(?:import|from) {folder}(?-u:\b)"#));
    }
    Regex::new(&ways.join("|")).ok()
}
