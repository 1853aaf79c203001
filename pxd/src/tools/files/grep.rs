//! `grep`: matching lines with their anchors, under the name of each file.

use std::io::ErrorKind;
use std::time::Instant;

use regex::{Regex, RegexBuilder};

use super::disk;
use super::encoding::Encoding;
use super::lines::Lines;
use super::listing::{Listing, count};
use super::place::{Files, Place};
use super::walk::{self, Pattern};
use crate::anchors::{Showing, Version};
use crate::tools::call::Grep;
use crate::tools::result::ToolResult;

const MAX_MATCHES: usize = 100;
const EXCERPT_BYTES: usize = 300;

pub fn grep(files: &Files, args: &Grep) -> Result<ToolResult, String> {
    let mut search = Search::new(&args.pattern, files.max_bytes)?;
    let only = args.glob.as_deref().map(Pattern::new).transpose()?;
    let top = walk::top(files, args.path.as_deref())?;
    let deadline = Instant::now() + walk::PATIENCE;
    for file in walk::files_under(files, &top) {
        if Instant::now() >= deadline {
            search.notices.push("the search took too long and stopped; narrow `path`".into());
            break;
        }
        if only.as_ref().is_none_or(|only| only.matches(&top, &file)) {
            search.look_in(&file);
        }
    }
    Ok(search.finish())
}

struct Search {
    regex: Regex,
    sections: Vec<String>,
    sights: Vec<Showing>,
    notices: Vec<String>,
    shown: usize,
    bytes_left: usize,
    left_out: usize,
    too_large: usize,
}

impl Search {
    fn new(pattern: &str, max_bytes: usize) -> Result<Self, String> {
        let compile = |pattern: &str| RegexBuilder::new(pattern).multi_line(true).crlf(true).build();
        let mut notices = Vec::new();
        // `take(` is far more often meant literally than mistyped, and answering saves a turn.
        let regex = compile(pattern).or_else(|error| {
            let error = error.to_string();
            let why = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            notices.push(format!("searched as plain text, as it is not a valid regex: {why}"));
            compile(&regex::escape(pattern)).map_err(|_| format!("bad pattern: {why}"))
        })?;
        Ok(Self {
            regex,
            sections: Vec::new(),
            sights: Vec::new(),
            notices,
            shown: 0,
            bytes_left: max_bytes,
            left_out: 0,
            too_large: 0,
        })
    }

    fn look_in(&mut self, file: &Place) {
        let bytes = disk::read(file)
            .inspect_err(|error| self.too_large += usize::from(error.kind() == ErrorKind::FileTooLarge));
        let Some((text, _)) = bytes.ok().and_then(|bytes| Encoding::decode(&bytes)) else { return };
        if !self.regex.is_match(&text) {
            return;
        }
        let lines = Lines::new(&text);
        let mut listing = Listing::new(&lines);
        let shown_before = self.shown;
        for (index, line) in lines.text.iter().enumerate() {
            let Some(found) = self.regex.find(line) else { continue };
            if self.shown >= MAX_MATCHES || self.bytes_left == 0 {
                self.left_out += 1;
                continue;
            }
            let start = found.start().saturating_sub(EXCERPT_BYTES / 3).min(line.len().saturating_sub(EXCERPT_BYTES));
            listing.show_excerpt(index, start..start + EXCERPT_BYTES);
            self.shown += 1;
            self.bytes_left = self.bytes_left.saturating_sub(line.len().min(EXCERPT_BYTES));
        }
        if self.shown > shown_before {
            let (matches, showing) = listing.finish(&file.name, Version::of(&text));
            self.sections.push(format!("{}\n{matches}", file.name));
            self.sights.push(showing);
        }
    }

    fn finish(mut self) -> ToolResult {
        if self.shown == 0 {
            self.sections.push("no matches".into());
        }
        if self.left_out > 0 {
            self.notices.push(format!("{} more; narrow `pattern`, `path` or `glob`", self.left_out));
        }
        if self.too_large > 0 {
            let limit = disk::MAX_FILE_BYTES >> 20;
            self.notices.push(format!("skipped {} over {limit} MB; use bash", count(self.too_large, "file")));
        }
        self.sections.extend(self.notices.iter().map(|notice| format!("[px: {notice}]")));
        ToolResult {
            sights: self.sights,
            ..ToolResult::ok(self.sections.join("\n"), count(self.shown + self.left_out, "line"))
        }
    }
}
