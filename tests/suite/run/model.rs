//! What the model's server gets wrong, and the odd calls that px takes as they come.

mod finishing;
mod shell_lane;
mod slips;

use crate::harness::*;

const TOUCH: &str = "touch never.txt";

/// Asserts that after `faults` the same conversation is sent again, and that nothing in them is acted on.
#[track_caller]
fn recovers(px: &Px, faults: &[Reply]) {
    px.api.play(faults.iter().cloned().chain([fix()]));
    let run = px.run("Fix add.", &[]).ended(Verdict::Passed);
    assert_eq!(px.repo.files(run.branch()), px.repo.files("main"));
    let turns = px.api.turns();
    assert_eq!((turns.len(), turns[faults.len()].replies), (faults.len() + 2, 0));
}

#[test]
fn outages_and_cut_streams_are_retried() {
    recovers(
        &Px::quick(Script::new()),
        &[Reply::status(503, "Busy"), Reply::status(429, "Slow"), Reply::bash(TOUCH).cut()],
    );
}

#[test]
fn a_late_error_and_an_aborted_reply_are_retried() {
    let aborted = Reply::bash(TOUCH).finish_reason("insufficient_system_resource");
    recovers(&Px::quick(Script::new()), &[Reply::late_error("Timed out in the queue"), aborted]);
}

#[test]
fn silence_behind_keep_alives_is_retried() {
    let px = Px::quick(Script::new());
    px.configure("first_token_timeout_s = 3\nprogress_timeout_s = 1\n");
    recovers(&px, &[Reply::hang(), Reply::bash(TOUCH).stall_after(3)]);
}

#[test]
fn retry_after_is_honoured() {
    let px = Px::quick(Script::new());
    recovers(&px, &[Reply::status(429, "Slow").retry_after(1)]);
    let turns = px.api.turns();
    assert!((turns[1].arrived - turns[0].answer().unwrap().at).as_secs() >= 1);
}

#[test]
fn a_final_refusal_is_not_retried() {
    let px = Px::quick([fix(), Reply::status(400, "Content Exists Risk")]);
    let run = px.run("Fix add.", &[]).stopped("provider");
    assert_contains(&run.error.as_ref().unwrap().to_string(), "Content Exists Risk");
    assert_eq!(px.api.turns().len(), 2);
}

#[test]
fn odd_arguments_are_coerced_for_execution_only() {
    let twice = json!(json!({"path": "calc.py", "offset": "2", "limit": null}).to_string()).to_string();
    let wrapped = json!({"arguments": {"path": "calc.py", "old_string": "a - b", "new_string": "a + b"}});
    let px = Px::quick([Reply::raw_call("a", "read_file", &twice), Reply::call("edit_file", wrapped)]);
    px.run("Fix add.", &[]).ended(Verdict::Passed);
    let turn = &px.api.turns()[1];
    assert_contains(turn.result(), "\t    return a - b");
    assert_contains(&turn.body, &json!(twice).to_string());
}

#[test]
fn a_wrong_call_gets_an_error_that_helps_to_mend_it() {
    let px = Px::quick([Reply::call("open_file", json!({})).and(Reply::call("read_file", json!({}))), fix()]);
    px.run("Fix add.", &[]).ended(Verdict::Passed);
    let results = &px.api.turns()[1].new_results;
    assert_contains(&results[0], "read_file");
    assert_contains(&results[1], "path");
}

#[test]
fn a_call_id_that_comes_twice_does_not_brick_the_session() {
    let read = |path: &str| Reply::raw_call("call_0", "read_file", &json!({"path": path}).to_string());
    Px::quick([read("calc.py"), read("test_calc.py"), fix()]).run("Fix add.", &[]).ended(Verdict::Passed);
}

#[test]
fn reasoning_goes_back_verbatim_on_every_lane_that_thinks() {
    for (lane, model) in [("think", "deepseek-flash"), ("max", "deepseek-flash"), ("pro", "deepseek-v4-pro")] {
        let px = Px::quick([fix().thinking("The sign is wrong.")]);
        px.run("Fix add.", &["--lane", lane]).ended(Verdict::Passed);
        let turn = &px.api.turns()[1];
        assert!(turn.thinking && turn.model == model && px.api.appends_only(), "{lane}");
        assert_contains(&turn.prompt, "<think>The sign is wrong.</think>");
    }
}

/// A whole reply from a server that is not DeepSeek's: `delta`, and a call that reads a file.
fn foreign_reply(mut delta: Value) -> Reply {
    let function = json!({"name": "read_file", "arguments": r#"{"path":"calc.py"}"#});
    delta["tool_calls"] = json!([{"id": "a", "function": function}]);
    Reply::raw(format!("data: {}\n\ndata: [DONE]\n\n", json!({"choices": [{"delta": delta}]})))
}

#[test]
fn reasoning_goes_back_in_the_fields_that_it_came_in() {
    let details = json!([{"type": "reasoning.text", "text": "Hm."}]);
    let px = Px::quick([foreign_reply(json!({"reasoning": "Hm.", "reasoning_details": details})), fix()]);
    px.run("Fix add.", &[]).ended(Verdict::Passed);
    let reply = &px.api.turns()[1].json()["messages"][2];
    assert_eq!((&reply["reasoning"], &reply["reasoning_details"]), (&json!("Hm."), &details));
    assert_eq!(reply["reasoning_content"], "Hm.");
}

#[test]
fn a_thinking_lane_that_does_not_think_is_reported() {
    let px = Px::quick([foreign_reply(json!({})), fix()]);
    assert_contains(&px.ctl(&["run", "Fix add."]).stderr, "did not think");

    px.api.play(Script::new().otherwise(|_| Reply::text("ok").thinking("")));
    let report = px.ctl(&["doctor", "--live"]).stdout;
    assert!(report.contains("deepseek-flash did not think") && report.contains("[lanes.think]"), "{report}");
}

#[test]
fn requests_go_through_the_clients_proxy() {
    let mut px = Px::quick([fix()]);
    let behind = StandIn::start(Script::new(), Settings::default()).unwrap();
    px.env.extend([("DEEPSEEK_BASE_URL".into(), behind.url()), ("HTTP_PROXY".into(), px.api.url())]);
    px.run("Fix add.", &[]).ended(Verdict::Passed);
    assert!(behind.requests().is_empty());
}
