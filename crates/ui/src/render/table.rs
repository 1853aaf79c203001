use std::fmt;

use super::paint;

/// Columns as wide as their contents.
pub struct Table {
    right_aligned: Vec<bool>,
    rows: Vec<Vec<String>>,
}

impl Table {
    /// A heading that starts with `>` aligns its column to the right.
    pub fn new(headings: &[&str]) -> Self {
        let right_aligned = headings.iter().map(|heading| heading.starts_with('>')).collect();
        let headings = headings.iter().map(|heading| heading.trim_start_matches('>'));
        let row = headings.map(|heading| if heading.is_empty() { String::new() } else { paint::dim(heading) });
        Self { right_aligned, rows: vec![row.collect()] }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().map(|cell| cell.replace(['\n', '\t'], " ")).collect());
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widest =
            |column| self.rows.iter().filter_map(|row| row.get(column)).map(|c: &String| paint::width(c)).max();
        let widths: Vec<usize> = (0..self.right_aligned.len()).filter_map(widest).collect();
        for row in &self.rows {
            let mut line = String::new();
            for ((cell, width), right) in row.iter().zip(&widths).zip(&self.right_aligned) {
                let padding = " ".repeat(width - paint::width(cell));
                line += &if *right { format!("{padding}{cell}  ") } else { format!("{cell}{padding}  ") };
            }
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }
}
