//! The chat at a terminal.

use super::terminal::Terminal;
use crate::harness::*;

const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const ESC: &str = "\x1b";
const SHIFT_TAB: &str = "\x1b[Z";
const UP: &str = "\x1b[A";
const WAIT_FOR_GO: &str = "until [ -e go ]; do sleep 0.05; done";

fn chat(px: &Px) -> Terminal {
    let mut terminal = Terminal::start(px.command(&["chat", "--lane", "think"]));
    terminal.at_prompt("");
    terminal
}

#[test]
fn a_chat_edits_plans_and_rewinds() {
    let answer = Reply::text("It was a **minus**:\n\n```python\nreturn 1\n```");
    let px = Px::new([fix(), answer, Reply::text("1. Add a note."), Reply::write("note.txt", "x\n")]);
    let mut terminal = chat(&px);
    terminal.expect("edit mode · think · cache").press("Fix @calc.\t\\\rand ").paste("this\rpaste").press("\r");
    terminal.expect("It was a minus:").at_prompt("").expect("%");
    for styled in ["\x1b[32m+    return a + b", "\x1b[1mminus", "\x1b[35mreturn"] {
        assert_contains(&terminal.written(), styled);
    }
    let first = px.api.turns()[0].new_words[0].clone();
    assert!(first.starts_with("Fix @calc.py \nand this\npaste") && first.contains("return a - b"), "{first}");

    terminal.press(SHIFT_TAB).expect("plan mode · ").press("Plan a note.\r").expect("Carry out this plan?");
    terminal.press("y\r").expect("Done.").at_prompt("").expect("edit mode · ");
    assert!(px.api.appends_only());

    terminal.press("/rew").expect("take back the last").press("\t\r").expect("Go ahead?").press("y\r");
    terminal.at_prompt("Plan a note.");
    assert_eq!(px.repo.status(), " M calc.py");
    terminal.press(CTRL_C).at_prompt("").press(CTRL_D).expect("--continue");
    assert_eq!(terminal.exit_code(), Some(0));
    assert!(terminal.is_restored() && !terminal.screen().contains(" mode · "));
}

#[test]
fn a_message_is_queued_while_the_model_works_and_goes_in_at_the_next_step() {
    let px = Px::new([Reply::bash(WAIT_FOR_GO), Reply::text("Tabs it is.")]);
    let mut terminal = chat(&px);
    terminal.press("Tidy up.\r").expect("bash until").expect(" s · Esc stops");
    terminal.press("Use tabs.\rAnd th").expect("queued: Use tabs.\n> And th");
    await_delivery(&px, "Use tabs.");
    write(&px.repo.root.join("go"), "");
    terminal.expect("> Use tabs.\n\nTabs it is.").at_prompt("And th");
    assert!(!terminal.screen().contains("queued"));
    assert!(px.api.turns()[1].new_words[0].starts_with("Use tabs.") && px.api.appends_only());
}

#[test]
fn a_running_command_shows_its_last_lines_without_secrets() {
    let script = format!("seq 1001 1009; cat notes; {WAIT_FOR_GO}");
    let px = Px::new([Reply::bash(&script), Reply::text("Counted.")]);
    px.repo.write("notes", format!("KEY={KEY}\n"));
    let mut terminal = chat(&px);
    terminal.press("Count.\r").expect("  1007\n  1008\n  1009\n  KEY=[secret");
    assert!(!terminal.screen().contains("1006") && !terminal.written().contains(KEY));
    write(&px.repo.root.join("go"), "");
    terminal.expect("Counted.").at_prompt("");
    assert!(!terminal.screen().contains("1008"));
}

#[test]
fn esc_stops_a_thought_and_returns_what_was_typed_or_queued_to_the_input() {
    let thought = Reply::text("Never said.").thinking("Let me weigh this. ".repeat(50)).stall_after(20);
    let px = Px::new([thought, Reply::text("Short.")]);
    let mut terminal = chat(&px);
    terminal.press("Think hard.\r").expect("Let me weigh this.").expect("thinking · ").press("!echo PELICAN\r");
    terminal.expect("· exit 0").press("Be brief.\rAnd kind.").expect("queued: Be brief.\n> And kind.");
    await_delivery(&px, "Be brief.");
    terminal.press(ESC).expect("stopped (cancelled)").at_prompt("Be brief.\n  And kind.");
    assert!(!terminal.screen().contains("weigh") && !terminal.screen().contains("queued"));
    terminal.press("\r").expect("Short.").at_prompt("");
    let sent = px.api.turns()[1].new_words[0].clone();
    assert!(sent.starts_with("Be brief.\nAnd kind.") && sent.matches("Be brief").count() == 1, "{sent}");
    assert_eq!(sent.matches("\nPELICAN\n").count(), 1);
    assert!(px.api.appends_only());
}

