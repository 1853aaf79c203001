//! What the page shows is what the daemon knows. The scenes are in `tests/web/truth.js`.

use px_standin::{Settings, StandIn};

use super::*;

fn asks() -> Reply {
    Reply::call("finish", json!({"summary": "Which add?", "status": "blocked"}))
}

#[test]
fn a_phone_says_why_each_job_needs_a_look_and_takes_an_answer() {
    let px = Px::with_defaults(Script::new().otherwise(|request| match request.replies {
        0 if request.prompt.contains("Break it.") => Reply::write("broken", "x\n"),
        0 if request.prompt.contains("Ask me.") => asks(),
        1 if request.prompt.contains("Ask me.") => fix(),
        _ => Reply::finish(),
    }));
    px.repo.commit(&[(".px/verify.toml", "commands = [\"! test -e broken || { echo PELI''CAN; false; }\"]\n")]);
    px.run("Break it.", &["--retries", "1"]).ended(Verdict::Failed);
    px.run("Ask me.", &[]).stopped("blocked");
    px.set_clock(PEAK);
    let queued = px.run("Never begin.", &["--detach", "--off-peak"]);
    px.ctl(&["cancel", queued.id()]).ok();
    play(&px, "reasons");
}

#[test]
fn text_line_endings_and_edits_by_hand_show_as_they_are() {
    let finish = Reply::call("finish", json!({"summary": "It is 2**8 + 2**16.\n\n- **Fixed** `add`"}));
    let stub = Reply::replace("calc.py", "    return a - b", "    # TODO: check\n    return a + b");
    let px = Px::quick([stub, finish.clone(), finish]);
    px.repo.commit(&[("note.txt", "one\n")]);
    px.run("Work out 2**8 + 2**16\n```not a fence\n`a`", &[]).ended(Verdict::Passed);
    px.api.play([Reply::bash("printf 'one\\r\\n' > note.txt")]);
    px.run("Write a note.", &["--verify", "true"]).ended(Verdict::Passed);
    play(&px, "textAsItIs");
}

#[test]
fn a_phone_shows_a_goals_steps_and_its_untested_line() {
    const CLAMP: &str = "def clamp(n):\n    if n > 9:\n        return 9\n    return n\n";
    const TEST: &str = "from limits import clamp\n\n\ndef test_clamp():\n    assert clamp(3) == 3\n";
    let work = fix().and(Reply::write("limits.py", CLAMP)).and(Reply::write("test_limits.py", TEST));
    let px = Px::with_defaults([work]);
    write(&px.path("plan.md"), "# Limits\nKeep numbers small.\n\n## clamp\nFix add, and write clamp.\n");
    px.session(&["run", "--plan", text(&px.path("plan.md"))]).ended(Verdict::Passed);
    play(&px, "goal");
}

#[test]
fn the_figures_are_those_of_cache_and_cost() {
    let px = Px::quick([fix()]);
    px.set_clock(&jiff::Timestamp::now().to_string());
    let run = px.run("Fix add.", &[]).ended(Verdict::Passed);
    px.api.expire_cache();
    px.session(&["send", run.id(), "Once more."]);
    play(&px, "figures");
}

#[test]
fn a_queue_outlives_a_reload_and_counts_what_landed_before_it_was_cut() {
    let px = Px::unscripted();
    px.repo.commit(&[(".px/verify.toml", "commands = [\"! test -e file-1 -a -e file-2 || sleep 600\"]\n")]);
    for file in ["file-1", "file-2"] {
        px.api.play([Reply::write(file, "new\n")]);
        px.run(&format!("Write {file}."), &[]).ended(Verdict::Passed);
    }
    play(&px, "cutQueue");
    assert!(px.repo.root.join("file-1").exists() && !px.repo.root.join("file-2").exists());
}

#[test]
fn a_message_from_the_page_leaves_a_job_on_its_endpoint() {
    let px = Px::quick([asks(), fix()]);
    let run = px.run("Fix add.", &[]).stopped("blocked");
    let other = StandIn::start(Script::new(), Settings::default()).unwrap();
    let web = Web::start(px.command(&["web", "--json"]).env("DEEPSEEK_BASE_URL", other.url()));
    let token = web.log_in();
    let send = || web.post("session.send", &token, &json!({"id": run.id(), "text": "That one."}).to_string()).1;
    send();
    px.session(&["wait", run.id()]).ended(Verdict::Passed);

    // A new daemon has not been offered the job's key.
    px.ctl(&["daemon", "stop"]).ok();
    web.post("web.start_daemon", &token, "{}");
    assert_contains(&send(), "px has no key for that now");
    assert!(other.turns().is_empty());
}
