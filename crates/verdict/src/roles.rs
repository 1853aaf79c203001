//! What a changed file is to the project: code, a test, a setting or prose.

use super::harness::Harness;
use super::tree::Tree;
use px_base::text::{Pattern, pattern};
use px_ecosystems::source::{self, file_name};

pub const RECIPE_FILE: &str = ".px/verify.toml";

static PROSE_NAME: Pattern = pattern!(
    r"(?i)(?:^|/)(?:readme|changelog|changes|history|news|licen[cs]e|copying|authors|contributing|notice)",
    r"(?:[-_][^/.]+)?(?:\.(?:md|rst|txt))?$|^changelog\.d/"
);
/// What a site is made of. Any other file in such a folder may be a module named `doc`, or its data.
static SITE_FILE: Pattern = pattern!(
    r"(?i)^docs?/(?:.*/)?(?:[^/.]+|[^/]*\.(?:md|mdx|rst|adoc|txt|tex|org|texi|inc|[1-9]|html?|s?css|ya?ml|bat|ipynb",
    r"|png|jpe?g|gif|svg|ico|webp|pdf|mp4|woff2?|ttf|dot|puml|drawio))$"
);
static HIDDEN: Pattern = pattern!(r"^\.[^/.]+/|(?:^|/)\.[^/]*$");
static DOCUMENT: Pattern = pattern!(r"\.(?:md|mdx|rst|adoc|txt)$");
static SHIPPED: Pattern = pattern!(r"(?:^|/)(?:src|lib|templates?|prompts?)/");
/// Also those of package managers that px does not know.
static LOCK_FILE: Pattern = pattern!(r"-lock\.(?:json|yaml)$|\.lockb?$");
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
        } else if lists_dependencies(path) {
            Self::Dependencies
        } else if is_about_the_project(path) || (is_document(path) && !SHIPPED.is_match(path)) {
            Self::Prose
        } else {
            Self::Code
        }
    }
}

/// A manifest that is a program, such as `setup.py`, is code unless px can tell its test settings from the rest.
fn lists_dependencies(path: &str) -> bool {
    let is_plain_list = px_ecosystems::declares_dependencies(path) && source::language(path).is_none();
    is_plain_list || source::manifest(path).is_some() || LOCK_FILE.is_match(path)
}

/// Whether a file is a page, a notice or a tool's settings. Source is none of these, in whichever folder it lies.
fn is_about_the_project(path: &str) -> bool {
    if source::language(path).is_some() {
        return source::matches_path(path, |language| &language.site_paths);
    }
    PROSE_NAME.is_match(path) || SITE_FILE.is_match(path) || HIDDEN.is_match(path)
}

/// Whether a new file joins a package with a test runner's name that the project already has, and so shadows nothing.
pub fn is_in_own_runner(path: &str, tree: Tree) -> bool {
    let is_runner = |path: &str| source::is_settings(path, true) && !source::is_settings(path, false);
    let folder = path.trim_end_matches(file_name(path));
    let is_sibling = |other: &str| other.strip_prefix(folder) == Some(file_name(other));
    is_runner(path) && !folder.is_empty() && tree.under(folder).any(|other| is_sibling(other) && is_runner(other))
}

/// Whether a file's path and text suggest data or a helper that tests use. If only tests name it, it is one.
pub fn may_serve_tests(path: &str, has_assertions: bool) -> bool {
    match source::language(path) {
        Some(_) => HELPER.is_match(path) || (has_assertions && MAYBE_HELPER.is_match(path)),
        None => is_fixture(path) || (DATA.is_match(path) && !is_about_the_project(path) && !SHIPPED.is_match(path)),
    }
}

pub fn is_named_like_a_helper(path: &str) -> bool {
    HELPER.is_match(path)
}
