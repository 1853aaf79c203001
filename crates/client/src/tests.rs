use px_proto::method::SessionGet;
use px_proto::{Error, ErrorKind, Event, IdParams, PROTOCOL, VERSION};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::{UnixListener, UnixStream};

use super::*;

/// The daemon's end of one connection.
struct Peer(Lines<BufReader<UnixStream>>);

impl Peer {
    async fn accept(listener: &UnixListener) -> Self {
        Self(BufReader::new(listener.accept().await.unwrap().0).lines())
    }

    async fn greet(listener: &UnixListener, version: &str) -> Self {
        let mut peer = Self::accept(listener).await;
        let hello = peer.read().await;
        assert_eq!(hello["method"], "daemon.hello");
        peer.write(json!({ "id": hello["id"], "result": { "version": version, "protocol": PROTOCOL } })).await;
        peer
    }

    async fn read(&mut self) -> Value {
        serde_json::from_str(&self.0.next_line().await.unwrap().unwrap()).unwrap()
    }

    async fn write(&mut self, message: Value) {
        self.0.get_mut().write_all(format!("{message}\n").as_bytes()).await.unwrap();
    }

    async fn event(&mut self, seq: u64, kind: &str) {
        let params = json!({ "id": "s", "seq": seq, "at": 0, "type": kind, "text": "", "session": {} });
        self.write(json!({ "method": "session.event", "params": params })).await;
    }

    async fn echo(&mut self, request: &Value) {
        self.write(json!({ "id": request["id"], "result": request["params"] })).await;
    }
}

fn listen() -> (tempfile::TempDir, Paths, UnixListener) {
    let home = tempfile::tempdir().unwrap();
    let paths = Paths::under(home.path());
    let listener = UnixListener::bind(&paths.socket).unwrap();
    (home, paths, listener)
}

async fn get(client: &Client, id: &str) -> String {
    client.call::<SessionGet>(IdParams { id: id.into() }).await.unwrap().id.to_string()
}

#[tokio::test]
async fn overlapping_calls_each_get_their_own_answer() {
    let (_home, paths, listener) = listen();
    let (client, mut peer) = tokio::join!(Client::open_at(paths), Peer::greet(&listener, VERSION));
    let client = client.unwrap();
    let daemon = async {
        let first = peer.read().await;
        let second = peer.read().await;
        peer.echo(&second).await;
        peer.echo(&first).await;
    };
    let (a, b, ()) = tokio::join!(get(&client, "a"), get(&client, "b"), daemon);
    assert_eq!([a, b], ["a", "b"]);
}

#[tokio::test]
async fn an_unread_watch_holds_up_no_call_and_resumes_after_a_lost_connection() {
    let (_home, paths, listener) = listen();
    let (client, mut calls) = tokio::join!(Client::open_at(paths), Peer::greet(&listener, VERSION));
    let client = client.unwrap();
    let mut watch = client.watch(WatchParams { id: "s".into(), ..WatchParams::default() });
    tokio::spawn(async move {
        let mut peer = Peer::greet(&listener, VERSION).await;
        peer.read().await;
        for seq in 1..=5000 {
            peer.event(seq, "text").await;
        }
        drop(peer);
        let mut peer = Peer::greet(&listener, "an upgrade").await;
        let after = peer.read().await["params"]["after_seq"].as_u64().unwrap();
        peer.event(after + 1, "text").await;
        peer.event(after + 1, "end").await;
    });
    assert_eq!(watch.next().await.unwrap().seq, 1);
    let daemon = async {
        let request = calls.read().await;
        calls.echo(&request).await;
    };
    assert_eq!(tokio::join!(get(&client, "a"), daemon).0, "a");
    for seq in 2..=5001 {
        assert_eq!(watch.next().await.unwrap().seq, seq);
    }
    assert!(matches!(watch.next().await.unwrap().event, Event::End { .. }));
}

#[tokio::test]
async fn an_idle_daemon_of_another_version_is_replaced() {
    let (_home, paths, listener) = listen();
    let daemons = async {
        let mut old = Peer::greet(&listener, "0.0.1").await;
        let request = old.read().await;
        assert_eq!((&request["method"], &request["params"]["only_if_idle"]), (&json!("daemon.stop"), &json!(true)));
        old.write(json!({ "id": request["id"], "result": {} })).await;
        drop(old);
        Peer::greet(&listener, VERSION).await
    };
    assert!(tokio::join!(Client::open_at(paths), daemons).0.is_ok());
}

#[tokio::test]
async fn a_busy_daemon_of_another_version_is_explained() {
    let (_home, paths, listener) = listen();
    let daemon = async {
        let mut old = Peer::greet(&listener, "0.0.1").await;
        let id = old.read().await["id"].clone();
        let data = Error::new(ErrorKind::Busy, "2 sessions are at work");
        old.write(json!({ "id": id, "error": { "code": -32000, "message": "", "data": data } })).await;
    };
    let error = tokio::join!(Client::open_at(paths), daemon).0.err().unwrap().to_string();
    assert!(["0.0.1", "2 sessions", "pxctl daemon stop"].iter().all(|part| error.contains(part)), "{error}");
}

#[tokio::test]
async fn a_refused_connection_gives_the_daemons_reason() {
    let (_home, paths, listener) = listen();
    let daemon = async {
        let refusal = json!({ "id": null, "error": { "code": -32000, "message": "too many connections" } });
        Peer::accept(&listener).await.write(refusal).await;
    };
    assert_eq!(tokio::join!(Client::open_at(paths), daemon).0.err().unwrap().message, "too many connections");
}

#[tokio::test]
async fn a_dead_socket_is_no_daemon() {
    let (_home, paths, listener) = listen();
    drop(listener);
    assert_eq!(status(&paths).await.unwrap_err().message, "pxd is not running");
    assert_eq!(stop(&paths).await, Ok(false));
}

#[tokio::test]
async fn a_daemon_with_no_room_for_a_connection_is_not_called_stopped() {
    let (_home, paths, listener) = listen();
    let daemon = async {
        let mut peer = Peer::accept(&listener).await;
        peer.read().await;
        peer.write(json!({ "id": null, "error": { "code": -32000, "message": "too many connections" } })).await;
    };
    assert_eq!(tokio::join!(status(&paths), daemon).0.unwrap_err().message, "too many connections");
}

#[tokio::test]
async fn a_daemon_that_holds_the_lock_but_takes_no_connection_is_not_called_stopped() {
    let (_home, paths, listener) = listen();
    drop(listener);
    let lock = std::fs::File::create(paths.lock_file()).unwrap();
    let _held = nix::fcntl::Flock::lock(lock, nix::fcntl::FlockArg::LockExclusiveNonblock).unwrap();
    assert!(status(&paths).await.unwrap_err().message.starts_with("pxd does not answer"));
}
