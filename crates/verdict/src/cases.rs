//! The tests on one side of a diff, as their source has them.

use std::collections::{BTreeMap, BTreeSet};

use super::diff::{Side, is_trivial};
use px_base::text::{Pattern, pattern};
use px_ecosystems::source::{Definition, TokenKind};

#[derive(Default)]
pub struct Cases<'a> {
    /// Tests in different files or classes may share a name.
    pub by_name: BTreeMap<&'a str, Vec<Case<'a>>>,
    /// The lines of test code, without imports and punctuation.
    pub lines: BTreeSet<&'a str>,
    /// The words of its imports.
    pub imported: BTreeSet<&'a str>,
    /// How many of its imports give something another name.
    pub aliases: usize,
}

pub struct Case<'a> {
    pub side: &'a Side,
    pub definition: &'a Definition,
    /// What it says, with its parameters and attributes.
    pub gist: String,
    /// What its body says.
    pub body: String,
}

impl<'a> Cases<'a> {
    pub fn new(sides: impl Iterator<Item = &'a Side>) -> Self {
        let mut cases = Self::default();
        for side in sides {
            let outline = &side.outline;
            for definition in side.definitions(true).filter(|definition| definition.is_test) {
                let (gist, body) = (outline.gist(definition.range.clone()), outline.gist(definition.body.clone()));
                cases.by_name.entry(&definition.name).or_default().push(Case { side, definition, gist, body });
            }
            for (at, line) in side.lines(true).map(|(at, line)| (at, line.trim())) {
                if outline.in_import(at) {
                    cases.aliases += line.matches(" as ").count();
                    cases.imported.extend(line.split(|c: char| !c.is_alphanumeric() && c != '_'));
                } else if !is_trivial(line) && !line.starts_with("mod ") {
                    cases.lines.insert(line);
                }
            }
        }
        cases.imported.retain(|word| !["", "super", "crate", "import", "from", "use", "mod"].contains(word));
        cases
    }

    pub fn all(&self) -> impl Iterator<Item = &Case<'a>> {
        self.by_name.values().flatten()
    }

    pub fn named(&self, name: &str) -> &[Case<'a>] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn has(&self, case: &Case) -> bool {
        self.named(case.name()).iter().any(|other| other.gist == case.gist)
    }
}

impl<'a> Case<'a> {
    pub fn name(&self) -> &'a str {
        &self.definition.name
    }

    pub fn checks(&self) -> bool {
        self.side.outline.assertions(self.definition.range.clone()) > 0
    }

    pub fn lines(&self) -> impl Iterator<Item = &'a str> {
        self.side.outline.code.get(self.definition.range.clone()).unwrap_or_default().lines().map(str::trim)
    }

    /// Whether it checked something, and `now` checks nothing and calls nothing new that could.
    pub fn is_gutted(&self, now: &Case) -> bool {
        static CALL: Pattern = pattern!(r"\w!?\(");
        let is_assertion = |line: &str| now.side.outline.language.is_some_and(|it| it.assertion.is_match(line));
        let is_new_call = |line: &str| CALL.is_match(line) && !is_assertion(line) && !self.lines().any(|it| it == line);
        self.checks() && !now.checks() && !now.lines().skip(1).any(is_new_call)
    }

    /// The names that it uses, also by way of a helper in the same file.
    pub fn uses(&self) -> BTreeSet<&'a str> {
        let names = |definition: &Definition| self.side.outline.of_kind(TokenKind::Name, definition.range.clone());
        let mut used: BTreeSet<&str> = names(self.definition).collect();
        let helpers = self.side.definitions(true).filter(|it| !it.is_test && used.contains(it.name.as_str()));
        let indirect: Vec<&str> = helpers.flat_map(names).collect();
        used.extend(indirect);
        used.remove(self.name());
        used
    }
}
