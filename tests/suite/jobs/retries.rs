//! `--retries`, and the lanes that jobs take.

use px_proto::Lane;

use super::*;

fn is_retry(request: &Request) -> bool {
    request.json()["reasoning_effort"] == "max"
}

/// The first attempt changes the wrong function. A retry plays `retry`.
fn wrong_then(retry: Reply) -> Script {
    Script::new().otherwise(move |request| match request.replies {
        0 if is_retry(request) => retry.clone(),
        0 => Reply::replace("calc.py", "n * 2", "n * 3"),
        _ => Reply::finish(),
    })
}

fn lanes(job: &Session) -> Vec<Lane> {
    job.attempt_results.iter().map(|attempt| attempt.lane).collect()
}

#[test]
fn a_detached_job_starts_afresh_on_max_and_the_best_attempt_stands() {
    let px = Px::new(wrong_then(fix()));
    let id = submit(&px, "Fix add.", &["--apply"]);
    let job = wait(&px, &id).ended(Verdict::Passed);
    assert_eq!((job.id(), job.applied, lanes(&job)), (id.as_str(), true, vec![Lane::Think, Lane::Max]));
    assert_eq!(px.repo.read("calc.py"), CALC.replace("a - b", "a + b"));
    assert_eq!(job.usd, job.attempt_results.iter().map(|attempt| attempt.usd).sum());
    let opening = px.api.turns().into_iter().find(|turn| is_retry(turn)).unwrap();
    assert!(["Fix add.", "One ended partial"].iter().all(|part| opening.prompt.contains(part)) && opening.replies == 0);
    let shown = px.ctl(&["show", &id]).ok();
    assert_contains(&shown, &format!("attempt 1     {id}  partial"));
    assert_contains(&shown, "this one stands");
    assert_eq!(px.json(&["ls"]).as_array().unwrap().len(), 1);
}

#[test]
fn the_first_attempt_stands_if_no_retry_does_better_and_can_be_continued() {
    let px = Px::new(wrong_then(Reply::finish()));
    let id = submit(&px, "Fix add.", &[]);
    let job = wait(&px, &id).ended(Verdict::Partial);
    let standing: Vec<_> = job.attempt_results.iter().map(|attempt| attempt.stands).collect();
    assert_eq!((standing, job.lane), (vec![true, false, false], Lane::Think));
    px.api.play([fix()]);
    assert_eq!(px.session(&["send", &id, "Look at add."]).ended(Verdict::Passed).attempts.len(), 3);
    px.ctl(&["discard", &id]).ok();
    assert_eq!(px.repo.git(&["branch", "--format=%(refname:short)"]), "main");
}

#[test]
fn only_a_job_that_asks_for_it_and_fell_short_is_retried() {
    let px = Px::quick(wrong_then(fix()));
    assert_eq!(px.run("Fix add.", &[]).ended(Verdict::Partial).attempts, []);
    assert_eq!(wait(&px, &submit(&px, "Fix add.", &["--retries", "0"])).ended(Verdict::Partial).attempts, []);
    assert_eq!(wait(&px, &submit(&px, "Fix add.", &["--budget", "0.00001"])).stopped("budget").attempts, []);
    px.configure("retries = 1");
    px.run("Fix add.", &[]).ended(Verdict::Passed);
    px.ctl(&["run", "Fix add.", "--retries", "16"]).refused("--retries is out of range");
}

#[test]
fn a_stuck_job_is_retried() {
    let px = Px::quick(Script::new().otherwise(|request| match request.replies {
        _ if !is_retry(request) => Reply::read("missing.py"),
        0 => fix(),
        _ => Reply::finish(),
    }));
    let job = px.run("Fix add.", &["--retries", "1"]).ended(Verdict::Passed);
    assert_eq!(job.attempt_results[0].reason.as_deref(), Some("storm"));
}

#[test]
fn a_retry_survives_a_crash_and_none_follows_a_cancel() {
    let px = Px::new(wrong_then(Reply::hang()));
    let retries = || px.api.turns().iter().filter(|turn| is_retry(turn)).count();
    let cancelled = submit(&px, "Fix add.", &[]);
    until("the job is retried", || retries() == 1);
    px.ctl(&["cancel", &cancelled]);
    assert_eq!(wait(&px, &cancelled).stopped("cancelled").attempts.len(), 2);

    let id = submit(&px, "Fix add.", &[]);
    until("the job is retried", || retries() == 2);
    px.kill_daemon();
    px.api.play(wrong_then(fix()));
    assert_eq!(wait(&px, &id).ended(Verdict::Passed).attempts.len(), 2);
}

#[test]
fn settings_for_only_the_fast_lane_keep_every_attempt_on_it() {
    let px = Px::new(wrong_then(fix()));
    px.api.configure(|settings| settings.aliases = vec!["local".into()]);
    px.configure("retries = 1\n[lanes.fast]\nmodel = 'local'\nextra_body.thinking.type = 'disabled'");
    assert_eq!(lanes(&wait(&px, &submit(&px, "Fix add.", &[]))), [Lane::Fast, Lane::Fast]);
}
