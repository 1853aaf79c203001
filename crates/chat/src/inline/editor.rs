//! The message that is being written, and the keys that edit it. Nothing here draws.

use std::ops::Range;

use px_ui::render::{paint, plural};
use px_ui::terminal::Key::{self, Alt, Control, Plain, Shift};
use px_ui::terminal::MAX_PASTE_BYTES;
use rustyline::line_buffer::{ChangeListener, DeleteListener, Direction, LineBuffer};
use rustyline::{At, Movement, Word};
use terminput::KeyCode::{self, Char};
use unicode_segmentation::UnicodeSegmentation;

use super::history::History;

/// A paste with more than this stands in the input as a label.
const FOLD_LINES: usize = 8;
const FOLD_BYTES: usize = 1000;
/// A message that returns to the input is there to be edited, so it may be far longer before it gets a label.
const MAX_RESTORED_BYTES: usize = 16 << 10;
/// Room for the longest paste, and as much again.
const CAPACITY: usize = 2 * MAX_PASTE_BYTES;

pub struct Editor {
    buffer: LineBuffer,
    killed: Killed,
    /// Each label in the input, with the text that it stands for.
    folded: Vec<(String, String)>,
    pastes: u32,
    pub history: History,
    recall: Option<Recall>,
}

/// A look through the history.
struct Recall {
    /// What Ctrl-R searches for. None when it is Up that leads through the history.
    query: Option<String>,
    /// How many newer entries have been passed.
    newer: usize,
    /// What the input held before.
    draft: String,
}

/// What was last cut by the word or line, for Ctrl-Y.
#[derive(Default)]
struct Killed {
    text: String,
    is_killing: bool,
}

impl Editor {
    pub fn new(history: History) -> Self {
        let buffer = LineBuffer::with_capacity(CAPACITY);
        Self { buffer, killed: Killed::default(), folded: Vec::new(), pastes: 0, history, recall: None }
    }

    pub fn text(&self) -> &str {
        self.buffer.as_str()
    }

    pub fn before_cursor(&self) -> &str {
        &self.text()[..self.buffer.pos()]
    }

    pub fn query(&self) -> Option<&str> {
        self.recall.as_ref()?.query.as_deref()
    }

    /// Returns the message when `key` sends it. Rows are `columns` wide.
    pub fn press(&mut self, key: Key, columns: usize) -> Option<String> {
        match key {
            Plain(KeyCode::Enter) if self.before_cursor().ends_with('\\') => self.replace_last(1, "\n"),
            Plain(KeyCode::Enter) => return Some(self.take()),
            Alt(KeyCode::Enter) | Shift(KeyCode::Enter) => self.insert("\n"),
            Plain(Char(c)) => self.insert(c.encode_utf8(&mut [0; 4])),
            Key::Paste(text) => self.paste(text),
            Plain(KeyCode::Up) | Control(Char('p')) => self.go_by_rows(-1, columns),
            Plain(KeyCode::Down) | Control(Char('n')) => self.go_by_rows(1, columns),
            Control(Char('r')) => {
                self.recall = Some(Recall { query: Some(String::new()), newer: 0, draft: self.text().into() });
            }
            Control(Char('y')) => self.insert(&self.killed.text.clone()),
            key => self.edit(key),
        }
        None
    }

    /// Empties the input in a way that Ctrl-Y undoes.
    pub fn clear(&mut self) {
        self.recall = None;
        self.buffer.kill(&Movement::WholeBuffer, &mut self.killed);
    }

    /// Puts a message that was not sent before what has been typed since.
    pub fn restore(&mut self, message: String) {
        let gap = if self.buffer.is_empty() { "" } else { "\n" };
        self.buffer.set_pos(0);
        if message.len() > MAX_RESTORED_BYTES {
            self.paste(message)
        } else {
            self.insert(&message)
        }
        self.insert(gap);
        self.buffer.move_buffer_end();
    }

    /// Puts its text in the place of the label before the cursor. False if there is none.
    pub fn unfold(&mut self) -> bool {
        let Some((label, text)) = self.paste_before_cursor().cloned() else { return false };
        self.replace_last(label.len(), &text);
        true
    }

    pub fn replace_last(&mut self, bytes: usize, text: &str) {
        let end = self.buffer.pos();
        self.buffer.replace(end - bytes..end, text, &mut self.killed);
    }

    /// The rows as they are shown, and the cursor's row and column.
    pub fn layout(&self, columns: usize) -> (Vec<String>, (usize, usize)) {
        let rows = self.rows(columns);
        (rows.iter().map(|row| visible(&self.text()[row.clone()])).collect(), self.cursor(&rows))
    }

