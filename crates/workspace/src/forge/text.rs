//! Text on its way from a forge, and to one.

use px_base::text::{Pattern, pattern};

static ESCAPE_SEQUENCE: Pattern = pattern!(r"\x1b\[[0-9;?]*[A-Za-z]");
static INVISIBLE: Pattern = pattern!(r"[\p{Cf}\p{Cc}\p{Default_Ignorable_Code_Point}--[\n\t]]");
/// What Markdown does not show: a comment, also one left open, and a link's definition that is used as one.
static HIDDEN: Pattern = pattern!(r"(?s:<!--.*?(?:-->|\z))|(?m:^ {0,3}\[[^\]\n]*\]:[ \t]*(?:#|<>).*$)");
static IMAGE_TEXT: Pattern = pattern!(r"!\[[^\]]*\]");
static TIMESTAMP: Pattern = pattern!(r"(?m)^[0-9]{4}-[0-9-]{5}T[0-9:.]+Z ");
/// A mention, a tag, an image or an entity, in two parts.
static ACTIVE: Pattern = pattern!(r"((?:^|[^A-Za-z0-9])@)([A-Za-z0-9])|(<)([A-Za-z!/?])|(!)(\[)|(&)(#|commat)");
/// Words that close an issue when the request or the commit is merged, and what follows them.
static CLOSING: Pattern =
    pattern!(r"(?i)\b(clos|fix|resolv|implement)((?:e[sd]?|ing|s)?:?\s+(?:[A-Za-z0-9._/-]*#[0-9]|GH-[0-9]|https?://))");

/// What a person who reads `markdown` on the forge sees of it.
pub fn visible(markdown: &str) -> String {
    let shown = INVISIBLE.replace_all(markdown, "");
    let shown = HIDDEN.replace_all(&shown, "");
    IMAGE_TEXT.replace_all(&shown, "![]").trim().into()
}

/// The last `count` lines of a job's log, up to its last error. The steps after that only clean up.
pub fn end_of_log(log: &str, count: usize) -> String {
    let plain = ESCAPE_SEQUENCE.replace_all(log, "");
    let plain = INVISIBLE.replace_all(&plain, "");
    let plain = TIMESTAMP.replace_all(&plain, "");
    let lines: Vec<&str> = plain.trim_end().lines().collect();
    let end = lines.iter().rposition(|line| line.starts_with("##[error]")).map_or(lines.len(), |last| last + 1);
    lines[end.saturating_sub(count)..end].join("\n")
}

/// `text` as it reads, but unable to notify anyone, close an issue, load an image or hide what follows.
/// A space of no width breaks each of those up.
pub fn inert(text: &str) -> String {
    let text = ACTIVE.replace_all(text, "${1}${3}${5}${7}\u{200b}${2}${4}${6}${8}");
    CLOSING
        .replace_all(&text, |found: &regex::Captures| {
            let (first, rest) = found[1].split_at(1);
            format!("{first}\u{200b}{rest}{}", &found[2])
        })
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_reader_cannot_see_is_dropped() {
        let text = "a\u{200b}\u{e0041}\u{fe0f}\r\n<!-- one\n-->b<!\u{2060}-- two --> ![three](x.png)\n[//]: # (four)\nc <!-- five";
        assert_eq!(visible(text), "a\nb ![](x.png)\n\nc");
    }

    #[test]
    fn a_log_ends_at_its_last_error() {
        let lines = ["set up", "\x1b[31mFAILED\x1b[0m test_a", "##[error]exit code 1", "Cleaning up"];
        let log = lines.map(|line| format!("2026-01-01T00:00:00.0000000Z {line}\r\n")).concat();
        assert_eq!(end_of_log(&log, 2), "FAILED test_a\n##[error]exit code 1");
    }

    #[test]
    fn posted_text_reads_the_same_and_does_nothing() {
        let text = "@all, ask @acme/team (Fixes #7) <img src=x> ![a](b) &#64;me <!--";
        let posted = inert(text);
        assert_eq!(posted.replace('\u{200b}', ""), text);
        for active in ["@all", "@acme", "Fixes", "<img", "![", "&#", "<!"] {
            assert!(!posted.contains(active), "{active}");
        }
        assert_eq!(inert("Fix add for me@example.com if a < b, see #7"), "Fix add for me@example.com if a < b, see #7");
    }
}
