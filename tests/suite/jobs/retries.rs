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
    px.api.play([Reply::write("more.txt", "More.\n"), fix()]);
    assert_eq!(px.session(&["send", &id, "Go on.", "--max-turns", "1"]).stopped("turns").branch, job.branch);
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
    let reasons = wait(&px, &cancelled).ended(Verdict::Partial).session.attempt_results.into_iter();
    assert_eq!(reasons.filter_map(|attempt| attempt.reason).collect::<Vec<_>>(), ["still_red", "cancelled"]);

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

#[test]
fn a_retrys_question_stands_and_its_answer_is_applied() {
    let px = Px::new(wrong_then(Reply::call("finish", json!({"summary": "Which add?", "status": "blocked"}))));
    let id = submit(&px, "Fix add.", &["--apply"]);
    assert_eq!(wait(&px, &id).stopped("blocked").summary, "Which add?");
    px.api.play([fix()]);
    assert!(px.session(&["send", &id, "That in calc.py."]).ended(Verdict::Passed).applied);
}

#[test]
fn a_retry_is_not_applied_without_the_job_that_it_came_after() {
    let px = Px::new([Reply::write("notes.md", "Notes.\n")]);
    let first = submit(&px, "Write notes.", &["--verify", "test -f notes.md"]);
    wait(&px, &first).ended(Verdict::Passed);
    px.api.play(wrong_then(fix()));
    let second = submit(&px, "Fix add.", &["--after", &first]);
    assert_eq!(wait(&px, &second).ended(Verdict::Passed).attempts.len(), 2);
    px.repo.commit(&[("notes.md", "Other notes.\n")]);
    assert_eq!(px.json(&["apply", "--all"])["applied"], json!([]));
}
