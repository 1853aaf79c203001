//! `pxctl acp`, with the official TypeScript SDK as the editor. The model's side of each test is
//! here, and the editor's is a scene in `tests/acp/scenes.ts`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use nix::sys::signal::kill;
use nix::unistd::Pid;
use px_proto::{Kind, ListParams, Session};

use crate::harness::*;

/// Leaves its process id in the file `pid`, whole or not at all.
const SLEEPER: &str = "echo $$ > pid.new && mv pid.new pid && exec sleep 600";

/// With no thought between them, an editor joins two replies, and px has to keep them apart.
const NO_THOUGHTS: &str = "lane = 'fast'\n";

#[test]
fn an_edit_is_streamed_made_in_place_and_billed() {
    let px = Px::new([
        Reply::call("read_file", json!({ "path": "calc.py", "offset": 2 })).saying("Looking."),
        Reply::call("todo", json!({ "items": "[x] read\n[>] fix\n[ ] test" })),
        fix().and(Reply::bash("echo oops; false")),
        Reply::text("Fixed it."),
    ]);
    px.configure(NO_THOUGHTS);
    play(&px, &["edit"]);
    let session = only_session(&px);
    assert_eq!((session.kind, session.state, session.worktree), (Kind::Chat, State::Idle, None));
    assert_contains(&px.repo.read("calc.py"), "a + b");
    assert_contains(&px.ctl(&["ls"]).ok(), "Fix add.");
    assert_eq!(px.ledger().iter().filter(|call| call.session.as_ref() == Some(&session.id)).count(), 4);
    assert!(px.api.appends_only());
}

#[test]
fn mentions_links_buffers_and_images_reach_the_model() {
    let px = Px::new([Reply::text("Seen.")]);
    play(&px, &["attach"]);
    let request = &px.api.turns()[0];
    assert_contains(&request.prompt, "Compare @test_calc.py with calc.py new file.py");
    for (name, text) in [("calc.py", CALC), ("test_calc.py", TESTS), ("new file.py", "unsaved = 1\n")] {
        assert_contains(&request.prompt, &format!("<file path=\"{name}\">\n{text}</file>"));
    }
    assert_contains(&request.body, "data:image/png;base64,iVBOR");
}

#[test]
fn a_session_is_listed_replayed_and_continued() {
    let px = Px::new([fix(), Reply::text("Fixed it."), Reply::text("Heard."), Reply::text("Welcome.")]);
    px.configure(NO_THOUGHTS);
    play(&px, &["load"]);
    assert!(px.api.appends_only());
}

#[test]
fn plan_mode_writes_nothing_until_its_plan_is_approved() {
    let plans = [Reply::text("1. Rewrite it all"), Reply::text("1. Flip the sign")];
    play(&Px::new([fix()].into_iter().chain(plans).chain([fix(), Reply::text("Done.")])), &["plan"]);
}

#[test]
fn the_mode_and_the_lane_are_options_that_follow_the_session() {
    let px = Px::new([Reply::text("1. Flip the sign"), Reply::text("Done.")]);
    play(&px, &["options"]);
    assert_eq!(px.api.turns()[0].json()["reasoning_effort"], "max");
}

#[test]
fn a_skill_is_offered_as_a_command() {
    let px = Px::new([Reply::text("Done.")]);
    px.repo.commit(&[(".px/skills/cut-release/SKILL.md", "---\ndescription: Cuts a release\n---\nTag v$ARGUMENTS.\n")]);
    play(&px, &["skill"]);
    assert_contains(&px.api.turns()[0].prompt, "Tag v1.2.");
}

#[test]
fn a_permission_is_refused_or_granted_for_good() {
    let px = Px::new([unsandboxed(), Reply::text("Fine."), unsandboxed(), unsandboxed(), Reply::text("Done.")]);
    play(&px, &["permit"]);
}

#[test]
fn slash_commands_work_and_never_reach_the_model() {
    let px = Px::new([fix().thinking("The sign is wrong. "), Reply::text("Fixed it.").thinking("Now it is right.")]);
    play(&px, &["commands"]);
    assert_eq!(px.api.turns().len(), 2);
}

