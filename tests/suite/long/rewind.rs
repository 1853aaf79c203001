//! Rewind and fork.

use std::fs;

use super::*;

fn three_writes() -> Px {
    Px::new([
        Reply::bash("seq 20 > list.txt"),
        Reply::bash("sed -i 's/^1$/one/' list.txt; mv test_calc.py t.py"),
        fix(),
    ])
}

#[test]
fn a_rewind_keeps_edits_made_by_hand_and_the_session_goes_on_from_there() {
    let px = three_writes();
    let run = px.run("Fix add.", &[VERIFY, "--allow-test-changes"]);
    let file = |name: &str| run.worktree().join(name);
    write(&file("list.txt"), fs::read_to_string(file("list.txt")).unwrap() + "mine\n");
    write(&file("mine.txt"), "mine\n");

    px.ctl(&["rewind", run.id(), "9"]).refused("no turn 9");
    px.ctl(&["rewind", run.id(), "2"]).ok();
    let list = fs::read_to_string(file("list.txt")).unwrap();
    assert!(list.starts_with("1\n") && list.ends_with("20\nmine\n"), "{list}");
    assert_eq!(["mine.txt", "test_calc.py", "t.py"].map(|name| file(name).exists()), [true, true, false]);
    let rewound = px.show(run.id());
    assert_eq!((rewound.turns, rewound.verdict), (1, None));

    let asked = px.api.turns().len();
    px.api.play([fix()]);
    px.session(&["send", run.id(), "Leave the list."]).ended(Verdict::Passed);
    let turns = px.api.turns();
    assert!(turns[asked].extends(&turns[0]) && !turns[asked].prompt.contains("sed -i"));
    assert_eq!(px.api.prefix_breaks(), [asked]);
    px.ctl(&["rewind", run.id(), "--undo"]).refused("no rewind to undo");
}

#[test]
fn an_undo_brings_back_the_files_the_verdict_and_the_warm_conversation() {
    let px = Px::new([Reply::bash("touch a.txt"), fix()]);
    let run = px.run("Fix add.", &[VERIFY]).ended(Verdict::Passed);
    px.ctl(&["rewind", run.id(), "1"]).ok();
    assert_eq!(px.repo.show(run.branch(), "calc.py"), CALC);
    px.ctl(&["daemon", "stop"]).ok();

    px.ctl(&["rewind", run.id(), "--undo"]).ok();
    assert_eq!(px.show(run.id()).verdict, Some(Verdict::Passed));
    assert!(run.worktree().join("a.txt").exists() && px.repo.show(run.branch(), "calc.py").contains("a + b"));
    px.session(&["send", run.id(), "Check it."]).ended(Verdict::Passed);
    assert!(px.api.appends_only());
}

#[test]
fn a_run_rewound_to_its_first_turn_keeps_its_task() {
    let px = Px::new([Reply::bash("touch a.txt"), fix()]);
    let run = px.run("Fix add.", &[VERIFY]).ended(Verdict::Passed);
    px.ctl(&["rewind", run.id(), "1"]).ok();
    px.api.play([fix()]);
    assert_eq!(px.session(&["send", run.id(), "Again."]).ended(Verdict::Passed).diffstat.files, 1);
    assert!(px.api.turns()[3].new_words[0].starts_with("Fix add.\n\nAgain."));
}

#[test]
fn a_fork_has_the_files_and_the_warm_prefix_of_its_turn_and_leaves_its_source_alone() {
    let px = three_writes();
    let run = px.run("Fix add.", &[VERIFY, "--allow-test-changes"]);
    let (tip, asked) = (px.repo.git(&["rev-parse", run.branch()]), px.api.turns().len());
    let calls = px.ctl(&["show", run.id(), "--calls"]).ok();
    assert!(calls.contains("seq 20") && calls.contains("edit_file"), "{calls}");

    let fork = px.session(&["fork", run.id(), "2"]);
    assert_eq!(["list.txt", "t.py"].map(|name| fork.worktree().join(name).exists()), [true, false]);
    px.api.play([fix()]);
    let fork = px.session(&["send", fork.id(), "Another way."]).ended(Verdict::Passed);
    let turns = px.api.turns();
    assert!(turns[asked].extends(&turns[0]) && turns[asked].answer().unwrap().hit + 256 > turns[0].prompt_tokens);
    assert_contains(&turns[asked].new_words[0], text(fork.worktree()));
    assert_eq!((fork.diffstat.files, px.repo.git(&["rev-parse", run.branch()])), (2, tip));

    px.ctl(&["rewind", fork.id(), "1"]).ok();
    assert!(!fork.worktree().join("list.txt").exists() && run.worktree().join("list.txt").exists());
}

#[test]
fn a_chat_rewinds_by_exchange_around_the_users_edits_and_can_be_forked() {
    let done = || Reply::text("Done.");
    let px = Px::new([fix(), done(), Reply::bash("rm test_calc.py"), Reply::write("b.txt", "b"), done(), done()]);
    px.repo.write("draft.txt", "uncommitted\n");
    let id = px.command(&["chat"]).stdin("Fix add.\nTidy up.\n").session().id().to_owned();
    px.repo.write("calc.py", px.repo.read("calc.py") + "# mine\n");

    let rewound = px.command(&["chat", "--continue"]).stdin("/rewind\n").done();
    assert_contains(&rewound.stderr, "taken back: Tidy up.");
    assert_eq!(px.repo.status(), " M calc.py\n?? draft.txt");

    let fork = px.session(&["fork", &id]);
    assert_eq!(fs::read_to_string(fork.worktree().join("calc.py")).unwrap(), px.repo.read("calc.py"));
    px.ctl(&["send", fork.id(), "Hello again."]).ok();
    assert!(px.api.turns()[5].extends(&px.api.turns()[1]));
}
