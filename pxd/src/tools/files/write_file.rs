//! `write_file`: a whole file. One that exists keeps its encoding, line endings and mode.

use std::collections::{HashMap, VecDeque};

use super::encoding::Encoding;
use super::lines::Lines;
use super::listing::count;
use super::place::Files;
use super::{change, disk, pasted};
use crate::tools::call::WriteFile;
use crate::tools::result::ToolResult;

pub fn write_file(files: &Files, args: &WriteFile) -> Result<ToolResult, String> {
    let WriteFile { path, content } = args;
    if path.ends_with('/') {
        return Err(format!("{path} names a folder; write a file in it, and the folder is made"));
    }
    let place = files.to_write(path)?;
    let existed = place.path().exists();
    let old = disk::read(&place).ok().and_then(|bytes| Encoding::decode(&bytes));
    let (before, encoding) = old.unwrap_or((String::new(), Encoding::PLAIN));
    let old_lines = Lines::new(&before);
    pasted::check(content, &place.name, &old_lines)?;

    let has_bom = matches!(encoding, Encoding::Utf8 { bom: true, .. } | Encoding::Utf16 { .. });
    let content = content.strip_prefix('\u{feff}').filter(|_| has_bom).unwrap_or(content);
    let after = with_endings_of(&old_lines, content);
    disk::write(&place, &encoding.encode(&after)?)?;
    let text = format!("{} {}", if existed { "wrote" } else { "created," }, count(Lines::new(&after).len(), "line"));
    Ok(change::outcome(text, &place, existed.then_some(&before), &after))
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
