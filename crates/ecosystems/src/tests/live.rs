//! The probe, around the real runners.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::lines;
use crate::Probe;
use px_base::env::Env;

const MANIFEST: (&str, &str) = ("Cargo.toml", "[package]\nname = 'calc'\nedition = '2021'\n[workspace]\n");
const PYTEST: (&str, &str) = ("test_a.py", "def test_bad(): assert 0\ndef test_good(): pass\n");
const PYTEST_RESULTS: [&str; 2] = ["- test_a.py::test_bad", "+ test_a.py::test_good"];

/// Runs `script` among `files`, and gives its exit code and its report.
fn probed(files: &[(&str, &str)], script: &str) -> (i32, Vec<String>) {
    selected(files, script, &[])
}

fn selected(files: &[(&str, &str)], script: &str, only: &[String]) -> (i32, Vec<String>) {
    let (root, scratch) = (tempfile::tempdir().unwrap(), tempfile::Builder::new().prefix("a b").tempdir().unwrap());
    for (path, text) in files {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let env = Env::inherited().with("CARGO_TARGET_DIR", "target");
    let probe = Probe::new(env, scratch.path(), only).unwrap();
    let mut command = Command::new("sh");
    command.args(["-c", &format!("exec 2>&1; {script}")]).current_dir(&root);
    let done = command.env_clear().envs(probe.env().iter()).output().unwrap();
    let output = String::from_utf8_lossy(&done.stdout);
    println!("{output}");
    (done.status.code().unwrap(), lines(&probe.report(script, &output, root.path())))
}

#[test]
fn pytest_reports_past_a_failure_a_broken_file_a_pipe_and_its_own_path() {
    let files = [PYTEST, ("test_b.py", "import missing")];
    let (_, report) = probed(&files, "PYTHONPATH=src python3 -m pytest -xq --color=yes | tail -1");
    assert_eq!(report, [PYTEST_RESULTS[0], PYTEST_RESULTS[1], "broken test_b.py"]);
}

#[test]
fn pytest_is_read_from_its_output_where_plugins_are_off() {
    assert_eq!(probed(&[PYTEST], "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python3 -m pytest -q").1, PYTEST_RESULTS);
}

#[test]
fn a_failed_subtest_is_read_from_the_output_too() {
    let test = "def test_rows(subtests):\n    with subtests.test('a row', n=1): assert 0\n\
        import unittest\nclass T(unittest.TestCase):\n    def test_bad(self):\n        with self.subTest(n=1): self.fail()\n";
    let (_, report) = probed(&[PYTEST, ("test_b.py", test)], "python3 -m pytest --disable-plugin-autoload");
    assert_eq!(report[2..], ["- test_b.py::T::test_bad", "- test_b.py::test_rows"]);
}

#[test]
fn output_that_names_only_failures_is_not_trusted() {
    assert_eq!(probed(&[PYTEST], "PYTEST_ADDOPTS= PX_PROBE= python3 -m pytest").1, ["unrecognised"]);
}

#[test]
fn a_pytest_that_a_test_starts_runs_as_usual_and_is_not_counted() {
    let outer = "import subprocess, sys\ndef test_outer():\n    \
        out = subprocess.run([sys.executable, '-m', 'pytest', '-x', 'test_a.py'], capture_output=True).stdout\n    \
        print(out.decode())\n    assert b'= 1 failed in' in out\n";
    let (code, report) = probed(&[PYTEST, ("test_b.py", outer)], "python3 -m pytest -s test_b.py");
    assert_eq!((code, report), (0, vec!["+ test_b.py::test_outer".into()]));
}

#[test]
fn pytest_made_to_exit_with_zero_is_unfinished() {
    for exit in ["os._exit(0)", "pytest.exit('', returncode=0)"] {
        let test = format!("import os, pytest\ndef test_one(): pass\ndef test_two(): {exit}\n");
        let (code, report) = probed(&[("test_a.py", &test)], "python3 -m pytest");
        assert_eq!(code, 0);
        assert_eq!(report, ["+ test_a.py::test_one", "unfinished"]);
    }
}

#[test]
fn a_conftest_that_does_not_import_is_a_build_error() {
    assert_eq!(probed(&[PYTEST, ("conftest.py", "import missing")], "python3 -m pytest").1, ["broken conftest.py"]);
}

#[test]
fn unittest_reports_past_a_failing_subtest() {
    let test = "import unittest\nclass T(unittest.TestCase):\n    def test_bad(self):\n        \
        with self.subTest(n=1): self.fail()\n    def test_good(self):\n        with self.subTest(n=1): pass\n";
    let (_, report) = probed(&[("test_a.py", test), ("test_b.py", "import missing")], "python3 -m unittest -f");
    assert_eq!(report, ["- test_a.T.test_bad", "+ test_a.T.test_good", "broken test_b"]);
}

#[test]
fn the_projects_own_sitecustomize_still_runs() {
    let script = "PYTHONPATH=src python3 -c 'import sitecustomize; exit(sitecustomize.code)'";
    assert_eq!(probed(&[("src/sitecustomize.py", "code = 7")], script).0, 7);
}

#[test]
fn a_version_manager_that_finds_the_shim_does_not_loop() {
    let manager = "#!/bin/sh\nexec \"${PATH%%:*}/python3\" \"$@\"\n";
    let script = "PATH=${PATH%%:*}:$PWD/manager:${PATH#*:} python3 -c 'exit(7)'";
    assert_eq!(probed(&[("manager/python3", manager)], script).0, 7);
}

#[test]
fn quiet_cargo_reports_every_binary_and_keeps_its_exit_code() {
    let files = [MANIFEST, ("src/lib.rs", "#[test] fn bad() { panic!() }"), ("tests/it.rs", "#[test] fn good() {}")];
    let (code, report) = probed(&files, "cargo -q test --tests -- -q >/dev/null");
    assert_eq!(code, 101);
    assert_eq!(report, ["- bad", "+ tests/it.rs::good"]);
}

#[test]
fn a_cargo_test_that_exits_with_zero_is_unfinished() {
    let files = [MANIFEST, ("src/lib.rs", "#[test] fn a() {} #[test] fn b() { std::process::exit(0) }")];
    let (code, report) = probed(&files, "cargo test --lib -- --test-threads=1");
    assert_eq!(code, 0);
    assert_eq!(report, ["+ a", "- b", "unfinished"]);
}

#[test]
fn go_reports_past_a_failure() {
    let test =
        "package a\nimport \"testing\"\nfunc TestBad(t *testing.T) { t.Fail() }\nfunc TestGood(t *testing.T) {}\n";
    // Debian 12's Go is older than `-C`.
    let script = "if go -C a version; then go -C a test -failfast ./...; else cd a && go test -failfast ./...; fi";
    let (code, report) = probed(&[("a/go.mod", "module calc"), ("a/a_test.go", test)], script);
    assert_eq!(code, 1);
    assert_eq!(report, ["- calc.TestBad", "+ calc.TestGood"]);
}

#[test]
fn node_reports_behind_npm_beside_another_reporter_and_without_its_runner() {
    let test = "const { test } = require('node:test');\ntest('outer', (t) => t.test('inner', () => {}));\n\
        test('bad', () => { throw 1; });";
    let files = [("package.json", r#"{"scripts": {"test": "node --test"}}"#), ("a.test.js", test)];
    for script in ["npm test", "node --test --test-reporter=dot", "node a.test.js"] {
        let (code, report) = probed(&files, script);
        assert_eq!(code, 1, "{script}");
        assert_eq!(report, ["- a.test.js::bad", "+ a.test.js::outer", "+ a.test.js::outer > inner"], "{script}");
    }
}

#[test]
fn a_node_test_that_exits_with_zero_is_unfinished() {
    let test = "require('node:test')('quits', () => process.exit(0));";
    let (_, report) = probed(&[("a.test.js", test)], "node --test");
    assert_eq!(report.last().unwrap(), "unfinished");
}

#[test]
fn a_command_with_no_runner_is_unrecognised() {
    assert_eq!(probed(&[], "cargo --version && node -e '' && echo ok"), (0, vec!["unrecognised".into()]));
}

#[test]
fn vitest_and_jest_are_told_not_to_watch() {
    let echo = "#!/usr/bin/env node\nconst said = process.argv.filter((arg) => /^--(run|watch)/.test(arg)).join();\n\
        process.exit(said === process.env.WANTED ? 0 : 1);\n";
    let files = [("node_modules/.bin/vitest", echo), ("node_modules/.bin/jest", echo)];
    let script = "cd node_modules/.bin && WANTED=--run ./vitest && WANTED=--watchAll=false ./jest --watch";
    assert_eq!(probed(&files, script).0, 0);
}

#[test]
fn a_program_that_calls_jest_itself_reports_and_an_expected_failure_is_no_pass() {
    let core = "Object.defineProperty(exports, 'runCLI', { enumerable: true, get: () => async ({ bail }) => {\n\
        const test = (title, status) => ({ ancestorTitles: [], title, status });\n\
        const tests = [test('bad', 'failed'), test('known', 'passed'), test('good', 'passed')].slice(0, bail ? 1 : 3);\n\
        return { results: { testResults: [{ testFilePath: `${process.cwd()}/a.test.js`, testResults: tests }] } };\n\
        } });";
    let files = [("node_modules/@jest/core/index.js", core), ("a.test.js", "test.failing('known', () => {});")];
    let (_, report) = probed(&files, r#"node -e "require('@jest/core').runCLI({ bail: 1 }, [])""#);
    assert_eq!(report, ["- a.test.js::bad", "+ a.test.js::good", "~ a.test.js::known"]);
}

#[test]
fn an_expected_failure_is_no_pass_under_bun() {
    let tests = "test.failing('known', () => {});\ntest.failing.each([1])('row %i', () => {});\ntest('row zero', () => {});\n\
        test.failing.each([])('%s', () => {});";
    let said = "bun test v1.5.0\na.test.js:\n(pass) g > known [0.13ms]\n(pass) row 1\n(pass) row zero\nRan 3 tests across 1 file.\n";
    let (_, report) = probed(&[("web/a.test.js", tests), ("web/said", said)], "cd web && cat said");
    assert_eq!(report, ["~ a.test.js::g > known", "~ a.test.js::row 1", "+ a.test.js::row zero"]);
}

#[test]
fn an_expected_failure_is_no_pass_under_ava() {
    let ava = r#"const { Worker } = require('worker_threads');
        const result = { ava: { type: 'test-passed', title: 'known', knownFailing: true } };
        new Worker(`require('worker_threads').parentPort.postMessage(${JSON.stringify(result)})`, { eval: true })
            .on('message', () => console.log('TAP version 13\nok 1 - a › known\nok 2 - a › good\n1..2'));"#;
    let (_, report) = probed(&[("node_modules/.bin/ava", ava)], "node node_modules/.bin/ava");
    assert_eq!(report, ["+ a › good", "~ a › known"]);
}

#[test]
fn bun_is_not_told_that_an_agent_calls_it() {
    let scratch = tempfile::tempdir().unwrap();
    let probe = Probe::new(Env::default().with("CLAUDECODE", "1").with("AGENT", "1"), scratch.path(), &[]).unwrap();
    assert_eq!([probe.env().get("CLAUDECODE"), probe.env().get("AGENT")], [None, None]);
}

#[test]
fn a_crash_that_maven_calls_a_success_is_unfinished() {
    let said = "[ERROR] ExecutionException The forked VM terminated without properly saying goodbye. VM crash";
    assert_eq!(probed(&[], &format!("echo '{said}'; echo BUILD SUCCESS")).1, ["unfinished", "unrecognised"]);
}

#[test]
fn ctest_reports_a_test_whose_output_does_not_match() {
    let tests = "add_test(bad echo no)\nadd_test(good echo yes)\nadd_test(skipped echo later)\n\
        set_tests_properties(bad good PROPERTIES PASS_REGULAR_EXPRESSION yes)\n\
        set_tests_properties(skipped PROPERTIES SKIP_REGULAR_EXPRESSION later)\n";
    assert_eq!(probed(&[("CTestTestfile.cmake", tests)], "ctest").1, ["- bad", "+ good", "~ skipped"]);
}

#[test]
fn minitest_test_unit_and_rspec_report_past_a_failure() {
    let cases = "def test_bad = assert(false)\ndef test_good = assert(true)\nend\n";
    for (library, base) in [("minitest/autorun", "Minitest::Test"), ("test/unit", "Test::Unit::TestCase")] {
        let test = format!("require '{library}'\nclass T < {base}\n{cases}");
        assert_eq!(probed(&[("t.rb", &test)], "ruby t.rb | tail -1").1, ["- T::test_bad", "+ T::test_good"]);
    }
    let spec = ("spec/a_spec.rb", "describe('a') { it('fails') { raise }; it('is \"fine\"') {} }");
    assert_eq!(
        probed(&[spec], "rspec --fail-fast").1,
        ["- spec/a_spec.rb::a fails", "+ spec/a_spec.rb::a is \"fine\""]
    );
    assert_eq!(probed(&[("spec/b_spec.rb", "require 'missing'")], "rspec").1, ["broken spec/b_spec.rb"]);
}

#[test]
fn quiet_ctest_reports_past_a_failure() {
    let tests = ("CTestTestfile.cmake", "add_test(bad false)\nadd_test(good true)\n");
    assert_eq!(probed(&[tests], "ctest -Q --stop-on-failure >/dev/null").1, ["- bad", "+ good"]);
}

#[test]
fn runners_leave_out_the_tests_that_are_not_asked_for() {
    let unittest =
        "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n    def test_b(self): pass\n";
    let node =
        "const { test } = require('node:test');\ntest('a (1)', (t) => t.test('in', () => {}));\ntest('b', () => {});";
    let ruby = |library, base| format!("require '{library}'\nclass T < {base}\ndef test_a = 1\ndef test_b = 1\nend\n");
    let files = [
        MANIFEST,
        ("tests/it.rs", "#[test] fn a() {} #[test] fn b() {}"),
        ("test_a.py", unittest),
        ("test_other.py", "def test_other(): pass"),
        ("go.mod", "module example.com/calc"),
        ("a_test.go", "package a\nimport \"testing\"\nfunc TestA(t *testing.T) {}\nfunc TestAB(t *testing.T) {}\n"),
        ("a.test.js", node),
        ("other.test.js", "throw 1;"),
        ("mini.rb", &ruby("minitest/autorun", "Minitest::Test")),
        ("unit.rb", &ruby("test/unit", "Test::Unit::TestCase")),
        ("spec/a_spec.rb", "describe('a') { it('is') {}; it('is not') {} }"),
        ("CTestTestfile.cmake", "add_test(a+ true)\nadd_test(aa true)\n"),
    ];
    for (script, names) in [
        ("python3 -m pytest", &["test_a.py::T::test_a"][..]),
        ("python3 -m unittest", &["test_a.T.test_a"]),
        ("cargo test", &["tests/it.rs::a"]),
        ("go test ./...", &["example.com/calc.TestA"]),
        ("node --test", &["a.test.js::a (1)", "a.test.js::a (1) > in"]),
        ("ruby mini.rb", &["T::test_a"]),
        ("ruby unit.rb", &["T::test_a"]),
        ("rspec", &["spec/a_spec.rb::a is"]),
        ("ctest", &["a+"]),
    ] {
        let only: Vec<String> = names.iter().map(|&name| name.into()).collect();
        let (code, report) = selected(&files, script, &only);
        // Node names a file in which no test ran.
        let ran = report.iter().filter_map(|line| line.strip_prefix("+ ")).filter(|&name| name != "other.test.js");
        assert_eq!((code, ran.collect::<Vec<_>>()), (0, names.to_vec()), "{script}");
    }
}

#[test]
fn phpunit_names_each_test_and_runs_only_those_asked_for() {
    let test = "<?php class ATest extends PHPUnit\\Framework\\TestCase {\n\
        function testBad() { $this->fail(); }\nfunction testGood() { $this->assertTrue(true); }\n}";
    let files = [("tests/ATest.php", test)];
    assert_eq!(probed(&files, "phpunit tests").1, ["- ATest::testBad", "+ ATest::testGood"]);
    let only = ["ATest::testGood".to_owned()];
    assert_eq!(selected(&files, "php $(which -a phpunit | tail -n 1) tests", &only).1, ["+ ATest::testGood"]);
    let exits = test.replace("$this->fail()", "exit(0)");
    assert_eq!(probed(&[("tests/ATest.php", &exits)], "phpunit tests").1, ["unfinished"]);
}
