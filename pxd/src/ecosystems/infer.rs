//! Chooses the verify commands among those that the ecosystems suggest.

use super::package::is_auxiliary;
use super::{ALL, Package, Suggestion};

/// With more packages than this and no command at the root, the user has to say which are meant.
const MOST_PACKAGES: usize = 8;

#[derive(Debug)]
pub struct Inferred {
    pub commands: Vec<String>,
    /// For the user: why these, if there were others to choose from.
    pub choice: Option<String>,
}

/// The tests of the nearest package at or above `start`, or else those of the packages below the root.
pub fn infer(start: Package) -> Option<Inferred> {
    let manifests: Vec<&str> = ALL.iter().flat_map(|ecosystem| ecosystem.manifests).copied().collect();
    let is_package = |package: &Package| package.has_any(&manifests) && !is_auxiliary(package.folder);
    let nearest = start.lineage().filter(|above| above.folder.is_empty() || is_package(above)).find_map(|package| {
        let mut inferred = choose(package)?;
        if !package.folder.is_empty() {
            let note = format!("px runs only the tests of {}, where it was started", package.folder);
            inferred.choice = Some(inferred.choice.map_or(note.clone(), |choice| format!("{note}; {choice}")));
        }
        Some(inferred)
    });
    nearest.or_else(|| every_package(start.at("").members(&manifests)))
}

fn every_package(packages: Vec<Package>) -> Option<Inferred> {
    let mut tested: Vec<&str> = Vec::new();
    let mut commands = Vec::new();
    for package in packages {
        let is_covered = package.lineage().any(|above| tested.contains(&above.folder));
        if let Some(inferred) = (!is_covered && tested.len() <= MOST_PACKAGES).then(|| choose(package)).flatten() {
            tested.push(package.folder);
            commands.extend(inferred.commands);
        }
    }
    let choice = Some(format!("the root has no tests of its own, so px runs those of {}", tested.join(", ")));
    (1..=MOST_PACKAGES).contains(&tested.len()).then_some(Inferred { commands, choice })
}

/// Every language's own command runs. Without any, one fallback does: the first that CI runs, or else the first.
fn choose(package: Package) -> Option<Inferred> {
    let suggestions = ALL.iter().filter_map(|ecosystem| (ecosystem.infer)(package));
    let (mut others, mut chosen): (Vec<Suggestion>, Vec<_>) = suggestions.partition(|it| it.fallback.is_some());
    if chosen.is_empty() && !others.is_empty() {
        let in_ci = others.iter().enumerate().find_map(|(at, it)| Some((at, package.ci_file_with(it.fallback?)?)));
        let mut first = others.remove(in_ci.map_or(0, |(at, _)| at));
        first.reason.extend(in_ci.map(|(_, file)| format!(", and {file} uses it")));
        chosen.push(first);
    }
    let commands: Vec<String> = chosen.iter().map(|it| it.command.clone()).collect();
    let rivals = chosen.iter().filter_map(|it| it.rival.clone());
    let others: Vec<String> = rivals.chain(others.into_iter().map(|it| it.command)).collect();
    let reasons = chosen.iter().map(|it| it.reason.as_str()).collect::<Vec<_>>().join(" and ");
    let choice = (!others.is_empty())
        .then(|| format!("px runs `{}` and not `{}`, as {reasons}", commands.join("` and `"), others.join("` or `")));
    (!commands.is_empty()).then_some(Inferred { commands, choice })
}
