use super::*;

#[test]
fn discard_saves_edits_made_by_hand_under_a_ref_that_a_run_can_start_from() {
    let px = fixer();
    let run = checked(&px, &[]).ended(Verdict::Passed);
    write(&run.worktree().join("by_hand.txt"), "mine");

    let said = px.ctl(&["discard", run.id()]).ok();

    let saved = said.split_whitespace().last().unwrap();
    assert_eq!((px.repo.show(saved, "calc.py"), px.repo.show(saved, "by_hand.txt")), (fixed(), "mine".into()));
    assert!(!run.worktree().exists());
    assert_eq!(px.repo.git(&["branch", "--format=%(refname:short)"]), "main");
    assert_eq!(px.ctl(&["discard", run.id()]).ok(), said);
    px.ctl(&["apply", run.id()]).refused(saved);

    px.api.play([Reply::bash("cp by_hand.txt copy.txt")]);
    let next = checked(&px, &["--base", saved]).ended(Verdict::Passed);
    assert_eq!(px.repo.git(&["diff", "--name-only", saved, next.branch()]), "copy.txt");
}

#[test]
fn gc_takes_what_is_applied_or_old_and_saves_each() {
    let px = fixer();
    let [applied, waiting] = [(); 2].map(|()| checked(&px, &[]).ended(Verdict::Passed));
    px.ctl(&["apply", applied.id()]).ok();

    assert_contains(&px.ctl(&["gc"]).ok(), &format!("refs/px/saved/{}", applied.id()));
    assert_eq!((applied.worktree().exists(), waiting.worktree().exists()), (false, true));

    px.set_clock("2027-01-26T12:00:00Z");
    let saved = format!("refs/px/saved/{}", waiting.id());
    assert_contains(&px.ctl(&["gc"]).ok(), &saved);
    assert_eq!(px.repo.show(&saved, "calc.py"), fixed());
    assert_eq!(px.repo.git(&["worktree", "list"]).lines().count(), 1);
}

#[test]
fn a_worktree_that_was_deleted_by_hand_can_still_be_applied_and_discarded() {
    let px = fixer();
    let run = checked(&px, &["--max-turns", "1"]).stopped("turns");
    fs::remove_dir_all(run.worktree()).unwrap();
    px.repo.git(&["worktree", "prune"]);
    px.ctl(&["apply", run.id(), "--force"]).ok();
    assert_eq!(px.repo.read("calc.py"), fixed());
    assert_contains(&px.ctl(&["discard", run.id()]).ok(), "refs/px/saved/");
}

#[test]
fn a_trial_that_a_crash_interrupted_leaves_nothing_in_the_repository() {
    let px = Px::unscripted();
    px.repo.commit(&[(".px/verify.toml", "commands = 'touch begun; sleep 600'")]);
    let before = state(&px.repo);
    let _init = px.command(&["init", "--known-failures"]).spawn();
    let trials = || fs::read_dir(px.paths.state.join("trials")).into_iter().flatten().flatten();
    until("the trial runs", || trials().any(|trial| trial.path().join("tree/begun").exists()));
    px.kill_daemon();
    px.ctl(&["daemon", "start"]).ok();
    assert_eq!((state(&px.repo), trials().count()), (before, 0));
}

#[test]
fn a_crash_while_the_old_tests_are_swapped_in_loses_no_new_test() {
    let px = Px::new([fix(), Reply::write("test_more.py", "mine")]);
    let verify = format!("{CHECK} && {{ test -f test_more.py || {{ touch swapped; sleep 600; }}; }}");
    let run = px.run("Fix add.", &["--verify", &verify, "--detach"]);
    until("the old tests run", || run.worktree().join("swapped").exists());
    px.kill_daemon();

    // Without its key, the run cannot go on and mend the worktree itself.
    let keyless = |args: &[&str]| px.command(args).without("DEEPSEEK_API_KEY");
    keyless(&["cancel", run.id()]).done();
    let ended = keyless(&["wait", run.id()]).session().stopped("cancelled");

    assert_eq!(px.repo.git(&["diff", "--name-only", "main", ended.branch()]), "calc.py\ntest_more.py");
}
