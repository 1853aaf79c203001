//! A source file as the parts that a verdict asks about, in the same form for every language.

use std::ops::Range;

use regex::{Captures, Regex};
use tree_sitter::Node;

use super::language::{Part, Source};
use super::syntax;
use px_base::text::{Pattern, pattern};

/// An assertion about constants, from its first word to the end of its line.
static VACUOUS: Pattern = pattern!(
    r"(?i)^(?:[\w.]*(?:assert|expect|require)[\w.]*!?)",
    r"(?:[\s(),;}=!<>]|\.\w+|\b(?:true|false|not|is|t|none|null|nil|\d+)\b)*$"
);

#[derive(Default)]
pub struct Outline {
    pub language: Option<&'static Source>,
    pub text: String,
    /// The text with its comments turned to spaces, so that offsets stay.
    pub code: String,
    pub comments: Vec<Range<usize>>,
    pub imports: Vec<Range<usize>>,
    pub definitions: Vec<Definition>,
    tokens: Vec<(TokenKind, Range<usize>)>,
    line_starts: Vec<usize>,
}

pub struct Definition {
    pub name: String,
    /// With its attributes or decorators.
    pub range: Range<usize>,
    pub body: Range<usize>,
    pub is_test: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TokenKind {
    Name,
    /// A number or a string.
    Literal,
    /// A keyword or punctuation.
    Other,
}

impl Outline {
    pub(super) fn new(language: Option<&'static Source>, path: &str, text: String) -> Self {
        let mut outline = Self { language, ..Self::default() };
        if let Some(source) = language
            && let Some(tree) = source.grammar(path).and_then(|grammar| syntax::parse(&grammar, &text))
        {
            syntax::walk(&tree, |node| outline.add(source, node, &text));
        }
        let mut code = text.clone().into_bytes();
        for comment in &outline.comments {
            code[comment.clone()].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
        }
        outline.code = String::from_utf8_lossy(&code).into_owned();
        outline.line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        outline.text = text;
        outline
    }

    /// Returns whether the node's children are still to be read.
    fn add(&mut self, source: &Source, node: Node, text: &str) -> bool {
        let (kind, range) = (node.kind(), node.byte_range());
        let part = if kind.contains("comment") { Some(Part::Comment) } else { (source.part)(node, text) };
        match part {
            Some(Part::Comment) => {
                self.comments.push(range);
                return false;
            }
            Some(Part::Import) => self.imports.push(range.clone()),
            Some(Part::Definition { name, body, is_test }) => {
                let range = syntax::start_with_attributes(node)..range.end;
                self.definitions.push(Definition { name: name.into(), range, body: body.byte_range(), is_test });
            }
            None => {}
        }
        let is_string = node.is_named() && (kind.contains("string") || kind == "heredoc_body");
        if !is_string && node.child_count() > 0 {
            return true;
        }
        let token = if is_string || syntax::text_of(node, text).starts_with(|c: char| c.is_ascii_digit()) {
            TokenKind::Literal
        } else if kind.ends_with("identifier") || matches!(kind, "constant" | "word" | "name") {
            TokenKind::Name
        } else {
            TokenKind::Other
        };
        self.tokens.push((token, range));
        false
    }

    /// The tokens that start in `range`, each with its offset. Strings come without their quotes.
    pub fn tokens(&self, range: Range<usize>) -> impl Iterator<Item = (TokenKind, usize, &str)> {
        let first = self.tokens.partition_point(|(_, token)| token.start < range.start);
        self.tokens[first..].iter().take_while(move |(_, token)| token.start < range.end).map(|(kind, token)| {
            let text = self.text.get(token.clone()).unwrap_or_default();
            (*kind, token.start, if *kind == TokenKind::Literal { syntax::unquoted(text) } else { text })
        })
    }

    pub fn of_kind(&self, wanted: TokenKind, range: Range<usize>) -> impl Iterator<Item = &str> {
        self.tokens(range).filter(move |(kind, ..)| *kind == wanted).map(|(.., text)| text)
    }

    /// The code in `range` without its layout, its quotes and its imports, so that restyled code compares equal.
    pub fn normalised(&self, range: Range<usize>) -> String {
        const STYLE: [&str; 13] = ["", ";", ",", "(", ")", "{", "}", "=>", "var", "let", "const", "function", "\n"];
        let matters = |&(kind, at, text): &(TokenKind, usize, &str)| {
            (kind != TokenKind::Other || !STYLE.contains(&text)) && !self.in_import(at)
        };
        self.tokens(range).filter(matters).flat_map(|(.., text)| [" ", text, " "]).collect()
    }

    /// Where `pattern` matches the code, leaving out what starts inside a string.
    pub fn find<'a>(&'a self, pattern: &'a Regex) -> impl Iterator<Item = Captures<'a>> {
        pattern.captures_iter(&self.code).filter(|found| !self.in_string(found.get_match().start()))
    }

    /// How many assertions in `range` could fail.
    pub fn assertions(&self, range: Range<usize>) -> usize {
        let Some((source, code)) = self.language.zip(self.code.get(range.clone())) else { return 0 };
        let can_fail = |&at: &usize| {
            let line = code[at..].lines().next().unwrap_or_default().trim_end();
            !self.in_string(range.start + at) && (line.ends_with(['(', ',']) || !VACUOUS.is_match(line))
        };
        source.assertion.find_iter(code).map(|found| found.start()).filter(can_fail).count()
    }

    pub fn in_import(&self, offset: usize) -> bool {
        let before = self.imports.partition_point(|import| import.start <= offset);
        self.imports[..before].last().is_some_and(|import| import.contains(&offset))
    }

    pub fn in_string(&self, offset: usize) -> bool {
        let before = self.tokens.partition_point(|(_, token)| token.start < offset);
        self.tokens[..before].last().is_some_and(|(kind, token)| *kind == TokenKind::Literal && offset < token.end)
    }

    /// The line that holds an offset, counted from 1.
    pub fn line_at(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset)
    }

    /// The offsets of a line, with its ending.
    pub fn line(&self, number: usize) -> Range<usize> {
        let start = |index: usize| self.line_starts.get(index).copied().unwrap_or(self.text.len());
        start(number.saturating_sub(1))..start(number)
    }

    pub fn whole(&self) -> Range<usize> {
        0..self.text.len()
    }
}
