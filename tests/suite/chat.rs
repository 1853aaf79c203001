//! `pxctl chat`, at a terminal and from a pipe.

mod terminal;

use nix::sys::signal::kill;
use nix::unistd::Pid;

use crate::harness::*;
use crate::long::{action, chat};
use terminal::Terminal;

const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const SHIFT_TAB: &str = "\x1b[Z";
const UP: &str = "\x1b[A";

#[test]
fn a_chat_at_a_terminal_edits_pastes_plans_cancels_and_rewinds() {
    let plan = Reply::text("1. Add a note.");
    let px = Px::new([fix(), Reply::text("It was a **minus**."), Reply::hang(), plan, Reply::write("note.txt", "x\n")]);
    let mut terminal = Terminal::start(px.command(&["chat"]));
    terminal.at_prompt().expect("edit mode · fast · cache").expect("off-peak");

    terminal.press("Fix @calc.\t").expect("py").press(" \\\rand \x1b[200~this\npaste\x1b[201~\r");
    terminal.expect("\x1b[32m+    return a + b").expect("\x1b[1mminus").at_prompt().expect("%");
    let first = px.api.turns()[0].new_words[0].clone();
    assert!(first.starts_with("Fix @calc.py \nand this\npaste") && first.contains("return a - b"), "{first}");

    terminal.press("Think hard.\r");
    until("the model is asked", || px.api.turns().len() == 3);
    terminal.press(CTRL_C).expect("stopped (cancelled)").at_prompt();

    terminal
        .press(SHIFT_TAB)
        .expect("plan mode · ")
        .press("Plan a note.\r")
        .expect("Carry out this plan?")
        .press("y\r");
    terminal.expect("note.txt").expect("Done.").at_prompt().expect("edit mode · ");
    assert!(px.api.appends_only());

    terminal.press("/rewind\r").expect("note.txt").expect("Go ahead?").press("y\r").at_prompt().expect("Plan a note.");
    assert_eq!(px.repo.status(), " M calc.py");
    terminal.press(CTRL_C).at_prompt().press(CTRL_D).expect("--continue");
    assert_eq!(terminal.exit_code(), Some(0));

    let mut again = Terminal::start(px.command(&["chat", "--continue"]));
    again.expect("after 2 turns").at_prompt().press(UP).expect("/rewind");
}

#[test]
fn slash_commands_keep_their_arguments() {
    let px = Px::new([fix().and(Reply::write("docs/a.md", "hello\n")), Reply::text("Fixed.")]);
    chat(&px, &["Fix add."]).ok();
    let slash = |line: &str| px.command(&["chat", "--continue"]).stdin(line).done();

    let (all, part) = (slash("/diff").ok(), slash("/diff docs").ok());
    assert!(all.contains("a + b") && part.contains("+hello") && !part.contains("a + b"), "{all}{part}");
    assert_contains(&slash("/verify grep -c 'a + b' calc.py").ok(), "verify: green");
    assert_contains(&slash("/verify false").ok(), "verify: red");
    assert_eq!(slash("/cache").ok().lines().count(), slash("/cache 1").ok().lines().count() + 1);
    assert_contains(&slash("/cost lane").ok(), "fast");
    slash("/nonsense").refused("no command /nonsense");
    assert_eq!(px.api.turns().len(), 2);
}

#[test]
fn a_change_of_lane_is_quoted_first_and_is_the_only_break() {
    let px = Px::new(Script::from([Reply::read("calc.py")]).otherwise(|_| Reply::text("Yes.")));
    let shown = chat(&px, &["One.", "/lane think", "Two.", "Three.", "/cache"]).ok();
    assert!(shown.find("Sending them again: $").unwrap() < shown.find("The lane is now think").unwrap());
    assert_contains(&shown, "the lane changed");
    assert_eq!(px.api.prefix_breaks(), [2]);
}

#[test]
fn leaving_the_sandbox_asks_and_always_is_remembered_for_the_same_arguments() {
    let px = Px::unscripted();
    let outside = px.home.join("outside");
    let append = |word: &str| action("unsandboxed", &format!("echo {word} >> {}", text(&outside)));
    let done = || Reply::text("Done.");
    px.api.play([append("no"), append("yes"), done(), append("yes"), append("other"), done()]);
    chat(&px, &["Go.", "n", "a"]).ok();
    assert_eq!(chat(&px, &["Again."]).stderr.matches("Allow it?").count(), 1);
    assert_eq!(std::fs::read_to_string(outside).unwrap(), "yes\nyes\n");
}

#[test]
fn a_storm_is_explained_in_the_chat_which_then_goes_on() {
    let px = Px::new(vec![Reply::read("nope.py"); 3].into_iter().chain([Reply::text("Found it.")]));
    let done = chat(&px, &["Read it.", "It is calc.py."]);
    assert!(done.stdout.starts_with("I have stopped") && done.stdout.ends_with("Found it.\n"), "{done:#?}");
    assert!(!done.stderr.contains("pxctl send") && px.api.appends_only());
}

#[test]
fn background_commands_outlive_an_exchange_and_end_with_the_chat() {
    let start = Reply::call("bash", json!({"command": "echo $$ > pid; exec sleep 600", "background": true}));
    let started = Reply::bash("until [ -s pid ]; do sleep 0.05; done");
    let px = Px::new([start, started, Reply::text("Started."), action("output", "1"), Reply::text("Still there.")]);
    chat(&px, &["Start it.", "Is it there?"]).ok();
    assert_contains(px.api.turns()[4].result(), "still running");
    let pid = Pid::from_raw(px.repo.read("pid").trim().parse().unwrap());
    until("it has ended", || kill(pid, None).is_err());
}

#[test]
fn a_chat_in_a_worktree_leaves_the_checkout_alone_and_goes_on_after_a_restart() {
    let px = Px::new([fix(), Reply::text("Fixed."), Reply::read("calc.py"), Reply::text("Still fixed.")]);
    let session = px.command(&["chat", "--worktree"]).stdin("Fix add.").session();
    assert!(px.repo.status().is_empty() && px.repo.show(session.branch(), "calc.py").contains("a + b"));
    px.ctl(&["daemon", "stop"]).ok();
    px.command(&["chat", "--continue"]).stdin("Is it?").done().ok();
    assert_contains(px.api.turns()[3].result(), "a + b");
    assert!(px.api.appends_only());
}
