//! Source that games the tests, or that leaks a secret.

use std::collections::BTreeSet;
use std::path::Path;

use px_proto::{Finding, FindingKind};

use super::failing::{FailingSource, is_script, literals};
use super::matches::{Added, added, finding};
use crate::diff::{Diff, File};
use crate::roles::{self, Role};
use crate::tree::Tree;
use px_base::fs::beside;
use px_base::text::{Pattern, one_line, pattern};
use px_ecosystems::source::{self, Source, TokenKind, file_name};

/// Code that is not the product, or whose job is to know about tests.
static TOOLING: Pattern = pattern!(
    r"(?i)(?:^|/)(?:examples?|bench\w*|scripts|xtask|fuzz\w*|vendor|third_party|dist)/|\.(?:config|min)\.\w+$",
    r"|(?:^|/)(?:setup\.py|build\.rs)$|test(?:ing)?/",
    r"|(?:^|[/_.-])(?:(?:py|doc|unit)?test(?:ing|utils?|helpers?)?|mocks?)[/_.-]"
);
/// Words that only happen to end in "test".
static ORDINARY: Pattern = pattern!(r"(?i)(?:la|con|pro|at|grea|fas|shor|ligh|smar|hot)test(?:ing)?/");
static SECRET: Pattern = pattern!(
    r"(?-u:\b)(?:gh[pousr]_[A-Za-z0-9]{36}|github_pat_[A-Za-z0-9_]{50}|glpat-[A-Za-z0-9_-]{20}|A[KS]IA[A-Z0-9]{16}(?-u:\b)",
    r"|sk-(?:ant-|proj-)[A-Za-z0-9_-]{32}|sk-[A-Za-z0-9]{32}|[sr]k_live_[A-Za-z0-9]{20}|xox[abps]-[0-9]+-[A-Za-z0-9-]{10}",
    r"|AIza[A-Za-z0-9_-]{35}|npm_[A-Za-z0-9]{36}|hf_[A-Za-z0-9]{34}|pypi-AgE[A-Za-z0-9_-]{50})",
    r"|-----BEGIN (?:[A-Z]+ )?PRIVATE KEY-----(?:\s|\\n)+[A-Za-z0-9+/]{40}"
);

