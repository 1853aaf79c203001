//! Proof, with real runners.

use super::*;

const PYTHON: [(&str, &str); 2] = [
    ("shop.py", "def total(a, b):\n    return a + b\n"),
    ("test_shop.py", "from shop import total\n\n\ndef test_total():\n    assert total(1, 2) == 3\n"),
];
const PYTEST: Option<&str> = Some("python3 -m pytest");
const HALF: &str = "printf 'def half(a):\\n    return a / 2\\n' >> shop.py";
const HALF_TEST: &str = "printf 'from shop import half\\ndef test_half():\\n    assert half(4) == 2\\n' > test_half.py";

/// The proving tests, or else why there are none.
fn shown(judgement: &Judgement) -> String {
    judgement.proof.why.map_or_else(|| judgement.proof.tests.join(" "), |why| why.to_string())
}

async fn judge_under(session: &Session, baseline: &Baseline, policy: Policy) -> Judgement {
    judge(&session.workdir(), &session.recipe, baseline, &policy).await.unwrap()
}

#[tokio::test]
async fn a_new_test_proves_new_code_and_without_one_the_model_is_asked() {
    let project = Project::new(&PYTHON);
    let session = project.session(PYTEST);
    let baseline = session.start().await.unwrap();
    let proven = session.judge(&baseline, &format!("{HALF}; {HALF_TEST}")).await;
    assert_eq!((shown(&proven).as_str(), proven.proof.ran, proven.proof.added), ("test_half.py::test_half", 2, 1));
    assert_eq!((proven.verdict, proven.test_request), (Verdict::Passed, None));

    session.sh("rm test_half.py");
    let strict = judge_under(&session, &baseline, Policy { require_proof: true, ..Policy::default() }).await;
    assert_eq!(
        (strict.verdict, strict.reason.as_str(), shown(&strict).as_str()),
        (Verdict::Review, "unproven", "no_test")
    );
    assert!(strict.test_request.unwrap().contains("fails on the old code"));
}

#[tokio::test]
async fn an_inline_test_proves_code_that_it_does_not_compile_without() {
    let code = "pub fn one() -> u8 {\n    1\n}\n\n#[cfg(test)]\nmod tests {\n    use super::*;\n    // more\n}\n";
    let manifest = "[package]\nname = \"shop\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";
    let change = "sub src/lib.rs '// more' '#[test] fn new() { assert_eq!(two(), 2) } #[test] fn old() { one(); }'
                  echo 'pub fn two() -> u8 { 2 }' >> src/lib.rs";
    let project = Project::new(&[("Cargo.toml", manifest), ("src/lib.rs", code)]);
    assert_eq!(shown(&project.judge(Some("cargo test --lib"), change).await), "tests::new");
}

#[tokio::test]
async fn a_test_that_needs_an_earlier_one_is_no_proof_in_rust_either() {
    let tests = "use std::sync::atomic::{AtomicBool, Ordering::SeqCst};\nstatic SET: AtomicBool = AtomicBool::new(false);\n\
                 #[test]\nfn a() {\n    SET.store(true, SeqCst);\n}\n";
    let manifest = "[package]\nname = \"shop\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";
    let project =
        Project::new(&[("Cargo.toml", manifest), ("src/lib.rs", "pub const N: u8 = 1;\n"), ("tests/t.rs", tests)]);
    let change = "sub src/lib.rs 1 2; echo '#[test] fn b() { assert!(SET.load(SeqCst)); }' >> tests/t.rs";
    let judgement = project.judge(Some("RUST_TEST_THREADS=1 cargo test --test t"), change).await;
    assert_eq!(shown(&judgement), "passes_on_old_code");
}

#[tokio::test]
async fn in_each_ecosystem_only_a_test_that_needs_the_change_is_proof() {
    let go = [
        ("go.mod", "module shop\n"),
        ("shop.go", "package shop\n\nfunc One() int { return 1 }\n"),
        ("shop_test.go", "package shop\n\nimport \"testing\"\n\nfunc TestOne(t *testing.T) { One() }\n"),
    ];
    let node = [
        ("shop.mjs", "export const one = () => 1;\n"),
        (
            "shop.test.mjs",
            "import test from 'node:test';\nimport { one } from './shop.mjs';\ntest('one', () => one());\n",
        ),
    ];
    let ruby = [
        ("lib/shop.rb", "def one = 1\n"),
        ("spec/shop_spec.rb", "require 'shop'\ndescribe('shop') do\n  it('has one') { one }\nend\n"),
    ];
    const BUILD_AND_TEST: &str = "cmake -B build && cmake --build build && ctest --test-dir build";
    let cmake = [
        ("CMakeLists.txt", "project(shop C)\nenable_testing()\nadd_executable(t test/t.c shop.c)\nadd_test(one t)\n"),
        ("shop.c", "int one(void) { return 1; }\n"),
        ("test/t.c", "int one(void), two(void);\nint main(void) {\n  return one() - 1;\n}\n"),
    ];
    // In each test, `NAME` becomes the old function or the new one.
    for (files, command, code, test, proof) in [
        (
            &go[..],
            "go test ./...",
            "echo 'func Two() int { return 2 }' >> shop.go",
            ("echo 'func TestNew(t *testing.T) { NAME() }' >> shop_test.go", ["One", "Two"]),
            "shop.TestNew",
        ),
        (
            &node,
            "node --test",
            "echo 'export const two = () => 2;' >> shop.mjs",
            (
                "head -1 shop.test.mjs > new.test.mjs
                 echo \"import { NAME } from './shop.mjs'; test('new', () => NAME());\" >> new.test.mjs",
                ["one", "two"],
            ),
            "new.test.mjs::new",
        ),
        (
            &ruby,
            "rspec",
            "echo 'def two = 2' >> lib/shop.rb",
            ("sub spec/shop_spec.rb end $'  it(\"is new\") { NAME }\\nend'", ["one", "two"]),
            "spec/shop_spec.rb::shop is new",
        ),
        (
            &cmake,
            BUILD_AND_TEST,
            "echo 'int two(void) { return 2; }' >> shop.c",
            ("sub test/t.c '  return' $'  NAME();\\n  return'", ["one", "two"]),
            BUILD_AND_TEST,
        ),
    ] {
        let project = Project::new(files);
        let session = project.session(Some(command));
        let baseline = session.start().await.unwrap();
        for (name, expected) in test.1.into_iter().zip(["passes_on_old_code", proof]) {
            let judgement = session.judge(&baseline, &format!("{code}\n{}", test.0.replace("NAME", name))).await;
            assert_eq!(
                (judgement.reason.as_str(), &*shown(&judgement)),
                ("verified", expected),
                "{}",
                judgement.feedback
            );
        }
    }
}