    fn edit(&mut self, key: Key) {
        let label_length = self.paste_before_cursor().map(|(label, _)| label.len());
        let Self { buffer, killed, .. } = self;
        match key {
            Plain(KeyCode::Left) | Control(Char('b')) => buffer.move_backward(1),
            Plain(KeyCode::Right) | Control(Char('f')) => buffer.move_forward(1),
            Plain(KeyCode::Home) | Control(Char('a')) => buffer.move_home(),
            Plain(KeyCode::End) | Control(Char('e')) => buffer.move_end(),
            Alt(KeyCode::Left | Char('b')) | Control(KeyCode::Left) => buffer.move_to_prev_word(Word::Emacs, 1),
            Alt(KeyCode::Right | Char('f')) | Control(KeyCode::Right) => {
                buffer.move_to_next_word(At::AfterEnd, Word::Emacs, 1)
            }
            Plain(KeyCode::Backspace) | Control(Char('h')) => {
                buffer.backspace(label_length.unwrap_or(1).try_into().unwrap_or(1), killed)
            }
            Plain(KeyCode::Delete) | Control(Char('d')) => buffer.delete(1, killed).is_some(),
            Control(Char('t')) => buffer.transpose_chars(killed),
            Control(Char('k')) => buffer.kill(&Movement::EndOfLine, killed),
            Control(Char('u')) => buffer.kill(&Movement::BeginningOfLine, killed),
            Control(Char('w')) => buffer.kill(&Movement::BackwardWord(1, Word::Big), killed),
            Alt(KeyCode::Backspace) => buffer.kill(&Movement::BackwardWord(1, Word::Emacs), killed),
            Alt(Char('d')) => buffer.kill(&Movement::ForwardWord(1, At::AfterEnd, Word::Emacs), killed),
            _ => false,
        };
    }

    fn paste_before_cursor(&self) -> Option<&(String, String)> {
        self.folded.iter().find(|(label, _)| self.before_cursor().ends_with(label))
    }

    fn insert(&mut self, text: &str) {
        self.buffer.yank(text, 1, &mut self.killed);
    }

    fn set(&mut self, text: &str) {
        self.buffer.update(text, text.len(), &mut self.killed);
    }

    fn paste(&mut self, text: String) {
        let lines = text.lines().count();
        // A label must never hide that Enter would run a command.
        let is_command = self.before_cursor().trim().is_empty() && text.trim_start().starts_with('!');
        if is_command || (lines <= FOLD_LINES && text.len() <= FOLD_BYTES) {
            return self.insert(&text);
        }
        let size = if lines > 1 { plural(lines as u64, "line") } else { plural(text.len() as u64, "byte") };
        self.pastes += 1;
        let label = format!("[paste {}: {size}]", self.pastes);
        self.insert(&label);
        self.folded.push((label, text));
    }

    fn take(&mut self) -> String {
        let mut parts = Vec::new();
        let mut rest = self.text();
        while let Some((at, (label, text))) =
            self.folded.iter().filter_map(|paste| Some((rest.find(&paste.0)?, paste))).min()
        {
            parts.extend([&rest[..at], text]);
            rest = &rest[at + label.len()..];
        }
        let message = parts.concat() + rest;
        self.folded.retain(|(label, _)| self.killed.text.contains(label));
        self.recall = None;
        self.set("");
        message
    }

    /// Moves up or down, and from the first or last row on through the history.
    fn go_by_rows(&mut self, by: isize, columns: usize) {
        let rows = self.rows(columns);
        let (row, column) = self.cursor(&rows);
        let Some(target) = row.checked_add_signed(by).and_then(|row| rows.get(row)) else { return self.recall(by) };
        let text = &self.text()[target.clone()];
        let mut starts = text.grapheme_indices(true).map(|(at, _)| at);
        let at = starts.find(|&at| width(&text[..at]) >= column).unwrap_or(text.len());
        self.buffer.set_pos(target.start + at);
    }

    fn recall(&mut self, by: isize) {
        let (newer, draft) = match &self.recall {
            Some(recall) => (recall.newer.checked_add_signed(-by), recall.draft.clone()),
            None => ((by < 0).then_some(0), self.text().to_owned()),
        };
        match newer {
            Some(newer) => self.show_entry(Recall { query: None, newer, draft }),
            None if self.recall.take().is_some() => self.set(&draft),
            None => {}
        }
    }

    /// Returns whether the key was used by a search of the history. Any other key ends the search.
    pub fn search(&mut self, key: &Key) -> bool {
        let Some(Recall { query: Some(query), newer, draft }) = &self.recall else { return false };
        let draft = draft.clone();
        let (query, newer) = match key {
            Plain(Char(c)) => (format!("{query}{c}"), 0),
            Plain(KeyCode::Backspace) => (query[..query.floor_char_boundary(query.len().saturating_sub(1))].into(), 0),
            Control(Char('r')) => (query.clone(), newer + 1),
            _ => {
                self.recall = None;
                let gives_up = matches!(key, Plain(KeyCode::Esc) | Control(Char('c' | 'g')));
                if gives_up {
                    self.set(&draft);
                }
                return gives_up || *key == Plain(KeyCode::Enter);
            }
        };
        self.show_entry(Recall { query: Some(query), newer, draft });
        true
    }

    fn show_entry(&mut self, recall: Recall) {
        match self.history.find(recall.query.as_deref().unwrap_or_default(), recall.newer).map(str::to_owned) {
            Some(entry) => self.set(&entry),
            None if recall.newer > 0 || recall.query.is_none() => return,
            None => self.set(""),
        }
        self.recall = Some(recall);
    }

