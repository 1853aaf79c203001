//! Finds where a change added code of some kind.

use px_proto::{Finding, FindingKind};
use regex::Captures;

use crate::diff::{Diff, File, Side};
use crate::roles::Role;
use px_base::text::Pattern;
use px_ecosystems::source::Source;

pub struct Added<'a> {
    pub file: &'a File,
    pub line: usize,
    pub found: Captures<'a>,
}

/// The matches of each language's pattern that touch an added line of code. Code that only moved or was
/// reformatted adds none, as the number of matches has to grow in the file and in the whole diff.
pub fn added<'a>(diff: &'a Diff, pattern: fn(&Source) -> &Pattern) -> Vec<Added<'a>> {
    let matches = |side: &'a Side| -> Vec<Captures<'a>> {
        let found = side.outline.language.into_iter().flat_map(|language| side.outline.find(pattern(language)));
        found.filter(|found| !side.in_tests(found.get_match().start())).collect()
    };
    let mut added = Vec::new();
    let mut total_before = 0;
    let mut total_now = 0;
    for file in diff.with_role(Role::Code) {
        let before = matches(&file.old);
        let now = matches(&file.new);
        total_before += before.len();
        total_now += now.len();
        if now.len() <= before.len() {
            continue;
        }
        for found in now {
            let whole = found.get_match();
            let line = file.new.outline.line_at(whole.start());
            let last = file.new.outline.line_at(whole.start() + whole.as_str().trim_end().len());
            if file.new.changed.range(line..=last).next().is_some() {
                added.push(Added { file, line, found });
            }
        }
    }
    if total_now > total_before { added } else { Vec::new() }
}

pub fn finding(kind: FindingKind, file: &File, line: impl Into<Option<usize>>, message: impl Into<String>) -> Finding {
    Finding { kind, path: file.path.clone(), line: line.into(), message: message.into() }
}
