//! The parsers, on what the real runners wrote.

use std::path::Path;

use super::lines;
use crate::cmake::ctest;
use crate::condense::Root;
use crate::go::report as go;
use crate::node::bun;
use crate::python::report as pytest;
use crate::rust::{libtest as cargo, nextest};
use crate::{Report, TestStatus, events, junit, tap};

macro_rules! fixture {
    ($name:literal) => {
        &Root::new(Path::new("/project")).strip(include_str!(concat!("../fixtures/", $name)))
    };
}

#[test]
fn cargo_names_are_unique_across_a_workspace_and_free_of_line_numbers() {
    let expected = [
        "+ src/lib.rs - add",
        "- src/lib.rs - add #2",
        "+ tests/it.rs::works",
        "- tests::adds",
        "~ tests::later",
        "+ tests::panics",
        "+ tests::zero",
        "+ util/src/lib.rs",
        "- util/tests/it.rs::works",
    ];
    assert_eq!(lines(&cargo::parse(fixture!("cargo.log"))), expected);
}

#[test]
fn prints_between_a_cargo_test_and_its_result_change_nothing() {
    let expected = ["- tests::adds", "~ tests::later", "+ tests::panics", "+ tests::zero"];
    assert_eq!(lines(&cargo::parse(fixture!("cargo-serial.log"))), expected);
}

#[test]
fn a_cargo_run_inside_a_test_is_not_counted() {
    let inner: &str = fixture!("cargo-serial.log");
    let outer = format!(
        "running 1 test\n{inner}\ntest outer ... ok\ntest result: ok. 1 passed; 0 failed; 0 ignored; 0 measured"
    );
    assert_eq!(lines(&cargo::parse(&outer)), ["+ outer"]);
}

#[test]
fn a_crate_that_does_not_compile_is_a_build_error() {
    assert_eq!(lines(&cargo::parse(fixture!("cargo-broken.log"))), ["broken calc"]);
    assert_eq!(lines(&nextest::parse(fixture!("cargo-broken.log"))), ["broken calc"]);
}

#[test]
fn nextest_names_carry_their_binary() {
    let expected = [
        "- calc tests::adds",
        "~ calc tests::later",
        "+ calc tests::panics",
        "+ calc tests::zero",
        "+ calc::it works",
        "- util::it works",
    ];
    let log: &str = fixture!("nextest.log");
    assert_eq!(lines(&nextest::parse(log)), expected);
    assert!(nextest::parse(log.split("Summary").next().unwrap()).unfinished);
}

#[test]
fn go_names_carry_their_package_and_a_panic_leaves_it_unfinished() {
    let mut expected = vec![
        "- example.com/calc.TestAdd",
        "- example.com/calc.TestAdd/big_one",
        "+ example.com/calc.TestAdd/small",
        "~ example.com/calc.TestLater",
        "+ example.com/calc.TestZero",
        "- example.com/calc/crash.TestIndex",
        "+ example.com/calc/util.TestZero",
        "broken example.com/calc/broken",
        "unfinished",
    ];
    assert_eq!(lines(&go::parse(fixture!("go.log"))), expected);
    expected.retain(|line| !line.contains("crash") && *line != "unfinished");
    assert_eq!(lines(&go::parse(fixture!("go-json.log"))), expected);
}

#[test]
fn jest_and_vitest_number_repeated_titles() {
    let expected = [
        "- calc.test.js::calc > adds",
        "~ calc.test.js::calc > later",
        "+ calc.test.js::calc > zero",
        "+ calc.test.js::calc > zero #2",
        "- calc.test.js::loads",
        "+ ok.test.js::fine",
        "broken broken.test.js",
    ];
    assert_eq!(lines(&events::parse(fixture!("jest.jsonl"))), expected);
    assert_eq!(lines(&events::parse(fixture!("vitest.jsonl"))), expected);
}

#[test]
fn pytest_output_gives_the_same_names_as_the_plugin() {
    let mut from_plugin = events::parse(fixture!("xdist.jsonl")).tests;
    assert_eq!(from_plugin.remove("test_calc.py::test_later"), Some(TestStatus::Skipped));
    assert_eq!(from_plugin.len(), 6);
    assert_eq!(pytest::parse(fixture!("pytest.log")).tests, from_plugin);
}

#[test]
fn junit_gives_outcomes_and_collection_errors() {
    let expected = [
        "- test_calc::test_add",
        "- test_calc::test_db",
        "~ test_calc::test_later",
        "- test_calc::test_load",
        "- test_calc::test_twice[1]",
        "- test_calc::test_twice[2]",
        "+ test_calc::test_zero",
        "broken test_broken",
    ];
    assert_eq!(lines(&junit(fixture!("pytest.xml")).unwrap()), expected);
}

#[test]
fn other_xml_and_cut_xml_are_errors() {
    assert!(junit("<html/>").is_err());
    assert!(junit("<testsuite><testcase name='a'>").is_err());
}

#[test]
fn merging_keeps_any_failure_and_prefers_a_run_to_a_skip() {
    use TestStatus::{Failed, Passed, Skipped};
    let report = |outcomes: [TestStatus; 4]| Report {
        tests: ["a", "b", "c", "d"].map(String::from).into_iter().zip(outcomes).collect(),
        recognised: true,
        ..Report::default()
    };
    let mut merged = report([Failed, Passed, Skipped, Passed]);
    merged.merge(report([Passed, Failed, Passed, Skipped]));
    assert_eq!(merged, report([Failed, Failed, Passed, Passed]));
}

#[test]
fn tap_names_avas_tests_and_tapes_but_not_their_assertions() {
    assert_eq!(lines(&tap::parse(fixture!("condensed/ava.txt"))), ["- adds", "+ adds zero", "~ divides"]);
    assert_eq!(lines(&tap::parse(fixture!("condensed/tape.txt"))), ["- adds", "+ adds zero"]);
    let nested = "TAP version 14\n# Subtest: a.js\n    # Subtest: adds\n        ok 1 - equal\n        1..1\n    \
        ok 1 - adds # time=1ms\n    1..1\nok 1 - a.js # time=2ms\n1..1\n";
    assert_eq!(lines(&tap::parse(nested)), ["+ a.js", "+ a.js > adds"]);
}

#[test]
fn tap_that_falls_short_of_its_plan_is_unfinished_and_a_stray_ok_is_no_tap() {
    assert_eq!(lines(&tap::parse("1..3\nok 1 - a\nok 2 - a\n")), ["+ a", "+ a #2", "unfinished"]);
    assert_eq!(lines(&tap::parse("ok\nok 2 files\n")), ["unrecognised"]);
}

#[test]
fn bun_and_ctest_name_each_test() {
    let expected = ["- b.test.js::calc > adds", "+ b.test.js::calc > adds zero", "~ b.test.js::divides"];
    assert_eq!(lines(&bun::parse(fixture!("condensed/bun.txt"))), expected);
    assert_eq!(lines(&ctest::parse(fixture!("condensed/ctest.txt"))), ["- adds", "+ adds_zero", "~ divides"]);
}

#[test]
fn parameterised_tests_of_two_methods_keep_their_own_outcomes_and_a_retry_does_not() {
    let xml = r#"<testsuite name="T">
        <testcase name="[1] 0"><failure/></testcase><testcase name="[1] 0"/>
        <testcase name="adds()"><failure/></testcase><testcase name="adds()"/>
    </testsuite>"#;
    assert_eq!(lines(&junit(xml).unwrap()), ["- T::[1] 0", "+ T::[1] 0 #2", "- T::adds()"]);
}
