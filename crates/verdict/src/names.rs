//! Test names, as the runners give them.

use serde::{Deserialize, Serialize};

/// Tests whose failure does not block: whole names, the end of a name after `::`, or patterns with `*`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct KnownFailures(pub Vec<String>);

impl KnownFailures {
    pub fn contains(&self, name: &str) -> bool {
        self.0.iter().any(|entry| {
            let is_tail = |head: &str| SEPARATORS.iter().any(|separator| head.ends_with(separator));
            wildcard(entry, name) || name.strip_suffix(entry.as_str()).is_some_and(is_tail)
        })
    }
}

const SEPARATORS: [&str; 3] = ["::", " > ", " - "];
/// What may stand before a test's own title in its name.
const TITLE_STARTS: [char; 3] = [' ', ':', '#'];

fn wildcard(pattern: &str, name: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name.strip_prefix(head).and_then(|name| name.strip_suffix(tail));
    inner.and_then(|inner| middle.split('*').try_fold(inner, |text, part| Some(text.split_once(part)?.1))).is_some()
}

/// The part of a name that survives a move to another file, module or class. Parameters stay.
pub fn leaf(name: &str) -> &str {
    let path = name.split_once('[').filter(|(path, _)| !path.is_empty()).map_or(name, |(path, _)| path);
    let after = |separator: &str| path.rfind(separator).map(|at| at + separator.len());
    let start = SEPARATORS.iter().filter_map(|separator| after(separator)).max().unwrap_or(0);
    // Dots part modules, but not the words of a sentence that names a JavaScript test.
    let dotted = after(".").filter(|&dot| dot > start && !path[start..].contains(' '));
    &name[dotted.unwrap_or(start)..]
}

/// The name under which a test is defined in its source: no parameters, no subtest.
pub fn function(name: &str) -> &str {
    let leaf = leaf(name);
    leaf.split(['[', '/', '(']).next().filter(|head| !head.is_empty() && !head.contains(' ')).unwrap_or(leaf)
}

/// The name without the number that tells apart tests of one title, as in `adds #2`.
pub fn unnumbered(name: &str) -> &str {
    name.rsplit_once(" #").filter(|(_, number)| number.parse::<u32>().is_ok()).map_or(name, |(title, _)| title)
}

/// Whether a name ends in the title that a test has in its source. Some runners put the titles of groups before it.
pub fn has_title(name: &str, title: &str) -> bool {
    !title.is_empty() && name.strip_suffix(title).is_some_and(|head| head.ends_with(TITLE_STARTS))
}

/// Every title for which [`has_title`] holds.
pub fn titles(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices(TITLE_STARTS).map(|(at, _)| &name[at + 1..]).filter(|title| !title.is_empty())
}

/// What the rows of one table have in common: the name without its parameters or, in a title, its numbers.
pub fn table(name: &str) -> String {
    let leaf = leaf(name);
    let place = &name[..name.len() - leaf.len()];
    match function(name) {
        function if function.len() < leaf.len() => format!("{place}{function}["),
        title if title.contains(' ') => format!("{place}{}", title.replace(|c: char| c.is_ascii_digit(), "")),
        _ => name.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leaf_is_what_a_move_leaves_alone() {
        assert_eq!(leaf("tests/test_a.py::Sums::test_add[a::b-1.5]"), "test_add[a::b-1.5]");
        assert_eq!(leaf("pkg.test_a.Sums.test_add"), "test_add");
        assert_eq!(leaf("a.test.js > sums > adds 1.5 and 2"), "adds 1.5 and 2");
        assert_eq!(function("example.com/calc::TestAdd/negative"), "TestAdd");
    }

    #[test]
    fn known_failures_match_whole_names_tails_and_patterns() {
        let known = KnownFailures(vec!["test_add".into(), "net/*::test_*_live".into()]);
        assert!(known.contains("a.py::test_add") && known.contains("net/a.py::test_get_live"));
        assert!(!known.contains("a.py::test_add_more") && !known.contains("a.py::slow_test_add"));
        assert!(!known.contains("net/a.py::test_get"));
    }
}
