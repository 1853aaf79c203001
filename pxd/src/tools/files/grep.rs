//! `grep`: matching lines with their anchors, under the name of each file.

use std::collections::BTreeMap;
use std::io::ErrorKind;

use ignore::types::{Types, TypesBuilder};
use regex::{Regex, RegexBuilder};

use super::disk;
use super::document::Document;
use super::lines::Lines;
use super::listing::{Listing, count};
use super::place::{Files, Place};
use super::scope::Scope;
use crate::anchors::{Showing, Version};
use crate::tools::result::ToolResult;
use crate::tools::tool::Grep;
use px_base::secrets::refuse_masks;

const MAX_MATCHES: usize = 100;
const MAX_CONTEXT: usize = 100;
const EXCERPT_BYTES: usize = 300;

pub fn grep(files: &Files, args: &Grep) -> Result<ToolResult, String> {
    refuse_masks(&args.pattern)?;
    let mut search = Search::new(args, files.max_bytes)?;
    let types = file_types(args.file_type.as_deref())?;
    let scope = Scope::new(files, args.path.as_deref(), args.glob.as_deref())?;
    let chosen = scope.chosen().filter(|file| !types.matched(&file.within, false).is_ignore());
    chosen.take_while(|_| !scope.is_late()).for_each(|file| search.look_in(files, &file));
    // The command `grep` writes "or" like this, and answering saves a turn.
    if search.shown == 0 && !args.literal && is_basic_alternation(&args.pattern) && !scope.is_late() {
        let mut result = grep(files, &Grep { pattern: args.pattern.replace(r"\|", "|"), ..args.clone() })?;
        result.text += "\n[px: nothing has a literal |, so \\| was taken as \"or\"]";
        return Ok(result);
    }
    if args.glob.is_some() && scope.chosen().next().is_none() {
        search.notices.push("`glob` matches no file".into());
    }
    search.notices.extend(scope.notice(search.shown > 0));
    Ok(search.finish())
}

/// Whether the pattern is like `one\|two`, and not like `a \|\| b`.
fn is_basic_alternation(pattern: &str) -> bool {
    pattern.contains(r"\|") && pattern.split(r"\|").all(|part| !part.is_empty() && part.trim() == part)
}

/// The files of a language, by ripgrep's name for it.
fn file_types(name: Option<&str>) -> Result<Types, String> {
    let Some(name) = name else { return Ok(Types::empty()) };
    TypesBuilder::new().add_defaults().select(name).build().map_err(|error| format!("{error}; use `glob` instead"))
}

struct Search<'a> {
    args: &'a Grep,
    regex: Regex,
    sections: Vec<String>,
    showings: Vec<Showing>,
    notices: Vec<String>,
    shown: usize,
    bytes_left: usize,
    left_out: usize,
    /// How many files could not be searched, for each reason.
    skipped: BTreeMap<String, usize>,
}

impl<'a> Search<'a> {
    fn new(args: &'a Grep, max_bytes: usize) -> Result<Self, String> {
        let compile = |pattern: &str| {
            let mut builder = RegexBuilder::new(pattern);
            builder.multi_line(true).crlf(true).case_insensitive(args.ignore_case);
            builder.dot_matches_new_line(args.multiline).build()
        };
        let literal = regex::escape(&args.pattern);
        let mut notices = Vec::new();
        // `take(` is far more often meant literally than mistyped, and answering saves a turn.
        let regex = compile(if args.literal { &literal } else { &args.pattern }).or_else(|error| {
            let error = error.to_string();
            let why = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            notices.push(format!("searched as plain text, as it is not a valid regex: {why}"));
            compile(&literal).map_err(|_| format!("bad pattern: {why}"))
        })?;
        Ok(Self {
            args,
            regex,
            sections: Vec::new(),
            showings: Vec::new(),
            notices,
            shown: 0,
            bytes_left: max_bytes,
            left_out: 0,
            skipped: BTreeMap::new(),
        })
    }

