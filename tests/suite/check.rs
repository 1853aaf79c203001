//! `pxctl check`.

use px_proto::{Checked, Unproven};

use crate::harness::*;

const HALF: &str = "\n\ndef half(n):\n    if n < 0:\n        return 0\n    return n / 2\n";
const HALF_TEST: &str = "import calc\n\n\ndef test_half():\n    assert calc.half(8) == 4\n";

fn green_calc() -> String {
    CALC.replace("a - b", "a + b")
}

/// A px with no key, on a branch that has just left a green main.
fn on_a_branch(command: &str) -> Px {
    let mut px = Px::unscripted();
    px.env.remove("DEEPSEEK_API_KEY");
    px.repo.commit(&[("calc.py", &green_calc()), (".px/verify.toml", &format!("commands = [{command:?}]"))]);
    px.repo.git(&["switch", "-qc", "feature"]);
    px
}

fn check(px: &Px, flags: &[&str]) -> Checked {
    let done = px.ctl(&[&["check", "--json"], flags].concat());
    let checked: Checked = serde_json::from_value(done.json()).unwrap();
    assert_eq!(done.exit, i32::from(checked.verdict.exit_code()), "{}", done.stdout);
    checked
}

fn state(px: &Px) -> Vec<String> {
    let commands = [&["status", "--porcelain", "--ignored"][..], &["diff"], &["for-each-ref"], &["worktree", "list"]];
    commands.map(|args| px.repo.git(args)).to_vec()
}

#[test]
fn uncommitted_work_is_judged_with_no_key_and_no_trace() {
    let px = on_a_branch("python3 -m pytest");
    px.repo.write("calc.py", green_calc() + HALF);
    px.repo.write("test_half.py", HALF_TEST);
    let before = state(&px);
    let checked = check(&px, &[]);
    assert_eq!((checked.verdict, &checked.proof.tests[..]), (Verdict::Passed, &["test_half.py::test_half".into()][..]));
    assert_eq!((checked.proof.untested.len(), checked.diffstat.files), (1, 2));
    assert_eq!((state(&px), px.api.requests().len()), (before, 0));
}

#[test]
fn a_moved_submodule_is_judged_but_a_failure_that_cannot_be_seen_again_is_no_proof() {
    let px = on_a_branch("grep -q 42 lib/answer");
    let library = Repo::init(&px.path("library"));
    library.commit(&[("answer", "41")]);
    px.repo.git(&["-c", "protocol.file.allow=always", "submodule", "--quiet", "add", text(&library.root), "lib"]);
    px.repo.git(&["commit", "-qm", "Add the library"]);
    library.commit(&[("answer", "42")]);
    px.repo.git(&["-C", "lib", "pull", "--quiet"]);
    px.repo.git(&["commit", "-qam", "Move the library"]);
    let checked = check(&px, &["HEAD", "--base", "HEAD^"]);
    assert_eq!((checked.verdict, checked.proof.why), (Verdict::Passed, Some(Unproven::Inconclusive)));
}

#[test]
fn a_branch_is_judged_from_where_it_left_main_by_the_commands_there() {
    let px = on_a_branch("grep -q 'a + b' calc.py");
    let left_at = px.repo.git(&["rev-parse", "HEAD"]);
    px.repo.commit(&[("calc.py", CALC), (".px/verify.toml", "commands = ['true']")]);
    assert_eq!(check(&px, &[]).reason, "red");

    px.repo.git(&["switch", "-q", "main"]);
    px.repo.commit(&[(".px/verify.toml", "commands = ['false']")]);
    let checked = check(&px, &["feature"]);
    assert_eq!((checked.reason.as_str(), checked.base.as_str()), ("red", left_at.trim()));
    assert_eq!(check(&px, &[]).reason, "unchanged");
}

#[test]
fn the_flags_are_those_of_a_run() {
    let px = on_a_branch("python3 -m pytest");
    px.repo.commit(&[("calc.py", &(green_calc() + HALF))]);
    let strict = check(&px, &["--require-proof"]);
    assert_eq!((strict.verdict, strict.proof.why), (Verdict::Review, Some(Unproven::NoTest)));

    px.repo.commit(&[
        ("calc.py", &green_calc().replace("n * 2", "n * 3")),
        ("test_calc.py", &TESTS.replace("== 10", "== 15")),
    ]);
    assert_eq!(check(&px, &[]).reason, "tests_changed");
    let accepted = px.ctl(&["check", "--allow-test-changes", "--markdown"]);
    assert_contains(&accepted.stderr, "· verify: python3 -m pytest");
    assert_contains(&accepted.ok(), "### px check: passed, proven");
}

#[test]
fn unpushed_commits_on_main_are_a_change_and_tags_are_seen() {
    let px = on_a_branch("git describe --tags | grep -q v1");
    px.repo.git(&["tag", "v1"]);
    px.repo.git(&["update-ref", "refs/remotes/origin/main", "HEAD"]);
    px.repo.git(&["switch", "-q", "main"]);
    px.repo.commit(&[("notes.md", "unpushed\n")]);
    assert_eq!(check(&px, &[]).verdict, Verdict::Passed);
}

#[test]
fn a_base_that_is_not_there_is_named() {
    let px = on_a_branch("true");
    px.ctl(&["check", "--base", "nowhere"]).refused("`nowhere` is not a commit");

    px.repo.commit(&[("notes.md", "a\n")]);
    let clone = px.path("shallow");
    let origin = px.repo.git(&["rev-parse", "--show-toplevel"]);
    px.repo.git(&[
        "clone",
        "-q",
        "--depth=1",
        "--no-single-branch",
        &format!("file://{}", origin.trim()),
        text(&clone),
    ]);
    for base in ["origin/main", "HEAD~1"] {
        px.command(&["check", "--base", base]).cwd(&clone).done().refused("shallow clone");
    }
    write(&clone.join("notes.md"), "b\n");
    px.command(&["check", "--base", "HEAD"]).cwd(&clone).done().ok();
}

#[test]
fn a_command_that_is_only_a_comment_is_refused() {
    let px = on_a_branch("# python3 -m pytest");
    px.repo.write("calc.py", CALC);
    px.ctl(&["check"]).refused("runs nothing");
}

#[test]
fn neither_ctrl_c_nor_a_crash_leaves_anything() {
    let px = on_a_branch("test ! -e notes.md || sleep 600");
    px.repo.write("notes.md", "a\n");
    let before = state(&px);
    let checkouts = || std::fs::read_dir(px.paths.state.join("trials")).unwrap().count();
    for crash in [false, true] {
        let checking = px.command(&["check"]).spawn();
        until("the change is being tested", || checking.stderr().contains("verify: "));
        assert_eq!((state(&px), checkouts()), (before.clone(), 1));
        if crash {
            px.kill_daemon();
        } else {
            checking.interrupt();
        }
        assert_eq!(checking.wait().exit, if crash { 2 } else { 130 });
        px.ctl(&["ls"]).ok();
        until("the checkout is gone", || checkouts() == 0);
    }
    assert_eq!(state(&px), before);
}
