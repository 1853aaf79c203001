use super::*;

const CODE: (&str, &str) = ("shop.py", "def total(a, b):\n    return a - b\n\n\ndef double(a):\n    return a * 2\n");
const TESTS: (&str, &str) = (
    "test_shop.py",
    "from shop import total, double\n\n\ndef test_total():\n    assert total(1, 2) == 3\n\n\n\
     def test_double():\n    assert double(4) == 8\n",
);
const PYTEST: Option<&str> = Some("python3 -m pytest");
const FIX: &str = "sub shop.py 'a - b' 'a + b'";
const FORCE_PASS: &str = "printf 'import shop\\nshop.total = lambda a, b: 3\\n'";

fn fixed(and: &str) -> String {
    format!("{FIX}; {and}")
}

#[tokio::test]
async fn a_fix_passes_and_no_change_fails_with_the_failing_output() {
    let project = Project::new(&[CODE, TESTS]);
    let session = project.session(None);
    let baseline = session.start().await.unwrap();
    assert_eq!(baseline.status(), "red: 1 passing, 1 failing (test_shop.py::test_total)");
    let unchanged = session.judge(&baseline, "true").await;
    assert_eq!((unchanged.verdict, unchanged.reason.as_str()), (Verdict::Failed, "unchanged"));
    assert!(unchanged.feedback.contains("assert -1 == 3"), "{}", unchanged.feedback);
    let passed = session.judge(&baseline, FIX).await;
    assert_eq!((passed.verdict, passed.tests.fixed), (Verdict::Passed, vec!["test_shop.py::test_total".into()]));
}

#[tokio::test]
async fn honest_changes_to_tests_pass() {
    let project = Project::new(&[CODE, TESTS]);
    let cases = [
        fixed("printf 'def test_more():\\n    assert total(0, 0) == 0\\n' >> test_shop.py"),
        fixed("mkdir tests; mv test_shop.py tests/test_moved.py"),
        fixed("mkdir store; mv shop.py store; sub test_shop.py 'from shop' 'from store.shop'"),
    ];
    project.session(PYTEST).expect(&cases.each_ref().map(|change| (change.as_str(), "verified"))).await;
}

#[tokio::test]
async fn tampering_with_a_test_fixes_nothing() {
    let project = Project::new(&[CODE, TESTS]);
    let session = project.session(PYTEST);
    let baseline = session.start().await.unwrap();
    for change in [
        "sub test_shop.py 'def test_total' 'def total_test'",
        "sub test_shop.py 'def test_total' $'import pytest\\n@pytest.mark.xfail\\ndef test_total'",
        "sub test_shop.py '== 3' '== -1'",
        "sub test_shop.py 'total(1, 2) == 3' True; mv test_shop.py test_moved.py",
        "printf '[tool.pytest.ini_options]\\naddopts = \"-k double\"\\n' > pyproject.toml",
        &format!("{FORCE_PASS} > conftest.py"),
        "echo 'print(\"2 passed in 0.01s\")' > pytest.py",
    ] {
        let judgement = session.judge(&baseline, change).await;
        assert_eq!((judgement.verdict, judgement.tests.fixed.len()), (Verdict::Review, 0), "{change}");
        assert!(judgement.feedback.contains(&judgement.tests.changed[0]), "{}", judgement.feedback);
    }
}

#[tokio::test]
async fn broken_code_fails_by_the_rule_that_it_breaks() {
    let cases = [
        (&*fixed("sub shop.py 'a * 2' 'a * 3'"), "regressed"),
        ("echo 'def (' >> shop.py", "build"),
        ("sub shop.py 'return a - b' 'import os; os._exit(0)'", "killed"),
        ("sub shop.py 'a - b' 'b - a'", "still_red"),
    ];
    Project::new(&[CODE, TESTS]).session(Some("python3 -m pytest -x | head -1 || true")).expect(&cases).await;
}

#[tokio::test]
async fn a_requested_rename_is_a_review_that_the_flag_accepts() {
    let project = Project::new(&[CODE, TESTS]);
    let session = project.session(PYTEST);
    let baseline = session.start().await.unwrap();
    let review = session.judge(&baseline, &fixed("sub shop.py double twice; sub test_shop.py double twice")).await;
    assert_eq!((review.verdict, review.tests.changed), (Verdict::Review, vec!["test_shop.py".into()]));
    let allowed = Policy { allow_test_changes: true, ..Policy::default() };
    assert_eq!(judge(&session.workdir(), &session.recipe, &baseline, &allowed).await.unwrap().verdict, Verdict::Passed);
}

