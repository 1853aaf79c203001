use std::fs;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::condense;
use crate::condense::{Root, cap, clean};

fn condensed(output: &str) -> String {
    condense(output, Path::new("/project"), Path::new("/logs/1"), 20_000)
}

/// Output captured from the real tools. Beside each `NAME.txt`, `NAME.short` is what the model gets.
fn fixtures() -> Vec<(PathBuf, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/fixtures/condensed");
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "txt"));
    paths.sort();
    paths.into_iter().map(|path| (path.with_extension("short"), fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn captured_output_condenses_to_its_golden_text() {
    for (golden, output) in fixtures() {
        if std::env::var_os("PX_BLESS").is_some() {
            fs::write(&golden, condensed(&output)).unwrap();
        }
        assert_eq!(condensed(&output), fs::read_to_string(&golden).unwrap(), "{}", golden.display());
    }
}

#[test]
fn what_other_commands_print_around_a_run_stays_as_it_is() {
    let other = "def f():\n\n    return '/project/a'   \n.\nend\n";
    for (golden, output) in fixtures() {
        let shown = condensed(&format!("{other}{output}{other}"));
        assert_eq!(shown.matches(other).count(), 2, "{}:\n{shown}", golden.display());
    }
}

#[test]
fn a_diff_of_a_test_log_is_not_taken_for_a_run() {
    for (golden, output) in fixtures() {
        let diff: String = clean(&output).lines().map(|line| format!("+{line}\n")).collect();
        assert_eq!(condensed(&diff), diff, "{}", golden.display());
    }
}

#[test]
fn a_run_that_never_ends_is_shown_whole() {
    let output = "=== test session starts ===\n\ntest_a.py::test_one PASSED [ 50%]\ntest_a.py::test_hangs ";
    assert_eq!(condensed(output), output);
}

#[test]
fn a_green_run_is_its_totals_alone() {
    assert_eq!(condensed("test_a.py ..    [100%]\n\n===== 2 passed in 0.01s =====\n"), "2 passed\n");
}

#[test]
fn pytests_summary_does_not_repeat_a_long_message() {
    let output = "=== FAILURES ===\n___ test_a ___\nE   assert [1] == []\nE     One more\n\
                  === short test summary info ===\nFAILED a.py::test_a - assert [1] == []\n  One more\n\
                  !!! stopping after 1 failures !!!\n=== 1 failed in 0.01s ===\n";
    let shown = condensed(output);
    assert!(shown.matches("One more").count() == 1 && shown.contains("stopping after"), "{shown}");
}

#[test]
fn pytest_failures_that_differ_only_in_addresses_are_shown_once() {
    let failures = [("a", "Row"), ("b", "Row"), ("c", "Cell"), ("d", "Row")]
        .map(|(name, class)| format!("___ test_{name} ___\nE   assert <{class} at 0x7f{name}> == 1\n"));
    let shown = condensed(&format!("=== FAILURES ===\n{}=== 4 failed in 0.01s ===\n", failures.concat()));
    let expected = "FAILED test_a\nE assert <Row at 0x7fa> == 1\nFAILED test_b (as above)\n\
                    FAILED test_c\nE assert <Cell at 0x7fc> == 1\nFAILED test_d (as test_a)\n4 failed\n";
    assert_eq!(shown, expected);
}

#[test]
fn unknown_output_is_capped_and_points_to_the_log() {
    let output: String = (0..100).map(|n| format!("line {n:02}\n")).collect();
    let shown = condense(&output, Path::new("/project"), Path::new("/logs/1"), 84);
    assert_eq!(shown, "line 00\nline 01\n[px: 768 bytes left out; full log: /logs/1]\nline 98\nline 99\n");
}

#[test]
fn cleaning_leaves_what_a_terminal_would_show() {
    assert_eq!(clean("\x1b[1;31mred\x1b[0m\0\r\n10%\r99%\rdone\n\x1b]8;;x\x07link"), "red\ndone\nlink");
}

#[test]
fn only_paths_under_the_root_become_relative() {
    let root = Root::new(Path::new("/project"));
    assert_eq!(root.strip("/project/a (file:///project/b) /x/project/c /project2/d"), "a (b) /x/project/c /project2/d");
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_cap_holds_and_cuts_no_character(text in "[aé界\n]{0,300}", max in 40usize..200) {
        let capped = cap(&text, max);
        prop_assert!(capped.len() <= max);
        prop_assert_eq!(capped.contains("[px: "), text.len() > max);
    }

    #[test]
    fn shuffled_pieces_of_real_output_stay_within_the_cap(pieces in prop::collection::vec((0usize..9999, 1usize..25), 0..30)) {
        let all: String = fixtures().into_iter().map(|(_, output)| output).collect();
        let lines: Vec<_> = all.lines().collect();
        let piece = |&(at, count): &(usize, usize)| lines.iter().copied().skip(at % lines.len()).take(count);
        let output = pieces.iter().flat_map(piece).collect::<Vec<_>>().join("\n");
        prop_assert!(condense(&output, Path::new("/project"), Path::new("/logs/1"), 2000).len() <= 2000);
    }
}
