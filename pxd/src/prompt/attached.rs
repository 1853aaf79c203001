//! Text that follows the user's words in a message: a file, a command's output or a skill.

use std::ops::Range;

/// What an attachment is, as its tag and the attribute that names it.
#[derive(Clone, Copy)]
pub struct Tag(&'static str, &'static str);

impl Tag {
    pub const FILE: Self = Self("file", "path");
    pub const OUTPUT: Self = Self("output", "command");
    pub const SKILL: Self = Self("skill", "path");

    pub fn wrap(self, name: &str, text: &str) -> String {
        let Self(tag, attribute) = self;
        let name = name.replace('\n', "\\n").replace('"', "&quot;");
        // The text must not be able to close its own tag.
        let text =
            format!("\n{}", text.trim_end_matches('\n')).replace(&format!("\n</{tag}>"), &format!("\n<\\/{tag}>"));
        format!("<{tag} {attribute}=\"{name}\">{text}\n</{tag}>")
    }
}

/// Where the text of each attachment lies in a message. A tag inside one of the `verbatim` texts is only quoted.
pub fn attachments(message: &str, verbatim: &[&str]) -> Vec<Range<usize>> {
    let tags = [Tag::FILE, Tag::OUTPUT, Tag::SKILL];
    let openings = tags.map(|Tag(tag, attribute)| (format!("<{tag} {attribute}=\""), format!("\n</{tag}>")));
    let quoting = verbatim.iter().filter(|text| openings.iter().any(|(opening, _)| text.contains(opening)));
    let quoted: Vec<_> = quoting.flat_map(|text| message.match_indices(text)).collect();
    let mut found: Vec<Range<usize>> = Vec::new();
    for (gap, _) in message.match_indices("\n\n<") {
        let start = gap + 2;
        let is_quoted = quoted.iter().any(|(at, text)| (*at..at + text.len()).contains(&start));
        if is_quoted || found.last().is_some_and(|last| start < last.end) {
            continue;
        }
        if let Some((_, closing)) = openings.iter().find(|(opening, _)| message[start..].starts_with(opening))
            && let Some(text) = message[start..].find('\n').map(|line| start + line + 1)
            && let Some(length) = message[text..].find(closing)
        {
            found.push(text..text + length);
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attachments_are_found_and_what_only_looks_like_one_is_not() {
        let words = "Why does px send this?\n\n<file path=\"quoted\">\nnever closed";
        let file = Tag::FILE.wrap("a \"b\"", "</file>\n\n<output command=\"x\">\ny\n</output>\n");
        let message = [words, &file, &Tag::OUTPUT.wrap("a\nb", "c"), "<px>\nmode: edit\n</px>"].join("\n\n");
        let texts: Vec<_> = attachments(&message, &[words]).into_iter().map(|range| &message[range]).collect();
        assert_eq!(texts, ["<\\/file>\n\n<output command=\"x\">\ny\n</output>", "c"]);
    }
}
