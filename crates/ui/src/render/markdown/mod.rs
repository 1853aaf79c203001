//! Markdown for a terminal, while it is still arriving.
//!
//! What has scrolled away cannot be drawn again, so a line is given out only once no later text can change it.

mod document;

use self::document::{Document, Line};

/// A block that never ends is ended here.
const MAX_BLOCK_BYTES: usize = 256 << 10;

pub struct Markdown {
    /// The text from the start of the last top-level block on.
    source: String,
    /// How many of its lines have been given out.
    given: usize,
    has_colour: bool,
}

impl Markdown {
    pub fn new(has_colour: bool) -> Self {
        Self { source: String::new(), given: 0, has_colour }
    }

    pub fn is_empty(&self) -> bool {
        self.source.trim().is_empty()
    }

    /// Takes the next piece of text, and returns the rows that are now final.
    pub fn push(&mut self, text: &str, columns: usize) -> Vec<String> {
        self.source += text;
        if self.source.len() > MAX_BLOCK_BYTES {
            return self.finish(columns);
        }
        if !text.contains('\n') {
            return Vec::new();
        }
        let Some(end) = self.source.rfind('\n') else { return Vec::new() };
        let document = Document::parse(&self.source[..=end], self.has_colour);
        let settled = rows(document.lines.iter().take(document.settled).skip(self.given), columns);
        self.given = self.given.max(document.settled).saturating_sub(document.last_block.line);
        self.source.drain(..document.last_block.offset);
        settled
    }

    /// The rows that are not final yet, as they look now.
    pub fn pending(&self, columns: usize) -> Vec<String> {
        rows(Document::parse(&self.source, self.has_colour).lines.iter().skip(self.given), columns)
    }

    /// Returns the last rows, and starts afresh.
    pub fn finish(&mut self, columns: usize) -> Vec<String> {
        let rows = self.pending(columns);
        *self = Self::new(self.has_colour);
        rows
    }
}

fn rows<'a>(lines: impl Iterator<Item = &'a Line>, columns: usize) -> Vec<String> {
    lines.flat_map(|line| line.rows(columns)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::paint::{bold, cyan, dim, italic, magenta, plain};

    const SAMPLE: &str = "# Plan\n\nTwo steps, as\nfollows:\n\n1. Read it\n   - **all** of it\n\n2. Run\n   ```sh\n   \
        make\n\n   make test\n   ```\n\n> Take care of the cache\n\n| Name | Size |\n|---|--:|\n| 漢 | 1 |\n\n---\n\
        - [x] See [this](https://a.b)\n\n[1]: https://c.d\n\nDone.";

    fn render(text: &str, columns: usize) -> Vec<String> {
        let mut markdown = Markdown::new(true);
        [markdown.push(text, columns), markdown.finish(columns)].concat()
    }

    #[test]
    fn blocks_are_laid_out_and_wrapped_under_their_marks() {
        let expected = "Plan\n\nTwo steps, as\nfollows:\n\n1. Read it\n   • all of it\n\n2. Run\n   ```sh\n   make\n\n   \
            make test\n   ```\n\n│ Take care of the\n│ cache\n\nName  Size\n漢       1\n\n────────────────────\n\
            • [x] See this\n  (https://a.b)\n\n[1]: https://c.d\n\nDone.";
        assert_eq!(plain(&render(SAMPLE, 20).join("\n")), expected);
    }

    #[test]
    fn a_reply_looks_the_same_in_whatever_pieces_it_comes() {
        let characters: Vec<char> = SAMPLE.chars().collect();
        for size in 1..40 {
            let mut markdown = Markdown::new(true);
            let pieces = characters.chunks(size).map(String::from_iter);
            let mut rows: Vec<_> = pieces.flat_map(|piece| markdown.push(&piece, 20)).collect();
            rows.extend(markdown.finish(20));
            assert_eq!(rows, Markdown { source: SAMPLE.into(), ..Markdown::new(true) }.pending(20), "by {size}");
        }
    }

    #[test]
    fn code_is_highlighted_and_given_out_line_by_line() {
        let rows = Markdown::new(true).push("```rust\nfn a() {}\nfn b", 5);
        assert_eq!(rows, [dim("```rust"), magenta("fn") + " a() {}"]);
    }

    #[test]
    fn spans_are_styled_and_code_keeps_its_marks_without_colour() {
        assert_eq!(render("**a** `*b*` *c*", 80), [format!("{} {} {}", bold("a"), cyan("*b*"), italic("c"))]);
        assert_eq!(Markdown::new(false).push("`b`\n\nc\n", 80), ["`b`", ""]);
    }

    #[test]
    fn what_only_looks_like_markup_is_shown_as_it_is() {
        for text in ["a * b * c", "a*b*c", "src/**/*.rs or **/x/**", "*.rs,*.py", "__init__", "an `open", "Vec<T>"] {
            assert_eq!(render(text, 80), [text]);
        }
    }

    #[test]
    fn a_table_that_is_too_wide_becomes_a_list() {
        let rows = render("| Name | Purpose |\n|---|---|\n| a | the first one |\n| b | other |", 16);
        assert_eq!(plain(&rows.join("\n")), "Name: a\nPurpose: the\nfirst one\n\nName: b\nPurpose: other");
    }
}
