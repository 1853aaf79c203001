//! When the suite runs, and how often.

use std::fs;
use std::path::PathBuf;

use crate::harness::*;

/// The verify command counts its runs in the folder that is returned, and waits while that has a file named `hold`.
fn counted(script: impl Into<Script>) -> (Px, PathBuf) {
    let px = Px::new(script);
    let marks = px.path("marks");
    write(&marks.join("runs"), "");
    px.configure(format!("[sandbox]\nwritable = [{:?}]", text(&marks)));
    let at = text(&marks);
    let check =
        format!("echo >> {at}/runs\nwhile [ -e {at}/hold ]; do sleep 0.1; done\necho > report\ngrep -q n calc.py\n");
    px.repo.commit(&[("check.sh", &check), (".px/verify.toml", "commands = 'sh check.sh'")]);
    (px, marks)
}

fn runs(marks: &std::path::Path) -> usize {
    fs::read(marks.join("runs")).unwrap().len()
}

fn note(name: &str) -> Reply {
    Reply::write(&format!("{name}.md"), "A note.\n")
}

#[test]
fn the_model_starts_beside_the_baseline_once_the_tests_are_known_to_run() {
    let (px, marks) = counted([note("one")]);
    px.run("Add a note.", &[]).ended(Verdict::Passed);
    assert_contains(&px.api.turns()[0].json().to_string(), "green: exit code only");

    px.repo.commit(&[("other.py", "")]);
    write(&marks.join("hold"), "");
    let seen = marks.clone();
    px.api.play(Script::new().reply(Reply::bash("echo mine > report; echo two > two.md")).then(move |_| {
        until("the baseline has begun", || runs(&seen) == 3);
        fs::remove_file(seen.join("hold")).unwrap();
        Reply::finish()
    }));
    let run = px.run("Add a note.", &[]).ended(Verdict::Passed);

    assert_eq!((runs(&marks), px.repo.git(&["diff", "--name-only", "main", run.branch()])), (4, "two.md".into()));
    assert_eq!(px.repo.git(&["worktree", "list"]).lines().count(), 3, "the checkout, and one for each run");
    assert_eq!(px.api.prefix_breaks().len(), 1, "only where the second run begins");
}

#[test]
fn a_run_that_stops_does_not_wait_for_its_baseline() {
    let (px, marks) = counted([note("one")]);
    px.run("Add a note.", &[]).ended(Verdict::Passed);
    px.repo.commit(&[("other.py", "")]);
    write(&marks.join("hold"), "");
    px.api.play([Reply::call("finish", json!({"summary": "Which note?", "status": "blocked"})), note("two")]);
    let run = px.run("Add a note.", &[]).stopped("blocked");

    fs::remove_file(marks.join("hold")).unwrap();
    px.session(&["send", run.id(), "Any."]).ended(Verdict::Passed);
}

#[test]
fn with_other_dependencies_the_baseline_comes_before_the_model() {
    let (px, _) = counted([note("one")]);
    px.run("Add a note.", &[]).ended(Verdict::Passed);
    let turns = px.api.turns().len();
    px.repo.commit(&[("requirements.txt", "\n"), ("check.sh", "a-runner-that-is-missing\n")]);
    px.ctl(&["run", "Add a note."]).refused("a-runner-that-is-missing");
    assert_eq!(px.api.turns().len(), turns);
}

#[test]
fn a_merge_queue_verifies_each_tree_once() {
    let (px, marks) = counted(Script::new());
    let jobs = ["one", "two", "three"].map(|name| {
        px.api.play([note(name)]);
        px.run("Add a note.", &[]).ended(Verdict::Passed)
    });
    assert_eq!(runs(&marks), 4, "the start, and three results");
    px.ctl(&["apply", jobs[0].id(), jobs[1].id(), jobs[2].id()]).ok();
    assert_eq!(runs(&marks), 6, "two merges");
}

#[test]
fn tests_that_were_written_first_stay_frozen_under_a_new_baseline() {
    let test = "import calc\n\n\ndef test_sum():\n    assert calc.add(2, 1) == 3\n";
    let bend = Reply::replace("test_sum.py", "== 3", "> 2");
    let px = Px::new([Reply::write("test_sum.py", test), Reply::finish(), fix(), bend]);
    let run = px.run("Fix add.", &["--test-first"]).ended(Verdict::Review);

    px.repo.commit(&[("other.py", "")]);
    assert_eq!(px.session(&["rebase", run.id()]).ended(Verdict::Review).tests.changed, ["test_sum.py"]);
    px.api.play([Reply::write("test_sum.py", test)]);
    px.session(&["send", run.id(), "Put the test back."]).ended(Verdict::Passed);
}
