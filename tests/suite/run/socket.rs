//! The daemon and its socket.

use std::os::unix::fs::PermissionsExt;

use px_proto::{MAX_MESSAGE_BYTES, Nothing, VERSION};

use crate::harness::*;

#[test]
fn the_socket_is_private_and_needs_no_hello_for_a_status() {
    let px = Px::unscripted();
    let status = px.socket().call::<method::DaemonGetStatus>(Nothing {});
    assert_eq!((status.version.as_str(), json!(status.pid)), (VERSION, px.json(&["daemon", "status"])["pid"].take()));
    assert_eq!(status.socket.metadata().unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn a_bad_line_gets_its_error_and_the_connection_goes_on() {
    let px = Px::unscripted();
    let mut socket = px.socket();
    for (line, code) in [
        (&b"not json"[..], -32700),
        (b"\xff\xfe", -32700),
        (br#"{"jsonrpc":"2.0","id":1}"#, -32600),
        (br#"{"jsonrpc":"2.0","id":1,"method":"daemon.dance"}"#, -32601),
        (br#"{"jsonrpc":"2.0","id":1,"method":"session.get","params":{"di":"a"}}"#, -32602),
    ] {
        socket.send(line);
        assert_eq!(socket.receive().unwrap()["error"]["code"], code, "{}", line.escape_ascii());
    }
    socket.call::<method::DaemonGetStatus>(Nothing {});
}

#[test]
fn an_oversized_line_is_refused_and_the_daemon_lives_on() {
    let px = Px::unscripted();
    let mut socket = px.socket();
    let pid = px.status().pid;
    socket.send(vec![b'x'; MAX_MESSAGE_BYTES + 1]);
    assert!(socket.receive().unwrap()["error"]["message"].is_string());
    assert_eq!(px.status().pid, pid);
}

#[test]
fn a_client_of_another_protocol_is_told_so() {
    let px = Px::unscripted();
    let response = px.socket().request("daemon.hello", json!({"protocol": 999}));
    assert!(response["error"]["data"]["hint"].is_string(), "{response:#}");
}

#[test]
fn many_clients_at_once_start_one_daemon() {
    let px = Px::unscripted();
    let starts: Vec<_> = (0..8).map(|_| px.command(&["daemon", "start", "--json"]).spawn()).collect();
    let pids: Vec<_> = starts.into_iter().map(|start| start.wait().json()["pid"].take()).collect();
    assert_eq!(pids, vec![json!(px.status().pid); 8]);
}

#[test]
fn a_dead_daemons_socket_is_replaced_and_stop_always_works() {
    let px = Px::unscripted();
    px.ctl(&["daemon", "stop"]).ok();
    px.ctl(&["daemon", "start"]).ok();
    let first = px.status().pid;
    px.kill_daemon();
    px.ctl(&["ls"]).ok();
    assert_ne!(px.status().pid, first);
}

#[test]
fn sessions_run_side_by_side() {
    let px = Px::quick([Reply::hang(), fix()]);
    let stuck = px.run("Wait.", &["--detach"]);
    until("the first run is asking", || !px.api.turns().is_empty());
    px.run("Fix add.", &[]).ended(Verdict::Passed);
    assert_eq!(px.show(stuck.id()).state, State::Running);
}
