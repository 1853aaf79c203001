//! The packages whose tests px's own commands do not run.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{ALL, Ecosystem, Package, language_of};

/// So many of one language's packages are searched for tests. The others are taken to have some.
const MOST_SEARCHED: usize = 32;

/// For each language, whether each of its packages is left out.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LeftOut(BTreeMap<String, BTreeMap<String, bool>>);

impl LeftOut {
    /// `commands` are among those that the packages under `root` suggest.
    pub(super) fn by(commands: &[String], root: Package) -> Self {
        let languages =
            ALL.iter().map(|ecosystem| (ecosystem.language.to_owned(), packages(ecosystem, commands, root)));
        Self(languages.filter(|(_, packages)| packages.values().any(|&is_left_out| is_left_out)).collect())
    }

    /// A file goes by the nearest package of its own language.
    pub fn contains(&self, path: &str) -> bool {
        let Some(packages) = language_of(path).and_then(|language| self.0.get(language)) else { return false };
        let mut above = Path::new(path).ancestors().filter_map(Path::to_str);
        above.find_map(|folder| packages.get(folder)) == Some(&true)
    }

    pub fn folders(&self) -> impl Iterator<Item = &str> {
        self.0.values().flatten().filter(|(_, is_left_out)| **is_left_out).map(|(folder, _)| folder.as_str())
    }
}

fn packages(ecosystem: &Ecosystem, commands: &[String], root: Package) -> BTreeMap<String, bool> {
    let mut found = BTreeMap::new();
    let mut run: Vec<&str> = Vec::new();
    for package in [root].into_iter().chain(root.members(ecosystem.manifests)) {
        if ecosystem.tests_nested_packages && package.lineage().any(|above| run.contains(&above.folder)) {
            continue;
        }
        let is_searched =
            found.len() < MOST_SEARCHED || commands.iter().any(|command| command.contains(package.folder));
        let suggestion = is_searched.then(|| (ecosystem.infer)(package)).flatten();
        let is_left_out = match suggestion.filter(|suggestion| suggestion.fallback.is_none()) {
            Some(suggestion) if commands.contains(&suggestion.command) => {
                run.push(package.folder);
                false
            }
            Some(_) => true,
            // With no tests of its own, those of its callers stand for it. A Go module may not even be compiled.
            None => !is_searched || (!ecosystem.tests_nested_packages && package.has_any(ecosystem.manifests)),
        };
        found.insert(package.folder.to_owned(), is_left_out);
    }
    found
}
