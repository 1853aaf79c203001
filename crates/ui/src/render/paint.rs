//! Colour, and the removal of everything else that a terminal would act on.
//!
//! Styles travel as Unicode noncharacters until [`finish`] turns them into escape codes. So the
//! whole of the output can be made harmless in that one pass, and no renderer has to remember to.

use std::fmt::Display;

const RESET: char = '\u{fdd0}';
const BOLD: char = '\u{fdd1}';
const DIM: char = '\u{fdd2}';
const ITALIC: char = '\u{fdd3}';
const RED: char = '\u{fdd4}';
const GREEN: char = '\u{fdd5}';
const YELLOW: char = '\u{fdd6}';
const CYAN: char = '\u{fdd7}';
const MAGENTA: char = '\u{fdd8}';
/// The escape code of each of the above, in order.
const CODES: [u8; 9] = [0, 1, 2, 3, 31, 32, 33, 36, 35];

macro_rules! styles {
    ($($name:ident = $marker:ident),*) => {$(
        pub fn $name(text: impl Display) -> String {
            format!("{}{text}{RESET}", $marker)
        }
    )*};
}

styles!(bold = BOLD, dim = DIM, italic = ITALIC);
styles!(red = RED, green = GREEN, yellow = YELLOW, cyan = CYAN, magenta = MAGENTA);

/// Ends the styles that are in force at the end of `row`, and returns them for the next row to start with.
pub fn carry_over(row: &mut String) -> String {
    let open = row.rsplit(RESET).next().unwrap_or_default();
    let styles: String = open.matches(|c| matches!(c, BOLD..=MAGENTA)).collect();
    if !styles.is_empty() {
        row.push(RESET);
    }
    styles
}

pub fn finish(text: &str, colour: bool) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            RESET..=MAGENTA if colour => out += &format!("\x1b[{}m", CODES[c as usize - RESET as usize]),
            RESET..=MAGENTA | '\r' => {}
            '\n' | '\t' => out.push(c),
            // The Control Pictures block has a visible stand-in for each.
            '\0'..='\x1f' => out.extend(char::from_u32(0x2400 + u32::from(c))),
            _ if is_high_control(c) => out.push('\u{fffd}'),
            _ => out.push(c),
        }
    }
    out
}

/// The same value, with escapes for the controls that JSON lets through.
pub fn harmless_json(json: &str) -> String {
    let mut out = String::with_capacity(json.len());
    for c in json.chars() {
        if is_high_control(c) {
            out += &format!("\\u{:04x}", u32::from(c));
        } else {
            out.push(c);
        }
    }
    out
}

/// The controls above the first 32, and the marks that make text read in another order.
fn is_high_control(c: char) -> bool {
    matches!(c, '\x7f'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn plain(text: &str) -> String {
    finish(text, false)
}

/// The columns that one line takes.
pub fn width(text: &str) -> usize {
    console::measure_text_width(&plain(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_styles_reach_the_terminal() {
        let text = red("a\x1b]0;title\x07\r\u{9b}2J\u{202e}\tb\n");
        assert_eq!(finish(&text, true), "\x1b[31ma␛]0;title␇\u{fffd}2J\u{fffd}\tb\n\x1b[0m");
        assert_eq!(plain(&text), "a␛]0;title␇\u{fffd}2J\u{fffd}\tb\n");
    }

    #[test]
    fn json_keeps_its_value_and_loses_its_raw_controls() {
        let text = "é\x1b\\\u{9b}2J\u{202e}";
        let json = harmless_json(&serde_json::to_string(text).unwrap());
        assert_eq!(json, r#""é\u001b\\\u009b2J\u202e""#);
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }

    #[test]
    fn width_counts_columns() {
        assert_eq!(width(&bold("a漢")), 3);
    }
}
