//! `--after`.

use super::*;

fn chain(px: &Px, leader: &str) -> (String, String) {
    let leader = submit(px, leader, &["--verify", "true"]);
    let follower = submit(px, "Run: cp square copy", &["--after", &leader, "--verify", "true"]);
    (leader, follower)
}

#[test]
fn a_follower_is_not_ready_and_does_not_land_without_its_leader() {
    let px = shapes();
    let (leader, follower) = chain(&px, "Run: echo 4 > square");
    wait(&px, &follower).ended(Verdict::Passed);
    let job = px.show(&follower);
    assert_eq!((job.group, job.merge), (px_proto::Group::NeedsLook, None));
    assert_contains(&px.ctl(&["ls"]).ok(), &format!("only after job {leader}"));
    px.ctl(&["apply", &follower, "--force"]).refused(&format!("pxctl apply {leader} {follower}"));
    px.ctl(&["apply", &leader]).ok();
    assert_eq!(px.show(&follower).group, px_proto::Group::Ready);
    px.ctl(&["apply", &follower]).ok();
}

#[test]
fn a_follower_waits_through_its_leaders_question_and_is_told_what_it_did() {
    let px = shapes();
    let (leader, follower) = chain(&px, "Ask: Which unit?");
    wait(&px, &leader).stopped("blocked");
    px.session(&["send", &leader, "Run: echo 4 > square"]).ended(Verdict::Passed);
    wait(&px, &follower).ended(Verdict::Passed);
    let opening = px.api.turns().into_iter().find(|turn| turn.prompt.contains("cp square")).unwrap();
    assert!(opening.prompt.find("It is written.").unwrap() < opening.prompt.find("cp square").unwrap());
}

#[test]
fn a_follower_whose_leader_has_changed_is_stale_until_it_is_moved() {
    let px = shapes();
    let (leader, follower) = chain(&px, "Run: echo 4 > square");
    wait(&px, &follower).ended(Verdict::Passed);
    for command in ["Run: echo 5 > square", "Run: echo 6 > square"] {
        px.session(&["send", &leader, command]).ended(Verdict::Passed);
        assert_contains(&px.ctl(&["show", &follower]).ok(), "stale");
        if command.contains('5') {
            let moved = px.session(&["rebase", &follower]).ended(Verdict::Passed);
            assert_eq!(moved.after.as_ref().map(|leader| leader.stale), Some(false));
        }
    }
    assert_contains(&px.ctl(&["apply", "--all"]).stdout, "stale");
    px.ctl(&["apply", "--all", "--repair"]).ok();
    assert_eq!([px.repo.read("square"), px.repo.read("copy")], ["6\n", "4\n"]);
}

#[test]
fn go_on_does_not_become_part_of_a_task_that_has_not_begun() {
    let px = shapes();
    let (leader, follower) = chain(&px, "Run: true");
    wait(&px, &follower).stopped("after");
    px.session(&["send", &leader, "Run: echo 4 > square"]).ended(Verdict::Passed);
    px.session(&["send", &follower, "Go on."]).ended(Verdict::Passed);
    assert!(px.api.requests().iter().all(|request| !request.prompt.contains("Go on.")));
}
