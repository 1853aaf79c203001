//! What a job does after the daemon has died, and what is kept for that.

use super::*;

const SECRET: &str = "hush-0123456789-hush";

fn files_holding(folder: &Path, needle: &str) -> Vec<String> {
    let mut found = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(files_holding(&path, needle));
        } else if path.is_file() && String::from_utf8_lossy(&fs::read(&path).unwrap_or_default()).contains(needle) {
            found.push(text(&path).into());
        }
    }
    found
}

#[test]
fn a_job_goes_on_with_the_same_bytes_and_runs_no_command_twice() {
    let long = Reply::bash("setsid sleep 600 & echo once >> count.txt; sleep 600");
    let px = Px::new([long.and(Reply::bash("echo after >> count.txt")), Reply::hang(), fix()]);
    let job = submit(&px, "Fix add.", &[]);
    let count = px.show(&job).worktree.unwrap().join("count.txt");
    until("the command runs", || !read(&count).is_empty());
    px.kill_daemon();
    px.ctl(&["daemon", "start"]).ok();
    until_turns(&px, 2);
    assert!(!processes_in(&px.paths.state).iter().any(|process| process.contains("sleep")));
    px.kill_daemon();

    wait(&px, &job).ended(Verdict::Passed);
    let turns = px.api.turns();
    assert_eq!((read(&count).as_str(), &turns[1].body), ("once\nafter\n", &turns[2].body));
    assert!(px.api.appends_only());
    assert_eq!(px.ledger().iter().filter(|call| call.outcome == "interrupted" && call.session.is_some()).count(), 1);
}

#[test]
fn a_job_without_its_key_waits_and_says_so_and_takes_no_other() {
    let mut px = Px::new([Reply::hang(), Reply::hang(), fix()]);
    let told = notified(&px);
    let job = submit(&px, "Fix add.", &[]);
    until_turns(&px, 1);
    px.kill_daemon();
    px.command(&["daemon", "start"]).env("DEEPSEEK_API_KEY", "sk-somebody-elses-key").done().ok();
    assert_contains(&waits_for(&px, &job, "key").message, "pxctl login");
    until("the hook has run", || told().len() == 1);
    assert_eq!(px.api.turns().len(), 1);

    px.env.remove("DEEPSEEK_API_KEY");
    px.command(&["login"]).stdin(KEY).done().ok();
    until_turns(&px, 2);
    px.kill_daemon();
    px.command(&["daemon", "start"]).without("DEEPSEEK_BASE_URL").done().ok();
    wait(&px, &job).ended(Verdict::Passed);
}

#[test]
fn secrets_are_never_written_down_and_their_loss_brings_a_new_baseline() {
    let probe = || Reply::bash("echo \"$COLOUR ${#SERVICE_TOKEN} ${#DEEPSEEK_API_KEY}\"");
    let mut px = Px::new([Reply::hang(), probe(), Reply::hang(), probe(), fix()]);
    px.env.insert("PX_LOG".into(), "trace".into());
    let start = px.command(&["run", "Fix add.", "--detach", "--verify", VERIFY]);
    let job = start.env("SERVICE_TOKEN", SECRET).env("COLOUR", "teal").env("COPY", KEY).done().ok();
    let job = job.trim();
    until_turns(&px, 1);
    px.kill_daemon();
    px.command(&["daemon", "start"]).env("SERVICE_TOKEN", SECRET).done().ok();
    until_turns(&px, 3);
    px.kill_daemon();
    assert_eq!([KEY, SECRET].map(|secret| files_holding(&px.paths.state, secret)), [[""; 0]; 2]);

    let replay = px.ctl(&["attach", job]);
    assert_eq!(replay.exit, 0, "{replay:#?}");
    assert_contains(&replay.stderr, "going on without SERVICE_TOKEN, from a new baseline");
    assert_contains(px.api.turns()[2].result(), "teal 20 0");
    assert_contains(px.api.turns()[4].result(), "teal 0 0");

    // The stand-in quotes a key that it refuses.
    px.api.configure(|api| api.key = Some("another".into()));
    px.ctl(&["send", job, "Go on."]);
    assert_eq!(files_holding(&px.paths.state, KEY), [""; 0]);
}

#[test]
fn a_cancel_holds_when_the_daemon_dies_before_the_job_has_stopped() {
    let stubborn = "trap 'echo asked > asked.txt' TERM; echo up > up.txt; while :; do sleep 0.05; done";
    let px = Px::new([Reply::bash(stubborn), Reply::hang()]);
    let job = submit(&px, "Fix add.", &[]);
    let worktree = px.show(&job).worktree.unwrap();
    until("the command runs", || worktree.join("up.txt").exists());
    let _cancelling = px.command(&["cancel", &job]).spawn();
    until("it is asked to end", || worktree.join("asked.txt").exists());
    px.kill_daemon();

    let cancelled = wait(&px, &job).stopped("cancelled");
    assert_eq!((px.api.turns().len(), px.repo.show(cancelled.branch(), "up.txt").as_str()), (1, "up\n"));
    px.api.play([fix()]);
    px.session(&["send", &job, "Go on."]).ended(Verdict::Passed);
}

#[test]
#[ignore = "mounts a tmpfs, which takes root"]
fn a_full_disk_stops_a_job_clearly_and_it_goes_on_once_there_is_room() {
    struct Mounted(std::path::PathBuf);
    impl Drop for Mounted {
        fn drop(&mut self) {
            let _ = std::process::Command::new("umount").arg("--lazy").arg(&self.0).status();
        }
    }

    for (held_turn, restart) in [(0, false), (1, false), (1, true)] {
        let gate = Gate::default();
        let held = gate.clone();
        let px = Px::new(Script::new().otherwise(move |request| {
            until("the gate opens", || request.replies < held_turn || held.0.load(Ordering::Relaxed));
            if request.replies == 0 { fix() } else { Reply::finish() }
        }));
        fs::create_dir_all(&px.paths.state).unwrap();
        px.program("mount", &["-t", "tmpfs", "-o", "size=16m", "tmpfs", text(&px.paths.state)]).done().ok();
        let _mounted = Mounted(px.paths.state.clone());
        let job = submit(&px, "Fix add.", &[]);
        until_turns(&px, held_turn + 1);
        let filler = px.paths.state.join("filler");
        assert!(fs::write(&filler, vec![1; 16 << 20]).is_err());
        gate.open();

        assert_contains(&wait(&px, &job).stopped("storage").summary, "the disk is full");
        px.ctl(&["run", "Another.", "--verify", VERIFY]).refused("the disk is full");
        assert_contains(&px.ctl(&["doctor"]).stdout, "fail  disk");
        if restart {
            px.kill_daemon();
            px.ctl(&["ls"]).ok();
            wait(&px, &job).stopped("storage");
        }
        fs::remove_file(&filler).unwrap();
        px.api.play([Reply::bash("sed -i 's/a - b/a + b/' calc.py")]);
        px.session(&["send", &job, "Go on."]).ended(Verdict::Passed);
        assert_eq!(px.json(&["cost"])["calls"], px.api.requests().len());
        px.ctl(&["daemon", "stop"]).ok();
        assert!(fs::write(&filler, vec![1; 16 << 20]).is_err());
        if !restart {
            let collected = px.json(&["gc", "--older-than", "0"]);
            assert_eq!(collected["discarded"][0]["id"], job, "{collected}");
        }
    }
}
