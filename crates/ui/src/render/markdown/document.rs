//! Turns Markdown into styled lines, which are fitted to the screen only when they are shown.

use std::ops::Range;

use pulldown_cmark::{Alignment, CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::render::paint::{self, bold, cyan, dim, italic};
use crate::render::{Table, highlight, wrap};

const RULE_COLUMNS: usize = 40;
/// However deep the nesting, the text keeps this much room.
const MIN_COLUMNS: usize = 10;

#[derive(Default)]
pub struct Document {
    pub lines: Vec<Line>,
    /// How many lines would stay the same if more lines of text followed.
    pub settled: usize,
    pub last_block: Position,
}

/// Where a top-level block starts, in the text and in the lines.
#[derive(Default)]
pub struct Position {
    pub offset: usize,
    pub line: usize,
}

pub struct Line {
    /// The bullets and bars before its first row.
    marks: String,
    /// What stands before its other rows.
    margin: String,
    content: Content,
}

enum Content {
    Prose(String),
    /// Code is left for the terminal to wrap, so that it can be copied.
    Code(String),
    Rule,
    /// The first row has the headings.
    Table(Vec<Alignment>, Vec<Vec<String>>),
}

struct Builder<'a> {
    source: &'a str,
    has_colour: bool,
    document: Document,
    /// The tags that are open, outermost first, each with what follows its text.
    open: Vec<(Tag<'a>, String)>,
    /// One for each quote and list item that is open: its mark, until that is used, and its margin.
    margins: Vec<(Option<String>, String)>,
    /// The line, cell or block of code so far.
    text: String,
    cells: Vec<Vec<String>>,
    /// Where the last top-level block ended.
    end: usize,
}

impl Document {
    pub fn parse(source: &str, has_colour: bool) -> Self {
        let mut builder = Builder {
            source,
            has_colour,
            document: Self::default(),
            open: Vec::new(),
            margins: Vec::new(),
            text: String::new(),
            cells: Vec::new(),
            end: 0,
        };
        for (event, range) in Parser::new_ext(source, Options::ENABLE_TABLES).into_offset_iter() {
            builder.take(event, range);
        }
        builder.keep_skipped(source.len());
        builder.document
    }
}

impl<'a> Builder<'a> {
    fn take(&mut self, event: Event<'a>, range: Range<usize>) {
        match event {
            Event::Start(tag) => self.start(tag, range),
            Event::End(tag) => self.end(tag),
            Event::Rule => {
                self.start_block(range);
                self.add(Content::Rule);
            }
            Event::Text(text) if matches!(self.open.last(), Some((Tag::CodeBlock(_), _))) => self.text += &text,
            Event::Text(text) | Event::InlineHtml(text) => self.say(&text),
            Event::Code(code) if self.has_colour => self.say(&cyan(code)),
            Event::Code(code) => self.say(&format!("`{code}`")),
            Event::Html(line) => {
                self.say(line.trim_end());
                self.end_line();
            }
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            _ => {}
        }
    }

    fn start(&mut self, mut tag: Tag<'a>, range: Range<usize>) {
        let written = &self.source[range.clone()];
        let mut after = String::new();
        match &tag {
            Tag::Emphasis | Tag::Strong if !is_emphasis(&self.source[..range.start], written) => {
                after = written[..if tag == Tag::Strong { 2 } else { 1 }].into();
                self.say(&after);
                // Any tag without a style of its own would do.
                tag = Tag::Subscript;
            }
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } if !written.starts_with('<') => {
                if !written.starts_with(&format!("[{dest_url}]")) {
                    after = format!(" ({dest_url})");
                }
            }
            Tag::Emphasis | Tag::Strong | Tag::Link { .. } | Tag::TableCell => {}
            Tag::TableHead | Tag::TableRow => self.cells.push(Vec::new()),
            _ => self.start_block(range),
        }
        match tag {
            Tag::BlockQuote(_) => self.margins.push((None, dim("│") + " ")),
            Tag::Item => {
                let mark = self.next_mark();
                let margin = " ".repeat(paint::width(&mark));
                self.margins.push((Some(mark), margin));
            }
            _ => {}
        }
        self.open.push((tag, after));
    }

    fn end(&mut self, end: TagEnd) {
        let Some((tag, after)) = self.open.pop() else { return };
        self.say(&after);
        match (tag, end) {
            (Tag::CodeBlock(kind), _) => self.add_code(&kind),
            (Tag::Table(alignments), _) => {
                let cells = std::mem::take(&mut self.cells);
                self.add(Content::Table(alignments, cells));
            }
            (_, TagEnd::TableCell) => {
                if let Some(row) = self.cells.last_mut() {
                    row.push(std::mem::take(&mut self.text));
                }
            }
            (_, TagEnd::Item | TagEnd::BlockQuote(_)) => {
                self.end_line();
                if matches!(self.margins.last(), Some((Some(_), _))) {
                    self.add(Content::Prose(String::new()));
                }
                self.margins.pop();
            }
            (_, TagEnd::Paragraph | TagEnd::Heading(_)) => self.end_line(),
            _ => {}
        }
    }

    fn start_block(&mut self, range: Range<usize>) {
        self.end_line();
        let line_start = self.source[..range.start].rfind('\n').map_or(0, |newline| newline + 1);
        if self.open.is_empty() {
            self.keep_skipped(line_start);
            self.end = range.end;
        }
        self.keep_gap(line_start);
        self.document.settled = self.document.lines.len();
        if self.open.is_empty() {
            self.document.last_block = Position { offset: line_start, line: self.document.lines.len() };
        }
    }

    /// Blank lines follow the text's own, so that a list does not spread out after its start has been shown.
    fn keep_gap(&mut self, line_start: usize) {
        let above = self.source[..line_start].lines().next_back();
        let is_blank = |line: &str| line.trim_matches([' ', '\t', '>']).is_empty();
        let has_gap = |line: &Line| matches!(&line.content, Content::Code(text) if text.is_empty());
        if above.is_some_and(is_blank) && self.document.lines.last().is_some_and(|line| !has_gap(line)) {
            let margin = self.margin();
            self.document.lines.push(Line { marks: margin.clone(), margin, content: Content::Code(String::new()) });
        }
    }

    /// The parser passes over the definitions of links in silence.
    fn keep_skipped(&mut self, until: usize) {
        let skipped = self.source.get(self.end..until).unwrap_or_default();
        if !skipped.trim().is_empty() {
            self.keep_gap(until - skipped.trim_start().len());
            for line in skipped.trim().lines() {
                self.add(Content::Prose(dim(line)));
            }
        }
    }

    fn next_mark(&mut self) -> String {
        let Some((Tag::List(Some(number)), _)) = self.open.last_mut() else { return "• ".into() };
        *number += 1;
        format!("{}. ", *number - 1)
    }

    fn say(&mut self, text: &str) {
        if !text.is_empty() {
            self.text += &self.open.iter().fold(text.to_owned(), |text, (tag, _)| match tag {
                Tag::Strong | Tag::Heading { .. } => bold(text),
                Tag::Emphasis => italic(text),
                _ => text,
            });
        }
    }

    fn end_line(&mut self) {
        if !self.text.is_empty() {
            let text = std::mem::take(&mut self.text);
            self.add(Content::Prose(text));
        }
    }

    fn add_code(&mut self, kind: &CodeBlockKind) {
        let info = if let CodeBlockKind::Fenced(info) = kind { info.as_ref() } else { "" };
        let language = info.split([' ', ',', ':']).next().unwrap_or_default();
        self.add(Content::Code(dim(format!("```{info}"))));
        for line in highlight::lines(&std::mem::take(&mut self.text), language) {
            self.add(Content::Code(line));
        }
        self.document.settled = self.document.lines.len();
        self.add(Content::Code(dim("```")));
    }

    fn add(&mut self, content: Content) {
        let marks = self.margins.iter_mut().map(|(mark, margin)| mark.take().unwrap_or_else(|| margin.clone()));
        let marks = marks.collect();
        self.document.lines.push(Line { marks, margin: self.margin(), content });
    }

    fn margin(&self) -> String {
        self.margins.iter().map(|(_, margin)| margin.as_str()).collect()
    }
}

