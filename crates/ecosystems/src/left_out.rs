//! The packages whose tests px's own commands do not run.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{ALL, Ecosystem, Package, language_of, source};

/// So many of one language's packages are searched for tests. The others are taken to have some.
const MOST_SEARCHED: usize = 32;
/// So many of a nested package's test files are read in search of a test.
const MOST_PARSED: usize = 8;

/// How a package's command treats the packages of its language in the folders below.
#[derive(Clone, Copy)]
pub enum Nested {
    /// It leaves them out.
    Apart,
    /// It tests those that the settings list.
    Listed(Lists),
    /// Beside those, its runner searches for tests. The names of the tests that ran show where it has been.
    Searched(Lists),
}

/// Whether the settings of `top` have its command test `member`.
type Lists = fn(top: Package, member: Package) -> bool;

impl Ecosystem {
    pub(super) fn tests_nested_packages(&self) -> bool {
        !matches!(self.nested, Nested::Apart)
    }
}

/// For each language, whether each of its packages is left out. None if only a run can tell.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LeftOut(BTreeMap<String, Packages>);

type Packages = BTreeMap<String, Option<bool>>;

impl LeftOut {
    /// `commands` are among those that the packages under `root` suggest.
    pub(super) fn by(commands: &[String], root: Package) -> Self {
        let languages =
            ALL.iter().map(|ecosystem| (ecosystem.language.to_owned(), packages(ecosystem, commands, root)));
        Self(languages.filter(|(_, packages)| packages.values().any(|&left_out| left_out != Some(false))).collect())
    }

    /// A file goes by the nearest package of its own language. `tests` are those that the language's commands ran.
    pub fn contains(&self, path: &str, tests: &[&str]) -> bool {
        let Some(packages) = language_of(path).and_then(|language| self.0.get(language)) else { return false };
        let mut above = Path::new(path).ancestors().filter_map(Path::to_str);
        let nearest = above.find_map(|folder| packages.get_key_value(folder));
        nearest.is_some_and(|(folder, left_out)| left_out.unwrap_or_else(|| all_lie_outside(folder, tests)))
    }

    /// Those that are known to be left out before any run.
    pub fn folders(&self) -> impl Iterator<Item = &str> {
        self.0.values().flatten().filter(|(_, left_out)| **left_out == Some(true)).map(|(folder, _)| folder.as_str())
    }
}

/// A test whose name does not start with its file could lie anywhere. A file's path may start where the command did.
fn all_lie_outside(folder: &str, tests: &[&str]) -> bool {
    let shortened = folder.match_indices('/').map(|(at, _)| &folder[at + 1..]);
    let spellings: Vec<&str> = shortened.chain([folder]).collect();
    let is_inside = |file: &str| spellings.iter().any(|folder| Path::new(file).starts_with(folder));
    let is_elsewhere = |file: &str| language_of(file).is_some() && !is_inside(file);
    !tests.is_empty() && tests.iter().all(|test| test.split_once("::").is_some_and(|(file, _)| is_elsewhere(file)))
}

fn packages(ecosystem: &Ecosystem, commands: &[String], root: Package) -> Packages {
    let mut found = Packages::new();
    let mut run: Vec<&str> = Vec::new();
    for package in [root].into_iter().chain(root.members(ecosystem.manifests)) {
        let top = package.lineage().find(|above| run.contains(&above.folder));
        match (top, ecosystem.nested) {
            (Some(top), Nested::Listed(lists) | Nested::Searched(lists)) if lists(top, package) => continue,
            (Some(_), Nested::Searched(_)) => {
                found.extend(defines_tests(ecosystem, package).then(|| (package.folder.to_owned(), None)));
                continue;
            }
            _ => {}
        }
        let searched_so_far = found.values().flatten().count();
        let is_searched =
            searched_so_far < MOST_SEARCHED || commands.iter().any(|command| command.contains(package.folder));
        let suggestion = is_searched.then(|| (ecosystem.infer)(package)).flatten();
        let is_left_out = match suggestion.filter(|suggestion| suggestion.fallback.is_none()) {
            Some(suggestion) if commands.contains(&suggestion.command) => {
                run.push(package.folder);
                false
            }
            Some(_) => true,
            // With no tests of its own, those of its callers stand for it. A Go module may not even be compiled.
            None => !is_searched || (!ecosystem.tests_nested_packages() && package.has_any(ecosystem.manifests)),
        };
        found.insert(package.folder.to_owned(), Some(is_left_out));
    }
    found
}

/// Helpers and fixtures alone do not count, as no runner would name them.
fn defines_tests(ecosystem: &Ecosystem, package: Package) -> bool {
    let files = package.paths().filter(|path| ecosystem.source.grammar(path).is_some() && source::is_test(path));
    let mut outlines = files.take(MOST_PARSED).map(|path| source::outline(path, package.text(path)));
    outlines.any(|outline| outline.definitions.iter().any(|definition| definition.is_test))
}
