//! The socket API, and the manual's account of it.

use std::net::{Shutdown, TcpListener};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::{env, fs};

use px_proto::{IdParams, Kind, MAX_MESSAGE_BYTES, Nothing, SessionId, StartParams, WatchParams};

use crate::harness::*;

const MANUAL: &str = include_str!("../../docs/api.md");
const MAX_CONNECTIONS: usize = 256;
const MAX_CALLS: usize = 64;
const MAX_WATCHES: usize = 64;

#[test]
fn the_committed_openrpc_document_is_what_the_daemon_serves() {
    let served = Px::unscripted().socket().call::<method::RpcDiscover>(Nothing {});
    assert_current("docs/openrpc.json", &format!("{served:#}\n"));
}

#[test]
fn the_manual_has_every_method_and_event() {
    let document = px_proto::openrpc();
    let header = "| Method | Parameters | Result | What it does |\n|---|---|---|---|";
    let (before, rest) = MANUAL.split_once(header).unwrap();
    let rows: String = document["methods"].as_array().unwrap().iter().map(method_row).collect();
    assert_current("docs/api.md", &format!("{before}{header}{rows}{}", &rest[rest.find("\n\n").unwrap()..]));

    let events = MANUAL.split_once("## Events").unwrap().1;
    for event in document["components"]["schemas"]["Logged"]["oneOf"].as_array().unwrap() {
        assert_contains(events, &format!("`{}`", event["properties"]["type"]["const"].as_str().unwrap()));
    }
}

#[test]
fn every_documented_method_is_served_and_refuses_an_unknown_parameter() {
    let px = Px::unscripted();
    let mut socket = px.client();
    for method in socket.call::<method::RpcDiscover>(Nothing {})["methods"].as_array().unwrap() {
        let response = socket.request(method["name"].as_str().unwrap(), json!({"misspelt": true}));
        assert_eq!(response["error"]["code"], -32602, "{}: {response}", method["name"]);
        assert_contains(&response["error"].to_string(), "misspelt");
    }
}

#[test]
fn the_socat_example_prints_the_status() {
    let px = Px::unscripted();
    let printed: Value = serde_json::from_str(&example(&px, "sh", "sh", &[])).unwrap();
    assert_eq!(printed["result"]["pid"], px.status().pid);
}

#[test]
fn the_python_example_runs_a_task_to_its_verdict() {
    let px = Px::quick([fix().saying("The sign is wrong.")]);
    assert_eq!(example(&px, "python", "python3", &["Fix add."]), "The sign is wrong.\nverdict: passed\n");
}

