//! Secrets that a change would put in the repository. No message repeats one.

use std::collections::BTreeSet;

use px_base::secrets::{Secrets, credentials};
use px_proto::{Finding, FindingKind};

use super::Findings;
use super::matches::finding;
use crate::diff::Diff;
use crate::tree::Tree;

/// How many places in one file are looked at.
const MOST_PLACES: usize = 100;

/// New tokens and private keys. Tests often hold keys that were made for them, so one there only informs.
pub fn add_by_shape(diff: &Diff, found: &mut Findings) {
    let old_texts = diff.files.iter().map(|file| file.old.outline.text.as_str());
    let old_secrets: BTreeSet<&str> = old_texts.flat_map(|text| credentials(text).map(|place| &text[place])).collect();
    for file in &diff.files {
        let text = &file.new.outline.text;
        for place in credentials(text).take(MOST_PLACES).filter(|place| !old_secrets.contains(&text[place.clone()])) {
            let line = file.new.outline.line_at(place.start);
            let needs_review = !file.new.in_tests(place.start);
            found.add(finding(FindingKind::Secret, file, line, "this looks like a key or a token"), needs_review);
        }
    }
}

/// The values of the user's own secrets. One that the starting tree has already is no secret from the repository.
pub fn by_value(diff: &Diff, tree: Tree, secrets: &Secrets) -> Vec<Finding> {
    let mut found = Vec::new();
    for file in &diff.files {
        let text = &file.new.outline.text;
        for (place, name) in secrets.values_in(text).take(MOST_PLACES) {
            let message = format!("this is the value of the secret {name}: read it when the code runs");
            let line = file.new.outline.line_at(place.start);
            found.push((&text[place], finding(FindingKind::Secret, file, line, message)));
        }
    }
    let mut old_texts = tree.texts(|_| true);
    while !found.is_empty()
        && let Some((_, old)) = old_texts.next()
    {
        found.retain(|(value, _)| !old.contains(value));
    }
    found.into_iter().map(|(_, finding)| finding).collect()
}
