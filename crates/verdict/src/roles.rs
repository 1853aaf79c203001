//! What a changed file is to the project: code, a test, a setting or prose.

use std::collections::BTreeSet;

use regex::Regex;

use super::harness::Harness;
use super::tree::Tree;
use px_base::text::{Pattern, pattern};
use px_ecosystems::source::{self, file_name};

pub const RECIPE_FILE: &str = ".px/verify.toml";

static PROSE: Pattern = pattern!(
    r"(?i)^(?:docs?|changelog\.d|\.[^/.]+)/|(?:^|/)\.[^/]*$",
    r"|(?:^|/)(?:readme|changelog|changes|history|news|licen[cs]e|copying|authors|contributing|notice)",
    r"(?:[-_][^/.]+)?(?:\.(?:md|rst|txt))?$"
);
static DOCUMENT: Pattern = pattern!(r"\.(?:md|mdx|rst|adoc|txt)$");
static SHIPPED: Pattern = pattern!(r"(?:^|/)(?:src|lib|templates?|prompts?)/");
static DEPENDENCIES: Pattern = pattern!(
    r"(?:^|/)(?:go\.(?:mod|sum|work)|Gemfile|Pipfile|[^/]*requirements.*\.(?:txt|in)|[^/]+-lock\.(?:json|yaml))$",
    r"|\.(?:lockb?|gemspec)$"
);
static FIXTURE: Pattern = pattern!(
    r"(?:^|/)(?:(?:test[-_]?)?(?:fixtures?|cases|files|vectors)|goldens?|expected|baselines|snapshots)/",
    r"|\.(?:out|expected|stdout|stderr)$"
);
static DATA: Pattern = pattern!(r"\.(?:jsonl?|[ct]sv|txt|ya?ml|xml|toml|in|dat)$");
static HELPER: Pattern = pattern!(
    r"(?i)^testing/|(?:^|/)(?:_?test(?:ing)?[-_]?(?:utils?|helpers?|support|lib|kit)|mocks|fakes|fixtures)(?:/|\.[^/.]+$)"
);
static MAYBE_HELPER: Pattern =
    pattern!(r"(?i)(?:^|[/_-])(?:helpers?|support|utils?|assert[^/.]*|matchers)(?:/|\.[^/.]+$)");

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// px's own settings.
    Recipe,
    /// The settings of a runner, a linter, a type checker, coverage or a bundler.
    Settings,
    /// A Makefile or the like that verify goes through.
    Tasks,
    /// A test, or a script, helper, fixture or snapshot of one.
    Test,
    /// A manifest or a lock file.
    Dependencies,
    /// Documents, CI and editor settings, which no test could prove.
    Prose,
    Code,
}

/// Expected output that a runner records, and that belongs on the branch.
pub fn is_snapshot(path: &str) -> bool {
    path.contains("snapshots") || [".snap", ".ambr", ".golden"].iter().any(|ending| path.ends_with(ending))
}

pub fn is_fixture(path: &str) -> bool {
    FIXTURE.is_match(path)
}

pub fn is_document(path: &str) -> bool {
    DOCUMENT.is_match(path)
}

/// Whether a path alone suggests code that is not a test.
pub fn is_code(path: &str) -> bool {
    Role::of(path, false, &Harness::default()) == Role::Code
}

impl Role {
    /// The role that a path alone gives.
    pub fn of(path: &str, added: bool, harness: &Harness) -> Self {
        if path == RECIPE_FILE {
            Self::Recipe
        } else if source::is_settings(path, added) {
            Self::Settings
        } else if harness.holds_tasks(path) {
            Self::Tasks
        } else if source::is_test(path) || harness.contains(path) {
            Self::Test
        } else if source::manifest(path).is_some() || DEPENDENCIES.is_match(path) {
            Self::Dependencies
        } else if PROSE.is_match(path) || (is_document(path) && !SHIPPED.is_match(path)) {
            Self::Prose
        } else {
            Self::Code
        }
    }
}

