//! The model's Markdown as a list of steps from which the page builds elements. No step can hold HTML or a link.

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde::Serialize;

/// Deeper elements are left out, and their text stays.
const MAX_DEPTH: usize = 16;

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Piece {
    /// Opens the element with this name.
    Open(&'static str),
    /// Opens a numbered list that starts here.
    Count(u64),
    Text(String),
    Close,
}

pub fn pieces(markdown: &str) -> Vec<Piece> {
    let mut pieces = Vec::new();
    // For each tag that is open, what its end adds.
    let mut endings: Vec<Option<Piece>> = Vec::new();
    for (event, range) in Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter() {
        match event {
            Event::Start(_) if endings.len() >= MAX_DEPTH => endings.push(None),
            Event::Start(tag) => {
                let (start, end) = translate(&tag, &markdown[..range.start], &markdown[range]);
                pieces.extend(start);
                endings.push(end);
            }
            Event::End(_) => pieces.extend(endings.pop().flatten()),
            Event::Code(code) => pieces.extend([Piece::Open("code"), text(&code), Piece::Close]),
            Event::Text(words) | Event::Html(words) | Event::InlineHtml(words) => pieces.push(text(&words)),
            Event::SoftBreak | Event::HardBreak => pieces.push(text("\n")),
            Event::Rule => pieces.extend([Piece::Open("hr"), Piece::Close]),
            _ => pieces.push(text(&markdown[range])),
        }
    }
    pieces
}

/// What stands for the start and the end of a tag. `source` is its Markdown, and `before` all that precedes it.
fn translate(tag: &Tag<'_>, before: &str, source: &str) -> (Option<Piece>, Option<Piece>) {
    let name = match tag {
        // Inside a word the stars are arithmetic, as in `2**8 + 2**16`, and underscores are a name, as in `__init__`.
        Tag::Emphasis | Tag::Strong if before.ends_with(ends_an_operand) || source.starts_with("__") => {
            let length = if *tag == Tag::Strong { 2 } else { 1 };
            let mark = source.get(..length).unwrap_or_default();
            return (Some(text(mark)), Some(text(mark)));
        }
        Tag::Link { .. } if source.starts_with('<') => return (None, None),
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
            return (None, Some(text(&format!(" ({dest_url})"))));
        }
        Tag::List(Some(first)) => return (Some(Piece::Count(*first)), Some(Piece::Close)),
        Tag::List(None) => "ul",
        Tag::Item => "li",
        Tag::Paragraph | Tag::HtmlBlock => "p",
        Tag::Heading { .. } => "h3",
        Tag::BlockQuote(_) => "blockquote",
        Tag::CodeBlock(_) => "pre",
        Tag::Emphasis => "em",
        Tag::Strong => "strong",
        Tag::Table(_) => "table",
        Tag::TableHead | Tag::TableRow => "tr",
        Tag::TableCell => "td",
        _ => return (None, None),
    };
    (Some(Piece::Open(name)), Some(Piece::Close))
}

fn ends_an_operand(last: char) -> bool {
    last.is_ascii_alphanumeric() || last == ')' || last == ']'
}

fn text(words: &str) -> Piece {
    Piece::Text(words.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(markdown: &str) -> String {
        let show = |piece| match piece {
            Piece::Open(name) => format!("{name}["),
            Piece::Count(first) => format!("ol{first}["),
            Piece::Text(text) => text,
            Piece::Close => "]".into(),
        };
        pieces(markdown).into_iter().map(show).collect()
    }

    #[test]
    fn structure_becomes_elements() {
        assert_eq!(outline("**Do** `x`\n\n2. a\n\n```sh\nb\n```"), "p[strong[Do] code[x]]ol2[li[a]]pre[b\n]");
    }

    #[test]
    fn arithmetic_names_html_and_links_stay_text() {
        assert_eq!(outline("2**8 + 2**16, a*b*c, __init__"), "p[2**8 + 2**16, a*b*c, __init__]");
        assert_eq!(outline("a <b>c</b> [d](javascript:e) <http://f>"), "p[a <b>c</b> d (javascript:e) http://f]");
    }

    #[test]
    fn deep_nesting_keeps_its_text() {
        let outline = outline(&format!("{} deep", ">".repeat(1000)));
        assert_eq!((outline.matches('[').count(), outline.contains("deep")), (MAX_DEPTH, true));
    }
}