#[test]
fn the_editors_mcp_server_is_called() {
    let call = Reply::call("use", json!({ "name": "demo.variable", "input": r#"{"name":"GREETING"}"# }));
    let server = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/mcp_server.py");
    play(&Px::new([call, Reply::text("Done.")]), &["mcp", text(&server)]);
}

#[test]
fn a_cancel_during_a_tool_kills_it_and_is_answered_last() {
    let px = Px::new([Reply::bash(SLEEPER), Reply::text("Back.")]);
    play(&px, &["cancelTool"]);
    assert_sleeper_ends(&px);
}

#[test]
fn a_cancel_during_a_permission_request_runs_nothing_whatever_the_editor_answers() {
    play(&Px::new(Script::new().otherwise(|_| unsandboxed())), &["cancelPermission"]);
}

#[test]
fn a_cancel_stops_a_reply_even_right_behind_its_prompt() {
    let px = Px::new(Script::new().otherwise(|_| Reply::text("Word after word. ".repeat(50)).stall_after(5)));
    play(&px, &["cancelReply"]);
    assert_eq!(only_session(&px).state, State::Idle);
}

#[test]
fn a_limit_is_a_stop_reason_and_a_refusal_by_the_service_is_an_error() {
    play(&Px::new([Reply::status(402, "Insufficient Balance"), Reply::text("Hi.")]), &["limits"]);
}

#[test]
fn a_missing_key_asks_for_authentication_and_a_login_mends_it() {
    let mut px = Px::new([Reply::text("Hi.")]);
    px.env.remove("DEEPSEEK_API_KEY");
    px.env.insert("LATER_KEY".into(), KEY.into());
    play(&px, &["noKey"]);
}

#[test]
fn background_commands_end_when_the_editor_goes() {
    for how in ["EOF", "SIGTERM"] {
        let serve = Reply::call("bash", json!({ "command": SLEEPER, "background": true }));
        let px = Px::new([serve, Reply::text("Serving.")]);
        play(&px, &["leaveAtRest", how]);
        assert_sleeper_ends(&px);
    }
}

#[test]
fn an_exchange_ends_when_the_editor_goes() {
    let px = Px::new([Reply::bash(SLEEPER)]);
    play(&px, &["leaveAtWork"]);
    assert_eq!(only_session(&px).reason.as_deref(), Some("cancelled"));
    assert_sleeper_ends(&px);
}

#[test]
fn closing_a_session_cancels_its_prompt_and_the_one_in_line() {
    let px = Px::new([Reply::bash(SLEEPER)]);
    play(&px, &["close"]);
    assert_eq!(px.api.turns().len(), 1);
    assert_sleeper_ends(&px);
}

#[test]
fn a_prompt_starts_a_stopped_daemon_and_leaving_does_not() {
    let px = Px::new([Reply::text("First."), Reply::text("Second.")]);
    play(&px, &["restart"]);
    assert!(px.api.appends_only());
    px.ctl(&["daemon", "status"]).refused("not running");
}

#[test]
fn bad_lines_get_errors_and_the_next_request_its_answer() {
    let px = Px::unscripted();
    let request = |id: u32, method: &str, params: Value| {
        json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }).to_string()
    };
    let lines = [
        "{not json".into(),
        String::new(),
        request(1, "initialize", json!({ "protocolVersion": 1 })),
        request(2, "session/unheard_of", json!({})),
        request(3, "session/prompt", json!({})),
        request(4, "session/prompt", json!({ "sessionId": "none", "prompt": [] })),
        request(5, "session/list", json!({})),
    ];
    let stdout = px.command(&["acp"]).stdin(lines.join("\r\n")).done().ok();
    let answers = stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let mut codes: Vec<_> = answers.map(|answer| (answer["id"].as_u64(), answer["error"]["code"].as_i64())).collect();
    codes.sort();
    let errors = [Some(-32700), None, Some(-32601), Some(-32602), Some(-32002), None];
    let ids = [None].into_iter().chain((1..=5).map(Some));
    assert_eq!(codes, ids.zip(errors).collect::<Vec<_>>(), "{stdout}");
}

fn unsandboxed() -> Reply {
    Reply::call("use", json!({ "name": "unsandboxed", "input": "echo ran >> marks" }))
}

fn only_session(px: &Px) -> Session {
    let sessions = px.client().call::<method::SessionList>(ListParams::default()).sessions;
    <[Session; 1]>::try_from(sessions).map(|[session]| session).unwrap()
}

#[track_caller]
fn assert_sleeper_ends(px: &Px) {
    let pid = Pid::from_raw(px.repo.read("pid").trim().parse().unwrap());
    until("the command has ended", || kill(pid, None).is_err());
}

#[track_caller]
fn play(px: &Px, scene: &[&str]) {
    static SCENES: LazyLock<PathBuf> = LazyLock::new(build_client);
    let mut node = Command::new("node");
    node.arg(&*SCENES).args(scene).current_dir(&px.repo.root);
    succeed(node.env_clear().envs(&px.env).env("PXCTL", env!("CARGO_BIN_EXE_pxctl")));
}

/// Installs the packages when they are not those of the lock file, and compiles with the type check.
fn build_client() -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/acp");
    // Under nextest, each test is a process of its own.
    let turn = File::open(folder.join("package.json")).unwrap();
    turn.lock().unwrap();
    let (wanted, stamp) = (fs::read(folder.join("package-lock.json")).unwrap(), folder.join("node_modules/.installed"));
    if fs::read(&stamp).ok().as_ref() != Some(&wanted) {
        succeed(Command::new("npm").args(["ci", "--include=dev", "--no-audit", "--no-fund"]).current_dir(&folder));
        write(&stamp, wanted);
    }
    succeed(Command::new(folder.join("node_modules/.bin/tsc")).current_dir(&folder));
    folder.join("build/scenes.js")
}

#[track_caller]
fn succeed(command: &mut Command) {
    let program = command.get_program().display().to_string();
    let output = command.output().unwrap_or_else(|error| panic!("these tests need {program}: {error}"));
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{program} failed:\n{stdout}{stderr}");
}
