//! Boils condensed test output down to a line for each failure: its name and its message.

use super::cap;
use crate::symptoms::{is_failure_heading, is_failure_trace};
use px_base::text::{Pattern, one_line, pattern};

static FAILED: Pattern = pattern!(r"^FAIL(ED|:) ");
static MESSAGE: Pattern = pattern!(r"^E |Error\b|Exception\b|(?i:\bexpected\b)|^assert");

const NAME_CHARS: usize = 120;
const SHORTEST_MESSAGE: usize = 40;
const LONGEST_LINE: usize = 100;
const NOTE_BYTES: usize = 32;

/// Output that fits stays whole. If no failure can be told apart, its start and its end are kept.
pub fn brief(output: &str, max_bytes: usize) -> String {
    let lines: Vec<&str> = output.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    // A verbose runner may print the next test's message, under `===`, before its heading.
    let parts = lines.chunk_by(|_, next| !is_failure_heading(next) && !next.starts_with("=== "));
    let failures: Vec<&[&str]> =
        parts.filter(|part| part.first().is_some_and(|line| is_failure_heading(line))).collect();
    if output.len() <= max_bytes || failures.is_empty() {
        return cap(output, max_bytes).into_owned();
    }
    let width = SHORTEST_MESSAGE.max(max_bytes / failures.len() / 2);
    let mut text = String::new();
    for (index, failure) in failures.iter().enumerate() {
        let line = name_and_message(failure, width);
        if text.len() + line.len() + NOTE_BYTES > max_bytes {
            return format!("{text}[px: and {} more]", failures.len() - index);
        }
        text += &format!("{line}\n");
    }
    text.trim_end().into()
}

/// The message has its first line, and as many more as fit in `width`.
fn name_and_message(failure: &[&str], width: usize) -> String {
    let lines: Vec<&str> = failure.iter().copied().filter(|line| !is_failure_trace(line)).collect();
    let start = lines.iter().skip(1).position(|line| MESSAGE.is_match(line)).unwrap_or(0) + 1;
    let (name, message) = lines.split_at(start.min(lines.len()));
    let name = one_line(FAILED.replace(&name.join(" "), "").trim_end_matches(':'), NAME_CHARS);
    let Some((first, rest)) = message.split_first() else { return name };
    let mut message = one_line(first.trim_start_matches("E "), LONGEST_LINE.max(width));
    for line in rest {
        let room = if message.ends_with(':') || message.ends_with("failed") { LONGEST_LINE + width } else { width };
        if message.len() + line.len() >= room {
            break;
        }
        message += &format!(" {line}");
    }
    format!("{name}: {message}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shortened(output: &str) -> String {
        brief(output, output.len() - 1)
    }

    #[test]
    fn each_failure_keeps_its_name_and_its_message() {
        let pytest = shortened(include_str!("../fixtures/condensed/pytest-short.short"));
        assert!(pytest.starts_with("ERROR test_db: RuntimeError: no database\ntest_add: assert -1 == 3"), "{pytest}");
        assert_eq!(pytest.lines().count(), 5);
        for (output, line) in [
            (include_str!("../fixtures/condensed/cargo.short"), "failed left: -1 right: 3"),
            (include_str!("../fixtures/condensed/go.short"), "big_one: calc_test.go:11: got -1, want 3"),
            (include_str!("../fixtures/condensed/mocha.short"), "strictly equal: -1 !== 5"),
            (include_str!("../fixtures/condensed/unittest.short"), "test_add: AssertionError: -1 != 3"),
            (include_str!("../fixtures/condensed/jest.short"), "Expected: 3 Received: -1"),
        ] {
            assert!(shortened(output).contains(line), "{}", shortened(output));
        }
    }

    #[test]
    fn the_count_of_tests_is_no_part_of_the_last_message() {
        assert_eq!(
            brief("FAIL: test_a\na.py:1: assert a, 'which is long enough to be cut'\nAssertionError\nRan 9 tests", 70),
            "test_a: AssertionError"
        );
    }

    #[test]
    fn what_does_not_fit_is_counted() {
        let many = "FAILED test_a\na.py:1: assert a\nE assert 0\n".repeat(100);
        assert_eq!(brief(&many, 60), "test_a: assert 0\n[px: and 99 more]");
        assert!(brief(&format!("{}the end\n", "noise\n".repeat(100)), 100).ends_with("the end\n"));
    }
}
