//! Tests that share a file with the code: they are cut from the old text and spliced into the new.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::rust;
use crate::base::text::pattern;

pub struct Region {
    /// What pairs it with its counterpart in another version of the file.
    pub key: String,
    pub range: Range<usize>,
}

/// The test code in a source file. `ran` has the function names of the baseline's tests.
pub fn test_code(path: &str, text: &str, ran: &BTreeSet<&str>) -> String {
    let ranges: Vec<Range<usize>> = match path.ends_with(".rs") {
        true => rust::test_items(text).into_iter().map(|item| item.range).collect(),
        false => python_tests(text, ran).into_iter().map(|region| region.range).collect(),
    };
    ranges.into_iter().map(|range| format!("{}\n", &text[range])).collect()
}

/// `new` with the inline tests and doctests of `old`. None when it has those already.
pub fn splice(path: &str, old: &str, new: &str, ran: &BTreeSet<&str>) -> Option<String> {
    let spliced = if path.ends_with(".rs") {
        let text = replace(old, new, rust::doc_examples, fenced);
        let same = test_code(path, old, ran).split_whitespace().eq(test_code(path, new, ran).split_whitespace());
        if same { text } else { swap_rust_items(old, &text) }
    } else {
        let text = replace(old, new, docstrings, prompted);
        replace(old, &text, |text| python_tests(text, ran), |text| text.lines().collect())
    };
    (spliced != new).then_some(spliced)
}

/// Whether the examples in a document, which a doctest runner may read, were changed or taken away.
pub fn examples_changed(old: &str, new: &str) -> bool {
    let lost = |examples: fn(&str) -> Vec<&str>| {
        let now = examples(new);
        examples(old).iter().any(|line| !now.contains(line))
    };
    lost(prompted) || (old.contains("```rust") && lost(fenced))
}

/// Puts each old region in the place of the new one with its key, where their `essence` differs.
fn replace(old: &str, new: &str, regions: impl Fn(&str) -> Vec<Region>, essence: fn(&str) -> Vec<&str>) -> String {
    let mut before = regions(old);
    let (mut text, mut copied) = (String::new(), 0);
    for region in regions(new) {
        let Some(at) = before.iter().position(|old| old.key == region.key) else { continue };
        let was = &old[before.remove(at).range];
        if essence(was) != essence(&new[region.range.clone()]) {
            text.extend([&new[copied..region.range.start], was]);
            copied = region.range.end;
        }
    }
    text + &new[copied..]
}

/// Each item keeps its place and its spacing, as a verify command may also check the formatting.
fn swap_rust_items(old: &str, new: &str) -> String {
    let (mut text, mut before) = (new.to_owned(), rust::test_items(old));
    for item in rust::test_items(new).into_iter().rev() {
        let counterpart = before.iter().rposition(|was| (&was.scope, &was.name) == (&item.scope, &item.name));
        text.replace_range(item.range, counterpart.map_or("", |at| &old[before.remove(at).range]));
    }
    for item in before {
        if let Some(end) = rust::end_of(&text, &item.scope) {
            text.insert_str(end, &old[item.range]);
        }
    }
    text.trim_start().to_owned()
}

/// Top-level functions and classes that hold a test that ran. A name such as `test_connection` is not enough.
fn python_tests(text: &str, ran: &BTreeSet<&str>) -> Vec<Region> {
    static BLOCK: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?m)^(?:@.*\n(?:[ \t)\]].*\n)*)*(?:async def|def|class) (\w+).*\n?(?:[ \t)].*\n?|\r?\n)*")
    });
    static TEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bdef (test\w*)"));
    let holds_test = |block: &str| TEST.captures_iter(block).any(|test| ran.contains(&test[1]));
    let blocks = BLOCK.captures_iter(text).filter(|block| holds_test(&block[0]));
    blocks.map(|block| Region { key: block[1].into(), range: block.get_match().range() }).collect()
}

/// Docstrings that hold an example, by the function or class that they describe.
fn docstrings(text: &str) -> Vec<Region> {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?m)^([ \t]*)(?:async def|def|class) (\w+)|(?s:""".*?"""|'''.*?''')"#));
    let (mut outer, mut inner, mut found) = (String::new(), String::new(), Vec::new());
    for token in TOKEN.captures_iter(text) {
        match token.get(2) {
            Some(name) if token[1].is_empty() => (outer, inner) = (name.as_str().into(), String::new()),
            Some(name) => inner = name.as_str().into(),
            None if token[0].contains(">>>") => {
                found.push(Region { key: format!("{outer}.{inner}"), range: token.get_match().range() });
            }
            None => {}
        }
    }
    found
}

/// The lines of `>>>` examples, with the output that they expect.
fn prompted(text: &str) -> Vec<&str> {
    let mut inside = false;
    let example = |line: &&str| {
        inside = line.contains(">>>") || (inside && !line.is_empty());
        inside
    };
    text.lines().map(str::trim).filter(example).collect()
}

fn fenced(text: &str) -> Vec<&str> {
    let mut inside = false;
    let example = |line: &&str| {
        inside ^= line.contains("```");
        inside
    };
    text.lines().map(str::trim).filter(example).collect()
}
