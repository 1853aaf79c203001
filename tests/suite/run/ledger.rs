//! The bill.

use px_proto::{Band, Money, Tokens};

use crate::harness::*;

/// What the stand-in counted, over all requests.
fn counted(px: &Px) -> Tokens {
    let mut tokens = Tokens::default();
    for answer in px.api.requests().iter().filter_map(|request| request.answer()) {
        tokens += Tokens { hit: answer.hit, miss: answer.miss, output: answer.output };
    }
    tokens
}

#[test]
fn the_ledger_equals_the_servers_counts_at_the_moments_price() {
    for (now, band, factor) in [(OFF_PEAK, Band::OffPeak, 1), (PEAK, Band::Peak, 2)] {
        let px = Px::quick([Reply::bash("ls"), fix()]);
        px.set_clock(now);
        px.run("Fix add.", &[]).ended(Verdict::Passed);

        let (cost, tokens) = (px.json(&["cost"]), counted(&px));
        let usd = Money::from_nanos(factor * (tokens.hit * 3 + tokens.miss * 150 + tokens.output * 600));
        assert_eq!([&cost["calls"], &cost["tokens"], &cost["usd"]], [&json!(6), &json!(tokens), &json!(usd)]);
        assert!(px.ledger().iter().all(|call| call.band == band && call.fingerprint.as_deref() == Some("fp_standin")));
    }
}

#[test]
fn every_attempt_has_a_row_and_an_unknown_cost_is_not_zero() {
    let px = Px::quick([Reply::status(503, "Busy"), fix().cut(), fix()]);
    px.run("Fix add.", &[]).ended(Verdict::Passed);

    let ledger = px.ledger();
    let outcomes: Vec<_> = ledger.iter().map(|call| call.outcome.as_str()).collect();
    assert_eq!(outcomes, ["ok", "ok", "rejected", "cut", "ok", "ok", "ok"]);
    assert_eq!((ledger[3].output, ledger[3].usd), (None, None));
    assert_eq!(px.json(&["cost"])["unpriced_calls"], 1);
}

#[test]
fn a_model_is_unpriced_until_the_settings_price_it() {
    let px = Px::quick(Script::per_session([fix()]));
    px.api.configure(|api| api.aliases.push("local".into()));
    let lane = "[lanes.fast]\nmodel = \"local\"\nextra_body = { thinking = { type = \"disabled\" } }\n";
    px.configure(lane);
    let unpriced = px.run("Fix add.", &[]).ended(Verdict::Passed);
    assert_eq!((unpriced.unpriced_calls, unpriced.usd), (3, Money::ZERO));

    px.configure(format!("{lane}[[prices]]\nmodel = \"local\"\nhit = 0\nmiss = 0\noutput = 1\n"));
    let priced = px.run("Fix add.", &[]).ended(Verdict::Passed);
    assert_eq!((priced.unpriced_calls, priced.usd.nanos()), (0, priced.tokens.output * 1000));
}

#[test]
fn a_charge_that_the_server_reports_wins_and_counts_against_the_budget() {
    let usage = json!({"prompt_tokens": 10, "prompt_cache_hit_tokens": 0, "completion_tokens": 1, "cost": 0.75});
    let chunk = json!({"choices": [{"delta": {"content": "Hm."}, "finish_reason": "stop"}], "usage": usage});
    let px = Px::quick([Reply::raw(format!("data: {chunk}\n\ndata: [DONE]\n\n"))]);
    let run = px.run("Fix add.", &["--budget", "0.50"]).stopped("budget");
    assert_eq!((run.usd.nanos(), run.unpriced_calls), (750_000_000, 0));
}

#[test]
fn a_run_stops_before_it_could_pass_its_budget() {
    let filler = |request: &Request| {
        let lines: String = (0..400).map(|line| format!("{} {line}\n", request.replies)).collect();
        Reply::write(&format!("notes-{}.txt", request.replies), &lines)
    };
    let px = Px::quick(Script::new().otherwise(filler));
    let run = px.run("Take notes.", &["--budget", "0.004"]).stopped("budget");
    assert!(run.turns > 1 && run.usd <= "0.004".parse().unwrap(), "{:#?}", run.session);
}