/// In talk about code, underscores are part of a name, and many asterisks are part of a glob or a product.
fn is_emphasis(before: &str, written: &str) -> bool {
    written.starts_with('*')
        && !before.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '/')
        && !written.starts_with("*.")
        && !written.trim_start_matches('*').starts_with('/')
}

impl Line {
    pub fn rows(&self, columns: usize) -> Vec<String> {
        let columns = columns.saturating_sub(paint::width(&self.margin)).max(MIN_COLUMNS);
        let rows = match &self.content {
            Content::Prose(text) => wrap(text, columns),
            Content::Code(text) if text.is_empty() => return vec![self.marks.trim_end().to_owned()],
            Content::Code(text) => vec![text.clone()],
            Content::Rule => vec![dim("─".repeat(columns.min(RULE_COLUMNS)))],
            Content::Table(alignments, cells) => table(alignments, cells, columns),
        };
        let starts = std::iter::once(&self.marks).chain(std::iter::repeat(&self.margin));
        starts.zip(rows).map(|(start, row)| format!("{start}{row}")).collect()
    }
}

/// A table that does not fit becomes a list of headings and values for each row.
fn table(alignments: &[Alignment], cells: &[Vec<String>], columns: usize) -> Vec<String> {
    let Some((headings, rows)) = cells.split_first() else { return Vec::new() };
    let marked = headings.iter().zip(alignments).map(|(heading, alignment)| match alignment {
        Alignment::Right => format!(">{}", bold(heading)),
        _ => bold(heading),
    });
    let marked: Vec<_> = marked.collect();
    let mut table = Table::new(&marked.iter().map(String::as_str).collect::<Vec<_>>());
    for row in rows {
        table.row(row.clone());
    }
    let lines: Vec<_> = table.to_string().lines().map(str::to_owned).collect();
    if rows.is_empty() || lines.iter().all(|line| paint::width(line) <= columns) {
        return lines;
    }
    let field = |(heading, cell): (&String, &String)| wrap(&format!("{} {cell}", dim(format!("{heading}:"))), columns);
    let records: Vec<Vec<_>> = rows.iter().map(|row| headings.iter().zip(row).flat_map(field).collect()).collect();
    records.join(&String::new())
}
