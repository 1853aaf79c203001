//! Baselines that are no task for the model, and red ones that are.

use super::*;

const TEST: (&str, &str) = ("test_a.py", "import shop\n\ndef test_a():\n    assert shop.A\n");
const SHOP: (&str, &str) = ("shop.py", "A = 1\n");

#[tokio::test]
async fn a_runner_that_never_starts_is_refused_whatever_its_wrapper_returns() {
    let project = Project::new(&[TEST, SHOP, ("run.sh", "python3 -m no_such_runner\nexit 0\n")]);
    fs::write(project.outside().join("stale.py"), "def pytest_collect_file(gone): pass\n").unwrap();
    for (command, cause) in [
        ("sh run.sh", "No module named no_such_runner"),
        ("sh -c 'no-such-runner; exit 2'", "not found"),
        ("python3 -m pytest --no-such-plugin", "unrecognized arguments"),
        ("PYTHONPATH=$OUTSIDE python3 -m pytest -p stale", "pytest_collect_file"),
    ] {
        let error = project.session(Some(command)).start().await.unwrap_err().to_string();
        assert!(error.contains("cannot run") && error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_tool_or_library_that_the_machine_lacks_is_refused() {
    let project = Project::new(&[
        ("main.c", "int main(void) { return 0; }\n"),
        ("zip.c", "#include <absent/zip.h>\n"),
        ("tests/new.c", "#include <to_be_written.h>\n"),
        ("Makefile", "test:\n\tabsent-cc main.c\n"),
        ("nightly.rs", "#![feature(never_type)]\n"),
    ]);
    for (command, cause) in [
        ("cc main.c -labsent", "absent"),
        ("cc -c zip.c", "absent/zip.h"),
        ("make test", "absent-cc"),
        ("node --absent-option", "bad option"),
        ("rustc --test nightly.rs", "E0554"),
    ] {
        let error = project.session(Some(command)).start().await.unwrap_err().to_string();
        assert!(error.contains("cannot run") && error.contains(cause), "{error}");
    }
    assert!(!project.session(Some("cc -c tests/new.c")).start().await.unwrap().run.green());
}

#[tokio::test]
async fn a_suite_that_skips_everything_is_refused() {
    for test in ["pytest.importorskip('absent')\ndef test_a(): pass", "def test_a(): pytest.skip()"] {
        let project = Project::new(&[("test_a.py", &format!("import pytest\n{test}\n"))]);
        let error = project.session(None).start().await.unwrap_err();
        assert!(error.message.starts_with("every test is skipped"), "{error}");
    }
}

#[tokio::test]
async fn the_projects_own_not_found_is_a_task() {
    let project = Project::new(&[SHOP]);
    let baseline = project.session(Some("echo 'lookup: bob: not found'; exit 1")).start().await.unwrap();
    assert!(!baseline.run.green());
}

#[tokio::test]
async fn a_crash_in_the_projects_own_code_is_a_task() {
    let project = Project::new(&[TEST, ("shop.py", "import os\nos.abort()\n")]);
    let baseline = project.session(None).start().await.unwrap();
    assert!(baseline.failures().unwrap().contains("shop.py"), "{}", baseline.status());
}

#[tokio::test]
async fn a_dependency_beside_the_checkout_is_named() {
    let manifest = "[package]\nname = 'a'\nedition = '2021'\n[dependencies]\nunits = { path = '../units' }\n";
    let project = Project::new(&[("Cargo.toml", manifest), ("src/lib.rs", "#[test] fn a() {}")]);
    project.sh("mkdir ../units");
    let error = project.session(None).start().await.unwrap_err();
    assert_eq!(error.message, "Cargo.toml depends on ../units, outside the repository");
}

#[tokio::test]
async fn a_working_virtualenv_gets_no_packages_and_its_generated_version_file_comes_along() {
    let project = Project::new(&[
        ("test_a.py", "import unittest, shop._version\nclass A(unittest.TestCase):\n    def test_a(self): pass\n"),
        ("shop/__init__.py", ""),
        ("requirements-dev.txt", "--no-index\nstale-lint\n"),
        (".gitignore", ".venv\n_version.py\n"),
    ]);
    project.sh("python3 -m venv --without-pip .venv; touch shop/_version.py");
    let session = project.session(None);
    assert_eq!(prepare(&session.workdir(), &session.recipe).await.unwrap(), [""; 0]);
    assert_eq!(baseline(&session.workdir(), &session.recipe).await.unwrap().status(), "green: 1 passing");
}

#[tokio::test]
async fn a_command_that_lost_its_port_to_another_is_run_again_alone() {
    // Each takes the port and keeps it until the other has tried.
    let script = "test \"$CI\" = true || exit 9\nmkdir $OUTSIDE/port || { echo EADDRINUSE; touch $OUTSIDE/tried; exit 1; }\n\
                  until [ -e $OUTSIDE/tried ]; do sleep 0.05; done; rmdir $OUTSIDE/port\n";
    let project = Project::new(&[("check.sh", script)]);
    let sessions = ["sh check.sh 1", "sh check.sh 2"].map(|command| project.session(Some(command)));
    let (first, second) = tokio::try_join!(sessions[0].start(), sessions[1].start()).unwrap();
    assert!(first.run.green() && second.run.green() && first.run.flaky().is_empty() && second.run.flaky().is_empty());
}
