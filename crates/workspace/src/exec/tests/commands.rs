use super::*;

#[tokio::test]
async fn output_keeps_its_order_and_is_logged() {
    let scene = Scene::new();
    let finished = scene.run(r"echo a; echo b >/dev/stderr; printf '\377\0'; exit 3").await;
    assert_eq!((finished.exit, finished.output.as_str()), (Exit::Code(3), "a\nb\n\u{fffd}\0"));
    assert_eq!(fs::read(finished.log).unwrap(), b"a\nb\n\xff\0");
    assert_eq!(scene.run("kill -9 $$").await.exit.to_string(), "killed by SIGKILL");
}

#[tokio::test]
async fn a_pipeline_fails_early_only_with_pipefail() {
    let scene = Scene::new();
    assert_eq!(scene.run("false | cat").await.exit, Exit::Code(0));
    assert_eq!(scene.finish(Command { pipefail: true, ..scene.command("false | cat") }).await.exit, Exit::Code(1));
}

#[tokio::test]
async fn nothing_waits_for_a_person() {
    let script = "cat; read x; $EDITOR file; (: </dev/tty) 2>/dev/null || echo no terminal | $PAGER";
    assert_eq!(Scene::new().output(script).await, "no terminal\n");
}

#[tokio::test]
async fn a_script_may_be_longer_than_an_argument() {
    let script = format!("wc -c <<E\n{}\nE", "x".repeat(300_000));
    assert_eq!(Scene::new().output(&script).await, "300001\n");
}

#[tokio::test]
async fn a_flood_keeps_its_head_and_tail() {
    let scene = Scene::new();
    let finished = scene.run("echo first; head -c 40000000 /dev/zero; echo last").await;
    assert!(finished.output.contains("[px: ") && finished.output.len() < 17 << 20);
    assert!(finished.output.starts_with("first\n") && finished.output.ends_with("last\n"));
    assert!(fs::read(finished.log).unwrap() == finished.output.as_bytes());
}

#[tokio::test]
async fn a_child_that_holds_the_pipe_lives_until_all_are_killed() {
    let scene = Scene::new();
    scene.output(&format!("yes & echo $! > loud; {}", daemonise("quiet"))).await;
    let left = [scene.pid("loud").await, scene.pid("quiet").await];
    assert_eq!(left.map(is_alive), [true, true]);
    scene.shell.kill_all().await;
    assert_eq!(left.map(is_alive), [false, false]);
    assert_eq!(scene.output("echo again").await, "again\n");
}

#[tokio::test]
async fn a_cancel_ends_only_that_command_even_if_it_ignores_sigterm() {
    let (scene, cancel) = (Scene::new(), CancellationToken::new());
    scene.output(&daemonise("earlier")).await;
    let script = format!("trap 'echo asked' TERM; {}; echo $$ > shell; while :; do sleep 1; done", daemonise("child"));
    let started = async {
        let pids = [scene.pid("earlier").await, scene.pid("child").await, scene.pid("shell").await];
        cancel.cancel();
        pids
    };
    let (finished, pids) = tokio::join!(scene.shell.run(scene.command(&script), &cancel), started);
    let finished = finished.unwrap();
    assert_eq!((finished.exit, finished.output.contains("asked")), (Exit::Cancelled, true));
    assert_eq!(pids.map(is_alive), [true, false, false]);
}

#[tokio::test]
async fn endless_output_times_out() {
    let scene = Scene::new();
    let command = Command { timeout: Duration::from_millis(100), ..scene.command("yes") };
    assert_eq!(scene.finish(command).await.exit, Exit::TimedOut);
}

#[tokio::test]
async fn dropping_the_future_ends_the_command() {
    let scene = Scene::new();
    let pid = tokio::select! {
        finished = scene.run("echo $$ > pid; sleep 600") => panic!("{finished:?}"),
        pid = scene.pid("pid") => pid,
    };
    eventually(|| (!is_alive(pid)).then_some(())).await;
}

#[tokio::test]
async fn a_background_command_is_read_in_parts_and_reported_once() {
    let scene = Scene::new();
    let script = "echo up; exec sleep 600";
    let number = scene.shell.start(scene.command(script)).await.unwrap();
    let first = eventually(|| scene.shell.read(number).ok().filter(|(text, _)| !text.is_empty())).await;
    assert_eq!((first, scene.shell.take_finished()), (("up\n".into(), None), vec![]));
    scene.shell.stop(number).await.unwrap();
    assert_eq!(scene.shell.read(number).unwrap(), (String::new(), Some(Exit::Cancelled)));
    assert_eq!(scene.shell.take_finished(), [(number, script.into(), Exit::Cancelled)]);
    assert_eq!(scene.shell.take_finished(), []);
    assert!(scene.shell.read(number + 1).is_err());
}

#[tokio::test]
async fn the_next_daemon_ends_what_was_left_and_nothing_else() {
    let (scene, bystander) = (Scene::new(), Scene::new());
    scene.output(&daemonise("pid")).await;
    bystander.output(&daemonise("pid")).await;
    let pids = [scene.pid("pid").await, bystander.pid("pid").await];
    kill_leftovers(&scene.sandbox.state.join("running"));
    assert_eq!((pids.map(is_alive), scene.shell.tmpdir().exists()), ([false, true], false));
    drop(bystander);
    assert!(!is_alive(pids[1]));
}

#[tokio::test]
async fn a_new_shell_keeps_the_sessions_old_logs() {
    let scene = Scene::new();
    let old = scene.run("echo old").await.log;
    Scene::shell(&scene.sandbox, "mine").run(scene.command("echo new"), &CancellationToken::new()).await.unwrap();
    assert_eq!(fs::read_to_string(old).unwrap(), "old\n");
}