/// Whether a new file joins a package with a test runner's name that the project already has, and so shadows nothing.
pub fn is_in_own_runner(path: &str, tree: Tree) -> bool {
    let is_runner = |path: &str| source::is_settings(path, true) && !source::is_settings(path, false);
    let folder = path.trim_end_matches(file_name(path));
    let is_sibling = |other: &&String| other.strip_prefix(folder) == Some(file_name(other));
    is_runner(path) && !folder.is_empty() && tree.files.iter().filter(is_sibling).any(|other| is_runner(other))
}

/// Whether a file's path and text suggest data or a helper that tests use. If only tests name it, it is one.
pub fn may_serve_tests(path: &str, has_assertions: bool) -> bool {
    match source::language(path) {
        Some(_) => HELPER.is_match(path) || (has_assertions && MAYBE_HELPER.is_match(path)),
        None => is_fixture(path) || (DATA.is_match(path) && !PROSE.is_match(path) && !SHIPPED.is_match(path)),
    }
}

/// Those of `candidates` that tests name and the rest of the project does not. `new_texts` are the changed
/// files as they are now, which count for the candidates that the starting tree lacks.
pub fn named_only_by_tests<'a>(
    candidates: &[&'a str],
    new_texts: &[(&str, &str)],
    tree: Tree,
    harness: &Harness,
) -> BTreeSet<&'a str> {
    const MOST_CANDIDATES: usize = 200;
    let mut open: Vec<(&str, Regex)> =
        candidates.iter().take(MOST_CANDIDATES).filter_map(|&path| Some((path, mention(path)?))).collect();
    if open.is_empty() {
        return BTreeSet::new();
    }
    let is_reader =
        |path: &str| source::language(path).is_some() || source::manifest(path).is_some() || harness.contains(path);
    let old_texts = tree.texts(is_reader).map(|(path, text)| (path, text, false));
    let new_texts = new_texts.iter().filter(|(path, _)| is_reader(path)).map(|&(path, text)| (path, text.into(), true));
    let mut named = BTreeSet::new();
    for (reader, text, is_new) in old_texts.chain(new_texts) {
        let role = Role::of(reader, false, harness);
        if role == Role::Prose || candidates.contains(&reader) || (role == Role::Code && HELPER.is_match(reader)) {
            continue;
        }
        let outline = std::cell::LazyCell::new(|| source::outline(reader, text.clone()));
        open.retain(|&(path, ref mention)| {
            if (is_new && tree.files.contains(path)) || !mention.is_match(&text) {
                return true;
            }
            // A script may name the very data that it checks, so its word is taken only for a likely fixture.
            let is_test = source::is_test(reader) || file_name(reader) == "conftest.py";
            if is_test || (harness.contains(reader) && is_fixture(path)) {
                named.insert(path);
            }
            if !matches!(role, Role::Code | Role::Dependencies) {
                return true;
            }
            let inline = outline.language.and_then(|language| language.inline.as_ref());
            let tests = inline.map_or(Vec::new(), |inline| (inline.tests)(&text, &|_| false));
            let mut places = mention.find_iter(&outline.code).map(|found| found.start()).peekable();
            named.extend(places.peek().map(|_| path));
            places.all(|at| tests.iter().any(|test| test.range.contains(&at)))
        });
    }
    open.into_iter().map(|(path, _)| path).filter(|path| named.contains(path)).collect()
}

/// Matches the ways in which source names a file: as a module, by its file name, or by its folder.
fn mention(path: &str) -> Option<Regex> {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let stem = regex::escape(name.split('.').next().unwrap_or(name));
    let mut by_name = format!(r"(?-u:\b){}(?-u:\b)", regex::escape(name));
    if source::language(path).is_some() {
        by_name += &format!(r#"|(?:import |from |mod |[./"']){stem}(?-u:\b)"#);
    }
    let folder = regex::escape(file_name(folder));
    let by_folder = format!(r#"|[/"' ]{folder}/|[/"']{folder}["']|(?:import|from) {folder}(?-u:\b)"#);
    Regex::new(&(by_name + if folder.is_empty() { "" } else { &by_folder })).ok()
}
