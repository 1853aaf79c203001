//! Mutants: small changes to added code that a test should notice. Each language's are in its `mutations.rs`.

use std::collections::BTreeSet;
use std::ops::Range;

use tree_sitter::Node;

use super::language::{Part, Source};
use super::syntax::{self, children, first_child, text_of};
use px_base::text::{Pattern, pattern};

/// Only so many of a file's added lines are looked at.
const MOST_LINES: usize = 2_000;
const LONGEST_OLD_STATEMENT: usize = 12;

/// Calls that log, warn, wait or release something, which read alike in all languages.
static LEFT_OUT: Pattern = pattern!(
    r"(?-u)^(?:await )?[\w.:@>-]*(?i:log(?:ger|ging)?|console|tracing|warnings)(?:\(\))?(?:\.|::|->)",
    r"(?i:trace|debug|info|warn|error|exception|critical|fine|severe|log|print|with)",
    r"|^(?:[\w@]+\.)*_*(?i:warn|deprecat)\w*\(",
    r"|^(?:await )?[\w.:@>-]*(?:\b(?i:sleep)|\.(?i:close|flush|reserve|unlock))\("
);

/// The mutants of the `added` lines, which are counted from 1. They come in the order of the text, at most one a
/// line, and never overlap. Tests, settings, generated files and code that does not parse have none.
pub fn mutants(path: &str, text: &str, added: &BTreeSet<usize>) -> Vec<Mutant> {
    if super::is_test(path) || super::is_settings(path, false) || super::generated_header(text).is_some() {
        return Vec::new();
    }
    let Some(language) = super::language(path) else { return Vec::new() };
    let Some(tree) = language.grammar(path).and_then(|grammar| syntax::parse(&grammar, text)) else {
        return Vec::new();
    };
    let added: BTreeSet<usize> = added.iter().copied().take(MOST_LINES).collect();
    let inline_tests = language.inline.as_ref().map_or(Vec::new(), |inline| (inline.tests)(text, &|_| true));

    let mut found = Vec::new();
    syntax::walk(&tree, |node| {
        if !node.is_named() || node.is_error() || first_added_line(node, &added).is_none() {
            return false;
        }
        let is_test_code = |test: &Range<usize>| test.start <= node.start_byte() && node.end_byte() <= test.end;
        if inline_tests.iter().any(|test| is_test_code(&test.range)) || is_left_out(language, node, text) {
            return false;
        }
        found.extend(mutant_of(language, node, text, &added));
        true
    });
    one_a_line(found)
}

/// The text with these mutants in it, which all come from one call of [`mutants`] on that text.
pub fn mutate(text: &str, mutants: &[Mutant]) -> String {
    let mut mutants: Vec<&Mutant> = mutants.iter().collect();
    mutants.sort_by_key(|mutant| mutant.range.start);
    let mut mutated = text.to_owned();
    for mutant in mutants.into_iter().rev() {
        mutated.replace_range(mutant.range.clone(), &mutant.replacement);
    }
    mutated
}

/// Code that can stand in a mutant's place in this file, and fails the build only if that place is compiled.
pub fn build_error(path: &str) -> Option<&'static str> {
    super::language(path)?.mutations.build_error
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mutant {
    /// Counted from 1.
    pub line: usize,
    /// The bytes to replace.
    pub range: Range<usize>,
    pub replacement: String,
    pub effect: Effect,
}

/// What a mutant does to the program.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    BranchNeverTaken,
    LoopNeverEntered,
    StatementDropped,
    OtherValueReturned,
    OtherValueAssigned,
}

impl Mutant {
    /// What to tell a reviewer if no test notices it.
    pub fn message(&self) -> &'static str {
        match self.effect {
            Effect::BranchNeverTaken => "the tests still pass if this branch is never taken",
            Effect::LoopNeverEntered => "the tests still pass if this loop never runs",
            Effect::StatementDropped => "the tests still pass without this statement",
            Effect::OtherValueReturned => "the tests still pass if this returns something else",
            Effect::OtherValueAssigned => "the tests still pass if this sets another value",
        }
    }
}

/// How to mutate one language.
///
/// Where a compiler checks the code, a replacement keeps the original in a branch that never runs, so that no
/// variable or import becomes unused. The first binding of a name is never dropped: a test that then crashes on the
/// missing name says nothing about its assertions.
pub struct Mutations {
    /// How to break a node of the syntax tree, if it is a statement that a test should miss.
    pub change: for<'a> fn(Node<'a>, &'a str) -> Option<Change<'a>>,
    /// The kinds of node that only hold a list of statements.
    pub blocks: &'static [&'static str],
    /// The start of code that needs no test, such as a message or a check of the platform.
    pub left_out: Pattern,
    /// Functions whose exact result is of no interest, such as a hash or a text for debugging.
    pub left_out_functions: &'static [&'static str],
    /// Code that never compiles. None in a language whose builds leave out no code, as for another platform.
    pub build_error: Option<&'static str>,
}

/// A node, and the text to put in its place.
pub struct Change<'a> {
    node: Node<'a>,
    replacement: String,
    effect: Effect,
}

impl<'a> Change<'a> {
    pub fn new(effect: Effect, node: Node<'a>, replacement: impl Into<String>) -> Self {
        Self { node, replacement: replacement.into(), effect }
    }

