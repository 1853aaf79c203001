//! Exactly one daemon starts, and it can always be stopped.

use nix::fcntl::{Flock, FlockArg};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::*;

#[test]
fn many_clients_at_a_dead_socket_start_one_daemon() {
    let px = Px::unscripted();
    px.ctl(&["daemon", "start"]).ok();
    px.kill_daemon();
    let clients = [(); 12].map(|()| px.command(&["daemon", "start", "--json"]).spawn());
    let pids = clients.map(|client| client.wait().json()["pid"].clone());
    assert!(pids.iter().all(|pid| *pid == px.status().pid), "{pids:?}");
    assert_eq!(px.program(env!("CARGO_BIN_EXE_pxd"), &[]).done().exit, 3);
}

#[test]
fn a_clients_look_at_the_lock_does_not_turn_a_starting_daemon_away() {
    let px = Px::unscripted();
    write(&px.paths.lock_file(), "");
    let look = Flock::lock(fs::File::open(px.paths.lock_file()).unwrap(), FlockArg::LockShared).unwrap();
    let daemon = px.program(env!("CARGO_BIN_EXE_pxd"), &[]).spawn();
    until("it has made its folders", || px.paths.state.join("worktrees").exists());
    px.ctl(&["daemon", "status"]).refused("not running");
    drop(look);
    until("it listens", || px.ctl(&["daemon", "status"]).exit == 0 || !daemon.stderr().is_empty());
    px.ctl(&["daemon", "stop"]).ok();
    daemon.wait().ok();
}

#[test]
fn a_stop_sends_followers_home_and_the_job_goes_on_at_the_next_start() {
    let px = Px::new([Reply::bash("echo once >> count.txt; sleep 600"), fix()]);
    let job = submit(&px, "Fix add.", &[]);
    let count = px.show(&job).worktree.unwrap().join("count.txt");
    let followers = [(); 2].map(|()| px.command(&["attach", &job]).spawn());
    until("they follow", || !read(&count).is_empty() && followers.iter().all(|one| one.stderr().contains("baseline")));
    let busy = px.socket().request("daemon.stop", json!({"only_if_idle": true}));
    assert_contains(&busy["error"].to_string(), "at work");

    px.ctl(&["daemon", "stop"]).ok();
    for follower in followers {
        follower.wait().refused("pxd was stopped");
    }
    px.ctl(&["daemon", "status"]).refused("not running");
    assert_eq!(processes_in(&px.paths.state), [""; 0]);
    wait(&px, &job).ended(Verdict::Passed);
    assert_eq!(read(count), "once\n");
}

#[test]
fn a_follower_sees_its_job_through_a_crash() {
    let px = Px::new([Reply::hang(), fix()]);
    let run = px.command(&["run", "Fix add.", "--verify", VERIFY, "--json"]).spawn();
    until_turns(&px, 1);
    kill(Pid::from_raw(px.status().pid.cast_signed()), Signal::SIGKILL).unwrap();
    run.wait().session().ended(Verdict::Passed);
}

#[test]
fn a_daemon_that_does_not_answer_is_stopped_too_however_long_its_path() {
    let mut px = Px::unscripted();
    px.env.insert("PX_HOME".into(), text(&px.path(&"long/".repeat(30))).into());
    let pid = px.json(&["daemon", "start"])["pid"].as_i64().unwrap();
    kill(Pid::from_raw(pid as i32), Signal::SIGSTOP).unwrap();
    assert_eq!(px.json(&["daemon", "stop"])["stopped"], true);
    assert_eq!(px.json(&["daemon", "stop"])["stopped"], false);
}

#[test]
fn a_database_from_a_newer_px_is_refused_untouched() {
    const USER_VERSION: usize = 63;
    let px = Px::unscripted();
    px.ctl(&["daemon", "start"]).ok();
    px.ctl(&["daemon", "stop"]).ok();
    let database = px.paths.state.join("private/px.db");
    rusqlite::Connection::open(&database).unwrap().pragma_update(None, "user_version", 99).unwrap();
    let before = fs::read(&database).unwrap();
    assert_eq!(before[USER_VERSION], 99);
    px.ctl(&["ls"]).refused("newer px");
    assert_eq!(fs::read(&database).unwrap(), before);
}