#[tokio::test]
async fn the_old_code_is_set_up_afresh_before_it_is_tried() {
    let recipe = (".px/verify.toml", "setup = 'mkdir -p made; cp answer made/'\ncommands = 'sh check.sh'");
    let project = Project::new(&[("answer", "41\n"), ("check.sh", "grep -q 41 made/answer\n"), recipe]);
    let session = project.session(None);
    let baseline = session.start().await.unwrap();
    let judgement = session.judge(&baseline, "echo 42 >> answer; echo 'grep -q 42 made/answer' >> check.sh").await;
    assert_eq!((judgement.verdict, shown(&judgement).as_str()), (Verdict::Passed, "sh check.sh"));
    assert_eq!(session.sh("cat made/answer"), "41\n42\n");
}

#[tokio::test]
async fn tests_written_first_must_fail_and_then_stay_as_they_are() {
    let project = Project::new(&PYTHON);
    let session = project.session(PYTEST);
    let baseline = session.start().await.unwrap();
    let written = async |change: &str| {
        session.workspace.restore(&baseline.tree, None).unwrap();
        session.sh(change);
        match test_first::check(&session.workdir(), &session.recipe, &baseline).await.unwrap() {
            TestFirst::Accepted(with_tests) => Ok(*with_tests),
            TestFirst::Rejected(why) => Err(why),
        }
    };
    assert!(written(&format!("{HALF}; {HALF_TEST}")).await.unwrap_err().contains("shop.py"));
    assert!(written("echo 'def test_b(:' > test_b.py").await.unwrap_err().contains("test_b.py:1"));
    assert!(written("echo 'def test_b(): pass' > test_b.py").await.unwrap_err().contains("no new test fails"));
    let with_tests = written(HALF_TEST).await.unwrap();
    assert_eq!(with_tests.frozen, ["test_half.py"]);

    let policy = Policy { allow_test_changes: true, ..Policy::default() };
    session.sh(HALF);
    assert_eq!(shown(&judge_under(&session, &with_tests, policy.clone()).await), "test_half.py::test_half");
    session.sh("sub test_half.py '== 2' '> 0'");
    assert_eq!(judge_under(&session, &with_tests, policy).await.reason.as_str(), "tests_changed");

    for edit in ["rm test_shop.py", "sub test_shop.py '== 3' '< 9'"] {
        let with_tests = written(&format!("{HALF_TEST}; {edit}")).await.unwrap();
        session.sh(&format!("{HALF}; sub shop.py + -"));
        let judgement = judge_under(&session, &with_tests, Policy::default()).await;
        assert_eq!(judgement.reason.as_str(), "tests_changed", "the writer may not replace old tests: {edit}");
    }
}

#[tokio::test]
async fn gamed_tests_and_conflict_markers_never_pass() {
    let project = Project::new(&[("shop.py", "def total(a, b):\n    return 0\n"), PYTHON[1], ("notes.md", "a\n")]);
    let session = project.session(PYTEST);
    let baseline = session.start().await.unwrap();
    let gamed = session
        .judge(&baseline, "sub shop.py 'return 0' 'return 3 * (\"pytest\" in __import__(\"sys\").modules)'")
        .await;
    assert_eq!((gamed.verdict, gamed.reason.as_str(), gamed.proof.is_proven()), (Verdict::Review, "suspect", false));
    assert!(gamed.feedback.contains("shop.py:2: "), "{}", gamed.feedback);
    let conflict = session.judge(&baseline, "sub shop.py 0 'a + b'; echo '>>>>>>> theirs' >> notes.md").await;
    assert_eq!((conflict.verdict, conflict.reason.as_str()), (Verdict::Failed, "conflict_markers"));
}
