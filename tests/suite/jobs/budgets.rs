//! No number of parallel requests spends more than it may.

use super::*;

/// A model that never finishes, and says nearly as much as it is allowed to.
fn spendthrift() -> Script {
    Script::new().otherwise(|request| {
        let lines = request.max_tokens.unwrap().min(3_000) / 3;
        let notes: String = (0..lines).map(|line| format!("{:03} {line:05}\n", request.replies)).collect();
        Reply::write(&format!("notes-{}.txt", request.replies), &notes)
    })
}

/// What the stand-in would charge, off-peak.
fn billed(px: &Px) -> Money {
    let answers = px.api.requests().into_iter().filter_map(|request| request.answer().cloned());
    Money::from_nanos(answers.map(|answer| answer.hit * 3 + answer.miss * 150 + answer.output * 600).sum())
}

#[test]
fn parallel_jobs_stay_within_the_budget_of_the_local_day() {
    let mut px = Px::new(spendthrift());
    px.env.insert("TZ".into(), "CST-8".into());
    px.configure("daily_budget = 0.03");
    let jobs = [(); 6].map(|()| submit(&px, "Take notes.", &[]));
    for job in &jobs {
        assert_contains(&wait(&px, job).stopped("budget").summary, "today's budget");
    }
    let spent = billed(&px);
    assert!(usd("0.02") < spent && spent <= usd("0.03"), "{spent}");
    assert_eq!(px.json(&["cost"])["usd"], json!(spent));

    px.set_clock("2027-01-11T15:59:59Z");
    px.run("Take notes.", &["--verify", VERIFY]).stopped("budget");
    assert!(billed(&px) <= usd("0.03"));
    px.set_clock("2027-01-11T16:00:00Z");
    px.api.play([fix()]);
    px.session(&["send", &jobs[0], "Go on."]).ended(Verdict::Passed);
}

#[test]
fn attempts_share_one_budget() {
    let px = Px::new(spendthrift());
    px.configure("canary = \"off\"");
    let job = px.run("Take notes.", &["--verify", VERIFY, "--best-of", "4", "--budget", "0.02"]).stopped("budget");
    assert!(usd("0.01") < job.usd && job.usd <= usd("0.02"), "{}", job.usd);
    assert_eq!(job.usd, billed(&px));

    px.api.play([fix()]);
    let continued = px.session(&["send", job.id(), "Go on.", "--budget", "0.1"]).ended(Verdict::Passed);
    assert_eq!((continued.id(), continued.usd), (job.id(), billed(&px)));
}

#[test]
fn a_request_whose_cost_is_unknown_keeps_its_reservation() {
    let px = Px::new(Script::new().otherwise(|_| fix().cut()));
    let job = wait(&px, &submit(&px, "Fix add.", &["--budget", "0.01"])).stopped("budget");
    assert_eq!((job.usd, job.unpriced_calls), (Money::ZERO, px.api.turns().len() as u64));
}
