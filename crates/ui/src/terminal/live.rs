//! The rows at the bottom of the terminal that are drawn again and again. All above them is ordinary scrollback.

use super::Stream;
use crate::render::{paint, wrap};

/// Between these, a terminal that knows them shows nothing half drawn.
const BEGIN_UPDATE: &str = "\x1b[?2026h";
const END_UPDATE: &str = "\x1b[?2026l";
/// Erases from the start of the cursor's row on. It starts in the second column, because tmux copies
/// the screen to the scrollback when all of it is erased at once.
const ERASE_BELOW: &str = "\r\x1b[C\x1b[J\r\x1b[K";

pub struct Live {
    stream: Stream,
    drawn: Frame,
    /// Whether the screen may no longer show what was drawn.
    is_stale: bool,
}

#[derive(Default, PartialEq)]
pub struct Frame {
    pub rows: Vec<String>,
    /// The cursor's row and column. Without one, it stands at the end.
    pub cursor: Option<(usize, usize)>,
}

/// The room that a [`Frame`] has.
#[derive(Clone, Copy)]
pub struct Size {
    pub rows: usize,
    pub columns: usize,
}

impl Live {
    pub fn new(stream: Stream) -> Self {
        Self { stream, drawn: Frame::default(), is_stale: false }
    }

    /// The last column stays empty, as terminals disagree on where the cursor is after it.
    pub fn size(&self) -> Size {
        let Size { rows, columns } = self.screen();
        Size { rows: (rows - 1).max(1), columns: (columns - 1).max(1) }
    }

    /// Adds the lines in `above` to the scrollback, and puts `frame` in the place of the last one.
    pub fn draw(&mut self, above: &str, frame: Frame) {
        let frame = frame.fitted(self.size());
        if !std::mem::take(&mut self.is_stale) && above.is_empty() && frame == self.drawn {
            return;
        }
        let mut out = BEGIN_UPDATE.to_owned();
        if !self.drawn.rows.is_empty() {
            out += &up(self.drawn.rows_above_cursor(self.screen().columns));
            out += ERASE_BELOW;
        }
        out += &paint::finish(&format!("{above}{}", frame.rows.join("\n")), self.stream.has_colour());
        if let Some((row, column)) = frame.cursor {
            out += &format!("{}\x1b[{}G", up(frame.rows.len() - 1 - row), column + 1);
        }
        // A terminal that has gone is noticed by whoever reads from it.
        let _ = self.stream.write_exact(&(out + END_UPDATE));
        self.drawn = frame;
    }

    /// Makes the next drawing happen even if its frame is the same, as after a change of size.
    pub fn invalidate(&mut self) {
        self.is_stale = true;
    }

    pub fn clear(&mut self) {
        self.draw("", Frame::default());
    }

    pub fn clear_screen(&mut self) {
        self.clear();
        let _ = self.stream.write_exact("\x1b[H\x1b[2J");
    }

    fn screen(&self) -> Size {
        let terminal = if self.stream == Stream::Out { console::Term::stdout() } else { console::Term::stderr() };
        let (rows, columns) = terminal.size();
        Size { rows: rows.max(1).into(), columns: columns.max(1).into() }
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.clear();
    }
}

impl Frame {
    /// Drops rows from the top, and cuts those that are too wide: what scrolls or wraps cannot be erased.
    fn fitted(self, size: Size) -> Self {
        let dropped = self.rows.len().saturating_sub(size.rows);
        let cut = |row: &String| {
            let row = row.replace('\t', "    ").replace('\n', " ");
            if paint::width(&row) <= size.columns { row } else { wrap(&row, size.columns).swap_remove(0) }
        };
        let rows: Vec<_> = self.rows[dropped..].iter().map(cut).collect();
        let end = rows.last().map(|last| (rows.len() - 1, paint::width(last)));
        let cursor = self.cursor.map(|(row, column)| (row.saturating_sub(dropped), column.min(size.columns)));
        Self { cursor: cursor.or(end), rows }
    }

    /// A terminal that has been made narrower has wrapped the rows since they were drawn.
    fn rows_above_cursor(&self, columns: usize) -> usize {
        let (row, column) = self.cursor.unwrap_or_default();
        let height = |text: &String| paint::width(text).div_ceil(columns).max(1);
        let within = (column / columns).min(self.rows.get(row).map_or(1, height) - 1);
        self.rows.iter().take(row).map(height).sum::<usize>() + within
    }
}

fn up(rows: usize) -> String {
    if rows == 0 { String::new() } else { format!("\x1b[{rows}A") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_loses_its_top_and_its_right_to_a_small_screen() {
        let frame = Frame { rows: ["a", "漢字漢", "c"].map(String::from).into(), cursor: Some((2, 1)) };
        let fitted = frame.fitted(Size { rows: 2, columns: 5 });
        assert_eq!((fitted.rows.join("|").as_str(), fitted.cursor), ("漢字|c", Some((1, 1))));
    }

    #[test]
    fn rows_that_a_narrower_terminal_wrapped_are_counted() {
        let frame = Frame { rows: vec!["x".repeat(25), String::new(), "y".repeat(15)], cursor: Some((2, 15)) };
        assert_eq!([frame.rows_above_cursor(80), frame.rows_above_cursor(10)], [2, 5]);
    }
}