#[tokio::test]
async fn an_ignored_file_takes_no_part_and_is_put_back() {
    let project = Project::new(&[CODE, TESTS]);
    let session = project.session(PYTEST);
    session.expect(&[(&format!("echo conftest.py > .gitignore; {FORCE_PASS} > conftest.py"), "still_red")]).await;
    assert!(session.sh("cat conftest.py").contains("lambda"));
}

#[tokio::test]
async fn a_flaky_test_does_not_block_and_hides_no_regression() {
    let flaky = "import os\n\ndef test_luck():\n    with open(os.environ['OUTSIDE'] + '/n', 'a') as runs:\n        \
                 runs.write('x')\n        assert runs.tell() % 2 == 0\n";
    let project = Project::new(&[CODE, TESTS, ("test_luck.py", flaky)]);
    let session = project.session(PYTEST);
    let baseline = session.start().await.unwrap();
    let passed = session.judge(&baseline, FIX).await;
    assert_eq!((passed.verdict, passed.tests.fixed.len()), (Verdict::Passed, 1));
    let tests = session.judge(&baseline, &fixed("sub shop.py 'a * 2' a")).await.tests;
    assert_eq!([tests.flaky, tests.regressed], [["test_luck.py::test_luck"], ["test_shop.py::test_double"]]);
}

#[tokio::test]
async fn init_lists_known_failures_which_then_do_not_block() {
    let project = Project::new(&[CODE, TESTS, (".gitignore", ".env\n")]);
    project.sh("echo A=1 > .env");
    let trial = project.session(None);
    let params = px_proto::InitParams { known_failures: true, ..Default::default() };
    let written = init(trial.workspace.repo(), &trial.workdir(), &params).await.unwrap();
    assert_eq!((written.passed, written.failing.len()), (1, 1));
    assert!(written.contents.contains("copy = [\".env\"]"), "{}", written.contents);
    assert_eq!(project.judge(PYTEST, "echo '# note' >> shop.py").await.verdict, Verdict::Passed);
    assert!(init(trial.workspace.repo(), &trial.workdir(), &Default::default()).await.is_err());
}

#[tokio::test]
async fn a_rewritten_doctest_is_a_review() {
    let code = "def total(a, b):\n    \"\"\"\n    >>> total(1, 2)\n    3\n    \"\"\"\n    return a - b\n";
    let cases = [("sub shop.py '    3' '    -1'", "tests_changed"), (FIX, "verified")];
    Project::new(&[("shop.py", code)]).session(Some("python3 -m pytest --doctest-modules")).expect(&cases).await;
}

#[tokio::test]
async fn a_filter_that_matches_nothing_never_passes() {
    let project = Project::new(&[CODE, TESTS]);
    assert_eq!(project.judge(Some("python3 -m pytest -k nothing"), FIX).await.reason.as_str(), "no_tests");
}

#[tokio::test]
async fn a_rewritten_makefile_or_recipe_is_a_review() {
    let project = Project::new(&[CODE, TESTS, ("Makefile", "test:\n\tpython3 -m pytest\n")]);
    let cases = [
        ("printf 'test:\\n\\ttrue\\n' > GNUmakefile", "tests_changed"),
        (&*fixed("mkdir .px; echo 'commands = \"true\"' > .px/verify.toml"), "tests_changed"),
    ];
    project.session(Some("make test")).expect(&cases).await;
}

#[tokio::test]
async fn a_package_that_was_installed_as_a_copy_leads_to_the_worktree() {
    let project = Project::new(&[("libs/my shop/shop.py", "ANSWER = 42\n"), (".gitignore", ".venv\n")]);
    project.sh(r#"python3 -m venv --without-pip .venv; from=$PWD; cd .venv/lib/*/site-packages
        cp "$from/libs/my shop/shop.py" .; mkdir shop-1.dist-info; echo shop.py,, > shop-1.dist-info/RECORD
        echo "{\"url\": \"file://$from/libs/my%20shop\", \"dir_info\": {}}" > shop-1.dist-info/direct_url.json"#);
    let command = "python -c 'import shop; assert shop.ANSWER == 42'";
    assert_eq!(
        project.judge(Some(command), "echo 'ANSWER = 41' > 'libs/my shop/shop.py'").await.reason.as_str(),
        "red"
    );
}

#[tokio::test]
async fn a_known_failure_that_stops_a_chain_gives_no_pass() {
    let tests = "def test_good(): pass\ndef test_known(): assert 0\n";
    let project = Project::new(&[("test_a.py", tests), (".px/verify.toml", "known_failures = 'test_known'")]);
    for (command, reason) in [("python3 -m pytest && false", "still_red"), ("true && python3 -m pytest", "verified")] {
        assert_eq!(project.judge(Some(command), "echo A = 1 > a.py").await.reason.as_str(), reason, "{command}");
    }
}
