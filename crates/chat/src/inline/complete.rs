//! Completes slash commands and `@path`.

use px_ui::render::clip;
use px_ui::render::paint::{bold, dim};

use super::view::View;
use crate::{mentions_of, slash};

const ROWS: usize = 8;

/// What the word before the cursor may become.
#[derive(Default)]
pub struct Completions {
    /// The length of what each replaces.
    typed: usize,
    /// The text of each, and a few words about it.
    choices: Vec<(String, String)>,
}

impl Completions {
    pub fn of(view: &View) -> Self {
        let before = view.editor.before_cursor();
        let word = before.rsplit(char::is_whitespace).next().unwrap_or_default();
        if let Some(path) = word.strip_prefix('@') {
            // A file ends the word, and a folder goes on.
            let finish = |path: String| if path.trim_end_matches('"').ends_with('/') { path } else { path + " " };
            let paths = mentions_of(&view.session).complete(path).into_iter().map(finish);
            return Self { typed: path.len(), choices: paths.map(|path| (path, String::new())).collect() };
        }
        if word != before || !word.starts_with('/') {
            return Self::default();
        }
        let commands = slash::COMMANDS.iter().map(|&(name, _, purpose)| (name, purpose));
        let skills = view.skills.iter().map(|skill| (skill.name.as_str(), skill.description.as_str()));
        let commands = commands.chain(skills).map(|(name, purpose)| (format!("/{name} "), purpose.to_owned()));
        Self { typed: word.len(), choices: commands.filter(|(name, _)| name.starts_with(word)).collect() }
    }

    /// Adds to the input as much as all the choices have in common.
    pub fn apply(&self, view: &mut View) {
        let common = self.choices.iter().map(|(text, _)| text.as_str()).reduce(common_start);
        if let Some(common) = common.filter(|common| common.len() > self.typed) {
            view.editor.replace_last(self.typed, common);
        }
    }

    pub fn rows(&self, columns: usize) -> Vec<String> {
        let widest = self.choices.iter().take(ROWS).map(|(text, _)| text.len()).max().unwrap_or(0);
        let row = |(text, purpose): &(String, String)| match purpose.as_str() {
            "" => dim(text),
            _ => format!(
                "{} {}",
                bold(format!("{text:widest$}")),
                dim(clip(purpose, columns.saturating_sub(widest + 1).max(1)))
            ),
        };
        let more = self.choices.len().saturating_sub(ROWS);
        let mut rows: Vec<_> = self.choices.iter().take(ROWS).map(row).collect();
        if more > 0 {
            rows.push(dim(format!("and {more} more")));
        }
        rows
    }
}

fn common_start<'a>(one: &'a str, other: &str) -> &'a str {
    let same = one.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
    &one[..one.floor_char_boundary(same)]
}
