//! The children that run outside the sandbox: git, hooks and servers.

use nix::sys::signal::{Signal, kill};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::*;

#[test]
fn a_trusted_program_may_read_and_write_more_than_a_pipe_holds() {
    let input = vec![7; 3 << 20];
    let output = trusted("sh", &["-c", "cat; echo done >&2; exit 2"], "/".as_ref(), &Env::inherited(), &input).unwrap();
    assert!(output.stdout == input);
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(2), &b"done\n"[..]));
}

#[test]
fn a_trusted_program_has_no_terminal_and_its_daemon_is_not_waited_for() {
    let script = "(: </dev/tty) && exit; sleep 600 & printf $!";
    let output = trusted("sh", &["-c", script], "/".as_ref(), &Env::inherited(), &[]).unwrap();
    let daemon = Pid::from_raw(String::from_utf8(output.stdout).unwrap().parse().unwrap());
    assert!(is_alive(daemon));
    kill(daemon, Signal::SIGKILL).unwrap();
}

#[tokio::test]
async fn a_hook_gets_its_input_and_a_failure_is_explained() {
    let scene = Scene::new();
    hook("cat > got", b"{}".into(), &scene, PATIENCE).await.unwrap();
    assert_eq!(fs::read_to_string(scene.home.path().join("got")).unwrap(), "{}");
    let failed = hook("echo oops >&2; exit 4", vec![0; 1 << 20], &scene, PATIENCE).await.unwrap_err();
    assert_eq!((failed.message.as_str(), failed.detail.as_deref()), ("the hook failed: exit 4", Some("oops")));
    let slow = hook("sleep 600", Vec::new(), &scene, Duration::from_millis(20)).await.unwrap_err();
    assert_eq!(slow.message, "the hook failed: timed out");
}

#[tokio::test]
async fn a_server_answers_and_takes_its_children_with_it() {
    let scene = Scene::new();
    let (script, registry) = (format!("{}; cat", daemonise("pid")), scene.sandbox.state.join("running"));
    let mut server = server("sh", &["-c", &script], &scene.worktree, &scene.env, &registry).unwrap();
    server.stdin.write_all(b"ping\n").await.unwrap();
    assert_eq!(BufReader::new(server.stdout).lines().next_line().await.unwrap().unwrap(), "ping");
    let child = scene.pid("pid").await;
    drop(server.process);
    assert!(!is_alive(child));
}

/// Adopting orphans changes the whole process, so this runs again in one of its own.
#[tokio::test]
async fn orphans_are_told_apart_and_reaped() {
    if std::env::var_os("PX_TEST_ALONE").is_none() {
        let (this, env) = (std::env::current_exe().unwrap(), Env::inherited().with("PX_TEST_ALONE", "1"));
        let args = ["orphans_are_told_apart_and_reaped"];
        let output = trusted(this.to_str().unwrap(), &args, "/".as_ref(), &env, &[]).unwrap();
        return assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    }
    adopt_orphans();
    let scene = Scene::new();
    scene.output(&daemonise("confined")).await;
    scene.finish(Command { access: Access::Unconfined, ..scene.command(&daemonise("free")) }).await;
    hook(&daemonise("px/worktrees/mine/hook"), Vec::new(), &scene, PATIENCE).await.unwrap();
    let orphans = [scene.pid("confined").await, scene.pid("free").await, scene.pid("hook").await];
    let refused = orphans.map(|pid| is_sandboxed_peer(pid.as_raw()));
    orphans.iter().for_each(|&pid| kill(pid, Signal::SIGKILL).unwrap());
    assert_eq!(refused, [true, false, false]);
    assert!(!is_sandboxed_peer(Pid::parent().as_raw()));
    eventually(|| orphans.iter().all(|&pid| linux::process(pid).is_none()).then_some(())).await;

    let mut exit = std::process::Command::new("sh");
    exit.args(["-c", "exit 7"]);
    let (mut waited_for, claim) = child::spawn(exit).unwrap();
    eventually(|| (!is_alive(claim.0)).then_some(())).await;
    child::reap_orphans();
    assert_eq!(waited_for.wait().unwrap().code(), Some(7));
}

async fn hook(script: &str, stdin: Vec<u8>, scene: &Scene, timeout: Duration) -> px_proto::Result<()> {
    Hook { script, stdin, env: &scene.env, timeout, registry: scene.shell.registry() }.run_at_home().await
}
