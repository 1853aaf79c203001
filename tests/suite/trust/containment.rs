use super::*;

#[test]
fn commands_and_verify_reach_neither_the_key_nor_the_daemon_nor_the_checkout() {
    let mut px = Px::unscripted();
    px.env.remove("DEEPSEEK_API_KEY");
    px.command(&["login"]).stdin(KEY).done().ok();
    let (state, checkout) = (px.paths.state.display(), px.repo.root.display());
    let pxctl = env!("CARGO_BIN_EXE_pxctl");
    px.api.play([
        Reply::bash(&format!("env; cat {state}/private/key.json")),
        Reply::read(&format!("{state}/private/key.json")),
        Reply::bash(&format!("PX_HOME={} {pxctl} daemon stop", px.env["PX_HOME"])),
        Reply::bash(&format!("echo gone > {checkout}/calc.py")),
        fix(),
    ]);
    let daemon = px.status().pid;

    let verify = format!("echo gone > {checkout}/calc.py; {CHECK}");
    px.run("Fix add.", &["--verify", &verify]).ended(Verdict::Passed);

    let results = px.api.turns().last().unwrap().results();
    assert!(!results.concat().contains(KEY));
    assert_contains(&results[0], "key.json: Permission denied");
    assert_contains(&results[3], "Use paths relative to the working directory");
    assert_eq!((px.status().pid, px.repo.read("calc.py")), (daemon, CALC.into()));
}

#[test]
fn a_denial_names_the_setting_that_lifts_it() {
    let px = Px::unscripted();
    let data = px.path("data/out.txt");
    write(&data, "");
    px.api.play(Script::per_session([Reply::bash(&format!("printf new > {}", data.display())), fix()]));
    checked(&px, &[]).ended(Verdict::Passed);
    assert_contains(px.api.turns()[1].result(), "writable");
    assert_eq!(fs::read_to_string(&data).unwrap(), "");

    px.configure(format!("[sandbox]\nwritable = [{:?}]", px.path("data")));
    checked(&px, &[]).ended(Verdict::Passed);
    assert_eq!(fs::read_to_string(&data).unwrap(), "new");
}

#[test]
fn a_background_command_can_be_read_and_stopped_and_none_outlives_the_run() {
    let background = |command| Reply::call("bash", json!({ "command": command, "background": true }));
    let job = |action| Reply::call("use", json!({ "name": action, "input": "1" }));
    let px = Px::new([
        background("echo listening; echo $$ > first.pid; exec sleep 600"),
        background("echo $$ > second.pid; exec sleep 600"),
        Reply::bash("until [ -s first.pid ] && [ -s second.pid ]; do sleep 0.05; done"),
        job("output"),
        job("stop"),
        Reply::bash("kill -0 $(cat first.pid) 2> /dev/null || echo ended"),
        fix(),
    ]);

    let run = checked(&px, &[]).ended(Verdict::Passed);

    let results = px.api.turns().last().unwrap().results();
    assert_contains(&results[3], "listening\n[px: still running]");
    assert_contains(&results[5], "ended");
    let second = nix::unistd::Pid::from_raw(px.repo.show(run.branch(), "second.pid").trim().parse().unwrap());
    until("the second has ended", || nix::sys::signal::kill(second, None).is_err());
}
