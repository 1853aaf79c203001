use super::*;

#[test]
fn one_commit_lands_with_the_verdict_and_the_users_hooks_once_they_agree() {
    let px = fixer();
    let run = checked(&px, &[]).ended(Verdict::Passed);
    px.repo.write("staged.txt", "mine");
    px.repo.git(&["add", "staged.txt"]);
    hook(&px.repo, "pre-commit", "echo 'not on a Friday'; exit 1");
    let before = state(&px.repo);
    px.ctl(&["apply", run.id()]).refused("not on a Friday");
    assert_eq!(state(&px.repo), before);

    hook(&px.repo, "pre-commit", "");
    hook(&px.repo, "commit-msg", r#"echo 'Hooked: yes' >> "$1""#);
    assert_eq!(px.json(&["apply", run.id()])["reverified"], false);

    let commit = px.repo.git(&["log", "-1", "--name-only", "--format=%an: %B"]);
    assert!(commit.starts_with("Test User: Fix add\n") && commit.ends_with("\ncalc.py"), "{commit}");
    assert_contains(&commit, "Px-Verdict: passed\nHooked: yes");
    assert_eq!((px.repo.read("calc.py"), px.repo.status()), (fixed(), "A  staged.txt".into()));
    assert!(px.show(run.id()).applied);
    px.ctl(&["apply", run.id()]).refused("already applied");
}

#[test]
fn a_branch_that_moved_is_merged_and_verified_again() {
    let px = fixer();
    let run = px.run("Fix add.", &["--verify", &format!("{CHECK} && ! grep -q no veto")]).ended(Verdict::Passed);
    px.repo.commit(&[("veto", "no")]);
    let before = state(&px.repo);
    px.ctl(&["apply", run.id()]).refused("merged with your branch");
    assert_eq!(state(&px.repo), before);

    px.repo.commit(&[("veto", "yes"), ("calc.py", &format!("{CALC}\n\nPI = 3\n"))]);
    let theirs = px.repo.git(&["rev-parse", "HEAD"]);
    assert_eq!(px.json(&["apply", run.id()])["reverified"], true);
    assert_eq!(px.repo.show("HEAD", "calc.py"), format!("{}\n\nPI = 3\n", fixed()));
    assert_eq!((px.repo.git(&["log", "-1", "--format=%P"]), px.repo.status()), (theirs, String::new()));
}

#[test]
fn an_overlap_or_a_conflict_changes_nothing_even_with_force() {
    let px = fixer();
    let run = checked(&px, &[]).ended(Verdict::Passed);
    let refused = |cause| {
        let before = state(&px.repo);
        assert_contains(&px.ctl(&["apply", run.id(), "--force"]).refused(cause), "calc.py");
        assert_eq!(state(&px.repo), before);
    };
    px.repo.write("calc.py", CALC.replace("a - b", "b + a"));
    refused("uncommitted work");
    px.repo.commit(&[]);
    refused("conflicts");
}

#[test]
fn what_did_not_pass_needs_force() {
    let px = Px::new([Reply::replace("calc.py", "a - b", "a * b")]);
    let run = checked(&px, &["--apply"]).ended(Verdict::Partial);
    px.ctl(&["apply", run.id()]).refused("partial");
    assert_eq!(px.repo.read("calc.py"), CALC);
    px.ctl(&["apply", run.id(), "--force"]).ok();
    assert_contains(&px.repo.git(&["log", "-1", "--format=%B"]), "Px-Verdict: partial");
}

#[test]
fn an_edit_in_the_worktree_clears_the_verdict_and_force_takes_it_along() {
    let px = fixer();
    let run = checked(&px, &[]).ended(Verdict::Passed);
    write(&run.worktree().join("by_hand.txt"), "mine");
    px.ctl(&["apply", run.id()]).refused("no verdict");
    assert_eq!(px.show(run.id()).verdict, None);
    px.ctl(&["apply", run.id(), "--force"]).ok();
    assert_eq!((px.repo.show("HEAD", "by_hand.txt"), px.repo.read("calc.py")), ("mine".into(), fixed()));
    assert_contains(&px.repo.git(&["log", "-1", "--format=%B"]), "Px-Verdict: none");
}

#[test]
fn a_commit_on_the_branch_clears_the_verdict_until_it_is_judged_too() {
    let px = fixer();
    let [judged, forced] = ["judged.txt", "forced.txt"].map(|name| {
        let run = checked(&px, &[]).ended(Verdict::Passed);
        px.repo.git(&["switch", "--quiet", run.branch()]);
        px.repo.git(&["commit", "--quiet", "--amend", "--message", "Only the words change"]);
        assert_eq!(px.show(run.id()).verdict, Some(Verdict::Passed));
        px.repo.commit(&[(name, "mine")]);
        px.repo.git(&["switch", "--quiet", "main"]);
        px.ctl(&["apply", run.id()]).refused("no verdict");
        run
    });
    px.session(&["send", judged.id(), "Check it."]).ended(Verdict::Passed);
    px.ctl(&["apply", judged.id()]).ok();
    px.ctl(&["apply", forced.id(), "--force"]).ok();
    assert_eq!(["judged.txt", "forced.txt"].map(|name| px.repo.show("HEAD", name)), ["mine", "mine"]);
}

#[test]
fn a_session_that_goes_on_after_an_apply_can_be_applied_again() {
    for dirty in [false, true] {
        let px = Px::new([fix(), Reply::finish(), Reply::replace("calc.py", "a + b", "(a + b)")]);
        px.repo.write("draft.txt", "mine");
        let flags: &[&str] = if dirty { &["--apply", "--dirty"] } else { &["--apply"] };
        let run = checked(&px, flags).ended(Verdict::Passed);
        assert_eq!((run.applied, px.repo.read("calc.py")), (true, fixed()));

        let again = px.session(&["send", run.id(), "Add brackets."]).ended(Verdict::Passed);
        assert!(again.applied || px.ctl(&["apply", run.id()]).exit == 0);
        assert_eq!(px.repo.read("calc.py"), CALC.replace("a - b", "(a + b)"));
        assert_eq!(px.repo.git(&["rev-list", "--count", "HEAD"]), if dirty { "1" } else { "3" });
    }
}

#[test]
fn a_run_whose_apply_is_refused_keeps_its_verdict_and_does_not_exit_0() {
    let px = fixer();
    px.repo.write("calc.py", "mine");
    let run = checked(&px, &["--apply"]);
    assert_eq!((run.verdict, run.applied, run.exit), (Some(Verdict::Passed), false, 2));
    assert_contains(&run.stderr, "overlaps with your uncommitted work");
    assert_eq!(px.repo.read("calc.py"), "mine");
}
