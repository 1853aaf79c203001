//! The model's slips cost a turn, and not the task.

use crate::harness::*;

/// Asserts that `slip` is answered with a note that has `words`, and that nothing in it is run or kept.
#[track_caller]
fn costs_a_turn(px: &Px, slip: Reply, words: &str) {
    px.api.play([slip, fix()]);
    let earlier = px.api.turns().len();
    let run = px.run("Fix add.", &[]).ended(Verdict::Passed);
    assert_eq!((run.turns, run.diffstat.files), (3, 1));
    let turns = &px.api.turns()[earlier..];
    assert_contains(&turns[1].new_words.concat(), words);
    assert!(turns[1].extends(&turns[0]) && !turns[1].prompt.contains("never.txt"));
}

#[test]
fn an_unusable_reply_is_answered_in_a_request_that_differs() {
    let px = Px::quick(Script::new());
    let half = Reply::raw_call("a", "write_file", r#"{"path": "never.txt", "content": "hal"#);
    let leak = Reply::verbatim(json!({"content": "<｜DSML｜ invoke name=\"bash\">touch never.txt"}));
    costs_a_turn(&px, Reply::text(""), "no words and no tool call");
    costs_a_turn(&px, leak, "markup as text");
    costs_a_turn(&px, half.clone(), "not JSON");
    costs_a_turn(&px, half.finish_reason("length"), "smaller pieces");
}

#[test]
fn a_reply_that_loops_is_dropped_and_the_temperature_rises() {
    let px = Px::quick(Script::new());
    px.configure("lane = 'fast'");
    costs_a_turn(&px, Reply::text("Let me check never.txt. ".repeat(200)).finish_reason("length"), "repeating");
    let temperature = |turn: usize| px.api.turns()[turn].json()["temperature"].as_f64().unwrap();
    assert!(temperature(0) == 0.0 && temperature(1) > 0.0);
}

#[test]
fn reasoning_that_runs_to_the_limit_is_kept_and_not_bought_whole_again() {
    let px = Px::quick(Script::new());
    costs_a_turn(&px, Reply::text("").thinking("The sign is wrong.").finish_reason("length"), "Act now");
    let turns = px.api.turns();
    assert_contains(&turns[1].prompt, "The sign is wrong.");
    let limits: Vec<_> = turns.iter().filter_map(|turn| turn.max_tokens).collect();
    assert_eq!(limits, [65_536, 16_384, 65_536]);
}

#[test]
fn a_model_that_says_nothing_for_ever_is_stuck() {
    let px = Px::quick(Script::new().otherwise(|_| Reply::text("")));
    assert_contains(&px.run("Fix add.", &[]).stopped("storm").summary, "the reply was empty");
    assert!(px.api.turns().len() == 3 && px.api.appends_only());
}

#[test]
fn a_report_without_a_call_is_nudged_once_and_then_counts_as_finish() {
    let px = Px::quick([fix(), Reply::text("Now I will finish."), Reply::text("All done.")]);
    assert_eq!(px.run("Fix add.", &[]).ended(Verdict::Passed).turns, 3);
    assert!(px.api.appends_only());
}

#[test]
fn announcements_and_words_beside_an_open_checklist_never_count_as_finish() {
    let announcing = [fix(), Reply::text("Next, the notes."), Reply::text("I will write them.")];
    let px = Px::quick(announcing.into_iter().chain([Reply::write("NOTES.md", "add adds\n")]));
    assert_eq!(px.run("Fix add.", &[]).ended(Verdict::Passed).diffstat.files, 2);

    let plan = Reply::call("todo", json!({"items": "[x] fix add\n[ ] write notes"}));
    px.api.play(Script::from([fix(), plan]).otherwise(|_| Reply::text("Done.")));
    px.run("Fix add.", &[]).stopped("storm");
    assert_contains(&px.api.turns().last().unwrap().new_words.concat(), "write notes");
}

#[test]
fn a_finish_behind_a_failed_call_waits_for_the_model_to_see_it() {
    for failing in [Reply::replace("test_calc.py", "a / b", "a // b"), Reply::bash("false")] {
        let px = Px::quick([fix().and(failing).and(Reply::finish())]);
        assert_eq!(px.run("Fix add.", &[]).ended(Verdict::Passed).turns, 2);
        assert_contains(px.api.turns()[1].result(), "a call before it failed");
    }
}

#[test]
fn the_same_failing_call_is_a_storm_only_in_three_replies() {
    let read = || Reply::read("missing.py");
    let px = Px::quick(Script::new().otherwise(move |_| read().and(read()).and(read())));
    assert_contains(&px.run("Fix add.", &[]).stopped("storm").summary, "read_file");
    assert_eq!(px.api.turns().len(), 3);
}

#[test]
fn markup_and_escaped_newlines_in_an_argument_reach_no_file() {
    let call = |id: &str, name: &str, arguments: Value| Reply::raw_call(id, name, &arguments.to_string());
    let px = Px::quick([
        call("a", "write_file", json!({"path": "a.md", "content": "Text.\n</｜DSML｜ parameter>"})),
        call("b", "bash", json!({"command": "cat > b.md <<EOF\nText.\n</｜DSML｜ parameter>"})),
        Reply::write("c.py", r"import os\nimport sys\n"),
        Reply::replace("calc.py", "return a - b", r"c = a - b\n    return c"),
        Reply::bash(r"cat > calc.py <<'EOF'\nimport os\nEOF"),
        fix(),
    ]);
    let run = px.run("Fix add.", &[]).ended(Verdict::Passed);
    assert_eq!((run.diffstat.files, px.repo.show(run.branch(), "calc.py").contains(r"\n")), (1, false));
    let results = px.api.turns()[5].results();
    assert!(results.iter().all(|result| result.contains("nothing was done")), "{results:#?}");
}

#[test]
fn a_command_that_goes_to_the_users_checkout_is_told_so() {
    let px = Px::quick(Script::new());
    std::os::unix::fs::symlink(&px.repo.root, px.home.join("my project")).unwrap();
    let away = [format!("cd {} && cat calc.py", text(&px.repo.root)), r"cat ~/my\ project/calc.py".into()];
    let commands = away.iter().map(String::as_str).chain([r#"cd "$PWD" && ls /usr .."#]);
    px.api.play(commands.map(Reply::bash).chain([fix()]));
    px.run("Fix add.", &[]).ended(Verdict::Passed);
    let told: Vec<_> = px.api.turns()[3].results().iter().map(|it| it.contains("none of your edits")).collect();
    assert_eq!(told, [true, true, false]);
}
