//! `pxctl chat`, at a terminal and from a pipe.

mod inline;
mod messages;
mod terminal;

use nix::sys::signal::kill;
use nix::unistd::Pid;

use crate::harness::*;
use crate::long::{action, chat};

#[test]
fn slash_commands_keep_their_arguments() {
    let px = Px::new([fix().and(Reply::write("docs/a.md", "hello\n")), Reply::text("Fixed.")]);
    chat(&px, &["Fix add."]).ok();
    let slash = |line: &str| px.command(&["chat", "--continue"]).stdin(line).done();

    let (all, part) = (slash("/diff").ok(), slash("/diff docs").ok());
    assert!(all.contains("a + b") && part.contains("+hello") && !part.contains("a + b"), "{all}{part}");
    assert_contains(&slash("/verify grep -c 'a + b' calc.py").ok(), "verify: green");
    let red = slash("/verify false");
    assert_eq!((red.exit, red.stdout.contains("verify: red")), (1, true));
    assert_eq!(slash("/cache").ok().lines().count(), slash("/cache 1").ok().lines().count() + 1);
    assert_contains(&slash("/cost lane").ok(), "think");
    slash("/nonsense").refused("no command /nonsense");
    assert_eq!(px.api.turns().len(), 2);
}

#[test]
fn a_job_is_queued_and_listed_from_a_chat() {
    let px = Px::quick([Reply::call("finish", json!({"summary": "Which add?", "status": "blocked"}))]);
    assert_contains(&chat(&px, &["/jobs"]).ok(), "No job is at work");
    assert_contains(&chat(&px, &["/job"]).stderr, "usage: /job TASK");
    let queued = chat(&px, &["/job Fix add."]).ok();
    let id = queued.split([' ', '.']).nth(2).unwrap();
    assert_eq!(px.session(&["wait", id]).stopped("blocked").title, "Fix add.");
    let listed = chat(&px, &["/jobs"]).ok();
    assert_contains(&listed, &format!("Waiting for you\n{id}  stopped (blocked)  Fix add.\n  └ Which add?"));
}

#[test]
fn the_user_hears_once_what_the_model_does_not_get_of_their_files() {
    let px = Px::new([Reply::read("web/a.txt"), Reply::text("Hello."), Reply::text("Again.")]);
    let long = "Be kind.\n".repeat(5_000);
    px.repo.commit(&[("AGENTS.md", &long), ("web/AGENTS.md", "@big.md\n"), ("web/big.md", &long), ("web/a.txt", "a")]);
    px.repo.write(".px/skills/release/SKILL.md", b"caf\xe9\0");
    let said = chat(&px, &["Hello.", "Again?"]).stderr;
    for warning in [
        "the repository's instruction file has 44 KB, so its middle was cut",
        "the skill release cannot be read",
        "in the instruction file in web/, big.md was not imported: it is too long\n",
    ] {
        assert_eq!(said.matches(warning).count(), 1, "{warning} in {said}");
    }
}

#[test]
fn the_output_of_a_command_goes_with_the_next_message_only() {
    let px = Px::new([Reply::text("Seen."), Reply::text("Yes.")]);
    let shown = chat(&px, &["!echo mar$((1+1))malade; exit 3", "Why?", "![a](b.png)"]).ok();
    assert_eq!(shown, "mar2malade\nSeen.\nYes.\n");
    assert_contains(&px.api.turns()[0].new_words[0], "mar2malade\n[exit 3]");
    assert_eq!(px.api.turns()[1].new_words, ["![a](b.png)"]);
}

#[test]
fn a_finished_job_is_resumed_and_judged_again() {
    let px = Px::quick([fix(), Reply::finish(), Reply::write("note.txt", "x\n")]);
    let run = px.run("Fix add.", &[]).ended(Verdict::Passed);
    let resumed = px.command(&["chat", "--resume", run.id()]).stdin("Add a note.").session();
    assert_eq!((resumed.verdict, resumed.diffstat.files), (Some(Verdict::Passed), 2));
    assert_contains(&resumed.stderr, &format!("pxctl apply {}", run.id()));
    assert!(px.api.appends_only());
    px.ctl(&["chat", "--resume"]).refused("needs an id");
}

#[test]
fn a_log_gets_the_start_of_a_thought_while_it_streams() {
    let px = Px::quick([fix().thinking("The sign is wrong. ".repeat(100)).stall_after(60)]);
    let run = px.command(&["run", "Fix add.", "--lane", "think"]).spawn();
    until("the thought shows", || run.stderr().contains("· thinking: The sign is wrong."));
    run.interrupt();
    assert!(run.wait().stderr.matches("The sign").count() < 100);
}

#[test]
fn a_change_of_lane_is_quoted_first_and_is_the_only_break() {
    let px = Px::new(Script::from([Reply::read("calc.py")]).otherwise(|_| Reply::text("Yes.")));
    let shown = chat(&px, &["One.", "/lane max", "Two.", "Three.", "/cache"]).ok();
    assert!(shown.find("Sending them again: $").unwrap() < shown.find("The lane is now max").unwrap());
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
