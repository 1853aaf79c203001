//! Limits, order, `--after` and the morning report.

use super::*;

#[test]
fn jobs_queue_in_order_behind_the_limit_and_a_watched_run_goes_ahead() {
    let gate = Gate::default();
    let px = Px::new(gate.fixer());
    px.configure("max_jobs = 1");
    let first = submit(&px, "First.", &[]);
    until_turns(&px, 1);
    let [second, dropped, third] = ["Second.", "Dropped.", "Third."].map(|task| submit(&px, task, &[]));
    waits_for(&px, &third, "slot");
    assert_eq!(px.show(&second).state, State::Queued);
    assert_contains(&px.ctl(&["ls"]).ok(), "waiting for a place among the running jobs");
    let cancelled = px.session(&["cancel", &dropped]);
    assert_eq!((cancelled.reason.as_deref(), &cancelled.worktree), (Some("cancelled"), &None));

    let watched = px.command(&["run", "Watched.", "--verify", VERIFY]).spawn();
    until_turns(&px, 2);
    gate.open();
    watched.wait().ok();
    for job in [&first, &second, &third] {
        wait(&px, job).ended(Verdict::Passed);
    }
    let openings: Vec<_> = px.api.turns().into_iter().filter(|turn| turn.replies == 0).collect();
    assert_eq!(openings.len(), 4);
    for (opening, task) in openings.iter().zip(["First.", "Watched.", "Second.", "Third."]) {
        assert_contains(&opening.new_words[0], task);
    }
    let report = px.ctl(&["ls"]).ok();
    let row = report.lines().find(|line| line.starts_with(&first)).unwrap();
    for cell in ["ended", "passed", "+1 -1", "$0.0", "First."] {
        assert_contains(row, cell);
    }
    px.session(&["send", &dropped, "Go on after all."]).ended(Verdict::Passed);
}

#[test]
fn no_more_verify_commands_run_at_once_than_allowed() {
    let px = Px::new(Script::per_session([fix()]));
    let shared = px.path("shared");
    fs::create_dir(&shared).unwrap();
    px.configure(format!("max_verify = 1\n[sandbox]\nwritable = [{shared:?}]"));
    let verify = format!("echo in >> {0}/log; sleep 0.1; echo out >> {0}/log; {VERIFY}", text(&shared));
    for job in [(); 3].map(|()| submit(&px, "Fix add.", &["--verify", &verify])) {
        wait(&px, &job).ended(Verdict::Passed);
    }
    let log = read(shared.join("log"));
    assert!(log.lines().count() >= 8 && log.replace("in\nout\n", "").is_empty(), "{log}");
}

#[test]
fn a_job_starts_from_the_branch_of_the_one_before_only_if_that_passed() {
    let gate = Gate::default();
    let px = Px::new(gate.fixer());
    let first = submit(&px, "Fix add.", &["--max-turns", "1"]);
    let second = submit(&px, "Add notes.", &["--after", &first[..6]]);
    assert_contains(&waits_for(&px, &second, "after").message, &first);
    gate.open();
    wait(&px, &first).stopped("turns");
    let skipped = wait(&px, &second).stopped("after");
    assert_eq!((skipped.turns, skipped.usd), (0, Money::ZERO));

    let first = px.session(&["send", &first, "Go on."]).ended(Verdict::Passed);
    px.api.play([Reply::write("notes.txt", "Notes.\n")]);
    let second = px.session(&["send", &second, "Go on."]).ended(Verdict::Passed);
    assert_eq!(
        px.repo.git(&["rev-parse", &format!("{}^", second.branch())]),
        px.repo.git(&["rev-parse", first.branch()])
    );
    px.ctl(&["run", "More.", "--verify", VERIFY, "--after", "0000"]).refused("no session");
}

#[test]
fn a_detached_job_waits_out_an_outage_that_would_stop_a_watched_one() {
    let px = Px::new(Script::new().otherwise(|_| Reply::status(503, "Service unavailable")));
    let job = submit(&px, "Fix add.", &[]);
    assert!(waits_for(&px, &job, "outage").until.is_some());
    px.api.play([fix()]);
    wait(&px, &job).ended(Verdict::Passed);
    assert!(px.api.appends_only());
}

#[test]
fn a_queued_job_waits_for_a_dead_cache_and_the_hook_hears_of_that_and_of_its_end() {
    let px = Px::new([fix()]);
    let told = notified(&px);
    px.api.configure(|api| api.cache = Cache::Off);
    let job = submit(&px, "Fix add.", &[]);
    waits_for(&px, &job, "cache");
    assert!(px.api.turns().is_empty());
    px.api.configure(|api| api.cache = Cache::Measured);
    let ended = wait(&px, &job).ended(Verdict::Passed);
    until("the hook has run twice", || told().len() == 2);
    assert_eq!(told()[0].waiting.as_ref().unwrap().cause, px_proto::WaitCause::Cache);
    assert_eq!(json!(told()[1]), json!(ended.session));
}
