use super::*;

#[test]
fn a_clean_rebase_costs_no_turn_and_keeps_the_earlier_result() {
    let px = night("");
    let run = job(&px, "echo two >> list");
    let earlier = px.repo.git(&["rev-parse", run.branch()]);
    px.repo.commit(&[("name", "mine\n")]);
    px.ctl(&["rebase", run.id(), "--onto", "nowhere"]).refused("not a commit");

    let rebased = px.session(&["rebase", run.id()]).ended(Verdict::Passed);
    assert_eq!((rebased.turns, &rebased.summary, rebased.diffstat), (run.turns, &run.summary, run.diffstat));
    assert_eq!(px.repo.git(&["rev-parse", &format!("{}^", run.branch())]), px.repo.git(&["rev-parse", "HEAD"]));
    let kept = px.repo.git(&["for-each-ref", "--format=%(refname)", "--points-at", &earlier]);
    assert_contains(&rebased.notes.join("\n"), &format!("is at {kept}."));

    let fork = px.session(&["fork", run.id(), "1"]);
    assert_eq!(px.repo.git(&["diff", "--name-only", "HEAD", fork.branch()]), "", "a fork takes no new commit back");
    assert_eq!(px.json(&["apply", run.id()])["reverified"], false);
    px.ctl(&["rebase", run.id()]).refused("nothing to rebase");

    px.repo.git(&["reset", "--quiet", "--hard", "HEAD^"]);
    assert!(!px.session(&["rebase", run.id()]).ended(Verdict::Passed).applied, "an apply can be taken back");
}

#[test]
fn a_conflict_goes_back_to_the_session_on_its_prefix() {
    let px = night(KEEP_BOTH);
    let run = job(&px, "echo two >> list");
    px.repo.commit(&[("list", "one\nmine\n")]);
    px.ctl(&["apply", run.id()]).refused("pxctl rebase");
    px.ctl(&["rebase", run.id(), "--detach"]).ok();
    wait(&px, run.id()).ended(Verdict::Passed);
    assert_contains(&px.api.turns()[run.turns as usize].new_words.join("\n"), "These files conflict:\nlist");
    assert!(px.api.appends_only());
    assert_eq!(px.repo.show(run.branch(), "list"), "one\nmine\ntwo\n");
}

#[test]
fn a_conflict_that_the_user_resolves_can_be_forced() {
    let px = night("true");
    let run = job(&px, "echo two >> list");
    px.repo.commit(&[("list", "one\nmine\n")]);
    px.session(&["rebase", run.id()]).ended(Verdict::Failed);
    fs::write(run.worktree().join("list"), "one\nours\n").unwrap();
    px.ctl(&["apply", run.id(), "--force"]).ok();
    assert_eq!(px.repo.show("HEAD", "list"), "one\nours\n");
}

#[test]
fn markers_that_are_left_never_pass() {
    let px = night("true");
    let run = job(&px, "echo two >> list");
    px.repo.commit(&[("list", "one\nmine\n")]);
    let rebased = px.session(&["rebase", run.id()]).ended(Verdict::Failed);
    assert_eq!(rebased.reason.as_deref(), Some("conflict_markers"));
    px.ctl(&["apply", run.id(), "--force"]).refused("still has conflict markers");

    px.ctl(&["discard", run.id()]).ok();
    let earlier = px.repo.git(&["for-each-ref", "--format=%(refname)", "refs/px/saved/*-before-rebase-*"]);
    assert_eq!(px.repo.show(&earlier, "list"), "one\ntwo\n", "the result that passed is still there");
}
