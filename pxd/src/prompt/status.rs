//! The project block, which opens Zone B, and Zone C, which carries only what changed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use px_base::hash::sha256;
use px_base::secrets::Secrets;

/// What a session is told once, by section: instructions, memory, style, skills and MCP tools.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Project(BTreeMap<String, String>);

/// Facts that change while a session works, by name.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status(BTreeMap<String, String>);

impl Project {
    pub fn set(&mut self, section: &str, text: &str) {
        if !text.trim().is_empty() {
            self.0.insert(section.into(), text.trim().into());
        }
    }

    pub fn get(&self, section: &str) -> &str {
        self.0.get(section).map_or("", String::as_str)
    }

    pub fn mask(&mut self, secrets: &Secrets) {
        self.0.values_mut().for_each(|text| *text = secrets.mask(text).into());
    }

    pub fn block(&self) -> Option<String> {
        let sections: Vec<_> = self.0.iter().map(|(name, text)| format!("# {name}\n{text}\n")).collect();
        (!sections.is_empty()).then(|| format!("<project>\n{}</project>", sections.join("\n")))
    }

    /// Adds to `status` how `now` differs from this frozen block.
    pub fn report_changes(&self, now: &Self, status: &mut Status) {
        for section in self.0.keys().chain(now.0.keys()) {
            let (frozen, now) = (self.get(section), now.get(section));
            match now.strip_prefix(frozen) {
                Some("") => {}
                Some(added) if added.starts_with('\n') => status.set(&format!("added to {section}"), added.trim()),
                _ => status.set(&format!("{section} is now"), if now.is_empty() { "none" } else { now }),
            }
        }
    }
}

impl Status {
    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.0.insert(name.into(), value.into());
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// What to remember of a status that was sent: enough to tell whether a value has changed.
    pub fn digest(&self) -> Self {
        Self(self.0.iter().map(|(name, value)| (name.clone(), short_hash(value))).collect())
    }

    /// Marks a value in a digest as known to the model by other means.
    pub fn note_told(&mut self, name: &str, value: &str) {
        self.set(name, short_hash(value));
    }

    /// Makes a digest ask for every value again. The names stay, so that one that has gone is still withdrawn.
    pub fn mark_stale(&mut self) {
        self.0.values_mut().for_each(String::clear);
    }

    /// The block that brings the model from the digest `told` to this status, with one-off `notes`.
    pub fn news(&self, told: &Self, notes: &[String]) -> Option<String> {
        let changed = self.0.iter().filter(|(name, value)| told.0.get(*name) != Some(&short_hash(value)));
        let changed = changed.map(|(name, value)| {
            let gap = if value.contains('\n') { '\n' } else { ' ' };
            format!("{name}:{gap}{value}")
        });
        let gone = told.0.keys().filter(|name| !self.0.contains_key(*name));
        let gone = gone.map(|name| format!("{name}: (no longer applies)"));
        let lines: Vec<_> = changed.chain(gone).chain(notes.iter().cloned()).collect();
        (!lines.is_empty()).then(|| format!("<px>\n{}\n</px>", lines.join("\n")))
    }
}

fn short_hash(value: &str) -> String {
    format!("{:.12}", sha256(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(facts: &[(&str, &str)]) -> Status {
        Status(facts.iter().map(|&(name, value)| (name.into(), value.into())).collect())
    }

    #[test]
    fn only_what_changed_is_sent() {
        let told = status(&[("branch", "px/a"), ("goal", "Ship"), ("mode", "plan")]).digest();
        let now = status(&[("branch", "px/a"), ("mode", "edit")]);
        assert_eq!(now.news(&told, &[]).unwrap(), "<px>\nmode: edit\ngoal: (no longer applies)\n</px>");
        assert_eq!(now.news(&now.digest(), &[]), None);
    }

    #[test]
    fn a_new_epoch_is_told_all_again_and_what_has_gone() {
        let mut told = status(&[("goal", "Ship"), ("mode", "edit")]).digest();
        told.mark_stale();
        let news = status(&[("mode", "edit")]).news(&told, &[]).unwrap();
        assert_eq!(news, "<px>\nmode: edit\ngoal: (no longer applies)\n</px>");
    }

    #[test]
    fn an_addition_to_memory_does_not_repeat_the_rest() {
        let project = |memory, language| Project(status(&[("language", language), ("memory", memory)]).0);
        let mut changes = Status::default();
        project("- a", "French").report_changes(&project("- a\n- b", "German"), &mut changes);
        assert_eq!(changes, status(&[("added to memory", "- b"), ("language is now", "German")]));
    }
}