#[test]
fn a_bad_line_gets_its_error_and_the_connection_goes_on() {
    let px = Px::unscripted();
    let mut socket = px.socket();
    let deep = "[".repeat(100_000);
    let lines: [(&[u8], i32); 11] = [
        (b"hello", -32700),
        (br#"{"jsonrpc": "2.0", "id": 1, "meth"#, -32700),
        (b"\xff\xfe\0", -32700),
        (deep.as_bytes(), -32700),
        (b"42", -32600),
        (b"[]", -32600),
        (br#"{"jsonrpc": "2.0", "id": 1}"#, -32600),
        (br#"{"jsonrpc": "1.0", "id": 1, "method": "daemon.status"}"#, -32600),
        (br#"{"jsonrpc": "2.0", "id": 1, "method": "daemon.dance"}"#, -32601),
        (br#"{"jsonrpc": "2.0", "id": 1, "method": "session.get"}"#, -32602),
        (br#"{"jsonrpc": "2.0", "id": 1, "method": "session.get", "params": {"id": 7}}"#, -32602),
    ];
    for (index, (line, code)) in lines.into_iter().enumerate() {
        socket.send(line);
        assert_eq!(socket.receive().unwrap()["error"]["code"], code, "line {index}");
        socket.call::<method::DaemonGetStatus>(Nothing {});
    }
}

#[test]
fn an_error_of_px_has_a_kind_and_a_hint() {
    let px = Px::unscripted();
    let error = px.socket().request("session.get", json!({"id": "absent"}))["error"].take();
    assert_eq!((&error["code"], &error["data"]["kind"]), (&json!(-32000), &json!("not_found")));
    assert!(error["data"]["hint"].is_string(), "{error}");
    let error = px.socket().request("daemon.hello", json!({"protocol": 99}))["error"].take();
    assert_eq!(error["code"], -32000, "{error}");
}

#[test]
fn a_relative_folder_is_never_taken_from_where_the_daemon_is() {
    let px = Px::unscripted();
    let mut socket = px.client();
    for method in ["session.start", "session.list", "repo.init", "repo.trust"] {
        let params = if method == "session.start" { json!({"cwd": ".", "task": "Go."}) } else { json!({"cwd": "."}) };
        assert_contains(socket.request(method, params)["error"]["message"].as_str().unwrap(), "relative");
    }
}

#[test]
fn a_batch_is_answered_as_one_without_its_notifications() {
    let px = Px::unscripted();
    let mut socket = px.socket();
    let notification = json!({"jsonrpc": "2.0", "method": "daemon.status"});
    socket.send(json!([status_call("a"), notification, 5, status_call("b")]).to_string());
    let answers = socket.receive().unwrap();
    let mut outcomes: Vec<_> =
        answers.as_array().unwrap().iter().map(|it| (it["id"].as_str(), it["error"]["code"].as_i64())).collect();
    outcomes.sort();
    assert_eq!(outcomes, [(None, Some(-32600)), (Some("a"), None), (Some("b"), None)]);
}

#[test]
fn a_notification_is_carried_out_and_never_answered() {
    let px = Px::unscripted();
    let mut socket = px.client();
    let id = chat(&px, &mut socket);
    let unknown = json!({"jsonrpc": "2.0", "method": "daemon.dance"});
    socket.send(unknown.to_string());
    socket.send(json!([unknown]).to_string());
    let set_mode = json!({"jsonrpc": "2.0", "method": "session.set_mode", "params": {"id": id, "mode": "plan"}});
    socket.send(set_mode.to_string());
    socket.stream().shutdown(Shutdown::Write).unwrap();
    assert_eq!(socket.receive(), None);
    assert_eq!(px.show(id.as_str()).mode, px_proto::Mode::Plan);
}

#[test]
fn a_line_may_have_16_mib_and_a_longer_one_costs_only_itself() {
    let px = Px::unscripted();
    let mut socket = px.socket();
    let padded = |length| {
        let mut line = status_call("long").to_string().into_bytes();
        line.resize(length, b' ');
        line
    };
    socket.send(padded(MAX_MESSAGE_BYTES));
    assert!(socket.receive().unwrap()["result"].is_object());
    for length in [MAX_MESSAGE_BYTES + 1, 2 * MAX_MESSAGE_BYTES + 5] {
        socket.send(padded(length));
        assert_eq!(socket.receive().unwrap()["error"]["code"], -32007);
        socket.call::<method::DaemonGetStatus>(Nothing {});
    }
}

#[test]
fn one_connection_too_many_is_told_so_until_another_leaves() {
    let px = Px::unscripted();
    let mut admitted = vec![px.socket()];
    // The connection of the `pxctl` that started the daemon may not have been closed yet.
    let admit = |admitted: &mut Vec<Socket>| {
        let mut socket = Socket::connect(&px.paths.socket);
        let served = socket.request("daemon.status", json!({}))["result"].is_object();
        admitted.extend(served.then_some(socket));
        served
    };
    while admitted.len() < MAX_CONNECTIONS {
        until("there is room", || admit(&mut admitted));
    }

    let mut extra = Socket::connect(&px.paths.socket);
    let refusal = extra.receive().unwrap();
    assert_eq!((&refusal["id"], &refusal["error"]["data"]["kind"]), (&Value::Null, &json!("busy")));
    assert_eq!(extra.receive(), None);
    admitted.pop();
    until("the place is given to another", || admit(&mut admitted));
}

#[test]
fn one_call_too_many_is_refused_until_others_are_answered() {
    let px = Px::unscripted();
    px.configure("canary = 'off'");
    let silent_endpoint = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut socket = px.socket();
    let env = json!({"DEEPSEEK_BASE_URL": format!("http://{}", silent_endpoint.local_addr().unwrap())});
    socket.request("daemon.hello", json!({"protocol": 1, "env": env}));
    for id in 0..MAX_CALLS {
        socket.send(json!({"jsonrpc": "2.0", "id": id, "method": "daemon.login", "params": {"key": KEY}}).to_string());
    }
    socket.send(status_call("extra").to_string());
    let refusal = socket.receive().unwrap();
    assert_eq!((&refusal["id"], &refusal["error"]["data"]["kind"]), (&json!("extra"), &json!("busy")));
    px.status();

    drop(silent_endpoint);
    assert!((0..MAX_CALLS).all(|_| socket.receive().unwrap()["id"].is_u64()));
    socket.call::<method::DaemonGetStatus>(Nothing {});
}

#[test]
fn a_batch_may_have_64_calls() {
    let px = Px::unscripted();
    let mut socket = px.socket();
    socket.send(json!(vec![status_call("a"); MAX_CALLS]).to_string());
    assert_eq!(socket.receive().unwrap().as_array().unwrap().len(), MAX_CALLS);
    socket.send(json!(vec![status_call("a"); MAX_CALLS + 1]).to_string());
    assert_eq!(socket.receive().unwrap()["error"]["code"], -32600);
}

#[test]
fn one_watch_too_many_is_refused_until_another_ends() {
    let px = Px::unscripted();
    let mut socket = px.client();
    let ids: Vec<_> = (0..=MAX_WATCHES).map(|_| chat(&px, &mut socket)).collect();
    let watch = |socket: &mut Socket, id| socket.request("session.watch", json!({"id": id, "keep_open": true}));
    for id in &ids[..MAX_WATCHES] {
        assert!(watch(&mut socket, id)["result"].is_object());
    }
    assert_eq!(watch(&mut socket, &ids[MAX_WATCHES])["error"]["data"]["kind"], "busy");
    socket.call::<method::SessionUnwatch>(IdParams { id: ids[0].clone() });
    assert!(watch(&mut socket, &ids[MAX_WATCHES])["result"].is_object());
}

#[test]
fn a_watch_resumes_from_any_number_also_after_a_crash() {
    let px = Px::quick([fix().saying("The sign is wrong.")]);
    let mut socket = px.client();
    let id = start_run(&px, &mut socket);
    let live = watch(&mut socket, &id, 0);
    assert_whole(&live);

    px.kill_daemon();
    let mut socket = px.socket();
    let logged = live.len() - 1;
    for after in 0..=logged {
        let resumed = watch(&mut socket, &id, after as u64);
        assert_eq!(resumed[..resumed.len() - 1], live[after..logged], "after {after}");
    }
}

#[test]
fn a_client_that_has_closed_its_sending_side_gets_the_whole_watch() {
    let px = Px::quick([fix()]);
    let mut socket = px.client();
    let id = start_run(&px, &mut socket);
    socket.send(json!({"jsonrpc": "2.0", "id": "w", "method": "session.watch", "params": {"id": id}}).to_string());
    socket.stream().shutdown(Shutdown::Write).unwrap();
    assert_eq!(socket.receive().unwrap()["id"], "w");
    assert_whole(&events(&mut socket));
    assert_eq!(socket.receive(), None);
}

#[test]
fn a_stalled_client_holds_up_nobody_and_loses_nothing() {
    let px = Px::quick([fix()]);
    let mut stalled = px.client();
    let id = start_run(&px, &mut stalled);
    stalled.call::<method::SessionWatch>(WatchParams { id: id.clone(), ..Default::default() });
    let unread = clog(&mut stalled);

    px.session(&["wait", id.as_str()]).ended(Verdict::Passed);
    let (mut answers, mut events) = (0, Vec::new());
    while answers < unread || events.last().is_none_or(|event: &Value| event["type"] != "end") {
        match stalled.receive().unwrap().get("params") {
            Some(event) => events.push(event.clone()),
            None => answers += 1,
        }
    }
    assert_eq!(events.last().unwrap()["session"]["verdict"], "passed");
    assert_whole(&events);
}

#[test]
fn a_stalled_client_does_not_keep_the_daemon_from_stopping() {
    let px = Px::unscripted();
    let mut stalled = px.socket();
    clog(&mut stalled);
    px.ctl(&["daemon", "stop"]).ok();
    assert!(UnixStream::connect(&px.paths.socket).is_err());
}

#[test]
fn a_run_outlives_the_client_that_started_it() {
    let px = Px::quick([fix()]);
    let mut socket = px.client();
    let id = start_run(&px, &mut socket);
    socket.call::<method::SessionWatch>(WatchParams { id: id.clone(), ..Default::default() });
    drop(socket);
    px.session(&["wait", id.as_str()]).ended(Verdict::Passed);
}

#[test]
fn clients_that_vanish_while_watching_a_quiet_session_give_their_places_back() {
    let px = Px::unscripted();
    let id = chat(&px, &mut px.client());
    for _ in 0..MAX_CONNECTIONS + 10 {
        until("there is room", || {
            let watch = json!({"id": id, "keep_open": true, "after_seq": u32::MAX});
            Socket::connect(&px.paths.socket).request("session.watch", watch)["result"].is_object()
        });
    }
}

/// Asserts that a generated file is up to date, or with `PX_BLESS=1` makes it so.
#[track_caller]
fn assert_current(path: &str, expected: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if env::var_os("PX_BLESS").is_some() {
        write(&file, expected);
    }
    assert!(fs::read_to_string(file).unwrap() == expected, "{path} is stale: run this test with PX_BLESS=1");
}

fn method_row(method: &Value) -> String {
    let word = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let param =
        |param: &Value| format!("`{}{}`", word(&param["name"]), if param["required"] == true { "" } else { "?" });
    let params: Vec<_> = method["params"].as_array().unwrap().iter().map(param).collect();
    let result = word(&method["result"]["schema"]["$ref"]).replace("#/components/schemas/", "");
    format!("\n| `{}` | {} | {result} | {} |", word(&method["name"]), params.join(", "), word(&method["summary"]))
}

/// Runs the manual's block in `language`, with `pxctl` on the PATH, and gives what it prints.
#[track_caller]
fn example(px: &Px, language: &str, interpreter: &str, args: &[&str]) -> String {
    let blocks: Vec<_> = MANUAL.split(&format!("```{language}\n")).skip(1).collect();
    let [block] = blocks[..] else { panic!("each {language} example needs a test") };
    let file = px.path("example");
    write(&file, block.split_once("```").unwrap().0);
    let programs = Path::new(env!("CARGO_BIN_EXE_pxctl")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), px.env["PATH"]);
    px.program(interpreter, &[&[text(&file)], args].concat()).env("PATH", path).done().ok()
}

fn status_call(id: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "daemon.status"})
}

fn start_run(px: &Px, socket: &mut Socket) -> SessionId {
    let params = StartParams { cwd: px.repo.root.clone(), task: Some("Fix add.".into()), ..Default::default() };
    socket.call::<method::SessionStart>(params).id
}

fn chat(px: &Px, socket: &mut Socket) -> SessionId {
    let params = StartParams { cwd: px.repo.root.clone(), kind: Kind::Chat, ..Default::default() };
    socket.call::<method::SessionStart>(params).id
}

/// Asks for far more than the kernel and the daemon will buffer, reads none of it, and gives the number of calls.
fn clog(socket: &mut Socket) -> usize {
    let call = json!({"jsonrpc": "2.0", "id": "clog", "method": "rpc.discover"}).to_string();
    let calls = vec![call; 4 * MAX_CALLS];
    socket.send(calls.join("\n"));
    calls.len()
}

fn watch(socket: &mut Socket, id: &SessionId, after_seq: u64) -> Vec<Value> {
    socket.call::<method::SessionWatch>(WatchParams { id: id.clone(), after_seq, keep_open: false });
    events(socket)
}

/// The events up to and including `end`.
fn events(socket: &mut Socket) -> Vec<Value> {
    let mut events = vec![socket.notification()];
    while events.last().unwrap()["type"] != "end" {
        events.push(socket.notification());
    }
    events
}

/// Asserts that these are all of a session's events, in order, and then `end`.
#[track_caller]
fn assert_whole(events: &[Value]) {
    let last = events.last().unwrap()["session"]["last_seq"].as_u64().unwrap();
    let numbers: Vec<_> = events.iter().map(|event| event["seq"].as_u64().unwrap()).collect();
    assert_eq!(numbers, (1..=last).chain([last]).collect::<Vec<_>>());
}