    /// The literal keeps its type: `0.0` becomes `1.0`.
    pub fn one_for_zero(effect: Effect, zero: Node<'a>, text: &str) -> Self {
        Self::new(effect, zero, text_of(zero, text).replacen('0', "1", 1))
    }

    /// The condition still runs, for its side effects, and `suffix` then makes it false. A constant has no mutant.
    pub fn falsified(effect: Effect, condition: Node<'a>, text: &str, suffix: &str) -> Option<Self> {
        let source = text_of(condition, text);
        let is_constant = matches!(source, "true" | "false" | "True" | "False" | "0" | "1");
        (!is_constant).then(|| Self::new(effect, condition, format!("({source}) {suffix}")))
    }
}

/// Whether a literal is zero, however it is written.
pub fn is_zero(literal: &str) -> bool {
    literal.trim_end_matches(['f', 'F', 'l', 'L', 'u', 'U', 'd']).parse() == Ok(0.0)
}

fn mutant_of(language: &Source, node: Node, text: &str, added: &BTreeSet<usize>) -> Option<Mutant> {
    if node.has_error() {
        return None;
    }
    let mut change = (language.mutations.change)(node, text)?;
    if change.effect == Effect::BranchNeverTaken {
        let branch = branch_of(node, change.node);
        // A branch that returns may be a short cut to the same result, and then no test could tell that it is never
        // taken. The mutant of its `return` shows as well whether a test takes it.
        if ends_in_mutated_return(language, *branch.first()?, text, added) || is_all_left_out(language, branch, text) {
            return None;
        }
    }
    // A variable is often zero already, and then no test could tell that the statement is gone.
    if change.effect == Effect::StatementDropped
        && let Some(zero) = assigned_zero(node, text)
    {
        change = Change::one_for_zero(Effect::OtherValueAssigned, zero, text);
    }
    let line = first_added_line(change.node, added)?;
    let (first, last) = (change.node.start_position().row + 1, change.node.end_position().row + 1);
    // To break a long, old statement says nothing about one new line inside it.
    if line != first && last - first >= LONGEST_OLD_STATEMENT {
        return None;
    }
    Some(Mutant { line, range: change.node.byte_range(), replacement: change.replacement, effect: change.effect })
}

fn first_added_line(node: Node, added: &BTreeSet<usize>) -> Option<usize> {
    added.range(node.start_position().row + 1..=node.end_position().row + 1).next().copied()
}

fn is_left_out(language: &Source, node: Node, text: &str) -> bool {
    let mutations = language.mutations;
    if mutations.blocks.contains(&node.kind()) {
        return false;
    }
    if let Some(Part::Definition { name, is_test, .. }) = (language.part)(node, text) {
        return is_test || mutations.left_out_functions.contains(&name);
    }
    let source = text_of(node, text);
    LEFT_OUT.is_match(source) || mutations.left_out.is_match(source)
}

/// The literal in a statement such as `count = 0`. Some grammars put a node around the assignment.
fn assigned_zero<'a>(statement: Node<'a>, text: &str) -> Option<Node<'a>> {
    let right = |node: Node<'a>| node.child_by_field_name("right");
    let value = right(statement).or_else(|| right(first_child(statement)?))?;
    let is_assigned = value.prev_sibling().is_some_and(|operator| operator.kind() == "=");
    (is_assigned && is_zero(text_of(value, text))).then_some(value)
}

/// What runs if `condition` holds. Where the grammar does not name that part, the statement's other parts follow it.
fn branch_of<'a>(statement: Node<'a>, condition: Node) -> Vec<Node<'a>> {
    match statement.child_by_field_name("consequence").or(statement.child_by_field_name("body")) {
        Some(branch) => vec![branch],
        None => children(statement).into_iter().filter(|part| *part != condition).collect(),
    }
}

fn ends_in_mutated_return(language: &Source, branch: Node, text: &str, added: &BTreeSet<usize>) -> bool {
    let mut last = branch;
    while language.mutations.blocks.contains(&last.kind()) || last.kind() == "expression_statement" {
        let Some(inner) = children(last).into_iter().rfind(|child| !child.is_extra()) else { return false };
        last = inner;
    }
    let Some(change) = (language.mutations.change)(last, text) else { return false };
    change.effect == Effect::OtherValueReturned && first_added_line(change.node, added).is_some()
}

/// Whether the code does nothing but log or the like.
fn is_all_left_out(language: &Source, mut pending: Vec<Node>, text: &str) -> bool {
    while let Some(node) = pending.pop() {
        if language.mutations.blocks.contains(&node.kind()) {
            pending.extend(children(node));
        } else if !node.is_extra() && !is_left_out(language, node, text) {
            return false;
        }
    }
    true
}

/// Of two mutants that overlap, the inner one stays, as it points at less code. Of two on a line, a condition does.
fn one_a_line(mut mutants: Vec<Mutant>) -> Vec<Mutant> {
    mutants.sort_by_key(|mutant| (mutant.range.start, std::cmp::Reverse(mutant.range.end)));
    let mut kept: Vec<Mutant> = Vec::new();
    for mutant in mutants {
        kept.pop_if(|outer| outer.range.end > mutant.range.start);
        kept.push(mutant);
    }
    kept.sort_by_key(|mutant| (mutant.line, mutant.effect != Effect::BranchNeverTaken));
    kept.dedup_by_key(|mutant| mutant.line);
    kept
}
