//! `send`, `attach`, `cancel` and storms.

use super::*;

#[test]
fn a_message_reaches_a_running_session_and_every_watcher_sees_the_whole_of_it() {
    let (release, released) = mpsc::channel();
    let script = Script::from([Reply::read("calc.py").saying("Reading.")]).then(move |_| {
        released.recv().unwrap();
        Reply::bash("ls")
    });
    let px = Px::new(script.reply(fix()));
    let id = px.run("Fix add.", &[VERIFY, "--detach"]).id().to_owned();
    until_turn(&px, 2);
    let watchers = [(); 2].map(|()| px.command(&["attach", &id]).spawn());
    let sender = px.command(&["send", &id, "Mind the HERON."]).spawn();
    until("both have the message", || watchers.iter().all(|watcher| watcher.stderr().contains("HERON")));
    release.send(()).unwrap();

    for watcher in watchers.map(Running::wait) {
        assert_eq!(watcher.exit, 0);
        assert!(["Fix add.", "Reading.", "bash ls"].iter().all(|part| watcher.stderr.matches(part).count() == 1));
    }
    assert_eq!(sender.wait().exit, 0);
    assert_eq!(px.api.turns()[2].new_words[0].lines().next(), Some("Mind the HERON."));
    assert!(px.api.appends_only());
}

#[test]
fn every_kind_of_stop_can_be_continued_on_the_same_prefix() {
    let px = Px::new([Reply::read("calc.py")]);
    let run = px.run("Fix add.", &[VERIFY, "--lane", "pro", "--max-turns", "1"]).stopped("turns");
    let send = |replies: Vec<Reply>, flags: &[&str]| {
        px.api.play(replies);
        px.session(&[&["send", run.id(), "Go on."], flags].concat())
    };
    send(vec![], &["--budget", "0.000001"]).stopped("budget");
    send(vec![Reply::status(402, "Insufficient Balance")], &["--budget", "1"]).stopped("provider");
    send(vec![Reply::text(""); 3], &[]).stopped("storm");
    let storm = send(vec![Reply::read("nope.py"); 3], &[]).stopped("storm");
    assert_contains(&storm.summary, "nope.py");
    let cut = Reply::raw_call("cut", "write_file", r#"{"path": "a"#).finish_reason("length");
    send(vec![cut; 3], &[]).stopped("storm");
    send(vec![], &[]).ended(Verdict::Failed);

    px.api.play([Reply::hang()]);
    let asked = px.api.turns().len();
    let sender = px.command(&["send", run.id(), "Go on.", "--json"]).spawn();
    until_turn(&px, asked + 1);
    sender.interrupt();
    sender.wait().session().stopped("cancelled");

    send(vec![fix()], &[]).ended(Verdict::Passed);
    send(vec![Reply::write("notes.txt", "more\n")], &[]).ended(Verdict::Passed);
    assert_eq!(px.api.prefix_breaks(), [0; 0]);
    assert_contains(&px.api.turns().last().unwrap().prompt, "I have stopped, because `read_file nope.py` failed");
}

#[test]
fn a_message_that_is_waiting_when_a_storm_breaks_is_answered() {
    let (release, released) = mpsc::channel();
    let script = Script::from(vec![Reply::read("nope.py"); 2]).then(move |_| {
        released.recv().unwrap();
        Reply::read("nope.py")
    });
    let px = Px::new(script.reply(fix()));
    let id = px.run("Fix add.", &[VERIFY, "--detach"]).id().to_owned();
    until_turn(&px, 3);
    px.client().request("session.send", json!({"id": id, "text": "It is calc.py."}));
    release.send(()).unwrap();
    px.session(&["wait", &id]).ended(Verdict::Passed);
    assert!(px.api.appends_only());
}

#[test]
fn going_round_in_circles_is_a_storm() {
    let round = [fix(), Reply::replace("calc.py", "a + b", "a - b")];
    let px = Px::new(round.into_iter().cycle().take(40));
    let run = px.run("Fix add.", &[VERIFY]).stopped("storm");
    assert!(run.turns <= 14 && run.summary.contains("circles"), "{:#?}", run.session);
}

#[test]
fn a_cancel_or_a_crash_in_the_second_of_three_calls_leaves_each_with_one_result() {
    let three = |n: u32| {
        let waits = Reply::bash(&format!("echo once >> began{n}; sleep 600"));
        Reply::bash(r"printf 'a\0b\377'").and(waits).and(Reply::write(&format!("third{n}"), "x"))
    };
    let px = Px::new([three(1), three(2), fix()]);
    let run = px.run("Fix add.", &[VERIFY, "--detach"]);
    let began = |n: u32| until("the second call runs", || run.worktree().join(format!("began{n}")).exists());

    began(1);
    px.ctl(&["cancel", run.id()]);
    assert!(!run.worktree().join("third1").exists());
    let _sender = px.command(&["send", run.id(), "Go on."]).spawn();
    began(2);
    px.kill_daemon();
    px.session(&["wait", run.id()]).ended(Verdict::Passed);

    let turns = px.api.turns();
    assert_contains(&turns[1].new_results[2], "not run");
    assert_contains(&turns[2].new_results[1], "px was restarted");
    assert_eq!(px.repo.show(run.branch(), "began2"), "once\n");
    assert!(px.api.appends_only());
}

#[test]
fn a_message_that_is_rejected_for_good_is_dropped_by_the_rewind_that_the_hint_names() {
    let px = Px::new(Script::from([Reply::read("calc.py"), Reply::bash("echo FOR$((4))BIDDEN")]).otherwise(
        |request| match (request.prompt.contains("FOR4BIDDEN"), request.new_words.concat().contains("Go on.")) {
            (true, _) => Reply::status(400, "Content Exists Risk"),
            (false, true) => fix(),
            (false, false) => Reply::finish(),
        },
    ));
    let run = px.run("Fix add.", &[VERIFY]).stopped("provider");
    assert_contains(run.error.as_ref().unwrap().hint.as_ref().unwrap(), &format!("`pxctl rewind {} 2`", run.id()));
    px.ctl(&["rewind", run.id(), "2"]).ok();
    px.session(&["send", run.id(), "Go on."]).ended(Verdict::Passed);
}
