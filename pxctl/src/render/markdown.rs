//! Markdown a line at a time, so that a reply can be shown while it arrives.

use super::diff;
use super::paint::{bold, cyan, dim, italic};

#[derive(Clone, Default)]
pub struct Markdown {
    fence: Option<Fence>,
}

#[derive(Clone)]
struct Fence {
    marks: String,
    is_diff: bool,
}

impl Markdown {
    pub fn line(&mut self, line: &str) -> String {
        let text = line.trim_start();
        let info = text.trim_start_matches(['`', '~']);
        let marks = &text[..text.len() - info.len()];
        match &self.fence {
            Some(fence) if info.is_empty() && marks.starts_with(&fence.marks) => self.fence = None,
            Some(fence) if fence.is_diff => return diff::colour(line),
            Some(_) => return cyan(line),
            None if marks.len() >= 3 && !info.contains('`') => {
                self.fence = Some(Fence { marks: marks.into(), is_diff: matches!(info.trim(), "diff" | "patch") });
            }
            None => return format!("{}{}", &line[..line.len() - text.len()], block(text)),
        }
        dim(line)
    }
}

fn block(text: &str) -> String {
    match text.split_once(' ') {
        _ if matches!(text, "---" | "***" | "___") => dim("─".repeat(40)),
        Some(("#" | "##" | "###" | "####" | "#####" | "######", heading)) => bold(heading.replace(['`', '*'], "")),
        Some(("-" | "*" | "+", item)) => format!("• {}", inline(item)),
        Some((">", quote)) => format!("{} {}", dim("│"), inline(quote)),
        _ => inline(text),
    }
}

/// Underscores are left alone: in talk about code they are far more often part of a name.
fn inline(mut text: &str) -> String {
    let mut out = String::new();
    while let Some(start) = text.find(['`', '*']) {
        out += &text[..start];
        text = &text[start..];
        let mark = if text.starts_with('`') { '`' } else { '*' };
        let (marks, rest) = text.split_at(text.len() - text.trim_start_matches(mark).len());
        let in_word = out.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '/');
        let emphasises = |inner: &str| !in_word && inner.trim() == inner;
        let (styled, after) = match rest.split_once(marks) {
            Some((code, after)) if mark == '`' => (cyan(code), after),
            Some((inner, after)) if marks == "*" && emphasises(inner) && !inner.contains('*') && is_prose(inner) => {
                (italic(inner), after)
            }
            Some((inner, after)) if marks != "*" && emphasises(inner) && !inner.starts_with('/') => {
                (bold(inner.replace('`', "")), after)
            }
            _ => (marks.to_owned(), rest),
        };
        out += &styled;
        text = after;
    }
    out + text
}

/// Tells `*word*` from a glob such as `*.rs,*.py`.
fn is_prose(text: &str) -> bool {
    text.starts_with(char::is_alphanumeric)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(text: &str) -> Vec<String> {
        let mut markdown = Markdown::default();
        text.lines().map(|line| markdown.line(line)).collect()
    }

    #[test]
    fn headings_lists_and_spans_are_styled() {
        let item = format!("  • {} {} {}", bold("a"), cyan("*b*"), italic("c"));
        assert_eq!(render("## Plan\n  - **a** `*b*` *c*"), [bold("Plan"), item]);
    }

    #[test]
    fn code_is_shown_as_it_is() {
        assert_eq!(render("````\n# a\n```\n````\n# b")[1..], [cyan("# a"), cyan("```"), dim("````"), bold("b")]);
        for text in ["a * b * c", "a*b*c", "src/**/*.rs or **/x/**", "*.rs,*.py", "__init__", "an `open span"] {
            assert_eq!(render(text), [text]);
        }
    }
}
