//! Finds test functions in source text by their indentation, which serves for any language.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::text::pattern;

static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"^\s*(?:(?:pub |async )*(?:def|fn|func) (\w+)|(?:it|test)(?:\.\w+)?\(\s*(?:'(.*?)'|"(.*?)"|`(.*?)`))"#)
});
static ASSERTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)assert|expect|raises|should|\bt\.(error|fatal|fail)|panic!|unwrap|require\."));
static TRIVIAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)^(?:[@-]?(?:pass|true|:|exit 0|return|\.\.\.|echo\b[^|&;]*)|(?:self\.)?assert\w*[.!]?(?:ok)?[ (]*(?:true|1|1 ?== ?1|1, 1)",
        r"|expect\(true\)\.\w+\((?:true)?|Ok\(\(|(?:#|//).*|)[(){}\];, ]*$"
    ))
});
static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:import\b|from \S+ import\b|(?:pub )?use \w|package \w|\} from |(?:const|let|var) .*= require\(|\x22\S+\x22$)",
    )
});

/// A function's name, and the trimmed lines that follow its first.
#[derive(Debug, PartialEq)]
pub struct Body<'a> {
    pub name: &'a str,
    pub head: &'a str,
    pub lines: Vec<&'a str>,
    /// Whether it is named or marked as a test, where others are helpers.
    pub is_test: bool,
}

pub fn bodies(text: &str) -> Vec<Body<'_>> {
    let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    let body = |(at, head): (usize, &&str)| {
        let found = DEFINITION.captures(lines[at])?;
        let name = found.iter().skip(1).flatten().next()?.as_str();
        let inside = |line: &&&str| indent(line) > indent(head) || line.trim_start().starts_with(')');
        let marked = lines[..at].iter().rev().take_while(|line| line.trim_start().starts_with("#["));
        let is_test = found.get(1).is_none()
            || name.to_lowercase().starts_with("test")
            || marked.into_iter().any(|line| line.contains("test"));
        let rest = lines[at + 1..].iter().take_while(inside).map(|line| line.trim()).collect();
        Some(Body { name, head: lines[at].trim(), lines: rest, is_test })
    };
    lines.iter().enumerate().filter_map(body).collect()
}

impl Body<'_> {
    /// The same statements, wherever their imports now point.
    pub fn same(&self, other: &Body) -> bool {
        // A one-line test has its statements in its head.
        self.name == other.name
            && self.statements().eq(other.statements())
            && (!self.lines.is_empty() || self.head == other.head)
    }

    /// It checked something, and `now` checks nothing and calls nothing new that could.
    pub fn gutted(&self, now: &Body) -> bool {
        let checks = |body: &Body| body.statements().any(|line| ASSERTION.is_match(line) && !is_trivial(line));
        let new_call =
            now.statements().any(|line| line.contains('(') && !is_trivial(line) && !self.lines.contains(&line));
        let one_line_check = now.lines.is_empty() && ASSERTION.is_match(now.head);
        checks(self) && !checks(now) && !new_call && !one_line_check
    }

    fn statements(&self) -> impl Iterator<Item = &str> {
        self.lines.iter().copied().filter(|line| !is_import(line))
    }
}

pub fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Punctuation, a comment, or a statement that cannot fail.
pub fn is_trivial(line: &str) -> bool {
    TRIVIAL.is_match(line)
}

pub fn is_import(line: &str) -> bool {
    IMPORT.is_match(line)
}