    fn rows(&self, columns: usize) -> Vec<Range<usize>> {
        let mut rows = Vec::new();
        let mut start = 0;
        let mut used = 0;
        for (at, grapheme) in self.text().grapheme_indices(true) {
            if grapheme.ends_with('\n') {
                rows.push(start..at);
                start = at + grapheme.len();
                used = 0;
                continue;
            }
            if used > 0 && used + width(grapheme) > columns {
                rows.push(start..at);
                start = at;
                used = 0;
            }
            used += width(grapheme);
        }
        rows.push(start..self.buffer.len());
        rows
    }

    fn cursor(&self, rows: &[Range<usize>]) -> (usize, usize) {
        let row = rows.iter().rposition(|row| row.start <= self.buffer.pos()).unwrap_or(0);
        (row, width(&self.before_cursor()[rows[row].start..]))
    }
}

fn visible(text: &str) -> String {
    paint::plain(text).replace('\t', "    ")
}

fn width(text: &str) -> usize {
    paint::width(&visible(text))
}

impl DeleteListener for Killed {
    fn start_killing(&mut self) {
        self.is_killing = true;
    }

    fn delete(&mut self, _: usize, text: &str, _: Direction) {
        if self.is_killing {
            self.text = text.into();
        }
    }

    fn stop_killing(&mut self) {
        self.is_killing = false;
    }
}

impl ChangeListener for Killed {
    fn insert_char(&mut self, _: usize, _: char) {}

    fn insert_str(&mut self, _: usize, _: &str) {}

    fn replace(&mut self, _: usize, _: &str, _: &str) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    const COLUMNS: usize = 6;

    fn editor(history: &[&str]) -> Editor {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("history");
        for entry in history {
            let mut earlier = History::load(file.clone());
            earlier.add(entry);
            earlier.save(entry.trim());
        }
        Editor::new(History::load(file))
    }

    fn press(editor: &mut Editor, keys: impl IntoIterator<Item = Key>) -> Option<String> {
        let press = |key| if editor.search(&key) { None } else { editor.press(key, COLUMNS) };
        keys.into_iter().filter_map(press).last()
    }

    fn typed(text: &str) -> impl Iterator<Item = Key> {
        text.chars().map(|c| Plain(if c == '\r' { KeyCode::Enter } else { Char(c) }))
    }

    #[test]
    fn the_cursor_moves_through_rows_of_wide_characters() {
        let mut editor = editor(&[]);
        press(&mut editor, typed("a漢字漢字\\\rb"));
        assert_eq!(editor.layout(COLUMNS), (["a漢字", "漢字", "b"].map(String::from).into(), (2, 1)));
        let keys = [Plain(KeyCode::Up), Plain(KeyCode::Backspace), Plain(KeyCode::Enter)];
        assert_eq!(press(&mut editor, keys).unwrap(), "a漢字字\nb");
    }

    #[test]
    fn a_long_paste_is_a_label_until_it_is_sent_and_one_key_deletes_it() {
        let long = "[paste 2: 20 lines]\n".repeat(20);
        let mut editor = editor(&[]);
        press(&mut editor, [(); 3].map(|()| Key::Paste(long.clone())));
        press(&mut editor, [Plain(KeyCode::Backspace)]);
        assert_eq!(editor.text(), "[paste 1: 20 lines][paste 2: 20 lines]");
        assert_eq!(press(&mut editor, typed("!\r")).unwrap(), long.repeat(2) + "!");
    }

    #[test]
    fn a_label_unfolds_for_editing() {
        let mut editor = editor(&[]);
        press(&mut editor, [Key::Paste("a\n".repeat(9))]);
        assert_eq!([editor.unfold(), editor.unfold()], [true, false]);
        assert_eq!(editor.text(), "a\n".repeat(9));
    }

    #[test]
    fn the_history_is_browsed_and_searched_without_losing_the_draft() {
        let mut editor = editor(&["One a", "two", " hush", "one b"]);
        press(&mut editor, typed("new").chain([(); 5].map(|()| Plain(KeyCode::Up))));
        assert_eq!(editor.text(), "One a");
        press(&mut editor, [(); 3].map(|()| Plain(KeyCode::Down)));
        assert_eq!(editor.text(), "new");
        press(&mut editor, [Control(Char('r'))].into_iter().chain(typed("one")).chain([Control(Char('r'))]));
        assert_eq!((editor.query(), editor.text()), (Some("one"), "One a"));
        press(&mut editor, [Plain(KeyCode::Esc)]);
        assert_eq!((editor.query(), editor.text()), (None, "new"));
    }

    #[test]
    fn what_was_cleared_can_be_brought_back() {
        let mut editor = editor(&[]);
        press(&mut editor, typed("draft"));
        editor.clear();
        editor.restore("unsent".into());
        press(&mut editor, [Control(Char('y'))]);
        assert_eq!(editor.text(), "unsentdraft");
    }
}