#[test]
fn the_input_and_replies_follow_the_width_of_the_terminal() {
    let px = Px::new([Reply::text("one two three four five six seven eight nine ten eleven twelve")]);
    let mut terminal = chat(&px);
    terminal.resize(50).press(&"漢".repeat(30)).expect(&format!("> {}\n  {}\n", "漢".repeat(23), "漢".repeat(7)));
    terminal.resize(80).at_prompt(&"漢".repeat(30));
    until("the cursor is after the text", || terminal.cursor_column() == 62);
    terminal.press("\r").expect("ten eleven twelve").at_prompt("");
    assert_eq!(terminal.screen().matches('漢').count(), 30);
    assert_eq!(terminal.screen().matches(" mode · ").count(), 1);

    px.api.play([Reply::text("one two three four five six seven eight nine ten")]);
    terminal.resize(30).press("Again.\r").expect("one two three four five six\nseven eight nine ten");
}

#[test]
fn a_large_paste_arrives_whole_and_without_colour_nothing_is_styled() {
    let px = Px::new([Reply::text("**Read** `it`.")]);
    let mut terminal = Terminal::start(px.command(&["chat"]).env("NO_COLOR", "1"));
    let log = "/quit\tand \x03 more\n".repeat(3000);
    terminal.at_prompt("").press("See ").paste(&log).at_prompt("See [paste 1: 3,000 lines]");
    terminal.press("\r").expect("Read `it`.").at_prompt("");
    assert!(px.api.turns()[0].new_words[0].starts_with(&format!("See {}", log.trim_end())));
    let is_style = |code: &str| code.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with('m');
    assert!(!terminal.written().split("\x1b[").any(is_style));
}

#[test]
fn a_message_waits_for_a_command_that_esc_can_stop() {
    let px = Px::new([Reply::text("Seen.")]);
    let mut terminal = chat(&px);
    terminal.press("!echo be$((1+1))gun; sleep 600\rWhy?\r").expect("be2gun").expect("queued: Why?");
    terminal.press(ESC).expect("· stopped; the model sees this").at_prompt("Why?").press("\r").expect("Seen.");
    assert_contains(&px.api.turns()[0].new_words[0], "be2gun\n[stopped]");
}

#[test]
fn a_failed_command_shows_the_end_of_its_output_and_a_resumed_chat_how_each_exchange_ended() {
    let px = Px::new([Reply::bash("seq -f 'row %g' 20; false"), Reply::hang(), Reply::text("Fine.")]);
    let mut terminal = chat(&px);
    terminal.press("Count.\r").expect("\n  row 15\n").expect("\n  row 20\n");
    assert!(!terminal.screen().contains("row 14") && !terminal.screen().contains("[px:"));
    until("the model is asked", || px.api.turns().len() == 2);
    terminal.press(ESC).expect("stopped (cancelled)").at_prompt("").press("Go on.\r").expect("Fine.").at_prompt("");
    Terminal::start(px.command(&["chat", "--continue"])).expect("stopped (cancelled)\n\n> Go on.");
}

#[test]
fn a_message_with_a_secret_stays_out_of_the_history() {
    let px = Px::new([Reply::text("One."), Reply::text("Two.")]);
    let mut terminal = chat(&px);
    terminal.press(&format!("Is {KEY} right?\r")).expect("One.").at_prompt("").press("Thanks.\r").expect("Two.");
    let history = std::fs::read_to_string(px.paths.state.join("chat-history")).unwrap();
    assert!(history.contains("Thanks.") && !history.contains(KEY), "{history}");
}

#[test]
fn a_session_is_picked_from_a_list_and_shows_where_it_left_off() {
    let px = Px::quick([fix(), Reply::finish(), Reply::text("It adds."), Reply::hang(), Reply::write("a.txt", "x\n")]);
    let job = px.run("Fix add.", &[]).ended(Verdict::Passed);
    let mut first = chat(&px);
    first.press("What does it do?\r").expect("It adds.").at_prompt("").press("Sure?\r").expect("asking the model");
    until("the model is asked", || px.api.turns().len() == 4);
    first.press(CTRL_D).expect("resumes.");
    assert!(first.exit_code() == Some(0) && !first.screen().contains("still at work"));

    let mut again = Terminal::start(px.command(&["chat", "--resume"]));
    again.expect("1 of 2").press("what").expect("1 of 1").press("\r");
    again.expect("> What does it do?").expect("It adds.").at_prompt("").press(UP).at_prompt("Sure?");

    let mut resumed = Terminal::start(px.command(&["chat", "--resume"]));
    resumed.expect("Fix add.").press("fix\r").expect(&format!("Job {}", job.id())).expect("+    return a + b");
    resumed.at_prompt("").press("Add a file.\r").expect("2 files").at_prompt("");
    assert_eq!(px.repo.show(job.branch(), "a.txt").trim(), "x");
}

/// Waits until `message` is in the log of the only session.
fn await_delivery(px: &Px, message: &str) {
    let sessions = px.socket().call::<method::SessionList>(Default::default()).sessions;
    let attached = px.command(&["attach", sessions[0].id.as_str()]).spawn();
    until("the daemon has the message", || attached.stderr().contains(&format!("> {message}")));
}
