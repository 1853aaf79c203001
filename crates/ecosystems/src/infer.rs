//! Chooses the verify commands among those that the ecosystems suggest.

use super::languages::tested_through_others;
use super::package::is_auxiliary;
use super::{ALL, Ecosystem, LeftOut, Package, Suggestion};
use px_base::text::{Pattern, pattern};

/// With more packages than this and no command at the root, the user has to say which are meant.
const MOST_PACKAGES: usize = 8;

#[derive(Debug)]
pub struct Inferred {
    pub commands: Vec<String>,
    /// For the user: why these, if there were others to choose from.
    pub choice: Option<String>,
    /// The languages whose tests they run. None if one is a wrapper such as `make test`, which may run them all.
    pub languages: Option<Vec<String>>,
    pub left_out: LeftOut,
}

impl Inferred {
    fn reach(&mut self, language: &str) {
        self.languages.iter_mut().for_each(|languages| languages.push(language.into()));
    }

    fn explain(&mut self, note: String) {
        self.choice = Some(self.choice.take().map_or(note.clone(), |choice| format!("{choice}; {note}")));
    }
}

/// The tests of the nearest package at or above `start`, or else those of the packages below the root.
pub fn infer(start: Package) -> Option<Inferred> {
    let manifests = super::manifests();
    let is_package = |package: &Package| package.has_any(&manifests) && !is_auxiliary(package.folder);
    let nearest = start.lineage().filter(|above| above.folder.is_empty() || is_package(above)).find_map(|package| {
        let mut inferred = choose(package)?;
        add_members(package, &mut inferred);
        if !package.folder.is_empty() {
            inferred.explain(format!("px runs only the tests of {}, where it was started", package.folder));
        }
        Some(inferred)
    });
    let mut inferred = nearest.or_else(|| every_package(start.at("").members(&manifests)))?;
    tested_through_others(start.at("")).for_each(|language| inferred.reach(language));
    if inferred.languages.is_some() {
        inferred.left_out = LeftOut::by(&inferred.commands, start.at(""));
    }
    Some(inferred)
}

/// Adds the packages further down whose tests the commands of `top` do not reach: those in another language, and
/// those that stand apart, as Go's modules do. Bindings and side projects often need tools of their own, so they are only named.
fn add_members(top: Package, inferred: &mut Inferred) {
    static ASIDE: Pattern = pattern!(
        r"(?:^|/)(?:[._][^/]*|bindings?|bench\w*|fuzz\w*|tools|scripts|website|demos?|samples?|editors?)(?:/|$)"
    );
    let suggest =
        |ecosystem: &Ecosystem, package: Package| (ecosystem.infer)(package).filter(|it| it.fallback.is_none());
    let (covered, others): (Vec<&Ecosystem>, Vec<_>) = ALL.iter().partition(|it| suggest(it, top).is_some());
    // Then a wrapper such as `make test` was chosen, which may well run them all.
    if covered.is_empty() {
        return;
    }
    let (mut found, mut left_out) = (Vec::new(), Vec::new());
    for ecosystem in others.into_iter().chain(covered.iter().copied().filter(|it| !it.tests_nested_packages())) {
        let mut tested: Vec<&str> = Vec::new();
        for member in top.members(ecosystem.manifests).into_iter().take(MOST_PACKAGES * 4) {
            let is_reached =
                ecosystem.tests_nested_packages() && member.lineage().any(|above| tested.contains(&above.folder));
            let Some(suggestion) = (!is_reached).then(|| suggest(ecosystem, member)).flatten() else { continue };
            tested.push(member.folder);
            let is_binding =
                covered.iter().any(|other| other.tests_nested_packages() && member.has_any(other.manifests));
            if is_binding || ASIDE.is_match(&member.folder[top.folder.len()..]) || found.len() == MOST_PACKAGES {
                left_out.push(member.folder);
            } else {
                found.push(suggestion.command);
                inferred.reach(ecosystem.language);
            }
        }
    }
    inferred.commands.extend(found);
    if !left_out.is_empty() {
        inferred.explain(format!("px does not run the tests of {}; list them in .px/verify.toml", left_out.join(", ")));
    }
}

fn every_package(packages: Vec<Package>) -> Option<Inferred> {
    let mut tested: Vec<&str> = Vec::new();
    let mut commands = Vec::new();
    let mut languages = Some(Vec::new());
    for package in packages {
        let is_covered = package.lineage().any(|above| tested.contains(&above.folder));
        if let Some(inferred) = (!is_covered && tested.len() <= MOST_PACKAGES).then(|| choose(package)).flatten() {
            tested.push(package.folder);
            commands.extend(inferred.commands);
            languages = languages.zip(inferred.languages).map(|(earlier, own)| [earlier, own].concat());
        }
    }
    let choice = Some(format!("the root has no tests of its own, so px runs those of {}", tested.join(", ")));
    (1..=MOST_PACKAGES).contains(&tested.len()).then_some(Inferred {
        commands,
        choice,
        languages,
        left_out: LeftOut::default(),
    })
}

/// Every language's own command runs. Without any, one fallback does: the first that CI runs, or else the first.
fn choose(package: Package) -> Option<Inferred> {
    let mut others: Vec<Suggestion> = Vec::new();
    let mut chosen = Vec::new();
    let mut languages = Vec::new();
    for ecosystem in ALL {
        match (ecosystem.infer)(package) {
            Some(suggestion) if suggestion.fallback.is_some() => others.push(suggestion),
            Some(suggestion) => {
                chosen.push(suggestion);
                languages.push(ecosystem.language.to_owned());
            }
            None => {}
        }
    }
    let languages = (!chosen.is_empty()).then_some(languages);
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
    (!commands.is_empty()).then_some(Inferred { commands, choice, languages, left_out: LeftOut::default() })
}
