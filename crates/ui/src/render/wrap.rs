use unicode_segmentation::UnicodeSegmentation;

use super::paint;

/// Breaks one line into rows of at most `columns`, at spaces where it can. Each row has its styles to itself.
pub fn wrap(line: &str, columns: usize) -> Vec<String> {
    let line = line.replace('\t', "    ");
    let mut rows = Vec::new();
    let mut row = String::new();
    let mut used = 0;
    for word in line.split_inclusive(' ') {
        let fits_a_row = paint::width(word.trim_end()) <= columns;
        let pieces: Vec<_> = if fits_a_row { vec![word] } else { word.graphemes(true).collect() };
        for piece in pieces {
            let needed = paint::width(piece.trim_end());
            if used > 0 && needed > 0 && used + needed > columns {
                row.truncate(row.trim_end().len());
                let styles = paint::carry_over(&mut row);
                rows.push(std::mem::replace(&mut row, styles));
                used = 0;
            }
            let kept = if used + paint::width(piece) > columns { piece.trim_end() } else { piece };
            row += kept;
            used += paint::width(piece);
        }
    }
    rows.push(row);
    rows
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::paint::bold;

    #[test]
    fn rows_break_at_spaces_and_inside_a_word_that_is_too_long() {
        assert_eq!(wrap("one two three", 7), ["one two", "three"]);
        assert_eq!(wrap("a 0123456789", 6), ["a 0123", "456789"]);
        assert_eq!(wrap("", 6), [""]);
    }

    #[test]
    fn wide_characters_count_twice_and_are_never_split() {
        assert_eq!(wrap("漢字漢字e\u{301}", 5), ["漢字", "漢字e\u{301}"]);
    }

    #[test]
    fn a_style_goes_on_in_the_next_row() {
        assert_eq!(wrap(&bold("one two"), 4), [bold("one"), bold("two")]);
    }
}
