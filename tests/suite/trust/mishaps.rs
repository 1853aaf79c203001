//! Ignored files, a repository that moves, and a job that the daemon keeps dying at.

use super::*;
use crate::long::chat;

#[test]
fn ignored_files_are_named_at_the_verdict_and_kept_when_the_worktree_goes() {
    for verb in ["discard", "gc"] {
        let cache = "mkdir -p lib/__pycache__ && touch lib/__pycache__/a.pyc";
        let px = Px::new([fix(), Reply::write("conf/.env.example", "PORT=\n"), Reply::bash(cache)]);
        px.repo.commit(&[(".gitignore", ".env*\n__pycache__/\n")]);
        let run = checked(&px, &["--apply"]).ended(Verdict::Passed);
        assert!(run.notes.iter().any(|note| note.ends_with("lacks them: conf/.env.example")), "{:?}", run.notes);
        write(&run.worktree().join(".env"), "MINE=1\n");

        let said = px.ctl(&[verb, if verb == "gc" { "--here" } else { run.id() }]).ok();

        let saved = px.paths.state.join("saved").join(run.id());
        assert_contains(&said, &format!("(.env, conf/.env.example) are kept for 30 days in {}", text(&saved)));
        assert_eq!(fs::read_to_string(saved.join(".env")).unwrap(), "MINE=1\n");
        px.set_clock("2027-02-15T12:00:00Z");
        px.ctl(&["gc"]).ok();
        assert!(!saved.exists());
    }
}

#[test]
fn a_rewind_in_place_names_the_files_that_only_a_command_explains() {
    let px = Px::quick([fix().and(Reply::bash("echo saved > notes.txt")), Reply::text("Done.")]);
    let said = chat(&px, &["Fix add.", "/rewind"]).ok();
    assert_contains(&said, "may hold your own edits: notes.txt\n");
}

#[test]
fn a_job_is_applied_in_its_moved_repository_even_with_a_newline_in_the_path() {
    let mut px = fixer();
    let run = checked(&px, &[]).ended(Verdict::Passed);
    let moved = px.path("new\nplace");
    fs::rename(&px.repo.root, &moved).unwrap();
    px.repo.root = moved;

    px.ctl(&["apply", run.id()]).refused("`pxctl ls --here` in its new place");
    assert_contains(&px.ctl(&["ls", "--here"]).ok(), run.id());
    px.ctl(&["apply", run.id()]).ok();
    assert_eq!(px.repo.read("calc.py"), fixed());

    px.api.play([Reply::write("NOTES.md", "n\n")]);
    checked(&px, &["--apply"]).ended(Verdict::Passed);
    px.ctl(&["gc"]).ok();
    assert_eq!(
        (px.repo.read("NOTES.md").as_str(), px.repo.root.join(".git/worktrees").join(run.id()).exists()),
        ("n\n", false)
    );
}

#[test]
fn a_job_that_is_running_at_every_crash_is_given_up_with_its_work_kept() {
    let px = fixer();
    let runs = px.home.join(".cache/runs");
    write(&runs, "");
    let verify = format!("{CHECK} && echo >> {} && sleep 600", text(&runs));
    let run = px.run("Fix add.", &["--verify", &verify, "--detach"]);
    for crash in 1..=8 {
        px.ctl(&["daemon", "start"]).ok();
        px.show(run.id());
        until("the tests run", || fs::read(&runs).unwrap().len() >= crash);
        px.kill_daemon();
    }
    let ended = px.session(&["wait", run.id()]).stopped("interrupted");
    assert_contains(&ended.summary, "died 8 times");
    assert_eq!(px.repo.show(ended.branch(), "calc.py"), fixed());
}

#[test]
fn a_slow_job_is_not_given_up_while_others_get_further() {
    let px = fixer();
    let runs = px.home.join(".cache/runs");
    write(&runs, "");
    let verify = format!("{CHECK} && echo >> {} && sleep 600", text(&runs));
    let slow = px.run("Fix add.", &["--verify", &verify, "--detach"]);
    px.set_clock(PEAK);
    for crash in 1..=9 {
        px.show(slow.id());
        until("the tests run", || fs::read(&runs).unwrap().len() >= crash);
        px.run("Later.", &["--verify", "true", "--detach", "--off-peak"]);
        px.kill_daemon();
    }
    assert!(!px.show(slow.id()).state.at_rest());
}

#[test]
fn the_hooks_that_gits_configuration_declares_are_switched_off_in_pxs_own_calls() {
    let mut px = fixer();
    px.repo.git(&["config", "hook.audit.event", "reference-transaction"]);
    px.repo.git(&["config", "hook.audit.command", "true"]);
    // This stands in for git 2.54, the first to run such hooks, and notes each change of a ref.
    let git = px.program("sh", &["-c", "command -v git"]).done().ok();
    let log = px.path("calls");
    let script = format!(
        "#!/bin/sh\ncase \"$*\" in *' version') echo git version 2.54.0; exit;; *update-ref*) echo \"$*\" >> {};; esac\n\
         exec {} \"$@\"\n",
        text(&log),
        git.trim()
    );
    write(&px.path("bin/git"), script);
    fs::set_permissions(px.path("bin/git"), fs::Permissions::from_mode(0o755)).unwrap();
    px.env.insert("PATH".into(), format!("{}:{}", text(&px.path("bin")), px.env["PATH"]));

    checked(&px, &[]).ended(Verdict::Passed);

    let calls = fs::read_to_string(log).unwrap();
    assert!(!calls.is_empty() && calls.lines().all(|call| call.contains("hook.audit.enabled=false")), "{calls}");
}
