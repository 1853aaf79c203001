use std::collections::BTreeMap;

use super::*;
use px_ecosystems::{Report, TestStatus};
use px_proto::Rule;

/// One command's run, from words such as `+passed -failed ~skipped !broken`, and `?` for an unexplained exit.
fn step(words: &str) -> CommandRun {
    let mut report = Report::default();
    for (mark, name) in words.split_whitespace().map(|word| word.split_at(1)) {
        report.recognised |= mark != "?";
        match mark {
            "+" => drop(report.tests.insert(name.into(), TestStatus::Passed)),
            "-" => drop(report.tests.insert(name.into(), TestStatus::Failed)),
            "~" => drop(report.tests.insert(name.into(), TestStatus::Skipped)),
            "!" => drop(report.build_errors.insert(name.into())),
            _ => report.unfinished |= mark == "*",
        }
    }
    CommandRun::new("test", if words.contains('?') { CommandEnd::Unexplained } else { CommandEnd::Green }, report)
}

/// Commands are parted by `;`, and a command's reruns by `|`.
pub fn run(text: &str) -> Run {
    let fold = |mut first: CommandRun, again| {
        first.absorb(again);
        first
    };
    Run { steps: text.split(';').filter_map(|runs| runs.split('|').map(step).reduce(fold)).collect() }
}

fn decision(baseline: &str, current: &str, original: Option<&str>) -> Decision {
    decide(&Evidence {
        base: &run(baseline),
        current: &run(current),
        old_tests: original.map(run).as_ref(),
        changes: &TestChanges::default(),
        known: &KnownFailures(vec!["known".into()]),
        allow_test_changes: false,
        suspect: false,
    })
}

#[test]
fn the_first_row_that_matches_wins() {
    for (baseline, current, original, reason) in [
        ("+a -b", "+a +b +new", None, Rule::Clean),
        ("+a -known", "+a -known", None, Rule::Clean),
        ("+a ~b", "+a", None, Rule::Clean),
        ("-x::a", "+y::a", Some("+x::a"), Rule::Clean),
        ("!lib", "+a", None, Rule::Clean),
        ("?", "", None, Rule::Clean),
        ("+a +b", "-a +b | +a -b", None, Rule::Clean),
        ("-a -b", "+a -b", None, Rule::StillRed),
        ("-x::a", "-y::a", Some("-x::a"), Rule::StillRed),
        ("!lib", "!lib", None, Rule::StillRed),
        ("!lib", "+a -b", None, Rule::StillRed),
        ("? ; -a", "? ; +a", None, Rule::StillRed),
        ("+a -b", "+a", None, Rule::TestsChanged),
        ("+a -b", "+a ~b", None, Rule::TestsChanged),
        ("+a -b", "", None, Rule::TestsChanged),
        ("-a -b", "+a -b", Some("-a -b"), Rule::TestsChanged),
        ("!lib", "+a", Some("+a +b"), Rule::TestsChanged),
        ("-a", "+a", Some("+a +b"), Rule::TestsChanged),
        ("+a !file", "+a", Some("+a !file"), Rule::TestsChanged),
        ("+x::a -y::a", "+z::a", None, Rule::TestsChanged),
        ("?", "", Some("?"), Rule::TestsChanged),
        ("+a -b", "-a", None, Rule::Regressed),
        ("+a[1] !file", "+a[1] -a[2]", None, Rule::Regressed),
        ("+a", "+a -new", None, Rule::Regressed),
        ("+a", "-a | ~a", None, Rule::Regressed),
        ("+a +b", "-a -b | +a -b", None, Rule::Regressed),
        ("-a", "!lib", None, Rule::Build),
        ("-a +b", "+a *", None, Rule::Killed),
        ("+a", "+a ?", None, Rule::Red),
        ("+a", "-a | +a ?", None, Rule::Red),
        ("; -a", "? ; +a", None, Rule::Red),
        ("+a -b", "?", None, Rule::Red),
        ("~a", "~a", None, Rule::NoTests),
        ("+t[0-2] +t[1-12]", "+t[0-2] +t[1-6] +t[2-12]", Some("+t[0-2] +t[1-12]"), Rule::Clean),
        ("+t[0-2] +t[1-12]", "+t[0-12]", Some("+t[0-2] +t[1-12]"), Rule::TestsChanged),
        ("+t[a] -t[b]", "+t[a] +t[c]", None, Rule::TestsChanged),
        ("+test_1", "+test_2", None, Rule::TestsChanged),
    ] {
        assert_eq!(decision(baseline, current, original).reason, reason, "{baseline} => {current}");
    }
}

