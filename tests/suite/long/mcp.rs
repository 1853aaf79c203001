//! MCP servers through the daemon. The server is built on the official Python SDK.

use super::*;

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/mcp_server.py");

#[test]
fn a_server_that_starts_late_dies_and_reorders_its_tools_never_moves_the_prefix() {
    let px = Px::unscripted();
    let gate = px.path("gate");
    // It starts only once the gate is open, and each later start lists its tools the other way round.
    let start = format!(
        "until [ -e {0} ]; do sleep 0.1; done; order=$(cat {0}); echo --reversed > {0}; exec python3 {SERVER} $order",
        text(&gate)
    );
    px.configure(format!("[mcp.demo]\ncommand = \"sh\"\nargs = [\"-c\", {start:?}]\n"));
    let add = |a: u32| action("demo.add", &json!({"a": a, "b": 3}).to_string());
    let script = Script::new().then(move |_| {
        write(&gate, "");
        add(2)
    });
    px.api
        .play(script.reply(action("demo.crash", "")).reply(add(4)).reply(action("describe", "demo.add")).reply(fix()));
    px.run("Fix add.", &[VERIFY]).ended(Verdict::Passed);

    let turns = px.api.turns();
    assert_contains(&turns[0].prompt, "demo: still starting");
    assert_contains(&turns[1].new_words[0], "demo.add: Add two numbers.");
    assert_eq!([turns[1].result(), turns[3].result()], ["5", "7"]);
    assert_contains(turns[2].result(), "out of cheese");
    assert_contains(turns[4].result(), "They must be whole.");
    assert!(turns[3].new_words.is_empty() && px.api.appends_only());
    assert!(turns.iter().all(|turn| turn.tools == px.api.canaries()[0].tools));
}

#[test]
fn a_repositorys_servers_start_only_while_its_file_is_as_it_was_trusted() {
    let px = Px::new(Script::new().otherwise(|_| Reply::text("Hello.")));
    let starts = px.path("starts");
    let declare = |word: &str| {
        let server = json!({"command": "sh", "args": ["-c", format!("echo {word} >> {}", text(&starts))]});
        px.repo.write(".mcp.json", json!({"mcpServers": {"local": server}}).to_string());
    };
    declare("first");
    assert_contains(&chat(&px, &["Hi."]).stderr, "pxctl trust");
    assert!(!starts.exists());

    px.ctl(&["trust"]).ok();
    assert!(!chat(&px, &["Hi."]).stderr.contains("pxctl trust"));
    until("the server has run", || starts.exists());
    declare("second");
    assert_contains(&chat(&px, &["Hi."]).stderr, "pxctl trust");
    assert_eq!(std::fs::read_to_string(starts).unwrap(), "first\n");
}

#[test]
fn a_server_that_cannot_start_is_reported_once_and_one_that_hangs_can_be_cancelled() {
    let px = Px::new([Reply::read("calc.py"), action("describe", "slow")]);
    px.configure("[mcp.gone]\ncommand = \"px-no-such-program\"\n[mcp.slow]\ncommand = \"sleep\"\nargs = [\"600\"]\n");
    let running = px.command(&["run", "Fix add.", VERIFY, "--json"]).spawn();
    until("it describes", || px.api.turns().get(1).is_some_and(|turn| turn.answer().is_some()));
    running.interrupt();
    let run = running.wait().session().stopped("cancelled");
    assert_eq!(run.stderr.matches("MCP server gone did not start: cannot run").count(), 1, "{}", run.stderr);
    assert!(!run.stderr.contains("no answer within"));
}
