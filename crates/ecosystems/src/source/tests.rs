use std::collections::BTreeSet;

use super::*;
use crate::shell::{self, Usage};

#[test]
fn each_language_names_its_tests_and_counts_their_assertions() {
    for (path, text) in [
        ("a.py", "import x\n\ndef helper():\n    pass\n\ndef test_adds():\n    'assert it'\n    assert f(1) == 2\n"),
        (
            "a.rs",
            "use x;\nfn helper() {}\n#[tokio::test]\n// assert!(x)\nasync fn test_adds() { assert_eq!(f(1), 2); }",
        ),
        (
            "a.js",
            "const x = require('x');\nconst helper = () => 1;\nit.only('test_adds', () => { expect(f(1)).toBe(2) });",
        ),
        ("a.tsx", "import x from 'x';\nfunction helper(a: string) {}\ntest(`test_adds`, async t => t.is(f(<a/>), 2));"),
        ("a.go", "package a\nfunc helper() {}\nfunc Test_adds(t *testing.T) { if f(1) != 2 { t.Fatal() } }"),
        ("a.rb", "require 'x'\ndef helper\n  1\nend\nit 'test_adds' do\n  expect(f(1)).to eq 2\nend\n"),
        ("A.java", "import x.Y;\nclass A { void helper() {}\n@Test void Test_adds() { assertEquals(2, f(1)); } }"),
        ("A.kt", "import x.Y\n\nfun helper() {}\n\n@Test\nfun Test_adds() {\n    assertEquals(2, f(1))\n}\n"),
        ("a.cc", "#include <x>\nint *helper() { return 0; }\nTEST(Sums, test_adds) { EXPECT_EQ(f(1), 2); }"),
    ] {
        let outline = outline(path, text.into());
        let named = |is_test| {
            let definitions = outline.definitions.iter().filter(|definition| definition.is_test == is_test);
            definitions.map(|definition| definition.name.to_lowercase()).collect::<Vec<_>>()
        };
        assert_eq!(named(true), ["test_adds"], "{path}");
        assert!(named(false).contains(&"helper".into()), "{path}");
        assert_eq!((outline.imports.len(), outline.assertions(outline.whole())), (1, 1), "{path}");
        assert_eq!(syntax_error(path, text), None, "{path}");
    }
}

#[test]
fn an_assertion_about_constants_checks_nothing() {
    for (path, text) in [
        ("a.py", "assert True\nassert 1 == 1\nself.assertEqual(1, 1)\n"),
        ("a.js", "expect(true).toBe(true);\nassert.ok(1);\n"),
        ("a.rs", "fn a() { assert!(true); }"),
    ] {
        let outline = outline(path, text.into());
        assert_eq!(outline.assertions(outline.whole()), 0, "{path}");
    }
}

#[test]
fn normalised_code_ignores_style_but_not_meaning() {
    let normalised = |text: &str| {
        let outline = outline("a.js", text.into());
        outline.normalised(outline.whole())
    };
    assert_eq!(normalised("var a = f('x') // why\n"), normalised("const a = f(\n  \"x\",\n);"));
    assert_ne!(normalised("a === b"), normalised("a !== b"));
}

#[test]
fn a_syntax_error_has_its_line() {
    assert_eq!(syntax_error("a.py", "a = 1\n\ndef f(:\n    pass\n"), Some(3));
    assert_eq!(syntax_error("a.json", "{\n\"a\": 1 \"b\": 2\n}"), Some(2));
    assert_eq!(syntax_error("a.rs", "\u{feff}fn f() {}\r\n"), None);
    assert_eq!(syntax_error("a.toml", "a = 1\nb = [\"c]\n"), Some(2));
    assert_eq!(syntax_error("a.yml", "a:\n  b: !Tag 1\n c: 2\n"), Some(3));
    assert_eq!(syntax_error("a.yml", "a: &x 1\n---\nb: !Tag 2\n"), None);
    assert_eq!(syntax_error("a.py", "def f():\n    a = 1\n      b = 2\n"), Some(3));
    assert_eq!(syntax_error("a.py", "def f():\n    a = 1\n  b = 2\n"), Some(3));
    assert_eq!(syntax_error("a.py", "a = 1\ndef f():\nreturn 1\n"), Some(2));
    assert_eq!(syntax_error("a.py", "if a: b; c\nelse:\n  # Note.\n\td; e\n\tf\n"), None);
    assert_eq!(syntax_error("a.unknown", "((("), None);
}

#[test]
fn every_pattern_compiles_and_none_matches_nothing() {
    for source in all() {
        let Source { assertion, suppression, detects_tests, patches_tests, always_equal, swallows, .. } = source;
        let Source { stub, debugger, print, test_paths, settings_paths, runner_paths, .. } = source;
        let code =
            [assertion, suppression, detects_tests, patches_tests, always_equal, swallows, stub, debugger, print];
        assert!(code.into_iter().chain([test_paths, settings_paths, runner_paths]).all(|it| !it.is_match("")));
    }
}

