//! Catches what the model puts in an argument by mistake: pieces of its call syntax, and `\n` for a newline.
//!
//! Inside quotes, either is taken to be meant.

use std::borrow::Cow;

use crate::deepseek::has_markup;
use px_base::text::{Pattern, pattern};

const MARKUP: &str = "a piece of tool-call markup slipped into the text, so nothing was done; send the call again \
                      without it. Markup that is meant has to be in quotes";
const ESCAPED_NEWLINES: &str = "the text has a backslash and an `n` where a newline belongs, so nothing was done; \
                                send it with real newlines. If the backslash is meant, include the line's real ending";
/// What is left of the call syntax when a server drops its special tokens.
const PLAIN_TAGS: [&str; 2] = ["parameter", "invoke"];

/// Refuses call markup in `text`, unless the `file` that it goes into has some already.
pub fn refuse_markup(text: &str, file: &str) -> Result<(), String> {
    let has_tag = has_markup(text) && has_markup(&unquoted(text)) && !has_markup(file);
    let ends_in_stray = |name: &&str| {
        let opening = format!("<{name}");
        text.trim_end().ends_with(&format!("</{name}>")) && !text.contains(&opening) && !file.contains(&opening)
    };
    if has_tag || PLAIN_TAGS.iter().any(ends_in_stray) { Err(MARKUP.into()) } else { Ok(()) }
}

/// Refuses new text that has `\n` for each of its newlines. `lines` is that text with the rest of the lines that it
/// goes into, as those may put it in quotes.
pub fn refuse_escaped_newlines(new: &str, lines: &str, file: &str) -> Result<(), String> {
    let is_suspect = !new.contains('\n') && new.contains(r"\n");
    // TeX, for one, is full of them.
    if is_suspect && has_escaped_newline(lines) && !has_escaped_newline(file) {
        return Err(ESCAPED_NEWLINES.into());
    }
    Ok(())
}

/// Refuses a here-document with the same slip, which would leave the file that it is written to empty.
pub fn refuse_escaped_here_document(script: &str) -> Result<(), String> {
    static OPENING: Pattern = pattern!(r#"^[^'"]*<<-? ?['"]?[A-Za-z_]+['"]?[^'"]*\\n"#);
    if !script.contains('\n') && script.contains("<<") && !script.contains("<<<") && OPENING.is_match(script) {
        return Err(ESCAPED_NEWLINES.into());
    }
    Ok(())
}

fn has_escaped_newline(text: &str) -> bool {
    // After one of these it is part of a regular expression, a path or a sentence.
    static ESCAPE: Pattern = pattern!(r"[^\\/\[^| ]\\n");
    ESCAPE.is_match(&unquoted(text))
}

fn unquoted(text: &str) -> Cow<'_, str> {
    static QUOTED: Pattern = pattern!(r#""(\\.|[^"\\\n])*"|'(\\.|[^'\\\n])*'|`[^`\n]*`"#);
    QUOTED.replace_all(text, "_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_is_refused_unless_it_is_quoted_or_the_file_has_some() {
        for slip in ["a\n</｜｜DSML｜｜parameter>", "a</|DSML|", "<｜DSML｜ invoke name=\"a\">\nb", "a\n</parameter>\n"]
        {
            assert!(refuse_markup(slip, "").is_err(), "{slip}");
        }
        for meant in ["TAG = '<｜DSML｜ calls>'", "| DSML | a format |", "<parameter>1</parameter>"] {
            assert!(refuse_markup(meant, "").is_ok(), "{meant}");
        }
        assert!(refuse_markup("</｜DSML｜ calls>", "<｜DSML｜ calls>").is_ok());
        assert!(refuse_markup("2</parameter>", "<parameter>1</parameter>").is_ok());
    }

    #[test]
    fn an_escape_counts_as_a_slip_only_where_a_newline_belongs() {
        let is_refused = |new| refuse_escaped_newlines(new, new, "").is_err();
        for slip in [r"import os\nimport sys", r#"def f():\n    return "a\n"\n"#, r"One line.\n", r#"a = "b"\nc = 1"#] {
            assert!(is_refused(slip), "{slip}");
        }
        for meant in [r#"print("a\nb\n")"#, r"s.replace(/\n/g, ' ')", r"Use \n here.", r"[^\n]+", "a\\nb\n"] {
            assert!(!is_refused(meant), "{meant}");
        }
        assert!(refuse_escaped_newlines(r"a\nb", r#"print("a\nb")"#, "").is_ok());
        assert!(refuse_escaped_newlines(r"b\newline", r"b\newline", "a\\newline\n").is_ok());
    }

    #[test]
    fn a_here_document_on_one_line_is_refused() {
        assert!(refuse_escaped_here_document(r"cat > a <<'EOF'\nb\nEOF").is_err());
        assert!(refuse_escaped_here_document(r"cat <<EOF > a\nb\nEOF").is_err());
        for meant in ["cat <<EOF\na\\n\nEOF", r"printf 'cat <<EOF\na\nEOF\n' > a.sh", r"tr a \\n <<< b"] {
            assert!(refuse_escaped_here_document(meant).is_ok(), "{meant}");
        }
    }
}
