//! `write_file`: a whole file. One that exists keeps its encoding, line endings and mode.

use std::collections::{HashMap, VecDeque};
use std::io::ErrorKind;

use super::document::Document;
use super::lines::Lines;
use super::listing::{Listing, MAX_LINE_BYTES, count, joined};
use super::place::Files;
use super::{change, disk, pasted};
use crate::anchors::{Seen, Showing, Version};
use crate::tools::result::ToolResult;
use crate::tools::slips;
use crate::tools::tool::WriteFile;

/// A refusal shows the lines that would be lost if there are no more than this.
const MAX_LOST_LINES: usize = 100;

pub fn write_file(files: &Files, args: &WriteFile, seen: &Seen) -> Result<ToolResult, String> {
    let WriteFile { path, content } = args;
    if path.ends_with('/') {
        return Err(format!("{path} names a folder; write a file in it, and the folder is made"));
    }
    let place = files.to_write(path)?;
    let (old, existed) = match disk::read(&place) {
        Ok(bytes) => (Document::decode(files, &place, &bytes)?, true),
        Err(error) if error.kind() == ErrorKind::NotFound => (Document::empty(), false),
        Err(error) => return Err(format!("cannot write {}: {error}", place.name)),
    };
    let old_lines = Lines::new(&old.text);
    pasted::check(content, &place.name, &old_lines)?;
    slips::refuse_markup(content, &old.text)?;
    slips::refuse_escaped_newlines(content, content, &old.text)?;

    let content = content.strip_prefix('\u{feff}').filter(|_| old.has_bom()).unwrap_or(content);
    let after = with_endings_of(&old_lines, content);
    let new_lines = Lines::new(&after);
    if let Some(refusal) = refuse_to_lose(&place.name, &old_lines, &new_lines, seen) {
        return Ok(refusal);
    }
    old.save(&place, &after)?;
    let text = format!("{} {}", if existed { "wrote" } else { "created," }, count(new_lines.len(), "line"));
    let text = text + &change::syntax_warning(&place.name, &old.text, &after);
    let showings = vec![Showing::written(&place.name, Version::of(&after), new_lines.text.iter().copied())];
    Ok(ToolResult { showings, ..change::outcome(text, &place, existed.then_some(&old.text), &after) })
}

/// Refuses a write that would drop lines which the model has neither read nor written.
fn refuse_to_lose(name: &str, old: &Lines, new: &Lines, seen: &Seen) -> Option<ToolResult> {
    let mut kept: HashMap<&str, usize> = HashMap::new();
    new.text.iter().for_each(|line| *kept.entry(line.trim()).or_default() += 1);
    let known = seen.known(name, &old.text, MAX_LINE_BYTES);
    let lost = (0..old.len()).filter(|&index| {
        let line = old.text[index].trim();
        let is_kept = kept.get_mut(line).filter(|left| **left > 0).map(|left| *left -= 1).is_some();
        !(is_kept || known[index] || line.is_empty())
    });
    let lost: Vec<usize> = lost.collect();
    let why = format!(
        "nothing was written: it would drop {} of {name} that you have not read, from line {}",
        count(lost.len(), "line"),
        lost.first()? + 1
    );
    if lost.len() > MAX_LOST_LINES || lost.iter().any(|&index| old.text[index].len() > MAX_LINE_BYTES) {
        return Some(ToolResult::error(format!(
            "{why}. Edit the file instead, or `rm` it first if all of it should go"
        )));
    }
    let mut listing = Listing::new(old);
    for range in joined(lost.iter().map(|&index| index..index + 1).collect()) {
        listing.show(range);
    }
    let (shown, showing) = listing.finish(name, Version::of(old.source));
    let text = format!("{why}. Edit the file instead, or write it again now that you have seen them:\n{shown}");
    Some(ToolResult { showings: vec![showing], ..ToolResult::error(text) })
}

/// A line that was there keeps its ending, and a new one takes that of the line above. Content that
/// spells out a CR is taken at its word.
fn with_endings_of(old: &Lines, content: &str) -> String {
    if content.contains('\r') || !old.source.contains('\r') {
        return content.into();
    }
    let mut endings: HashMap<&str, VecDeque<&str>> = HashMap::new();
    for (index, line) in old.text.iter().enumerate() {
        endings.entry(line).or_default().push_back(old.ending_near(index));
    }
    let (mut text, mut ending) = (String::new(), old.ending_near(0));
    for line in content.split_inclusive('\n') {
        match line.strip_suffix('\n') {
            Some(line) => {
                ending = endings.get_mut(line).and_then(VecDeque::pop_front).unwrap_or(ending);
                text.extend([line, ending]);
            }
            None => text.push_str(line),
        }
    }
    text
}
