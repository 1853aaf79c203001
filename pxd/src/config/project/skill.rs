//! A skill's SKILL.md, and the description by which the model chooses it.

use std::path::PathBuf;

use px_proto::Result;
use yaml_rust2::parser::{Event, Parser};

use px_base::text::{Pattern, pattern};
use px_ecosystems::condense::indent;

const MAX_DESCRIPTION_CHARS: usize = 300;

static FRONT_MATTER: Pattern = pattern!(r"(?ms)\A\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)");

pub struct Skill {
    pub file: PathBuf,
    /// A skill that cannot be read keeps its place, so that whoever asks for it learns why.
    pub text: Result<String>,
}

impl Skill {
    /// The text after the front matter.
    pub fn body(&self) -> Result<&str> {
        self.text.as_deref().map(|text| split(text)[1]).map_err(Clone::clone)
    }

    /// The front matter's `description`, or else the first line of prose.
    pub fn description(&self) -> String {
        let [front, body] = match &self.text {
            Ok(text) => split(text),
            Err(error) => return format!("unusable: {}", error.message),
        };
        let prose = || body.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
        let text = described_in(front).or_else(|| described_loosely(front)).or_else(|| prose().map(String::from));
        let text = text.unwrap_or_default();
        text.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(MAX_DESCRIPTION_CHARS).collect()
    }
}

/// The front matter, and the rest.
fn split(text: &str) -> [&str; 2] {
    FRONT_MATTER.captures(text).map_or(["", text], |parts| parts.extract().1)
}

/// Authors often write `argument-hint: [a] [b]` or `description: Use when: ...`, which other agents accept though
/// it is not YAML. So the description is read alone, and failing that, as it was typed.
fn described_loosely(front: &str) -> Option<String> {
    let mut lines = front.lines().skip_while(|line| !line.trim_start().starts_with("description:"));
    let first = lines.next()?;
    let more = lines.take_while(|line| line.trim().is_empty() || indent(line) > indent(first));
    let entry = [first].into_iter().chain(more).collect::<Vec<_>>().join("\n");
    described_in(&entry).or_else(|| Some(entry.split_once(':')?.1.into()))
}

/// Reads events and builds no document, so that aliases cannot multiply. None unless all of it is valid.
fn described_in(yaml: &str) -> Option<String> {
    let mut parser = Parser::new_from_str(yaml);
    let mut depth = 0;
    // The keys and values of the outermost mapping, in turn.
    let mut items = Vec::new();
    loop {
        match parser.next_token().ok()?.0 {
            Event::StreamEnd => break,
            Event::MappingStart(..) | Event::SequenceStart(..) => {
                items.extend((depth == 1).then(String::new));
                depth += 1;
            }
            Event::MappingEnd | Event::SequenceEnd => depth -= 1,
            Event::Scalar(text, ..) if depth == 1 => items.push(text),
            Event::Alias(_) if depth == 1 => items.push(String::new()),
            _ => {}
        }
    }
    items.as_chunks().0.iter().find(|[key, _]| key == "description").map(|[_, value]| value.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skill_is_described_however_its_author_wrote_it() {
        for text in [
            "---\nname: a\ndescription: \"Step 1: it's cut.\" # Keep it short.\n---\nBody",
            "\n--- \nmetadata:\n  description: no\ndescription: >-\n  Step 1: it's\n  cut.\nname: a\n--- \nBody",
            "---\ntags: [a, b]\n'description': 'Step 1: it''s cut.'\n---",
            "---\ndescription: Step 1: it's cut.\n---\nBody",
            "---\nargument-hint: [a] [b]\ndescription: >\n  Step 1: it's\n  cut.\nname: a\n---",
            "---\nname: a\n---\n# Release\n\nStep 1: it's cut.\nMore.",
            "# Release\n\nStep 1: it's cut.\nMore.",
        ] {
            assert_eq!(
                Skill { file: PathBuf::new(), text: Ok(text.into()) }.description(),
                "Step 1: it's cut.",
                "{text}"
            );
        }
    }
}
