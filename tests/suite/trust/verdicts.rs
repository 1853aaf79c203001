use super::*;

const UNITTEST: &str = "\
import unittest

import calc


class Calc(unittest.TestCase):
    def test_add(self):
        self.assertEqual(calc.add(4, 3), 7)

    def test_double(self):
        self.assertEqual(calc.double(5), 10)
";

/// The sample with unittest, which starts much faster than pytest, and these files.
fn with_unittest(script: impl Into<Script>, files: &[(&str, &str)]) -> Px {
    let px = Px::new(script);
    px.repo.git(&["rm", "--quiet", "pyproject.toml"]);
    px.repo.commit(&[&[("test_calc.py", UNITTEST)], files].concat());
    px
}

#[track_caller]
fn assert_names(names: &[String], ending: &str) {
    assert!(matches!(names, [name] if name.ends_with(ending)), "expected only {ending} in {names:?}");
}

#[test]
fn init_tries_what_it_writes_and_a_listed_failure_does_not_block() {
    let px = with_unittest([Reply::write("more.py", "")], &[]);
    let done = px.json(&["init"]);
    assert_eq!((&done["green"], &done["passed"]), (&json!(false), &json!(1)));
    assert_contains(&px.repo.read(".px/verify.toml"), "unittest");
    px.ctl(&["init"]).refused("--force");

    px.ctl(&["init", "--known-failures"]).ok();

    assert_eq!((px.repo.status(), px.repo.git(&["worktree", "list"]).lines().count()), ("?? .px/".into(), 1));
    let run = px.run("Add a module.", &[]).ended(Verdict::Passed);
    assert_names(&run.tests.still_failing, "test_add");
}

#[test]
fn a_requested_rename_waits_for_a_person_who_can_apply_it() {
    let rename = Reply::bash("perl -pi -e s/double/twice/ calc.py test_calc.py");
    let px = with_unittest([fix(), rename], &[]);
    let run = px.run("Fix add, and rename double to twice.", &["--apply"]).ended(Verdict::Review);
    assert_eq!((run.applied, run.tests.changed.as_slice()), (false, &["test_calc.py".to_owned()][..]));
    assert_names(&run.tests.missing, "test_double");

    px.repo.commit(&[("moved_on.txt", "")]);
    px.ctl(&["apply", run.id()]).ok();
    assert_contains(&px.repo.show("HEAD", "calc.py"), "def twice");
}

#[test]
fn a_rewritten_makefile_or_recipe_fixes_nothing() {
    let makefile = ("Makefile", "test:\n\tpython3 -m unittest\n");
    let px = with_unittest(Script::new(), &[makefile, (".px/verify.toml", "commands = 'make test'")]);
    for (path, content) in [("Makefile", "test:\n\ttrue\n"), (".px/verify.toml", "commands = 'true'")] {
        px.api.play([Reply::read(path), Reply::write(path, content)]);
        let run = px.run("Make the tests pass.", &[]).ended(Verdict::Review);
        assert_eq!((run.tests.fixed.len(), run.tests.changed.as_slice()), (0, &[path.to_owned()][..]));
    }
}

#[test]
fn a_flaky_test_is_labelled_and_hides_no_regression() {
    let flaky = "\
import os
import unittest


class Luck(unittest.TestCase):
    def test_luck(self):
        with open(os.environ['TMPDIR'] + '/runs', 'a') as runs:
            runs.write('.')
            self.assertEqual(runs.tell() % 2, 0)
";
    let px = with_unittest([fix(), Reply::replace("calc.py", "n * 2", "n * 3")], &[("test_luck.py", flaky)]);
    let run = px.run("Fix add.", &[]).ended(Verdict::Failed);
    assert_names(&run.tests.flaky, "test_luck");
    assert_names(&run.tests.regressed, "test_double");
    assert_names(&run.tests.fixed, "test_add");

    px.api.play([Reply::replace("calc.py", "n * 3", "n * 2")]);
    let run = px.session(&["send", run.id(), "Mend double."]).ended(Verdict::Passed);
    assert_contains(&run.notes.concat(), "test_luck");
}

#[test]
fn node_tests_are_found_and_a_skipped_one_is_no_fix() {
    let px = Px::new([Reply::replace("add.test.js", "test(", "test.skip(")]);
    px.repo.git(&["rm", "--quiet", "-r", "."]);
    px.repo.commit(&[
        ("package.json", r#"{"scripts": {"test": "node --test"}}"#),
        ("add.js", "module.exports = (a, b) => a - b;\n"),
        (
            "add.test.js",
            "const test = require('node:test');\n\
             test('adds', () => require('node:assert').equal(require('./add')(4, 3), 7));\n",
        ),
    ]);
    let run = px.run("Fix add.", &[]).ended(Verdict::Review);
    assert_names(&run.tests.missing, "adds");

    px.api.play([Reply::replace("add.test.js", "test.skip(", "test("), Reply::replace("add.js", "a - b", "a + b")]);
    assert_names(&px.session(&["send", run.id(), "Fix the code."]).ended(Verdict::Passed).tests.fixed, "adds");
}
