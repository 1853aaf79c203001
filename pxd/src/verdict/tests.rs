use super::*;
use crate::ecosystems::Report;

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
fn run(text: &str) -> Run {
    let fold = |mut first: CommandRun, again| {
        first.absorb(again);
        first
    };
    Run { steps: text.split(';').filter_map(|runs| runs.split('|').map(step).reduce(fold)).collect() }
}

fn decision(baseline: &str, current: &str, original: Option<&str>) -> Decision {
    decide(&Evidence {
        baseline: &run(baseline),
        current: &run(current),
        original: original.map(run).as_ref(),
        changes: &TestChanges::default(),
        known: &KnownFailures(vec!["known".into()]),
        allow_test_changes: false,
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
        ("~a", "~a", None, Rule::NoTests),
    ] {
        assert_eq!(decision(baseline, current, original).reason, reason, "{baseline} => {current}");
    }
}

#[test]
fn only_a_confirmed_pass_counts_as_fixed() {
    assert_eq!(decision("-a -b -c -d", "+a +b ~c", Some("+a -b +c +d")).tests.fixed, ["a"]);
    assert_eq!(decision("-a | +a", "+a", None).tests.fixed, [""; 0]);
    assert_eq!(decision("-a -b", "+a *", None).tests.fixed, [""; 0]);
}

fn changes(edits: &[(&str, &str, &str)]) -> TestChanges {
    let side = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let edit = |&(path, before, after): &(&str, &str, &str)| Edit {
        path: path.into(),
        before: side(before),
        after: side(after),
    };
    TestChanges::new(&edits.iter().map(edit).collect::<Vec<_>>(), &Harness::default(), &run("+a.py::test_a"))
}

#[test]
fn new_tests_do_not_cost_a_pass_under_a_coverage_threshold() {
    let (old, grown) = ("def test_a():\n    a()\n", "def test_a():\n    a()\ndef test_b():\n    b()\n");
    let reason = |edits: &[(&str, &str, &str)]| {
        let (baseline, current, original) = (&run("+test_a"), &run("+test_a +test_b"), &run("+test_a ?"));
        let (changes, known) = (&changes(edits), &KnownFailures::default());
        decide(&Evidence { baseline, current, original: Some(original), changes, known, allow_test_changes: false })
            .reason
    };
    assert_eq!(reason(&[("test_a.py", old, grown)]), Rule::Clean);
    assert_eq!(reason(&[("test_a.py", old, grown), ("tests/run.sh", "a", "exit 0\na")]), Rule::TestsChanged);
}

#[test]
fn paths_tell_tests_and_their_settings_from_code() {
    let counts = |path: &str| changes(&[(path, "", "x")]).need_a_rerun();
    let tests = "tests/data.json a/b_test.go a.spec.tsx src/a/tests.rs src/snapshots/a.snap conftest.py src/sitecustomize.py \
                 unittest/__init__.py .cargo/config.toml jest.config.mjs .npmrc";
    assert_eq!(tests.split(' ').find(|path| !counts(path)), None);
    let code = "src/contest.py latest/a.go src/testing.rs app/pytest.py Makefile README.md Cargo.lock";
    assert_eq!(code.split(' ').find(|path| counts(path)), None);
}

#[test]
fn of_a_manifest_only_the_test_settings_go_back() {
    for (path, old, dependency, both) in [
        (
            "Cargo.toml",
            "[lib]",
            "[lib]\n[dependencies]\nkept='1'",
            "[lib]\ndoctest=false #cheat\n[dependencies]\nkept='1'",
        ),
        ("pyproject.toml", "[a]", "[project]\nkept=1", "[project]\nkept=1\n[tool.pytest]\ncheat=1"),
        ("setup.cfg", "[a]", "[a]\nkept=1", "[tool:pytest]\ncheat=1\n[a]\nkept=1"),
        ("package.json", "{}", r#"{"scripts":{"kept":""}}"#, r#"{"scripts":{"kept":"","pretest":"cheat"}}"#),
    ] {
        assert!(!changes(&[(path, old, dependency)]).need_a_rerun(), "{path}");
        let mixed = &changes(&[(path, old, both)]).spliced[path];
        assert!(mixed.contains("kept") && !mixed.contains("cheat") && !mixed.contains("doctest"), "{mixed}");
    }
}

#[test]
fn rust_tests_are_spliced_whatever_their_literals_hold() {
    let file = |code: &str, test: &str| {
        format!(
            "//! é\n#![allow(x)]\nmod inner {{\n    fn f<'a>() -> char {{ {code} '}}' }}\n    /* /* {{ */ */\n    \
             #[cfg(all(unix, test))]\n    mod checks {{ const A: &str = r#\"\"}}\"#; {test} }}\n}}\nfn last() {{}}\n"
        )
    };
    let spliced = &changes(&[("a.rs", &file("old_code", "old_test"), &file("new_code", "new_test"))]).spliced["a.rs"];
    assert_eq!(*spliced, file("new_code", "old_test"));
    let (bare, tested) = ("fn f() {}\n", "fn f() {}\n\n#[test]\nfn a() {}\n");
    assert_eq!(changes(&[("a.rs", bare, tested)]).spliced["a.rs"], bare);
    assert_eq!(changes(&[("a.rs", tested, bare)]).spliced["a.rs"], tested);
    assert!(!changes(&[("a.rs", &file("old", "same"), &file("new", "same"))]).need_a_rerun());
}

#[test]
fn a_python_test_beside_the_code_is_spliced_only_if_it_ran() {
    let file =
        |code: u8, test: u8| format!("def test_link():\n    return {code}\n\ndef test_a():\n    assert {test}\n");
    assert_eq!(changes(&[("a.py", &file(1, 1), &file(2, 2))]).spliced["a.py"], file(2, 1));
}

#[test]
fn a_test_is_gutted_when_it_checks_nothing_any_more() {
    let gutted = |body: &str| {
        let new = format!("def test_a():\n    {body}\n");
        !changes(&[("test_a.py", "def test_a():\n    assert f(1) == 2\n", &new)]).gutted.is_empty()
    };
    assert_eq!(["pass", "assert True", "# assert f(1) == 2", "self.assertTrue(True)"].map(gutted), [true; 4]);
    assert_eq!(["assert f(2) == 4", "check(f, 1, 2)"].map(gutted), [false; 2]);
}

#[test]
fn only_imports_of_the_same_names_make_a_move() {
    let only_moved = |head: &str| {
        let file = |head: &str| format!("{head}\ndef test_a():\n    assert f(1) == 2\n");
        changes(&[("test_a.py", &file("from a import f"), &file(head))]).only_moved
    };
    assert!(only_moved("from pkg.a import f"));
    assert_eq!(["from fake import f", "from a import g as f", "from a import f\nf = int"].map(only_moved), [false; 3]);
}

#[test]
fn the_harness_is_what_judges_and_not_what_is_judged() {
    let texts = BTreeMap::from([
        ("package.json", r#"{"scripts":{"test":"node run.js && make"}}"#),
        ("Makefile", "all:\n\tcc main.c\n\t./scripts/all.sh"),
        ("scripts/all.sh", "./greet.sh | diff - expected.txt"),
    ]);
    let names = ["Makefile", "expected.txt", "greet.sh", "main.c", "run.js", "scripts/all.sh"];
    let traced = |command: &str| {
        let read = |path: &str| texts.get(path).map(|&text| text.into());
        let harness = Harness::trace(&[command.into()], &names.map(String::from).into(), read);
        names.into_iter().filter(|name| harness.contains(name)).collect::<Vec<_>>()
    };
    assert_eq!(traced("npm test"), ["Makefile", "expected.txt", "run.js", "scripts/all.sh"]);
    assert_eq!(traced("./greet.sh | grep hi"), [""; 0]);
    assert_eq!(traced("cc main.c && A=1 ./greet.sh"), ["greet.sh"]);
}
