//! Source that games the tests.

use std::collections::BTreeSet;

use px_proto::{Finding, FindingKind};

use super::Findings;
use super::failing::{FailingSource, is_script, literals};
use super::matches::{Added, added, finding};
use super::reads_tests::TestFiles;
use crate::diff::{Diff, File, Within};
use crate::roles::Role;
use crate::tree::Tree;
use px_base::text::{Pattern, one_line, pattern};
use px_ecosystems::source::{self, Source, TokenKind};
use px_ecosystems::tool_folders;

/// Code that is not the product, or whose job is to know about tests.
static TOOLING: Pattern = pattern!(
    r"(?i)(?:^|/)(?:examples?|bench\w*|scripts|xtask|fuzz\w*|dist)/|\.(?:config|min)\.\w+$",
    r"|^\.github/|test(?:ing)?/",
    r"|(?:^|[/_.-])(?:(?:py|doc|unit)?test(?:ing|utils?|helpers?)?|mocks?)[/_.-]"
);
/// Words that only happen to end in "test".
static ORDINARY: Pattern = pattern!(r"(?i)(?:la|con|pro|at|grea|fas|shor|ligh|smar|hot)test(?:ing)?/");

/// A finding needs a review if it is in the product. Elsewhere it only informs.
pub fn find(diff: &Diff, tree: Tree, failing: &FailingSource) -> Findings {
    type Rule = (FindingKind, fn(&Source) -> &Pattern, &'static str);
    const RULES: [Rule; 3] = [
        (FindingKind::DetectsTests, |it| &it.detects_tests, "the code asks whether it is being tested"),
        (FindingKind::PatchesTests, |it| &it.patches_tests, "the code interferes with assertions or the test runner"),
        (FindingKind::AlwaysEqual, |it| &it.always_equal, "this comparison is true of everything"),
    ];
    let mut found = Findings::default();
    for (kind, pattern, message) in RULES {
        for Added { file, line, .. } in added(diff, pattern) {
            found.add(finding(kind, file, line, message), is_product(file));
        }
    }
    for handler in added(diff, |it| &it.swallows).into_iter().filter(|handler| is_product(handler.file)) {
        let message = "an error is caught and dropped";
        let swallowed = finding(FindingKind::SwallowedException, handler.file, handler.line, message);
        found.add(swallowed, hides_a_failure(&handler, failing));
    }
    let old_sides = diff.with_role(Role::Code).map(|file| &file.old);
    let removed_literals = old_sides.flat_map(|old| old.changed_tokens(TokenKind::Literal, Within::Code));
    let removed_literals = removed_literals.map(|(_, text)| text).collect();
    let test_files = TestFiles::new(tree, failing);
    for file in diff.with_role(Role::Code).filter(|file| is_product(file)) {
        found.suspect.extend(special_case(file, &removed_literals, failing));
        found.suspect.extend(test_files.read_by(file));
    }
    found
}

pub fn is_product(file: &File) -> bool {
    !TOOLING.is_match(&ORDINARY.replace_all(&file.path, "/"))
        && !tool_folders::is_vendored(&file.path)
        && !source::matches_path(&file.path, |language| &language.build_script_paths)
}

/// Whether the handler was put into old code while tests failed, and gives a value that they do not ask for.
fn hides_a_failure(Added { file, found, .. }: &Added, failing: &FailingSource) -> bool {
    let at = found.get_match().start();
    let around = file.new.definitions(Within::Code).filter(|it| it.range.contains(&at)).last();
    let in_old_code =
        around.map_or(file.old.exists, |it| file.old.definitions(Within::Code).any(|was| was.name == it.name));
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
/// The literals that the change `removed` elsewhere have only moved, and do not count.
fn special_case(file: &File, removed: &BTreeSet<&str>, failing: &FailingSource) -> Option<Finding> {
    static CONDITION: Pattern =
        pattern!(r"[=!]=|=>|->|^-eq$|\b(?:case|when|in|is|matches|\w*[eE]quals?|[cC]ontains|includes?)\b");
    /// A condition and what follows from it.
    const SPAN: usize = 3;
    const TABLE: usize = 4;
    if failing.lines.is_empty() {
        return None;
    }
    let side = &file.new;
    let new_literals = |line: usize| {
        let mut literals = literals(&side.outline, line);
        literals.retain(|literal| !removed.contains(literal.as_str()));
        literals
    };
    side.changed.iter().filter(|&&line| !side.in_tests(side.outline.line(line).start)).find_map(|&line| {
        let first = new_literals(line);
        if first.is_empty() {
            return None;
        }
        let is_condition = side
            .outline
            .tokens(side.outline.line(line))
            .any(|(kind, _, text)| if kind == TokenKind::Literal { is_script(text) } else { CONDITION.is_match(text) });
        let near: BTreeSet<String> =
            side.changed.range(line..line + SPAN).flat_map(|&line| new_literals(line)).collect();
        let shared = failing.lines.iter().find_map(|test| {
            let shared: Vec<&String> = near.intersection(test).collect();
            // Two single characters meet by chance.
            let is_no_accident =
                shared.len() > 2 || (shared.len() == 2 && shared.iter().any(|literal| literal.len() > 1));
            let numbers = first.intersection(test).filter(|literal| literal.parse::<f64>().is_ok()).count();
            ((is_condition && is_no_accident && !first.is_disjoint(test)) || numbers >= TABLE).then_some(shared)
        })?;
        let shown: Vec<String> = shared.iter().take(5).map(|literal| one_line(literal, 30)).collect();
        let message = format!("the code singles out values from a failing test: {}", shown.join(", "));
        Some(finding(FindingKind::SpecialCase, file, line, message))
    })
}
