//! `--best-of`.

use super::*;

const THREE: &[&str] = &["--best-of", "3", "--lane", "fast"];

/// On the fast lane, the first attempt is the one that runs at temperature 0.
fn is_first(request: &Request) -> bool {
    request.json()["temperature"].as_f64() == Some(0.0)
}

/// The first attempt takes one turn, so that the others start, and then hears nothing more.
fn stuck_first(others: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Script {
    Script::new().otherwise(move |request| match (is_first(request), request.replies) {
        (true, 0) => Reply::write("draft.txt", "A draft.\n"),
        (true, _) => Reply::hang(),
        (false, _) => others(request),
    })
}

fn attempts(px: &Px, job: &str) -> Vec<Session> {
    peek(px, job).attempts.iter().map(|attempt| peek(px, attempt.as_str())).collect()
}

#[test]
fn the_first_to_pass_wins_and_the_jobs_id_stands_for_it() {
    let px = Px::new(stuck_first(|request| if request.replies == 0 { fix() } else { Reply::finish() }));
    let shared = px.path("shared");
    fs::create_dir(&shared).unwrap();
    px.configure(format!("[sandbox]\nwritable = [{shared:?}]"));
    let verify = format!("{VERIFY} || {{ echo \"$PWD\" >> {}/baselines; false; }}", text(&shared));
    let job = px.run("Fix add.", &[THREE, &["--verify", &verify]].concat()).ended(Verdict::Passed);

    let all = attempts(&px, job.id());
    assert_eq!(all[0].reason.as_deref(), Some("cancelled"));
    assert!(all.iter().all(|attempt| attempt.state == State::Ended));
    assert_eq!(job.usd, all.iter().map(|attempt| attempt.usd).sum());
    // The baseline and its rerun are shared. Later runs of the base confirm a proof.
    assert!(read(shared.join("baselines")).lines().take(2).all(|folder| folder.ends_with(all[0].id.as_str())));
    let turns = px.api.turns();
    let mut openings = turns.iter().filter(|turn| turn.replies == 0).skip(1).filter_map(|turn| turn.answer());
    assert!(openings.all(|answer| answer.hit > answer.miss));
    assert_eq!(px.json(&["ls"]).as_array().unwrap().len(), 1);
    assert_contains(&px.ctl(&["diff", job.id()]).ok(), "+    return a + b");
    assert_contains(&px.command(&["attach", job.id()]).done().stderr, "passed");

    let gate = Gate::default();
    px.api.play(gate.fixer());
    let sending = px.command(&["send", job.id(), "Look again.", "--json"]).spawn();
    until("the winner is at work", || peek(&px, job.id()).state == State::Running);
    let waiting = px.command(&["wait", job.id(), "--json"]).spawn();
    let next = submit(&px, "Next.", &["--after", job.id(), "--off-peak"]);
    waits_for(&px, &next, "after");
    px.ctl(&["cancel", &next]).ok();
    gate.open();
    for follower in [sending, waiting] {
        assert_eq!(follower.wait().session().ended(Verdict::Passed).id(), job.id());
    }

    px.ctl(&["apply", job.id()]).ok();
    assert_contains(&px.repo.read("calc.py"), "a + b");
    let bill = px.json(&["cost"]);
    px.ctl(&["gc"]).ok();
    assert_eq!((px.repo.git(&["branch", "--list", "px/*"]).as_str(), px.json(&["cost"])), ("", bill));
}

#[test]
fn with_no_pass_the_best_result_is_reported() {
    let px = Px::new(Script::new().otherwise(|request| match (is_first(request), request.replies) {
        (false, 0) => Reply::write("notes.txt", "Half of the way.\n"),
        _ => Reply::finish(),
    }));
    let job = px.run("Fix add.", &["--verify", VERIFY, "--best-of", "2", "--lane", "fast"]).ended(Verdict::Partial);
    assert_eq!(attempts(&px, job.id())[0].verdict, Some(Verdict::Failed));
    assert_eq!(px.repo.show(job.branch(), "notes.txt"), "Half of the way.\n");
}

#[test]
fn a_cancel_stops_every_attempt_and_keeps_their_work() {
    let px = Px::new(stuck_first(|_| Reply::finish()));
    let job = submit(&px, "Fix add.", THREE);
    until("two have failed", || attempts(&px, &job)[1..].iter().all(|attempt| attempt.verdict.is_some()));
    px.ctl(&["cancel", &job]).ok();
    let cancelled = wait(&px, &job).stopped("cancelled");
    assert_eq!(px.repo.show(cancelled.branch(), "draft.txt"), "A draft.\n");
}

#[test]
fn a_job_says_what_its_attempts_wait_for_and_can_go_on_after_an_early_cancel() {
    let px = Px::new([fix()]);
    px.set_clock(PEAK);
    let job = submit(&px, "Fix add.", &["--best-of", "3", "--off-peak"]);
    waits_for(&px, &job, "off_peak");
    let unstarted = px.session(&["cancel", attempts(&px, &job)[2].id.as_str()]);
    assert_eq!((unstarted.reason.as_deref(), peek(&px, &job).state), (Some("cancelled"), State::Waiting));
    px.ctl(&["cancel", &job]).ok();
    assert!(attempts(&px, &job).iter().all(|attempt| attempt.state == State::Ended));

    px.session(&["send", &job, "Go on."]).ended(Verdict::Passed);
    assert_contains(&px.api.turns()[0].prompt, "Fix add.");
}

#[test]
fn a_race_goes_on_after_a_restart_and_its_winner_is_applied_and_announced_once() {
    let px = Px::new(stuck_first(|_| Reply::hang()));
    let told = notified(&px);
    let job = submit(&px, "Fix add.", &[THREE, &["--apply"]].concat());
    until_turns(&px, 4);
    px.kill_daemon();
    px.api.play(Script::per_session([Reply::write("more.txt", "More.\n"), fix()]));
    assert!(wait(&px, &job).ended(Verdict::Passed).applied);
    assert_contains(&px.repo.show("HEAD", "calc.py"), "a + b");
    px.ctl(&["daemon", "stop"]).ok();
    assert_eq!(told().iter().map(|session| session.id.as_str()).collect::<Vec<_>>(), [job]);
}

#[test]
fn attempts_start_from_the_job_that_they_come_after() {
    let px = Px::new([fix()]);
    let first = submit(&px, "Fix add.", &[]);
    wait(&px, &first).ended(Verdict::Passed);
    px.api.play(Script::per_session([Reply::write("notes.txt", "Notes.\n")]));
    let second = wait(&px, &submit(&px, "Add notes.", &["--best-of", "2", "--after", &first])).ended(Verdict::Passed);
    assert_contains(&px.repo.show(second.branch(), "calc.py"), "a + b");
}
