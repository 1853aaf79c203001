//! Code that no command tests never passes.

use super::*;

const CALC_PHP: &str = "<?php\nclass Calc {\n    static function add(int $a, int $b): int { return $a - $b; }\n}\n";
const TEST_PHP: &str = "<?php\nclass CalcTest extends PHPUnit\\Framework\\TestCase {\n    \
    function testAdd() { $this->assertSame(7, Calc::add(4, 3)); }\n    function testZero() { $this->assertSame(0, Calc::add(0, 0)); }\n}\n";

#[test]
fn a_change_in_a_language_that_the_commands_leave_out_is_unchecked() {
    let px = Px::new(Script::per_session([fix().and(Reply::write("app/Stock.cs", "class Stock {"))]));
    let run = px.run("Fix add.", &[]).ended(Verdict::Review);
    assert_eq!((run.reason.as_deref(), px.api.turns().len()), (Some("unchecked"), 2));
    assert_contains(&run.notes.join("\n"), "app/Stock.cs");
    px.run("Fix add.", &["--verify", "python3 -m pytest"]).ended(Verdict::Passed);
}

#[test]
fn a_change_in_a_package_that_the_commands_leave_out_is_unchecked() {
    let faults = Reply::replace("tax/rate.py", "1", "1 / 0").and(Reply::replace("shop/plugin/gift.py", "1", "1 / 0"));
    let mut px = Px::new([faults.and(Reply::replace("shop/cart.py", "1", "2"))]);
    px.repo = Repo::init(&px.path("packages"));
    px.repo.commit(&[
        ("shop/pytest.ini", "[pytest]\ntestpaths = test_cart.py\n"),
        ("shop/plugin/pyproject.toml", ""),
        ("shop/plugin/gift.py", "WRAP = 1\n"),
        ("shop/plugin/test_gift.py", "import gift\n\n\ndef test_wrap():\n    assert gift.WRAP\n"),
        ("shop/pyproject.toml", ""),
        ("shop/cart.py", "ITEMS = 1\n"),
        ("shop/test_cart.py", "import cart\n\n\ndef test_items():\n    assert cart.ITEMS\n"),
        ("tax/pyproject.toml", ""),
        ("tax/rate.py", "RATE = 1\n"),
        ("tax/test_rate.py", "import rate\n\n\ndef test_rate():\n    assert rate.RATE\n"),
    ]);
    let run = px.command(&["run", "Tune both."]).cwd(&px.repo.root.join("shop")).session().ended(Verdict::Review);
    assert_eq!(run.reason.as_deref(), Some("unchecked"));
    assert_contains(&run.notes.join("\n"), "does not run: shop/plugin/gift.py, tax/rate.py;");
}

#[test]
fn a_language_whose_command_runs_no_test_is_unchecked() {
    let px = Px::new([fix().and(Reply::replace("Calc.php", "$a - $b", "$a - "))]);
    px.repo.commit(&[
        ("composer.json", "{}"),
        ("Calc.php", CALC_PHP),
        ("tests/CalcTest.php", "<?php\nclass CalcTest {}\n"),
    ]);
    assert_eq!(px.run("Fix add.", &[]).ended(Verdict::Review).reason.as_deref(), Some("unchecked"));
}

#[test]
fn no_verify_gives_a_review_that_lands_by_name() {
    let mut px = Px::new([Reply::replace("site.js", "Old", "New")]);
    px.repo = Repo::init(&px.path("site"));
    px.repo.commit(&[("site.js", "document.title = 'Old';\n")]);
    refused_unpaid(&px, "--no-verify");
    px.ctl(&["run", "Retitle.", "--no-verify", "--apply"]).refused("no result passes");
    let run = px.run("Retitle.", &["--no-verify"]).ended(Verdict::Review);
    assert_eq!((run.reason.as_deref(), px.api.turns().len()), (Some("unchecked"), 2));
    px.repo.commit(&[("other.js", "")]);
    px.ctl(&["apply", run.id()]).ok();
    assert_contains(&px.repo.read("site.js"), "New");
}

#[test]
fn php_is_judged_test_by_test() {
    let mut px = Px::new([Reply::replace("src/Calc.php", "$a - $b", "$a + $b")]);
    px.repo = Repo::init(&px.path("shop"));
    px.repo.commit(&[
        ("composer.json", r#"{"autoload": {"psr-4": {"": "src/"}}}"#),
        ("phpunit.xml", r#"<phpunit bootstrap="vendor/autoload.php"><testsuite name="all"><directory>tests</directory></testsuite></phpunit>"#),
        ("src/Calc.php", CALC_PHP),
        ("tests/CalcTest.php", TEST_PHP),
    ]);
    let run = px.run("Fix add.", &[]).ended(Verdict::Passed);
    assert_eq!(run.tests.fixed, ["CalcTest::testAdd"]);
    assert!(run.proof.as_ref().unwrap().is_proven());
    assert_eq!(px.repo.files(run.branch()), px.repo.files("main"));

    px.api.play([Reply::replace("src/Calc.php", "$a - $b", "$a - ")]);
    px.run("Tune add.", &[]).ended(Verdict::Failed);
}
