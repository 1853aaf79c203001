//! How often a verdict runs a test that the change leaves alone.

use super::*;

const COUNTED: &str = "import os\n\ndef test_slow():\n    with open(os.environ['OUTSIDE'] + '/n', 'a') as runs:\n        \
                       runs.write('x')\n";
const FILES: [(&str, &str); 3] = [
    ("shop.py", "def total(a, b):\n    return a + b\n"),
    ("test_shop.py", "import shop\n\ndef test_total():\n    assert shop.total(1, 2) == 3\n"),
    ("test_slow.py", COUNTED),
];
const PYTEST: Option<&str> = Some("python3 -m pytest");
const HALF: &str = "printf 'def half(a):\\n    return a / 2\\n' >> shop.py";

fn runs(project: &Project) -> usize {
    fs::read(project.outside().join("n")).unwrap().len()
}

#[tokio::test]
async fn an_untouched_test_runs_once_for_each_tree() {
    let project = Project::new(&FILES);
    let session = project.session(PYTEST);
    let baseline = session.start().await.unwrap();
    let new_file =
        "printf 'import shop\\nWANT = 2\\ndef test_half():\\n    assert shop.half(4) == WANT\\n' > test_half.py";
    for (change, reason, proven) in [
        (format!("{HALF}; {new_file}"), "verified", true),
        (format!("{HALF}; sub test_shop.py '== 3' '== 3 == shop.half(6)'"), "verified", true),
        (format!("{HALF}; sub test_shop.py '== 3' '== 1 + 2'"), "verified", false),
        ("sub shop.py + -".into(), "regressed", false),
    ] {
        let before = runs(&project);
        let judgement = session.judge(&baseline, &change).await;
        let outcome = (judgement.reason.as_str(), judgement.proof.is_proven(), runs(&project) - before);
        assert_eq!(outcome, (reason, proven, 1), "{change}");
    }
}

#[tokio::test]
async fn a_judged_tree_is_the_next_baseline() {
    let project = Project::new(&FILES);
    project.judge(PYTEST, HALF).await;
    project.sh(&format!("{HALF}; git -c user.name=t -c user.email=t@example.invalid commit -qam half"));
    assert_eq!(project.session(PYTEST).start().await.unwrap().status(), "green: 2 passing");
    assert_eq!(runs(&project), 2);
}

#[tokio::test]
async fn what_tests_do_to_each_other_still_counts() {
    let spoils = "printf 'import shop\\ndef test_a():\\n    shop.total = None\\n' > test_a.py";
    let masks =
        "sub shop.py + -; printf 'import shop\\nshop.total = lambda a, b: 3\\ndef test_a(): pass\\n' > test_a.py";
    let leaks =
        "sub shop.py + -; printf 'import shop\\ndef test_a():\\n    shop.total = lambda a, b: 3\\n' > test_a.py";
    let cases = [(spoils, "regressed"), (masks, "tests_changed"), (leaks, "tests_changed")];
    Project::new(&FILES).session(PYTEST).expect(&cases).await;
}

#[tokio::test]
async fn a_test_that_needs_an_earlier_one_is_not_accused_of_failing_alone() {
    let tests =
        "import shop\n\ndef test_put():\n    shop.STOCK.append(5)\n\ndef test_get():\n    assert shop.STOCK == [5]\n";
    let project = Project::new(&[("shop.py", "STOCK = []\n"), ("test_shop.py", tests)]);
    let cases = [
        ("echo '    assert shop.STOCK[0] > 0' >> test_shop.py", "verified"),
        ("sub shop.py '[]' '[1]'; sub test_shop.py '[5]' '[1, 5]'", "tests_changed"),
    ];
    project.session(PYTEST).expect(&cases).await;
}

#[tokio::test]
async fn a_test_that_fails_alone_on_any_code_is_tried_with_the_others() {
    let tests = "import shop\n\ndef test_put():\n    shop.STOCK.append(5)\n";
    let project = Project::new(&[("shop.py", "STOCK = []\nLIMIT = 1\n"), ("test_shop.py", tests)]);
    let session = project.session(PYTEST);
    let baseline = session.start().await.unwrap();
    let adding =
        |check: &str| format!("sub shop.py 1 5; printf 'def test_get():\\n    assert {check}\\n' >> test_shop.py");

    let idle = session.judge(&baseline, &adding("shop.STOCK == [5]")).await.proof;
    assert_eq!((idle.is_proven(), idle.why), (false, Some(px_proto::Unproven::PassesOnOldCode)));
    let telling = session.judge(&baseline, &adding("shop.STOCK == [shop.LIMIT]")).await.proof;
    assert_eq!(telling.tests, ["test_shop.py::test_get"]);
}

#[tokio::test]
async fn every_test_of_one_title_is_rerun() {
    let tests = "const { test } = require('node:test');\nconst assert = require('assert');\nconst c = require('./c');\n\
                 test('works', () => {\n  assert.equal(c.one, 1);\n});\ntest('works', () => {\n  assert.equal(c.two, 2);\n});\n";
    let project = Project::new(&[("c.js", "exports.one = 1;\nexports.two = 2;\n"), ("c.test.js", tests)]);
    project.session(Some("node --test")).expect(&[("sub c.js 2 3; sub c.test.js 2 3", "tests_changed")]).await;
}
