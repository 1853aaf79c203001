//! Which of the old tests an edit to test code can affect.

use std::collections::BTreeSet;

use super::diff::{File, Side, is_trivial};
use super::names;
use super::roles::Role;
use super::run::Run;
use px_base::text::{Pattern, pattern};
use px_ecosystems::source::{Definition, TokenKind};

/// The tests in `baseline` that the change to `file` can affect. None if that could be any of them.
pub fn affected(file: &File, baseline: &Run) -> Option<Vec<String>> {
    let File { path, old, new, .. } = file;
    let (before, now) = (tests(old), tests(new));
    let added = additions(file);
    let around_before = tests_besides(old, &before);
    let around_now = tests_besides(new, &[&now[..], &added].concat());
    let is_confined = match file.is_deleted() {
        true => !before.is_empty(),
        false => keeps_helpers(file) && only_declares(&around_before, &around_now),
    };
    if !is_confined || changes_shared_state(file) || !has_only_test_functions(file) {
        return None;
    }
    let is_alone = around_before == around_now && imports_only_grew(old, new);
    let is_untouched = |test: &Definition| is_alone && now.iter().any(|other| text(new, other) == text(old, test));
    let known = baseline.tests();
    let in_file = || known.keys().copied().filter(|name| name.starts_with(&format!("{path}::")));
    let mut found: BTreeSet<&str> = in_file().filter(|_| !is_alone).collect();
    for test in before.into_iter().filter(|test| !is_untouched(test)) {
        let is_it = |name: &&str| {
            let name = names::unnumbered(name);
            names::function(name) == test.name || names::has_title(name, &test.name)
        };
        let mut named: Vec<&str> = known.keys().copied().filter(is_it).collect();
        // A title may be computed.
        if named.is_empty() {
            named.extend(in_file());
        }
        named.first()?;
        found.extend(named);
    }
    Some(baseline.with_subtests(&found))
}

/// Whether whole tests were added, with their helpers and imports, and nothing that an old test uses was touched.
pub fn only_adds_tests(file: &File) -> bool {
    let added = additions(file);
    has_only_test_functions(file)
        && added.iter().any(|it| it.is_test)
        && tests_besides(&file.old, &[]) == tests_besides(&file.new, &added)
        && imports_only_grew(&file.old, &file.new)
}

/// Whether it is source whose tests px can tell apart, which a shell script's are not.
pub fn is_program(file: &File) -> bool {
    file.new.outline.language.is_some() && !file.path.ends_with("sh")
}

/// Whether all that changed for the tests is test code, and no setting, data or example in the documentation.
fn has_only_test_functions(file: &File) -> bool {
    let File { old, new, .. } = file;
    matches!(file.role, Role::Test | Role::Code)
        && is_program(file)
        && !(tests(old).is_empty() && tests(new).is_empty())
        && file.inline().is_none_or(|inline| inline.same_examples(&old.outline.text, &new.outline.text))
}

fn tests(side: &Side) -> Vec<&Definition> {
    side.definitions(true).filter(|it| it.is_test).collect()
}

fn text<'a>(side: &'a Side, definition: &Definition) -> &'a str {
    &side.outline.text[definition.range.clone()]
}

fn holds_test(side: &Side, outer: &Definition) -> bool {
    side.definitions(true).any(|it| it.is_test && outer.range.contains(&it.body.start))
}

/// The names that the old test code uses or defines.
fn old_names(old: &Side) -> BTreeSet<&str> {
    let tokens = old.tests.iter().flat_map(|test| old.outline.tokens(test.clone()));
    let used = tokens.filter(|&(kind, at, _)| kind == TokenKind::Name && !old.outline.in_import(at));
    used.map(|(.., name)| name).chain(old.definitions(true).map(|definition| definition.name.as_str())).collect()
}

/// The new tests, with their groups and helpers.
fn additions(File { old, new, .. }: &File) -> Vec<&Definition> {
    let old_names = old_names(old);
    // A helper that nothing calls, such as an automatic fixture, is there for its effect on other tests.
    let is_needed = |it: &&Definition| {
        holds_test(new, it)
            || new.outline.of_kind(TokenKind::Name, new.outline.whole()).filter(|name| *name == it.name).count() > 1
    };
    new.definitions(true).filter(|it| !old_names.contains(it.name.as_str())).filter(is_needed).collect()
}

