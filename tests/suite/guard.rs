//! The cache guard: what the real daemon sends must stay cacheable and small.

mod pull_request;

use crate::harness::*;

/// A request on the default lane.
const GOLDEN: &str = include_str!("../../pxd/src/prompt/golden/think.json");

/// The reference session's tokens by the stand-in's estimate, canary included, with about 5% of room.
/// Raise one only with a `Cache-impact:` line that says what the tokens buy.
const FIRST_PROMPT_BUDGET: u64 = 1_680;
const MISS_BUDGET: u64 = 13_800;
const PROMPT_BUDGET: u64 = 229_000;

/// What is wrong with the request of this index.
#[derive(Debug, PartialEq)]
enum Breach {
    NotGolden(usize),
    Rewritten(usize),
}

/// Checks the bodies of one session's requests.
fn breaches(bodies: &[String]) -> Vec<Breach> {
    let system_end = r#""role":"system"}"#;
    let zone_a = &GOLDEN[..GOLDEN.find(system_end).unwrap() + system_end.len()];
    let mut found = Vec::new();
    let mut sent = "";
    for (index, body) in bodies.iter().enumerate() {
        if !body.starts_with(zone_a) {
            found.push(Breach::NotGolden(index));
        }
        if !body.starts_with(sent) {
            found.push(Breach::Rewritten(index));
        }
        sent = body.rsplit_once(r#"],"max_tokens""#).unwrap().0;
    }
    found
}

/// The bodies of a run in `repo` that starts at the first of `clocks`, and is continued at the second.
fn two_sittings(px: &Px, repo: &Repo, clocks: [&str; 2]) -> Vec<String> {
    let earlier = px.api.turns().len();
    px.api.play([Reply::read("calc.py"), fix()]);
    px.set_clock(clocks[0]);
    let start = ["run", "Fix add.", "--verify", "grep -q 'a + b' calc.py", "--max-turns", "1"];
    let run = px.command(&start).cwd(&repo.root).session().stopped("turns");
    px.set_clock(clocks[1]);
    px.session(&["send", run.id(), "Go on.", "--max-turns", "1"]).stopped("turns");
    px.api.turns()[earlier..].iter().map(|turn| turn.body.clone()).collect()
}

#[test]
fn the_reference_session_only_appends_and_keeps_to_its_budget() {
    let mut px = Px::with_defaults(reference::script(reference::in_px));
    px.repo = reference::repository(&px.path("units"));
    px.run(reference::TASK, &["--verify", reference::VERIFY]).ended(Verdict::Passed);

    let (requests, turns) = (px.api.requests(), px.api.turns());
    assert_eq!(turns.len(), reference::STEPS.len());
    assert_eq!(reference::withheld(&turns), [""; 0]);
    assert_eq!(breaches(&turns.iter().map(|turn| turn.body.clone()).collect::<Vec<_>>()), []);
    assert!(px.api.appends_only(), "the bytes extend each other, but the rendered prompts do not");

    let missed = requests.iter().map(|request| request.answer().unwrap().miss).sum();
    let prompts = requests.iter().map(|request| request.prompt_tokens).sum();
    let (used, budget) = ([turns[0].prompt_tokens, missed, prompts], [FIRST_PROMPT_BUDGET, MISS_BUDGET, PROMPT_BUDGET]);
    let within = used.iter().zip(&budget).all(|(used, budget)| used <= budget);
    assert!(within, "the first prompt, the misses and all prompts took {used:?} tokens, of {budget:?}");
}

#[test]
fn zone_a_is_golden_at_any_time_in_any_project() {
    let px = Px::unscripted();
    assert_eq!(breaches(&two_sittings(&px, &px.repo, [PEAK, OFF_PEAK])), []);

    // A new daemon, so that nothing computed at start-up is shared either.
    px.ctl(&["daemon", "stop"]).ok();
    let other = Repo::sample(&px.path("other"));
    other.commit(&[("AGENTS.md", "Never use tabs.\n")]);
    px.configure("language = \"Welsh\"\n");
    let bodies = two_sittings(&px, &other, ["2028-06-30T23:59:59Z", "2028-07-01T00:00:01Z"]);
    assert_eq!(breaches(&bodies), []);
    for news in ["Never use tabs.", "Welsh", "2028-06-30", "2028-07-01"] {
        assert_contains(&bodies[1], news);
    }
}

#[test]
fn a_clock_leaked_into_zone_a_trips_the_guard() {
    let px = Px::unscripted();
    let clean = two_sittings(&px, &px.repo, [PEAK, OFF_PEAK]);
    let leak = |body: &str, now: &str| body.replacen(r#"[{"content":""#, &format!(r#"[{{"content":"It is {now}. "#), 1);
    let each_turn = [leak(&clean[0], PEAK), leak(&clean[1], OFF_PEAK)];
    assert_eq!(breaches(&each_turn), [Breach::NotGolden(0), Breach::NotGolden(1), Breach::Rewritten(1)]);

    // A lane's own fields are in Zone A, so this makes the daemon itself leak a time, once a session.
    px.configure(format!("[lanes.think]\nextra_body = {{ user = \"{PEAK}\" }}\n"));
    let each_session = two_sittings(&px, &px.repo, [PEAK, OFF_PEAK]);
    assert_eq!(breaches(&each_session), [Breach::NotGolden(0), Breach::NotGolden(1)]);
}
