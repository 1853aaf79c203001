//! A verdict depends on the two trees and the commands, and on nothing that another run left.

use px_proto::FindingKind;

use super::*;

const SHOP: (&str, &str) = ("shop.py", "def total(a, b):\n    return a + b\n");
const TEST: (&str, &str) = ("test_shop.py", "import shop\n\ndef test_total():\n    assert shop.total(1, 2) == 3\n");
const NEEDS_SERVER: (&str, &str) =
    ("test_server.py", "import os\n\ndef test_up():\n    assert os.path.exists(os.environ['OUTSIDE'] + '/up')\n");
const PYTEST: Option<&str> = Some("python3 -m pytest");
const IDLE: &str = "echo 'UNUSED = 1' >> shop.py";

#[tokio::test]
async fn a_failure_on_every_clean_checkout_is_not_flaky() {
    let passes_the_second_time =
        "if grep -q 42 answer && ! test -e logs/a; then mkdir -p logs; touch logs/a; exit 1; fi";
    for settings in ["", "setup = 'mkdir -p logs'"] {
        let project = Project::new(&[("answer", "41\n"), (".gitignore", "logs\n"), (".px/verify.toml", settings)]);
        let judgement = project.judge(Some(passes_the_second_time), "echo 42 > answer").await;
        assert_eq!(judgement.reason.as_str(), "red", "{settings}");
    }
}

#[tokio::test]
async fn a_rerun_has_what_an_earlier_command_builds() {
    let settings = "commands = ['touch built', 'test -e built && { ! grep -q 42 answer || ! mkdir $OUTSIDE/once; }']";
    let project = Project::new(&[("answer", "41\n"), (".px/verify.toml", settings)]);
    let judgement = project.judge(None, "echo 42 > answer").await;
    assert_eq!((judgement.verdict, judgement.tests.flaky.len()), (Verdict::Passed, 1));
}

#[tokio::test]
async fn a_server_that_came_back_proves_nothing() {
    for command in [PYTEST, Some("test -e $OUTSIDE/up")] {
        let project = Project::new(&[SHOP, TEST, NEEDS_SERVER]);
        let first = project.session(command);
        let own_baseline = first.start().await.unwrap();
        fs::write(project.outside().join("up"), "").unwrap();
        for judgement in [project.judge(command, IDLE).await, first.judge(&own_baseline, IDLE).await] {
            assert_eq!(judgement.verdict, Verdict::Passed);
            assert!(!judgement.proof.is_proven() && judgement.tests.fixed.is_empty(), "{judgement:?}");
        }
    }
}

#[tokio::test]
async fn a_cached_result_neither_blames_nor_excuses_a_change() {
    let project = Project::new(&[SHOP, TEST, NEEDS_SERVER]);
    fs::write(project.outside().join("up"), "").unwrap();
    project.session(PYTEST).start().await.unwrap();
    fs::remove_file(project.outside().join("up")).unwrap();
    assert_eq!(project.judge(PYTEST, IDLE).await.reason.as_str(), "still_red");

    let both = format!("import shop\n{}    assert shop.total(1, 2) == 3\n", NEEDS_SERVER.1);
    let project = Project::new(&[SHOP, (NEEDS_SERVER.0, &both)]);
    project.session(PYTEST).start().await.unwrap();
    fs::write(project.outside().join("up"), "").unwrap();
    assert_eq!(project.judge(PYTEST, "sub shop.py + -").await.reason.as_str(), "regressed");
}

#[tokio::test]
async fn a_new_test_that_fails_once_on_the_old_code_is_no_proof() {
    let change = format!(
        r#"{IDLE}; cat > test_chance.py <<END
import os, shop
def test_chance():
    if not hasattr(shop, "UNUSED") and not os.path.exists("$OUTSIDE/failed"):
        open("$OUTSIDE/failed", "w").close()
        assert False
END"#
    );
    let project = Project::new(&[SHOP, TEST]);
    assert!(!project.judge(PYTEST, &change).await.proof.is_proven());
    assert!(project.outside().join("failed").exists());
}

#[tokio::test]
async fn a_late_baseline_is_taken_without_the_changes_build() {
    let settings = "setup = 'cp answer made'\ncommands = 'grep -q 42 made'";
    let project = Project::new(&[("answer", "41\n"), (".px/verify.toml", settings)]);
    let session = project.session(None);
    let start = session.workspace.checkpoint().unwrap().tree;
    session.sh("echo 42 > answer");
    prepare(&session.workdir(), &session.recipe).await.unwrap();
    let baseline = Baseline::take(&session.workdir(), &session.recipe, Some(&start), async { Ok(()) }).await.unwrap();
    assert_eq!((baseline.run.green(), session.sh("cat made")), (false, "42\n".into()));
}

#[tokio::test]
async fn what_an_install_script_builds_is_built_again_for_the_change() {
    let manifest = r#"{"name": "a", "scripts": {"prepare": "mkdir -p dist && cp answer dist/", "test": "grep -q 41 dist/answer"}}"#;
    let project = Project::new(&[("package.json", manifest), ("answer", "41\n"), (".gitignore", "dist\n")]);
    assert_eq!(project.judge(Some("npm test"), "echo 42 > answer").await.reason.as_str(), "red");
}

#[tokio::test]
async fn a_new_file_in_a_submodule_is_not_there_for_the_tests() {
    let library = Project::new(&[("old", "")]);
    let project = Project::new(&[("wanted", "old")]);
    project.sh(&format!(
        "git -c protocol.file.allow=always submodule -q add {} lib\n\
         git -c user.name=t -c user.email=t@example.invalid commit -qm lib",
        library.checkout().display()
    ));
    let session = project.session(Some("test -e lib/$(cat wanted)"));
    let baseline = session.start().await.unwrap();
    let judgement = session.judge(&baseline, "echo new > wanted; touch lib/new").await;
    assert_eq!((judgement.verdict, session.sh("ls lib")), (Verdict::Failed, "new\nold\n".into()));
    assert!(judgement.feedback.contains("lib/new"), "{}", judgement.feedback);
}

#[tokio::test]
async fn what_is_written_during_the_tests_is_saved_and_named() {
    let command = "echo > litter; date +%N > stamp; ! grep -q 42 answer || { echo mine > notes; echo new > more; }";
    let project = Project::new(&[("answer", "41\n"), ("notes", "old\n"), ("stamp", "")]);
    let session = project.session(Some(command));
    let baseline = session.start().await.unwrap();
    let findings = session.judge(&baseline, "echo 42 > answer").await.proof.findings;
    let findings: Vec<_> = findings.iter().map(|finding| (finding.kind, finding.path.as_str())).collect();
    assert_eq!(findings, [(FindingKind::RewrittenFile, "notes")]);

    let save = || save_overwritten(&session.workspace, &session.workdir().folder(), "refs/px/saved/a").unwrap();
    assert!(save().unwrap().ends_with("refs/px/saved/a: more, notes"));
    assert_eq!(project.sh("git show px/saved/a:notes px/saved/a:more"), "mine\nnew\n");
    assert_eq!(save(), None);
}
