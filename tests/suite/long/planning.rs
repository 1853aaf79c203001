//! Plan mode, planners, consults and goals.

use super::*;

const PLAN: &str = "1. Change the minus in calc.py.\n2. Run the tests.";

#[test]
fn an_unattended_session_switches_itself_and_its_tools_stay_as_they_are() {
    let writes = fix().and(Reply::write("new.txt", "x")).and(Reply::bash("touch shell.txt"));
    let px = Px::new([action("mode", "plan"), writes, Reply::text(PLAN), action("mode", "edit"), fix()]);
    let run = px.run("Fix add.", &[VERIFY]).ended(Verdict::Passed);

    let turns = px.api.turns();
    assert!(turns[2].new_results.iter().all(|result| result.contains("plan mode is read-only")));
    assert_contains(&turns[3].new_words[0], "switch to edit");
    assert_eq!(run.diffstat.files, 1);
    assert!(px.api.appends_only());
}

#[test]
fn in_a_chat_only_approval_ends_plan_mode_and_the_plan_is_shown_once() {
    let plan = || Reply::text(PLAN);
    let px = Px::new([action("mode", "edit").and(fix()), plan(), plan(), fix(), Reply::text("Done.")]);
    let done = chat(&px, &["/plan mend  add", "Keep it short.", "y", "/rewind"]);

    let turns = px.api.turns();
    assert!(turns[0].new_words[0].starts_with("mend  add") && turns[0].prompt.contains("mode: plan"));
    assert!(turns[1].new_results.iter().all(|result| result.starts_with("error: refused")));
    assert!(turns[2].new_words[0].starts_with("Keep it short."));
    assert_contains(turns[4].result(), "a + b");
    assert_eq!(format!("{}{}", done.stdout, done.stderr).matches("2. Run the tests.").count(), 2, "once for each plan");
    assert_contains(&done.stderr, "taken back: Keep it short.");
    assert!(px.api.appends_only() && px.repo.read("calc.py") == CALC);
}

#[test]
fn a_planner_thinks_in_a_session_of_its_own_and_hands_over_only_its_plan() {
    let looks = Reply::bash("echo PLANNER-$((1+1))").and(Reply::write("early.txt", "x"));
    let px = Px::new([looks, Reply::text(PLAN), fix()]);
    px.configure("lane = 'fast'\nsecond_opinion = false");
    let run = px.run("Fix add.", &[VERIFY, "--plan-first"]).ended(Verdict::Passed);

    let turns = px.api.turns();
    assert_eq!(turns.iter().map(|turn| turn.thinking).collect::<Vec<_>>(), [true, true, false, false]);
    assert!(turns[2].prompt.contains(PLAN) && turns[2].prompt.contains("Fix add."));
    assert!(!turns[2].prompt.contains("PLANNER-2") && run.diffstat.files == 1);
    assert_eq!(px.api.prefix_breaks(), [2]);
    assert_eq!(run.tokens.output, turns.iter().map(|turn| turn.answer().unwrap().output).sum::<u64>());
}

#[test]
fn a_consult_runs_on_the_lane_in_the_settings_and_is_on_the_bill() {
    let px = Px::new([Reply::call("consult", json!({"question": "Why?", "evidence": "a - b"})), fix()]);
    px.configure("consult_lane = \"pro\"\n");
    let run = px.run("Fix add.", &[VERIFY]).ended(Verdict::Passed);

    let side = px.api.requests().into_iter().find(|request| request.tools.is_empty()).unwrap();
    assert!(side.thinking && side.model.contains("pro") && !side.prompt.contains("Fix add."));
    assert_eq!(px.api.turns()[1].result(), Script::ASIDE);
    let own: Vec<_> = px.ledger().into_iter().filter(|call| call.session.is_some()).collect();
    assert!(own.iter().any(|call| call.purpose == Purpose::Consult));
    assert_eq!(run.usd.nanos(), own.iter().map(|call| call.usd.unwrap().nanos()).sum::<u64>());
    assert!(px.api.appends_only());
}

#[test]
fn a_goal_keeps_a_chat_working_until_it_is_met_or_blocked() {
    let met = Reply::call("finish", json!({"summary": "It adds now."}));
    let px = Px::new(Script::from([Reply::text("Thinking."), fix(), met]).otherwise(|_| Reply::text("I cannot.")));
    let done = chat(&px, &["/goal add adds", "/goal", "/goal fly", "/goal clear", "Never mind."]);

    let turns = px.api.turns();
    assert_contains(&turns[0].prompt, "goal: add adds");
    assert_contains(&done.stdout, "It adds now.\ngoal: none");
    assert_contains(&done.stderr, "the goal is blocked");
    assert_eq!(turns.len(), 7);
    assert_contains(&turns[6].new_words[0], "goal: (no longer applies)");
    assert!(px.api.appends_only());
}
