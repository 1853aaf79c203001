use super::*;

/// Installs a hook that waits, where `condition` holds, until the test writes `proceed` in the home folder.
fn slow_hook(px: &Px, name: &str, condition: &str) {
    let wait = "touch ~/began; for i in $(seq 600); do test -e ~/proceed && break; sleep 0.05; done; touch ~/ended";
    script(&px.repo.root.join(".git/hooks").join(name), &format!("if {condition}; then {wait}; fi"));
}

fn held_in_its_hook(px: &Px) -> String {
    let id = submit(px, "Run: echo two >> list; rm name", &["--apply", "--verify", "true"]);
    until("the hook has begun", || px.home.join("began").exists());
    id
}

#[test]
fn an_apply_that_a_stop_or_a_kill_interrupts_is_made_once_at_the_next_start() {
    let switching = "test $1 = prepared";
    for (hook, condition, kill) in [
        ("pre-commit", "true", false),
        ("pre-commit", "true", true),
        ("reference-transaction", switching, true),
        ("post-commit", "true", true),
    ] {
        let px = night("");
        let before = commits(&px);
        slow_hook(&px, hook, condition);
        let id = held_in_its_hook(&px);
        if kill {
            px.kill_daemon();
        } else {
            px.ctl(&["daemon", "stop"]).ok();
            write(&px.home.join("proceed"), "");
            until("the hook, which a stop does not cut short, has ended", || px.home.join("ended").exists());
        }
        fs::remove_file(px.repo.root.join(".git/hooks").join(hook)).unwrap();

        assert!(wait(&px, &id).ended(Verdict::Passed).applied, "{hook}");
        assert_eq!(
            (commits(&px), px.repo.status(), px.repo.read("list")),
            (before + 1, String::new(), "one\ntwo\n".into())
        );
    }
}

#[test]
fn a_cancelled_job_is_not_applied_and_says_so() {
    let px = night("");
    let before = commits(&px);
    slow_hook(&px, "pre-commit", "true");
    let id = held_in_its_hook(&px);
    let job = px.session(&["cancel", &id]);
    assert_contains(&job.error.as_ref().unwrap().message, "cancelled, so nothing was applied");
    assert_eq!((job.applied, commits(&px), px.repo.status()), (false, before, String::new()));
}

#[test]
fn a_commit_that_the_user_makes_meanwhile_gets_the_change_on_top() {
    let px = night("");
    slow_hook(&px, "pre-commit", "test ! -e ~/began");
    let id = held_in_its_hook(&px);
    px.repo.write("mine", "mine");
    px.repo.git(&["add", "mine"]);
    px.repo.git(&["commit", "--quiet", "--no-verify", "--message", "Mine"]);
    write(&px.home.join("proceed"), "");
    assert!(wait(&px, &id).ended(Verdict::Passed).applied);
    assert_eq!([px.repo.git(&["show", "--name-only", "--format=", "HEAD^"]), px.repo.status()], ["mine", ""]);
}

#[test]
fn a_waiting_job_keeps_its_start_from_being_pruned() {
    let px = night("");
    px.set_clock(PEAK);
    px.repo.write("draft", "mine");
    let id = submit(&px, "Run: cp draft copy", &["--dirty", "--off-peak", "--verify", "true"]);
    px.repo.git(&["gc", "--quiet", "--prune=now"]);
    px.set_clock(OFF_PEAK);
    assert_eq!(px.repo.show(wait(&px, &id).ended(Verdict::Passed).branch(), "copy"), "mine");
}

#[test]
fn a_fork_that_a_kill_cuts_short_is_taken_away() {
    let px = night("");
    let setup = "setup = [\"test ! -e ~/slow || sleep 60\"]\ncommands = [\"true\"]\n";
    px.repo.commit(&[(".px/verify.toml", setup)]);
    let run = job(&px, "echo two >> list");
    write(&px.home.join("slow"), "");
    let _forking = px.command(&["fork", run.id()]).spawn();
    until("the fork has a worktree", || px.repo.git(&["branch", "--list", "px/*"]).lines().count() == 2);
    px.kill_daemon();
    let fork = &px.json(&["ls"])[0];
    assert_eq!((&fork["worktree"], &fork["error"]["message"]), (&Value::Null, &json!("this fork was not finished")));
    assert_eq!(px.repo.git(&["branch", "--list", "px/*"]).trim(), run.branch());
}