    fn look_in(&mut self, files: &Files, file: &Place) {
        let why = match disk::read(file) {
            Ok(bytes) => match Document::decode(files, file, &bytes) {
                Ok(document) => return self.look_through(&file.name, &document.text),
                Err(_) if self.is_in_binary(&bytes) => "with a match in binary data; use bash".into(),
                Err(_) => return,
            },
            Err(error) if error.kind() == ErrorKind::FileTooLarge => {
                format!("over {} MB; use bash", disk::MAX_FILE_BYTES >> 20)
            }
            Err(error) if error.kind() == ErrorKind::PermissionDenied => "that px may not read".into(),
            Err(_) => return,
        };
        *self.skipped.entry(why).or_default() += 1;
    }

    /// A short pattern occurs in most binary files by chance, and that is not worth a word.
    fn is_in_binary(&self, bytes: &[u8]) -> bool {
        self.regex.find(&String::from_utf8_lossy(bytes)).is_some_and(|found| found.len() > 4)
    }

    fn look_through(&mut self, name: &str, text: &str) {
        if !self.regex.is_match(text) {
            return;
        }
        let lines = Lines::new(text);
        let matches = self.matches(&lines);
        if self.args.names_only {
            if !matches.is_empty() && self.has_room() {
                self.sections.push(format!("{name}: {}", count(matches.len(), "line")));
            }
            return;
        }
        let mut listing = Listing::new(&lines);
        let mut next = 0;
        for &index in matches.keys() {
            if !self.has_room() {
                continue;
            }
            let first = index.saturating_sub(self.args.before.min(MAX_CONTEXT)).max(next);
            next = lines.len().min(index + 1 + self.args.after.min(MAX_CONTEXT));
            for (index, line) in (first..next).map(|index| (index, lines.text[index])) {
                let column = matches.get(&index).copied().unwrap_or(0);
                let start = column.saturating_sub(EXCERPT_BYTES / 3).min(line.len().saturating_sub(EXCERPT_BYTES));
                listing.show_excerpt(index, start..start + EXCERPT_BYTES);
                self.bytes_left = self.bytes_left.saturating_sub(line.len().min(EXCERPT_BYTES));
            }
        }
        if next > 0 {
            let (shown, showing) = listing.finish(name, Version::of(text));
            self.sections.push(format!("{name}\n{shown}"));
            self.showings.push(showing);
        }
    }

    /// Each line that matches, with the column at which it does. A pattern that asks to may span lines.
    fn matches(&self, lines: &Lines) -> BTreeMap<usize, usize> {
        let pattern = &self.args.pattern;
        let mut matches = BTreeMap::new();
        if self.args.multiline || pattern.contains('\n') || pattern.contains("\\n") || pattern.contains("(?s") {
            for found in self.regex.find_iter(lines.source).filter(|found| !found.is_empty()) {
                matches.extend((lines.index_at(found.start())..=lines.index_at(found.end() - 1)).map(|line| (line, 0)));
            }
        }
        let each_line = lines.text.iter().enumerate();
        matches.extend(each_line.filter_map(|(index, line)| Some((index, self.regex.find(line)?.start()))));
        matches
    }

    /// Counts one more match, as shown if it fits and as left out if not.
    fn has_room(&mut self) -> bool {
        let fits = self.shown < self.args.limit.unwrap_or(MAX_MATCHES).min(MAX_MATCHES) && self.bytes_left > 0;
        *(if fits { &mut self.shown } else { &mut self.left_out }) += 1;
        fits
    }

    fn finish(mut self) -> ToolResult {
        if self.shown == 0 {
            self.sections.push("no matches".into());
        }
        if self.left_out > 0 {
            self.notices.push(format!("{} more; narrow `pattern`, `path` or `glob`", self.left_out));
        }
        self.notices.extend(self.skipped.iter().map(|(why, files)| format!("skipped {} {why}", count(*files, "file"))));
        self.sections.extend(self.notices.iter().map(|notice| format!("[px: {notice}]")));
        let note = count(self.shown + self.left_out, if self.args.names_only { "file" } else { "line" });
        ToolResult { showings: self.showings, ..ToolResult::ok(self.sections.join("\n"), note) }
    }
}