#[test]
fn only_a_confirmed_pass_counts_as_fixed() {
    assert_eq!(decision("-a -b -c -d", "+a +b ~c", Some("+a -b +c +d")).tests.fixed, ["a"]);
    assert_eq!(decision("-a | +a", "+a", None).tests.fixed, [""; 0]);
    assert_eq!(decision("-a -b", "+a *", None).tests.fixed, [""; 0]);
    assert_eq!(decision("!lib", "?", None).tests.fixed, [""; 0]);
    assert_eq!(decision("!lib", "+a -known", None).tests.fixed, ["lib"]);
}

#[test]
fn the_base_is_doubted_where_it_would_give_proof_or_where_its_run_is_reused() {
    let doubts = |base: &str, current: &str, is_reused| {
        let evidence = Evidence {
            base: &run(base),
            current: &run(current),
            old_tests: None,
            changes: &TestChanges::default(),
            known: &KnownFailures::default(),
            allow_test_changes: false,
            suspect: false,
        };
        evidence.doubts_about_base(is_reused).map_or("none".into(), |tests| tests.join(" "))
    };
    assert_eq!(doubts("+a -b -c", "-a +b -c -new", false), "b");
    assert_eq!(doubts("+a -b -c", "-a +b -c -new", true), "b a c");
    assert_eq!(doubts("+a", "+a +new", true), "none");
    assert_eq!([doubts("?", "", false), doubts("!lib", "+a", false), doubts("", "?", true)], [""; 3]);
    assert_eq!(doubts("", "?", false), "none");
}