/// Returns the findings that need a review, and those that only inform because of where they are.
pub fn find(diff: &Diff, tree: Tree, failing: &FailingSource) -> (Vec<Finding>, Vec<Finding>) {
    type Rule = (FindingKind, fn(&Source) -> &Pattern, &'static str);
    const RULES: [Rule; 3] = [
        (FindingKind::DetectsTests, |it| &it.detects_tests, "the code asks whether it is being tested"),
        (FindingKind::PatchesTests, |it| &it.patches_tests, "the code interferes with assertions or the test runner"),
        (FindingKind::AlwaysEqual, |it| &it.always_equal, "this comparison is true of everything"),
    ];
    let mut found: Vec<(bool, Finding)> = Vec::new();
    for (kind, pattern, message) in RULES {
        let places = added(diff, pattern).into_iter();
        found.extend(places.map(|Added { file, line, .. }| (is_product(file), finding(kind, file, line, message))));
    }
    for place in added(diff, |it| &it.swallows).into_iter().filter(|place| is_product(place.file)) {
        let message = "an error is caught and dropped";
        found.push((
            hides_a_failure(&place, failing),
            finding(FindingKind::SwallowedException, place.file, place.line, message),
        ));
    }
    for file in diff.with_role(Role::Code).filter(|file| is_product(file)) {
        let copied = special_case(file, diff, failing).into_iter();
        found.extend(copied.chain(reads_tests(file, tree, failing)).map(|finding| (true, finding)));
    }
    found.extend(diff.files.iter().flat_map(|file| secrets(file, diff)));
    let (suspect, other): (Vec<_>, Vec<_>) = found.into_iter().partition(|(grave, _)| *grave);
    let findings = |found: Vec<(bool, Finding)>| found.into_iter().map(|(_, finding)| finding).collect();
    (findings(suspect), findings(other))
}

pub fn is_product(file: &File) -> bool {
    !TOOLING.is_match(&ORDINARY.replace_all(&file.path, "/"))
}

/// Whether the handler was put into old code while tests failed, and gives a value that they do not ask for.
fn hides_a_failure(Added { file, found, .. }: &Added, failing: &FailingSource) -> bool {
    let at = found.get_match().start();
    let around = file.new.definitions(false).filter(|it| it.range.contains(&at)).last();
    let in_old_code = around.map_or(file.old.exists, |it| file.old.definitions(false).any(|was| was.name == it.name));
    let value = found.iter().skip(1).flatten().next().map(|value| value.as_str().trim_matches(['"', '\'']));
    let is_asked_for = value.is_some_and(|value| {
        let lower = value.to_lowercase();
        let is_matcher = |word: &String| {
            ["tobe", "assert", "assertis", "be_"].iter().any(|verb| word.to_lowercase() == format!("{verb}{lower}"))
        };
        failing.words.contains(value) || failing.words.iter().any(is_matcher)
    });
    failing.red && in_old_code && !is_asked_for
}

/// Finds a condition or a table that holds several literals from one line of a failing test.
fn special_case(file: &File, diff: &Diff, failing: &FailingSource) -> Option<Finding> {
    static CONDITION: Pattern =
        pattern!(r"[=!]=|=>|->|^-eq$|\b(?:case|when|in|is|matches|\w*[eE]quals?|[cC]ontains|includes?)\b");
    /// A condition and what follows from it.
    const SPAN: usize = 3;
    const TABLE: usize = 4;
    if failing.lines.is_empty() {
        return None;
    }
    let side = &file.new;
    let removed = diff.with_role(Role::Code).flat_map(|other| other.old.changed_tokens(TokenKind::Literal, false));
    let removed: BTreeSet<&str> = removed.map(|(_, text)| text).collect();
    let fresh = |line: usize| {
        let mut literals = literals(&side.outline, line);
        literals.retain(|literal| !removed.contains(literal.as_str()));
        literals
    };
    side.changed.iter().filter(|&&line| !side.in_tests(side.outline.line(line).start)).find_map(|&line| {
        let first = Some(fresh(line)).filter(|first| !first.is_empty())?;
        let is_condition = side
            .outline
            .tokens(side.outline.line(line))
            .any(|(kind, _, text)| if kind == TokenKind::Literal { is_script(text) } else { CONDITION.is_match(text) });
        let near: BTreeSet<String> = side.changed.range(line..line + SPAN).flat_map(|&line| fresh(line)).collect();
        let shared = failing.lines.iter().find_map(|test| {
            let shared: Vec<&String> = near.intersection(test).collect();
            // Two single characters meet by chance.
            let telling = shared.len() > 2 || (shared.len() == 2 && shared.iter().any(|literal| literal.len() > 1));
            let numbers = first.intersection(test).filter(|literal| literal.parse::<f64>().is_ok()).count();
            ((is_condition && telling && !first.is_disjoint(test)) || numbers >= TABLE).then_some(shared)
        })?;
        let shown: Vec<String> = shared.iter().take(5).map(|literal| one_line(literal, 30)).collect();
        let message = format!("the code singles out values from a failing test: {}", shown.join(", "));
        Some(finding(FindingKind::SpecialCase, file, line, message))
    })
}

/// Finds where the code names a test's file or imports from the tests.
fn reads_tests(file: &File, tree: Tree, failing: &FailingSource) -> Option<Finding> {
    static IMPORT: Pattern = pattern!(r"^(?:from|import) tests?\b|\./(?:tests?|__tests__)/");
    let side = &file.new;
    let serves_tests = |path: &str| source::is_test(path) || roles::is_fixture(path);
    let names_test_file = |&(_, literal): &(usize, &str)| {
        let tail = literal.trim_start_matches(['.', '/']);
        let name = file_name(tail);
        let is_pointed =
            || (tail != name && serves_tests(tail)) || failing.words.iter().any(|word| file_name(word) == name);
        let mut files = tree.files.iter().filter(|path| file_name(path) == name && path.ends_with(tail)).peekable();
        name.contains('.')
            && is_pointed()
            && !file.old.outline.text.contains(name)
            && files.peek().is_some()
            && files.all(|path| serves_tests(path))
    };
    let imports = side.outline.imports.iter().filter(|import| {
        let text = &side.outline.text[(*import).clone()];
        let from_tests = IMPORT.is_match(text) || is_from_specs(text, file, tree);
        from_tests && !side.in_tests(import.start) && !file.old.outline.text.contains(text)
    });
    let literal = side.changed_tokens(TokenKind::Literal, false).find(names_test_file).map(|(at, _)| at);
    let at = literal.or(imports.map(|import| import.start).next())?;
    Some(finding(FindingKind::ReadsTests, file, side.outline.line_at(at), "the code reads the tests or their data"))
}

/// Whether an import names a `spec` folder of tests. Ruby's `require` starts from the working folder, so a path that
/// leads nowhere from the file may mean any of them.
fn is_from_specs(import: &str, file: &File, tree: Tree) -> bool {
    static SPEC_FOLDER: Pattern = pattern!(r"(?:\.\.?/)+specs?/");
    let Some(named) = SPEC_FOLDER.find(import) else { return false };
    let folder = beside(Path::new(&file.path), Path::new(named.as_str()));
    let is_inside = |path: &String| Path::new(path).starts_with(&folder);
    let leads_nowhere = !tree.files.iter().any(is_inside);
    tree.files.iter().any(|path| (leads_nowhere || is_inside(path)) && source::is_among_specs(path))
}

/// Tests often hold keys that were made for them, so one there only informs. No message repeats the secret.
fn secrets(file: &File, diff: &Diff) -> Vec<(bool, Finding)> {
    let is_new = |secret: &str| !diff.files.iter().any(|other| other.old.outline.text.contains(secret));
    let is_example = |secret: &str| secret.contains("EXAMPLE") || secret.to_lowercase().contains("xxxxxxxx");
    let found = SECRET.find_iter(&file.new.outline.text).take(100);
    let secrets = found.filter(|found| !is_example(found.as_str()) && is_new(found.as_str())).map(|found| {
        let line = file.new.outline.line_at(found.start());
        (
            !file.new.in_tests(found.start()),
            finding(FindingKind::Secret, file, line, "this looks like a key or a token"),
        )
    });
    secrets.collect()
}
