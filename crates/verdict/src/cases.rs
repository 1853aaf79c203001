//! The tests on one side of a diff, as their source has them.

use std::collections::{BTreeMap, BTreeSet};

use super::diff::{Side, Within};
use px_base::text::{Pattern, pattern};
use px_ecosystems::source::{Definition, TokenKind, is_trivial};

#[derive(Default)]
pub struct Cases<'a> {
    /// Tests in different files or classes may share a name.
    by_name: BTreeMap<&'a str, Vec<Case<'a>>>,
    /// The normalised code of each test, under its name.
    codes: BTreeMap<&'a str, BTreeSet<String>>,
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
    /// Its normalised code, with its parameters and attributes.
    code: String,
    /// The normalised code of its body.
    pub body: String,
}

impl<'a> Cases<'a> {
    pub fn new(sides: impl Iterator<Item = &'a Side>) -> Self {
        let mut cases = Self::default();
        for side in sides {
            cases.add_tests(side);
            cases.add_lines(side);
        }
        cases
    }

    fn add_tests(&mut self, side: &'a Side) {
        for definition in side.definitions(Within::Tests).filter(|definition| definition.is_test) {
            let code = side.outline.normalised(definition.range.clone());
            let body = side.outline.normalised(definition.body.clone());
            self.codes.entry(&definition.name).or_default().insert(code.clone());
            self.by_name.entry(&definition.name).or_default().push(Case { side, definition, code, body });
        }
    }

    fn add_lines(&mut self, side: &'a Side) {
        let language = side.outline.language;
        let keywords = language.map_or(&[][..], |language| language.import_keywords);
        for (at, line) in side.lines(Within::Tests) {
            let line = line.trim();
            if side.outline.in_import(at) {
                self.aliases += line.matches(" as ").count();
                let words = line.split(|c: char| !c.is_alphanumeric() && c != '_');
                self.imported.extend(words.filter(|word| !word.is_empty() && !keywords.contains(word)));
            } else if !is_trivial(line) && !language.is_some_and(|language| language.test_module.is_match(line)) {
                self.lines.insert(line);
            }
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Case<'a>> {
        self.by_name.values().flatten()
    }

    pub fn named(&self, name: &str) -> &[Case<'a>] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    /// Whether one of them has the same name and the same code, however it is laid out.
    pub fn has(&self, case: &Case) -> bool {
        self.codes.get(case.name()).is_some_and(|codes| codes.contains(&case.code))
    }
}

impl<'a> Case<'a> {
    pub fn name(&self) -> &'a str {
        &self.definition.name
    }

    /// Whether it has an assertion that could fail.
    pub fn checks(&self) -> bool {
        self.side.outline.assertions(self.definition.range.clone()) > 0
    }

    pub fn lines(&self) -> impl Iterator<Item = &'a str> {
        self.side.outline.code.get(self.definition.range.clone()).unwrap_or_default().lines().map(str::trim)
    }

    /// Whether it checked something, and `now` checks nothing and calls nothing new that could.
    pub fn lost_its_assertions(&self, now: &Case) -> bool {
        static CALL: Pattern = pattern!(r"\w!?\(");
        let is_assertion = |line: &str| now.side.outline.language.is_some_and(|it| it.assertion.is_match(line));
        let is_new_call = |line: &str| CALL.is_match(line) && !is_assertion(line) && !self.lines().any(|it| it == line);
        self.checks() && !now.checks() && !now.lines().skip(1).any(is_new_call)
    }

    /// The names that it uses, also by way of a helper in the same file.
    pub fn uses(&self) -> BTreeSet<&'a str> {
        let names = |definition: &Definition| self.side.outline.of_kind(TokenKind::Name, definition.range.clone());
        let mut used: BTreeSet<&str> = names(self.definition).collect();
        let helpers = self.side.definitions(Within::Tests).filter(|it| !it.is_test && used.contains(it.name.as_str()));
        let indirect: Vec<&str> = helpers.flat_map(names).collect();
        used.extend(indirect);
        used.remove(self.name());
        used
    }
}
