//! The canary, the shared prefix and the check for drift.

use px_proto::{Canary, MissCause, Purpose};

use crate::harness::*;

#[test]
fn one_canary_warms_the_prefix_for_every_project() {
    let px = Px::quick(Script::per_session([fix()]));
    let other = Repo::sample(&px.path("other"));
    other.commit(&[("AGENTS.md", "Never use tabs.\n"), (".px/verify.toml", "commands = ['grep -q + calc.py']\n")]);

    px.run("Fix add.", &[]).ended(Verdict::Passed);
    px.command(&["run", "Mend add."]).cwd(&other.root).session().ended(Verdict::Passed);

    let (canaries, turns) = (px.api.canaries(), px.api.turns());
    assert_eq!((canaries.len(), px.status().canary), (2, Canary::Ok));
    for first in [&turns[0], &turns[2]] {
        assert!(first.answer().unwrap().hit + 384 >= canaries[0].prompt_tokens);
    }
    assert_contains(&turns[2].prompt, "Never use tabs.");
    assert_eq!(px.json(&["prefix"]).as_array().unwrap().len(), 1);
}

#[test]
fn a_snapshot_holds_the_bytes_that_open_every_request() {
    let px = Px::quick([fix()]);
    px.run("Fix add.", &[]).ended(Verdict::Passed);
    let listed = px.json(&["prefix"]);
    let shown = px.json(&["prefix", &listed[0]["hash"].as_str().unwrap()[..8]]);
    let sent = [px.api.canaries(), px.api.turns()].concat();
    assert!(sent.iter().all(|request| request.body.starts_with(shown["text"].as_str().unwrap())));
}

#[test]
fn a_dead_cache_refuses_runs_until_it_is_back() {
    let px = Px::quick([fix()]);
    px.api.configure(|api| api.cache = Cache::Off);
    px.ctl(&["run", "Fix add."]).refused("cache");
    assert_eq!((px.status().canary, px.api.turns().len()), (Canary::Dead, 0));

    px.api.configure(|api| api.cache = Cache::Measured);
    px.run("Fix add.", &[]).ended(Verdict::Passed);
}

#[test]
fn the_canary_can_be_turned_off() {
    let px = Px::quick([fix()]);
    px.configure("canary = \"off\"\n");
    px.api.configure(|api| api.cache = Cache::Off);
    px.run("Fix add.", &[]).ended(Verdict::Passed);
    assert!(px.api.canaries().is_empty());
}

#[test]
fn a_server_that_reports_no_hits_is_unknown_and_not_dead() {
    let px = Px::quick([Reply::bash("ls"), Reply::bash("pwd"), Reply::read("calc.py"), fix()]);
    px.api.configure(|api| api.cache = Cache::Unreported);
    px.run("Fix add.", &[]).ended(Verdict::Passed);
    assert_eq!(px.status().canary, Canary::Unknown);
    assert!(px.ledger().iter().all(|call| call.hit.is_none()));
}

#[test]
fn turns_stay_cached_under_the_documented_reading_too() {
    let px = Px::quick([Reply::read("calc.py"), Reply::bash("seq 300"), fix()]);
    px.api.configure(|api| api.cache = Cache::Documented);
    px.run("Fix add.", &[]).ended(Verdict::Passed);
    for pair in px.api.turns().windows(2) {
        assert!(pair[1].answer().unwrap().hit + 128 > pair[0].prompt_tokens);
    }
    assert!(px.ledger().iter().filter(|call| call.turn > Some(1)).all(|call| call.excess_miss.is_none()));
}

#[test]
fn a_miss_that_px_did_not_cause_is_put_down_to_the_server() {
    let px = Px::quick([fix()]);
    let run = px.run("Fix add.", &["--max-turns", "1"]).stopped("turns");
    px.api.expire_cache();
    px.session(&["send", run.id(), "Go on."]).ended(Verdict::Passed);
    let last_turn = px.ledger().into_iter().rfind(|call| call.purpose == Purpose::Turn).unwrap();
    assert_eq!(last_turn.excess_miss.map(|miss| miss.cause), Some(MissCause::Server));
}