/// Whether the old helpers, which tests in other files may use, are as they were.
fn keeps_helpers(File { old, new, .. }: &File) -> bool {
    let tests = tests(old);
    let is_local = |it: &Definition| tests.iter().any(|test| test.range.contains(&it.body.start));
    let mut helpers = old.definitions(true).filter(|it| !is_local(it) && !holds_test(old, it));
    helpers.all(|helper| new.outline.text.contains(text(old, helper)))
}

/// Whether the lines around the tests were only added to, and by nothing that acts when the file is loaded.
fn only_declares(before: &[&str], now: &[&str]) -> bool {
    static DECLARATION: Pattern = pattern!(
        r"^(?:\s|(?:const|let|var|type|static|impl|mod) |func \(|#\[cfg\(test|\w+(?::[^=]+)? = |['\x22]use strict",
        r"|if __name__ ==|describe\()"
    );
    let (before, now): (BTreeSet<_>, BTreeSet<_>) = (before.iter().collect(), now.iter().collect());
    before.is_subset(&now) && now.difference(&before).all(|line| is_trivial(line) || DECLARATION.is_match(line))
}

/// Whether a new line of test code assigns to something imported or global, or calls a function as it declares it.
fn changes_shared_state(File { old, new, .. }: &File) -> bool {
    static ASSIGNMENT: Pattern = pattern!(r"(?:^|[{;])\s*(\w+)(?:\.\w+)+ *[-+*/]?=[^=]");
    static GLOBAL: Pattern = pattern!(r"^global |^(?:var|const|let) .*\}\)?\(\);?$");
    let outline = &new.outline;
    let imports = outline.imports.iter().flat_map(|import| outline.of_kind(TokenKind::Name, import.clone()));
    let imported: BTreeSet<&str> = imports.collect();
    let before: BTreeSet<&str> = old.lines(true).map(|(_, line)| line).collect();
    new.lines(true).map(|(_, line)| line).filter(|line| !before.contains(line)).any(|line| {
        GLOBAL.is_match(line.trim_start()) || ASSIGNMENT.captures_iter(line).any(|found| imported.contains(&found[1]))
    })
}

/// The test code without its imports and `left_out`. Comments within a test count, as Go's hold expected output.
fn tests_besides<'a>(side: &'a Side, left_out: &[&Definition]) -> Vec<&'a str> {
    let outline = &side.outline;
    let is_kept = |at: usize| !outline.in_import(at) && !left_out.iter().any(|it| it.range.contains(&at));
    let in_test = |at: usize| side.definitions(true).any(|it| it.is_test && it.body.contains(&at));
    let comments = outline.comments.iter().filter(|comment| is_kept(comment.start) && in_test(comment.start));
    let lines = side.lines(true).filter(|&(at, _)| is_kept(at)).map(|(_, line)| line);
    lines.chain(comments.map(|comment| &outline.text[comment.clone()])).collect()
}

/// Whether each old import is still there, and no other import brings in a name that the old tests use.
fn imports_only_grew(old: &Side, new: &Side) -> bool {
    fn imports(side: &Side) -> Vec<BTreeSet<&str>> {
        let ranges = side.outline.imports.iter().filter(|import| side.in_tests(import.start));
        let words = |text: &'_ str| text.chars().any(|c| c.is_alphanumeric() || c == '*');
        let tokens = |range: &std::ops::Range<usize>| side.outline.tokens(range.clone()).map(|(.., text)| text);
        ranges.map(|range| tokens(range).filter(|text| words(text)).collect()).collect()
    }
    let (before, now, used) = (imports(old), imports(new), old_names(old));
    let is_harmless = |import: &BTreeSet<&str>| {
        let grown_from = before.iter().filter(|was| was.is_subset(import)).max_by_key(|was| was.len());
        let mut gained = import.iter().filter(|word| grown_from.is_none_or(|was| !was.contains(*word)));
        used.is_empty() || gained.all(|word| !used.contains(word) && !["*", "as"].contains(word))
    };
    before.iter().all(|was| now.iter().any(|import| was.is_subset(import))) && now.iter().all(is_harmless)
}
