//! The main job: a task goes in, and a branch, a verdict and a bill come out.

mod bad_input;
mod baseline;
mod ledger;
mod model;
mod prefix;
mod proof;
mod socket;

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use crate::harness::*;

#[test]
fn a_fix_lands_on_its_own_branch_and_leaves_the_checkout_alone() {
    let edit = |request: &Request| request.edit("calc.py", "    return a - b", "    return a + b");
    let px = Px::with_defaults(Script::new().reply(Reply::read("calc.py")).then(edit));
    px.repo.write("draft.txt", "mine");

    let run = px.run("Fix add.", &[]).ended(Verdict::Passed);

    assert_eq!((run.state, run.turns, run.tests.fixed.len()), (State::Ended, 3, 1));
    assert_contains(&run.tests.fixed[0], "test_add");
    assert!(run.branch().starts_with("px/"));
    assert_eq!(px.repo.show(run.branch(), "calc.py"), CALC.replace("a - b", "a + b"));
    assert_eq!(px.repo.git(&["diff", "--name-only", "main", run.branch()]), "calc.py");
    assert_eq!((px.repo.read("calc.py"), px.repo.status()), (CALC.into(), "?? draft.txt".into()));
    assert!(px.api.appends_only());
}

#[test]
fn an_early_finish_is_answered_with_the_failing_test() {
    let px = Px::new([Reply::finish(), fix()]);
    px.run("Fix add.", &[]).ended(Verdict::Passed);
    assert_contains(px.api.turns()[1].result(), "test_add");
}

#[test]
fn still_red_after_three_attempts_is_partial() {
    let px = Px::new([Reply::replace("calc.py", "a - b", "a * b")]);
    let run = px.run("Fix add.", &[]).ended(Verdict::Partial);
    assert_eq!((run.turns, run.tests.still_failing.len()), (4, 1));
}

#[test]
fn breaking_another_test_fails() {
    let px = Px::new([fix(), Reply::replace("calc.py", "n * 2", "n * 3")]);
    let run = px.run("Fix add.", &[]).ended(Verdict::Failed);
    assert_contains(&run.tests.regressed.concat(), "test_double");
}

#[test]
fn claiming_success_without_a_change_fails() {
    Px::quick(Script::new()).run("Fix add.", &[]).ended(Verdict::Failed);
}

#[test]
fn the_turn_limit_stops_a_run_and_keeps_its_work() {
    let px = Px::quick([fix(), Reply::bash("ls"), Reply::bash("pwd")]);
    let run = px.run("Fix add.", &["--max-turns", "2"]).stopped("turns");
    assert_eq!(px.api.turns().len(), 2);
    assert_contains(&px.repo.show(run.branch(), "calc.py"), "a + b");
}

#[test]
fn paths_start_at_the_root_wherever_pxctl_runs() {
    let px = Px::quick([fix()]);
    px.repo.commit(&[("docs/notes.md", "Notes\n")]);
    px.command(&["run", "Fix add."]).cwd(&px.repo.root.join("docs")).session().ended(Verdict::Passed);
}

#[test]
fn no_path_leads_out_of_the_worktree() {
    let px = Px::quick(Script::new());
    let outside = px.path("outside");
    write(&outside.join("secret.txt"), "the secret");
    std::os::unix::fs::symlink(&outside, px.repo.root.join("link")).unwrap();
    px.repo.commit(&[]);
    let writes = Reply::write("link/new.txt", "x").and(Reply::write("../../../outside/new.txt", "x"));
    px.api.play([Reply::read("link/secret.txt").and(writes), fix()]);

    px.run("Fix add.", &[]).ended(Verdict::Passed);

    let results = &px.api.turns()[1].new_results;
    assert!(results.len() == 3 && results.iter().all(|result| result.starts_with("error: ")), "{results:#?}");
    assert!(!outside.join("new.txt").exists());
}

#[test]
fn commands_get_the_submitting_clients_environment_less_the_key() {
    let px = Px::quick([Reply::bash("echo \"colour=$COLOUR first=$FIRST\"; env"), fix()]);
    px.command(&["daemon", "start"]).env("COLOUR", "red").env("FIRST", "yes").done().ok();

    px.command(&["run", "Fix add."]).env("COLOUR", "blue").session().ended(Verdict::Passed);

    let turn = &px.api.turns()[1];
    assert_contains(turn.result(), "colour=blue first=\n");
    assert!(!turn.body.contains(KEY));
}

#[test]
fn piped_output_is_plain_and_ends_with_what_to_do_next() {
    let px = Px::new([fix().saying("Fixing \u{1b}[2J\u{1b}]0;title\u{7} it.")]);
    let done = px.ctl(&["run", "Fix add."]);
    assert_contains(&done.stderr, "Fixing");
    assert!(!done.stderr.contains("setup") && done.stderr.matches("passed").count() == 1, "{}", done.stderr);
    assert!(!format!("{}{}", done.stdout, done.stderr).contains(['\u{1b}', '\u{7}']), "{done:#?}");
    let stdout = done.ok();
    for part in ["passed", "test_add", "$0.00", "pxctl apply"] {
        assert_contains(&stdout, part);
    }
}

#[test]
fn ctrl_c_cancels() {
    let px = Px::quick([Reply::hang()]);
    let running = px.command(&["run", "Fix add.", "--json"]).spawn();
    until("the model is asked", || !px.api.turns().is_empty());
    running.interrupt();
    running.wait().session().stopped("cancelled");
}

#[test]
fn ctrl_c_gets_out_of_a_run_that_the_daemon_is_slow_to_start() {
    let px = Px::quick(Script::new());
    let (asked, go_on) = (px.path("asked"), px.path("go-on"));
    let slow_git = format!(
        "#!/bin/sh\n: > '{}'\nuntil [ -e '{}' ]; do sleep 0.05; done\nexit 1\n",
        asked.display(),
        go_on.display()
    );
    write(&px.path("bin/git"), slow_git);
    std::fs::set_permissions(px.path("bin/git"), Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", px.path("bin").display(), px.env["PATH"]);
    let running = px.command(&["run", "Fix add."]).env("PATH", path).spawn();
    until("the daemon is held up", || asked.exists());

    running.interrupt();
    until("pxctl has heard", || running.stderr().contains("cancelling"));
    running.interrupt();

    running.wait().refused("had not answered");
    write(&go_on, "");
}

#[test]
fn a_result_can_be_looked_at_later_by_a_short_id() {
    let px = Px::quick([fix()]);
    let run = px.run("Fix add.", &[]).ended(Verdict::Passed);
    px.ctl(&["daemon", "stop"]).ok();

    let short = &run.id()[..4];
    let shown = px.show(short);
    assert_eq!((shown.verdict, shown.usd, &shown.tests), (run.verdict, run.usd, &run.tests));
    assert_contains(&px.ctl(&["ls"]).ok(), "Fix add.");
    assert_contains(&px.ctl(&["diff", short]).ok(), "+    return a + b");
}
