//! Colours the comments, strings, numbers and keywords in a block of code.
//!
//! A highlighter with real grammars would make pxctl much larger, and a wrong colour costs nothing.

use super::diff;
use super::paint::{cyan, dim, green, magenta};

struct Language {
    /// What follows the fence.
    names: &'static str,
    /// What opens and closes each kind of comment. An empty end is the end of the line.
    comments: &'static [(&'static str, &'static str)],
    /// The longer of two that start alike comes first.
    quotes: &'static [&'static str],
    keywords: &'static str,
}

const SLASHES: &[(&str, &str)] = &[("//", ""), ("/*", "*/")];
const HASH: &[(&str, &str)] = &[("#", "")];
const QUOTES: &[&str] = &["\"\"\"", "'''", "\"", "'", "`"];

const LANGUAGES: &[Language] = &[
    Language {
        names: "rust rs",
        comments: SLASHES,
        quotes: &["\""],
        keywords: "as async await break const continue crate dyn else enum false fn for if impl in let loop match mod \
                   move mut pub ref return self Self static struct super trait true type unsafe use where while",
    },
    Language {
        names: "python py python3",
        comments: HASH,
        quotes: QUOTES,
        keywords: "and as assert async await break case class continue def del elif else except False finally for \
                   from global if import in is lambda match None nonlocal not or pass raise return True try while \
                   with yield",
    },
    Language {
        names: "javascript js jsx mjs typescript ts tsx json jsonc",
        comments: SLASHES,
        quotes: QUOTES,
        keywords: "as async await break case catch class const continue default else enum export extends false \
                   finally for from function if implements import in instanceof interface let new null of return \
                   static switch this throw true try type typeof undefined var void while yield",
    },
    Language {
        names: "go golang",
        comments: SLASHES,
        quotes: QUOTES,
        keywords: "break case chan const continue default defer else false for func go if import interface map nil \
                   package range return select struct switch true type var",
    },
    Language {
        names: "c h cpp c++ cc cs csharp java kotlin kt scala swift php dart groovy",
        comments: SLASHES,
        quotes: QUOTES,
        keywords: "auto bool boolean break case catch char class const continue default define do double else enum \
                   extends false final float for fun func function if implements import include int interface let \
                   long namespace new null nullptr override package private protected public return static struct \
                   switch template this throw throws true try typedef using val var void when while",
    },
    Language {
        names: "ruby rb",
        comments: HASH,
        quotes: QUOTES,
        keywords: "begin case class def do else elsif end ensure false if module nil raise require rescue return \
                   self true unless until when while yield",
    },
    Language {
        names: "sh bash zsh shell console make makefile dockerfile",
        comments: HASH,
        quotes: &["\"", "'"],
        keywords: "case do done elif else esac export fi for function if in local return then until while",
    },
    Language { names: "toml yaml yml ini", comments: HASH, quotes: QUOTES, keywords: "false null true" },
    Language {
        names: "sql",
        comments: &[("--", ""), ("/*", "*/")],
        quotes: &["'"],
        keywords: "ALTER AND AS BY CREATE DELETE DROP FROM GROUP HAVING IN INDEX INSERT INTO IS JOIN LEFT LIMIT NOT \
                   NULL ON OR ORDER SELECT SET TABLE UPDATE VALUES WHERE WITH",
    },
    Language { names: "html xml svg css", comments: &[("<!--", "-->"), ("/*", "*/")], quotes: &["\""], keywords: "" },
];

/// The lines of `code`, in colour if the language is known.
pub fn lines(code: &str, name: &str) -> Vec<String> {
    let name = name.to_lowercase();
    let coloured = match LANGUAGES.iter().find(|language| has_word(language.names, &name)) {
        Some(language) => language.colour(code),
        None if matches!(name.as_str(), "diff" | "patch") => diff::colour(code),
        None => code.to_owned(),
    };
    coloured.lines().map(str::to_owned).collect()
}

type Style = fn(String) -> String;

impl Language {
    fn colour(&self, code: &str) -> String {
        let mut out = String::new();
        let mut at = 0;
        while at < code.len() {
            let (length, style) = self.token(&code[at..], code[..at].chars().next_back());
            for line in code[at..at + length].split_inclusive('\n') {
                let text = line.trim_end_matches('\n');
                out += &style(text.into());
                out += &line[text.len()..];
            }
            at += length;
        }
        out
    }

    /// The length and style of the token that `code` starts with.
    fn token(&self, code: &str, before: Option<char>) -> (usize, Style) {
        let line = code.find('\n').unwrap_or(code.len());
        // These marks are also found in `$#`, `a#b`, `https://` and `src/*`.
        let may_comment = before.is_none_or(|c| c.is_whitespace() || ";,({".contains(c));
        if let Some((start, end)) = self.comments.iter().find(|(start, _)| may_comment && code.starts_with(start)) {
            let closed = || code[start.len()..].find(end).map_or(code.len(), |at| start.len() + at + end.len());
            return (if end.is_empty() { line } else { closed() }, dim);
        }
        if let Some(quote) = self.quotes.iter().find(|quote| code.starts_with(**quote)) {
            let spans_lines = quote.len() > 1 || *quote == "`";
            match string_length(if spans_lines { code } else { &code[..line] }, quote) {
                Some(length) => return (length, green),
                None if spans_lines => return (code.len(), green),
                None => {}
            }
        }
        let word = code.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(code.len());
        match &code[..word] {
            "" => (code.ceil_char_boundary(1), std::convert::identity),
            number if number.starts_with(|c: char| c.is_ascii_digit()) => (word, cyan),
            name if before != Some('.') && has_word(self.keywords, name) => (word, magenta),
            _ => (word, std::convert::identity),
        }
    }
}

/// None if the string that `code` starts with is not closed.
fn string_length(code: &str, quote: &str) -> Option<usize> {
    let mut characters = code.char_indices().skip(quote.len());
    while let Some((at, c)) = characters.next() {
        if c == '\\' {
            characters.next();
        } else if code[at..].starts_with(quote) {
            return Some(at + quote.len());
        }
    }
    None
}

fn has_word(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|known| known == word)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::paint::plain;

    #[test]
    fn keywords_strings_numbers_and_comments_have_colours() {
        let expected = format!("{} f({}, {}) {}", magenta("return"), green(r"'a\'#'"), cyan("12"), dim("# if"));
        assert_eq!(lines(r"return f('a\'#', 12) # if", "Python"), [expected]);
    }

    #[test]
    fn a_comment_of_several_lines_is_coloured_on_each() {
        assert_eq!(lines("/* a\nif */ b\n", "c"), [dim("/* a"), dim("if */") + " b"]);
    }

    #[test]
    fn the_code_itself_never_changes() {
        let code = "it's \"漢\\\n\n`open /* $# é -- <!--\n'''x";
        for language in LANGUAGES {
            let name = language.names.split(' ').next().unwrap();
            assert_eq!(plain(&lines(code, name).join("\n")), code);
        }
    }
}