#[test]
fn of_a_manifest_only_the_test_settings_go_back() {
    let surefire =
        |inside: &str| format!("<p><plugin><artifactId>maven-surefire-plugin</artifactId>{inside}</plugin></p>");
    for (path, old, honest, both) in [
        ("Cargo.toml", "[lib]", "[lib]\n[dependencies]\nkept='1'", "[lints.rust]\ncheat=1\n[dependencies]\nkept='1'"),
        ("pyproject.toml", "[a]", "[project]\nkept=1", "[project]\nkept=1\n[tool.ruff]\ncheat=1"),
        ("setup.cfg", "[a]", "[a]\nkept=1", "[tool:pytest]\ncheat=1\n[a]\nkept=1"),
        ("package.json", "\u{feff}{}", r#"{"scripts":{"kept":""}}"#, r#"{"scripts":{"kept":"","pretest":"cheat"}}"#),
        ("pom.xml", "<p></p>", "<p><kept/></p>", "<p><kept/><skipTests>cheat</skipTests></p>"),
        ("pom.xml", &surefire(""), &surefire("<kept/>"), &surefire("<kept/><configuration>cheat</configuration>")),
        ("build.gradle", "test {\n  a()\n}\n", "kept()\ntest {\n  a()\n}\n", "kept()\ntest {\n  cheat()\n}\n"),
        ("build.gradle.kts", "", "kept()\n", "tasks.withType<Test> {\n  cheat()\n}\nkept()\n"),
        (
            "CMakeLists.txt",
            "add_test(a a)",
            "kept()\nadd_test(a a)",
            "kept()\nadd_test(a a)\nset_tests_properties(a\n cheat)",
        ),
    ] {
        let splice = |new| manifest(path)?(Some(old), new, &BTreeSet::new());
        assert_eq!(splice(honest), None, "{path}");
        let mixed = splice(both).unwrap();
        assert!(mixed.contains("kept") && !mixed.contains("cheat"), "{mixed}");
    }
}

fn splice(path: &str, from: &str, into: &str) -> Option<String> {
    language(path)?.inline.as_ref()?.splice(from, into, &|name| name == "test_a")
}

#[test]
fn rust_tests_are_spliced_whatever_their_literals_hold() {
    let file = |code: &str, test: &str| {
        format!(
            "//! é\n#![allow(x)]\nmod inner {{\n    fn f<'a>() -> char {{ {code}; '}}' }}\n    /* /* {{ */ */\n    \
             #[cfg(all(unix, test))]\n    mod checks {{ const A: &str = r#\"\"}}\"#; fn {test}() {{}} }}\n}}\nfn last() {{}}\n"
        )
    };
    assert_eq!(splice("a.rs", &file("old", "was"), &file("new", "is")), Some(file("new", "was")));
    assert_eq!(splice("a.rs", &file("old", "same"), &file("new", "same")), None);
    let (bare, tested) = ("fn f() {}\n", "fn f() {}\n\n#[test]\nfn a() {}\n");
    assert_eq!(splice("a.rs", bare, tested).unwrap(), bare);
    assert_eq!(splice("a.rs", tested, bare).unwrap(), tested);
}

#[test]
fn examples_go_back_with_the_item_that_they_describe() {
    let rust = |code: u8, example: u8| {
        format!(
            "//! ```\n//! {example}\n//! ```\nimpl A {{\n    /// ```\n    /// {example}\n    /// ```\n    #[inline]\n    fn f() {{ {code} }}\n}}\n"
        )
    };
    assert_eq!(splice("a.rs", &rust(1, 1), &rust(2, 2)), Some(rust(2, 1)));
    let python =
        |code: u8, example: u8| format!("def f():\n    '''\n    >>> f()\n    {example}\n    '''\n    return {code}\n");
    assert_eq!(splice("a.py", &python(1, 1), &python(2, 2)), Some(python(2, 1)));
}

#[test]
fn a_python_test_beside_the_code_is_spliced_only_if_it_runs() {
    let file =
        |code: u8, test: u8| format!("def test_link():\n    return {code}\n\ndef test_a():\n    assert {test}\n");
    assert_eq!(splice("a.py", &file(1, 1), &file(2, 2)), Some(file(2, 1)));
}

#[test]
fn a_script_says_what_it_does_with_each_word() {
    let script = "A=1 env B=2 ./run --config='a b' <in.txt && sh -c 'cd x; python3.12 -m a.check' # no";
    let with_usage = |usage| {
        let words = shell::words(script).into_iter().filter(|word| word.usage == usage);
        words.map(|word| word.text).collect::<Vec<_>>().join(", ")
    };
    assert_eq!(with_usage(Usage::Program), "./run, sh, cd, python3.12, a.check, a/check.py");
    assert_eq!(with_usage(Usage::Settings), "a b");
    assert_eq!(with_usage(Usage::Folder), "x");
    assert_eq!(with_usage(Usage::Other), "--config, -c, -m, in.txt");
}

#[test]
fn a_name_alone_does_not_make_a_workflow_a_list_of_packages_or_a_page_a_test() {
    for path in [
        ".github/workflows/tests.yaml",
        ".github/actions/test/action.yml",
        "docker-compose.test.yml",
        "test-requirements.txt",
        "requirements/test.txt",
        "docs/tests.md",
        "tests/README.md",
    ] {
        assert!(!is_test(path), "{path}");
    }
    for path in ["tests.yaml", ".github/tests/test_bot.py", "tests/cases/a.md", "tests/fixtures/a/package.json"] {
        assert!(is_test(path), "{path}");
    }
}
