//! What a repair may and may not do.

use super::*;

/// Runs the queue with repairs, expects it to leave the job for review, and returns what it printed.
#[track_caller]
fn left_for_review(px: &Px, run: &Run) -> String {
    let before = commits(px);
    let done = px.ctl(&["apply", "--all", "--repair"]);
    assert_eq!((done.exit, commits(px)), (1, before), "{done:?}");
    let job = px.show(run.id());
    assert_eq!((job.verdict, job.reason.as_deref()), (Some(Verdict::Review), Some("repair")));
    done.stdout
}

#[test]
fn every_repair_is_reported() {
    let px = night(KEEP_BOTH);
    let run = job(&px, "echo two >> list");
    px.repo.commit(&[("list", "one\nmine\n")]);
    let report = "it had a conflict in list, and the model changed list";
    assert_contains(&px.ctl(&["apply", "--all", "--repair"]).ok(), report);
    assert_contains(&px.show(run.id()).notes.join("\n"), report);
}

#[test]
fn a_repair_that_deletes_the_proving_test_is_left_for_review() {
    let px = night_with_names("rm tests/test_two.sh");
    let run = job(&px, "echo two > app.py; echo 'grep -q two app.py && grep -q old name' > tests/test_two.sh");
    assert!(run.proof.as_ref().unwrap().is_proven());
    px.repo.commit(&[("name", "new\n")]);
    assert_contains(&left_for_review(&px, &run), "no longer proven by tests/test_two.sh");
}

#[test]
fn a_repair_that_drops_the_users_side_stays_a_review_until_it_is_named() {
    let px = night("printf 'one\\ntwo\\n' > list");
    let run = job(&px, "echo two >> list");
    px.repo.commit(&[("list", "one\nmine\n")]);
    assert_contains(&left_for_review(&px, &run), "one side's work is given up in list");
    px.repo.commit(&[("other", "mine")]);
    px.session(&["rebase", run.id()]).ended(Verdict::Review);
    px.repo.commit(&[("another", "mine")]);
    px.ctl(&["apply", run.id()]).ok();
}

#[test]
fn a_conflict_without_markers_is_not_settled_by_doing_nothing() {
    let px = night("true");
    let run = job(&px, "rm name; echo > a.md");
    px.repo.commit(&[("name", "mine\n")]);
    assert_contains(&left_for_review(&px, &run), "given up in name");
}

#[test]
fn a_rebase_that_a_kill_cuts_short_goes_on() {
    let mut px = night(KEEP_BOTH);
    let git = px.program("sh", &["-c", "command -v git"]).done().ok();
    let hold = "while test -e ~/hold; do touch ~/held; sleep 0.05; done";
    script(
        &px.path("bin/git"),
        &format!("case \"$*\" in *'update-ref refs/heads/px/'*) {hold};; esac\nexec {} \"$@\"", git.trim()),
    );
    px.env.insert("PATH".into(), format!("{}:{}", text(&px.path("bin")), px.env["PATH"]));
    let run = job(&px, "echo two >> list");
    px.repo.commit(&[("list", "one\nmine\n")]);
    write(&px.home.join("hold"), "");
    let queue = px.command(&["apply", "--all", "--repair"]).spawn();
    until("the rebase is under way", || px.home.join("held").exists());
    px.kill_daemon();
    fs::remove_file(px.home.join("hold")).unwrap();
    queue.wait();

    wait(&px, run.id()).ended(Verdict::Passed);
    px.ctl(&["apply", "--all"]).ok();
    assert_eq!(px.repo.read("list"), "one\nmine\ntwo\n");
}