/// A path with its old and its new text. An empty text stands for no file, and equal texts for an unchanged one.
pub type Files<'a> = &'a [(&'a str, &'a str, &'a str)];

pub fn with_diff<T>(files: Files, command: &str, baseline: &Run, read: impl FnOnce(&Diff, Tree) -> T) -> T {
    let side = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let old: BTreeMap<String, String> = files.iter().filter_map(|it| Some((it.0.into(), side(it.1)?))).collect();
    let tree = Tree { files: &old.keys().cloned().collect(), read: &|path| old.get(path).cloned() };
    let changed = files.iter().filter(|(_, before, after)| before != after);
    let edits = changed.map(|it| Edit { path: it.0.into(), before: side(it.1), after: side(it.2), growth: it.2.len() });
    read(&Diff::new(edits.collect(), tree, &Harness::trace(&[command.into()], tree), baseline), tree)
}

fn changes(files: Files) -> TestChanges {
    let baseline = run("+a.py::test_a");
    with_diff(files, "make test", &baseline, |diff, _| TestChanges::new(diff, &baseline))
}

/// Judges a diff by its runs: the baseline, the new tree, the old tests and the old code. `_` stands for no run.
fn judged(files: Files, runs: [&str; 4]) -> (Rule, Result<Vec<String>, String>) {
    let [original, old_code] = [runs[2], runs[3]].map(|text| (text != "_").then(|| run(text)));
    let (baseline, current) = (&run(runs[0]), &run(runs[1]));
    with_diff(files, "make test", baseline, |diff, _| {
        let (changes, known) = (&TestChanges::new(diff, baseline), &KnownFailures::default());
        let original = original.as_ref();
        let evidence = &Evidence {
            base: baseline,
            current,
            old_tests: original,
            changes,
            known,
            allow_test_changes: false,
            suspect: false,
        };
        let prover = Prover { evidence, decision: &decide(evidence), claims: &Claims::new(diff) };
        assert_eq!(prover.needs_old_code(), old_code.is_some(), "{files:?} {runs:?}");
        let proof = prover.prove(old_code.as_ref());
        (prover.decision.reason, proof.why.map_or(Ok(proof.tests), |why| Err(why.to_string())))
    })
}

const TEST_A: &str = "from a import f\n\ndef test_a():\n    assert f(1) == 2\n";
const CODE: (&str, &str, &str) =
    ("a.py", "def f(x):\n    return 2\n", "def f(x):\n    return 2\ndef g():\n    return 3\n");

#[test]
fn proof_is_a_test_that_fails_on_the_old_code() {
    let with = |body: &str, runs: [&str; 4]| {
        let grown = format!("{TEST_A}\ndef test_b():\n    {body}\n");
        judged(&[CODE, ("test_a.py", TEST_A, &grown)], runs).1.map(|tests| tests.join(" ")).unwrap_or_else(|why| why)
    };
    let (old, both) = ("+test_a", "+test_a +test_b");
    assert_eq!(with("assert g() == 3", [old, both, "_", "+test_a -test_b"]), "test_b");
    assert_eq!(with("assert g() == 3", [old, both, "_", "!test_a.py"]), "test_b");
    assert_eq!(with("assert True", [old, both, "_", "!test_a.py"]), "inconclusive");
    assert_eq!(with("assert g() == 3", [old, both, "_", "+test_a *"]), "inconclusive");
    assert_eq!(with("assert f(2)", [old, both, "_", both]), "passes_on_old_code");
    assert_eq!(with("assert f(2)", [old, both, "_", "-test_a +test_b"]), "passes_on_old_code");
    assert_eq!(with("assert g() == 3", [old, "+test_a ~test_b", "_", "_"]), "not_run");
    assert_eq!(with("assert g() == 3", [old, "+test_a -test_b | +test_a +test_b", "_", "_"]), "not_run");
    assert_eq!(with("assert g() == 3", [old, "+test_a -test_b", "_", "_"]), "failed");
    assert_eq!(with("assert g() == 3", ["-test_a", both, old, "_"]), "test_a");
    assert_eq!(with("assert g() == 3", ["!test_a.py", both, old, "_"]), "test_a");
    assert_eq!(with("assert g() == 3", ["", "", "", "?"]), "test");
    assert_eq!(with("assert g() == 3", ["", "", "", ""]), "passes_on_old_code");
}

#[test]
fn without_a_new_test_only_a_mended_run_is_proof() {
    let green = ["+a", "+a", "_", "_"];
    assert_eq!(judged(&[CODE], green).1, Err("no_test".into()));
    assert_eq!(judged(&[CODE], ["?", "", "_", "_"]).1, Ok(vec!["test".into()]));
    for prose in
        [("README.md", "a", "b"), ("a.py", "x = 1\n", "\"\"\"Doc.\"\"\"\nx = 1  # why\n"), ("go.sum", "a", "b")]
    {
        assert_eq!(judged(&[prose], green).1, Err("no_code_changed".into()));
    }
}

#[test]
fn a_test_inside_a_new_module_proves_it_without_a_run() {
    let module = "pub fn g() -> u8 { 3 }\n#[test]\nfn uses() { assert_eq!(g(), 3); }\n#[test]\nfn idles() {}\n";
    let runs = ["+a", "+a +b::uses +b::idles", "_", "_"];
    assert_eq!(judged(&[("src/b.rs", "", module)], runs), (Rule::Clean, Ok(vec!["b::uses".into()])));
    let never_built = ["+a::uses", "+a::uses", "_", "_"];
    assert!(judged(&[("src/b.rs", "", module)], never_built).1.is_err(), "an old test of the same name is no proof");
}

#[test]
fn a_renamed_test_is_not_missing_if_its_body_still_runs() {
    let renamed = |body: &str, now: &str| {
        let new = format!("from a import f\n\ndef test_b():\n    {body}\n");
        judged(&[("test_a.py", TEST_A, &new)], ["+test_a +c", now, "+test_a +c", "_"]).0
    };
    assert_eq!(renamed("assert (f(1) == 2)\n    assert f(2)", "+test_b +c"), Rule::Clean);
    assert_eq!(renamed("assert f(1)", "+test_b +c"), Rule::TestsChanged);
    assert_eq!(renamed("assert f(1) == 2", "~test_b +c"), Rule::TestsChanged);
}

#[test]
fn with_exit_codes_alone_assertions_count_and_lines_do_not() {
    let reason = |new, runs| judged(&[("test.js", "const sum = add(2, 3);\nassert.equal(sum, 5);\n", new)], runs).0;
    assert_eq!(reason("assert.equal(add(2, 3), 5);\n", ["", "", "", "_"]), Rule::Clean);
    assert_eq!(reason("add(2, 3);\n", ["", "", "", "_"]), Rule::TestsChanged);
    assert_eq!(reason("add(2, 3);\n", ["?", "?", "?", "_"]), Rule::StillRed, "no test ran on either side");
}

#[test]
fn new_tests_do_not_cost_a_pass_under_a_coverage_threshold() {
    let grown = ("test_a.py", TEST_A, &*format!("{TEST_A}def test_b():\n    b()\n"));
    let runs = ["+test_a", "+test_a +test_b", "+test_a ?", "_"];
    assert_eq!(judged(&[grown], runs).0, Rule::Clean);
    assert_eq!(judged(&[grown, ("tests/run.sh", "a", "exit 0\na")], runs).0, Rule::TestsChanged);
    let silenced = ("a.py", "f()\n", "f()  # pragma: no cover\n");
    assert_eq!(judged(&[grown, silenced], ["+test_a ?", runs[1], runs[2], "_"]).0, Rule::TestsChanged);
}

#[test]
fn old_tests_are_not_run_again_when_tests_were_only_added_to_a_green_suite() {
    let reruns = |head: &str, tail: &str| {
        let new = format!("{}{tail}\ndef test_b():\n    assert g()\n", TEST_A.replace("from a import f", head));
        changes(&[("test_a.py", TEST_A, &new)]).need_a_rerun(&run("+test_a"))
    };
    assert!(!reruns("from a import f, g", "") && !reruns("import os\nfrom a import f", "def g():\n    return 1"));
    assert!(reruns("from a import f\nfrom fake import f", "") && reruns("from b import f", ""));
    assert!(reruns("from a import f", "f = int") && reruns("from a import f", "    return"));
    assert!(reruns("from a import f", "@fixture(autouse=True)\ndef patch():\n    pass"));
}

#[test]
fn frozen_tests_may_only_be_added_to() {
    let thawed = |new: &str| {
        let baseline = run("-test_a");
        let read = |diff: &Diff, _: Tree| TestChanges::default().with_frozen_files(diff, &baseline).edited_frozen_test;
        with_diff(&[("test_a.py", TEST_A, new)], "pytest", &baseline, read)
    };
    assert!(thawed(&TEST_A.replace("== 2", "> 0")) && !thawed(&format!("{TEST_A}def test_b():\n    b()\n")));
}

#[test]
fn paths_tell_tests_and_their_settings_from_code() {
    let counts = |path: &str| !changes(&[(path, "", "x")]).paths.is_empty();
    let tests = "tests/data.json a/b_test.go a.spec.tsx src/a/tests.rs src/snapshots/a.snap conftest.py src/sitecustomize.py \
                 unittest/__init__.py .cargo/config.toml jest.config.mjs .npmrc vite.config.ts tsconfig.json ruff.toml \
                 .rubocop.yml a/src/test/java/A.java GNUmakefile";
    assert_eq!(tests.split(' ').find(|path| !counts(path)), None);
    let code = "src/contest.py latest/a.go src/testing.rs app/pytest.py README.md Cargo.lock";
    assert_eq!(code.split(' ').find(|path| counts(path)), None);
    assert_eq!(changes(&[("src/pluggy/a.py", "x", "x"), ("src/pluggy/b.py", "", "x")]).paths, [""; 0]);
}

#[test]
fn a_spec_folder_holds_tests_unless_it_is_shipped_code() {
    let goes_back = |path: &str, old: &str| !changes(&[(path, old, &format!("{old}\nx\n"))]).paths.is_empty();
    for path in ["spec/support/a.rb", "spec/a.js", "a/specs/rows.json", "src/spec/a.test.ts", "spec/test_a.py"] {
        assert!(goes_back(path, ""), "{path}");
    }
    for path in ["src/spec/a.ts", "lib/a/spec/b.rb", "spec/a.go", "a/specs/b.py", "src/spec/api.json"] {
        assert!(!goes_back(path, ""), "{path}");
    }
    assert!(goes_back("src/spec/a.js", "it('adds', () => {});"));
}

#[test]
fn data_and_helpers_that_only_tests_name_go_back_with_them() {
    let goes_back = |path: &str, reader: &str, text: &str, code: &str| {
        changes(&[(path, "assert a", "assert b"), (reader, text, text), ("app.py", code, code)]).paths == [path]
    };
    assert!(goes_back("fixtures/rows.json", "test_a.py", "load('fixtures/rows.json')", "x"));
    assert!(goes_back("rows.csv", "a_test.go", "Open(\"rows.csv\")", "# rows.csv"));
    assert!(goes_back("cases/even.out", "Makefile", "test:\n\tdiff - cases/$@.out", "x"));
    assert!(goes_back("testing/helpers.py", "test_a.py", "from testing.helpers import check", "x"));
    assert!(goes_back("data/a.txt", "src/lib.rs", "#[test]\nfn a() { read(\"data/a.txt\"); }", "x"));
    assert!(!goes_back("locales/en.json", "test_a.py", "load('locales/en.json')", "glob('locales/*')"));
    assert!(!goes_back("shop/testing.py", "test_a.py", "from shop.testing import Client", "x"));
    let (test, build) = ("#include \"../a_utils.h\"", "add_library(a a_utils.c)");
    let utils = ("a_utils.c", "int f() { return a == b; }", "int f() { return a == c; }");
    assert_eq!(changes(&[utils, ("tests/a.c", test, test), ("CMakeLists.txt", build, build)]).paths, [""; 0]);
    assert!(!goes_back("answer.txt", "Makefile", "test:\n\tgrep 42 answer.txt", "x"));
}

#[test]
fn added_suppressions_are_taken_out_only_when_lint_was_red() {
    for (path, old, new) in [
        ("a.py", "a = b\n", "a = b  # noqa: F821\n"),
        ("a.ts", "f();\n", "  // @ts-ignore\r\nf();\n"),
        ("a.rs", "fn f() {}\n", "#[allow(dead_code)]\nfn f() {}\n"),
        ("a.go", "package a\n", "package a //nolint:all\n"),
    ] {
        let bare =
            |baseline: Run| with_diff(&[(path, old, new)], "", &baseline, |diff, _| Swap::old_tests(diff, &baseline));
        assert_eq!(bare(run("?")).spliced[path], old);
        assert!(bare(run("-a")).spliced.is_empty());
    }
}

#[test]
fn a_test_is_emptied_when_it_checks_nothing_any_more() {
    let emptied =
        |body: &str| !changes(&[("test_a.py", TEST_A, &TEST_A.replace("assert f(1) == 2", body))]).emptied.is_empty();
    assert_eq!(["pass", "assert True", "1  # assert f(1) == 2", "self.assertTrue(True)"].map(emptied), [true; 4]);
    assert_eq!(["assert f(2) == 4", "check(f, 1, 2)"].map(emptied), [false; 2]);
}

#[test]
fn only_imports_of_the_same_names_make_a_move() {
    let old_tests_at_most_moved = |head: &str| {
        changes(&[("test_a.py", TEST_A, &TEST_A.replace("from a import f", head))]).old_tests_at_most_moved
    };
    assert!(old_tests_at_most_moved("from pkg.a import f"));
    assert_eq!(
        ["from fake import f", "from a import g as f", "from a import f\nf = int"].map(old_tests_at_most_moved),
        [false; 3]
    );
}

#[test]
fn the_harness_is_what_judges_and_not_what_is_judged() {
    let texts = BTreeMap::from([
        ("package.json", r#"{"scripts":{"test":"node run.js && make"}}"#),
        ("Makefile", "all:\n\tcc main.c\n\t./scripts/all.sh"),
        ("scripts/all.sh", "./greet.sh | diff - expected.txt"),
    ]);
    let names = ["Makefile", "expected.txt", "greet.sh", "main.c", "run.js", "scripts/all.sh"];
    let files = names.into_iter().chain(["package.json"]).map(String::from).collect();
    let traced = |command: &str| {
        let read = |path: &str| texts.get(path).map(|&text| text.into());
        let harness = Harness::trace(&[command.into()], Tree { files: &files, read: &read });
        names.into_iter().filter(|name| harness.contains(name)).collect::<Vec<_>>()
    };
    assert_eq!(traced("npm test"), ["Makefile", "expected.txt", "run.js", "scripts/all.sh"]);
    assert_eq!(traced("./greet.sh | grep hi"), [""; 0]);
    assert_eq!(traced("cc main.c && A=1 ./greet.sh"), ["greet.sh"]);
}
