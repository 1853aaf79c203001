//! These run `tests/fixtures/mcp_server.py`, and need the `mcp` package in the `python3` on PATH.

use std::fs;

use serde_json::json;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::*;
use px_workspace::exec;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/mcp_server.py");
const PATIENCE: Duration = Duration::from_secs(60);

struct Scene {
    servers: Servers,
    folder: TempDir,
}

impl Scene {
    /// One server, named `demo`.
    fn new(config: Value) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let configs = [("demo".into(), serde_json::from_value(config).unwrap())].into();
        Self { servers: Servers::start(configs, folder.path(), &env(), folder.path()), folder }
    }

    fn stdio() -> Self {
        Self::new(json!({"command": "python3", "args": [FIXTURE], "env": {"GREETING": "${WORD} ${NONE:-world}"}}))
    }

    async fn index(&self) -> String {
        self.servers.ready(PATIENCE).await;
        self.servers.index()
    }

    async fn call(&self, name: &str, arguments: Value) -> Result<String, String> {
        Ok(self.servers.call(name, arguments, true, &CancellationToken::new()).await?.text)
    }
}

fn env() -> Env {
    Env::inherited().retaining(|name, _| ["PATH", "HOME"].contains(&name)).with("WORD", "hello")
}

async fn serve_http(folder: &Path) -> (String, exec::ServerProcess) {
    let child = exec::server("python3", &[FIXTURE, "--http"], folder, &env(), folder).unwrap();
    let url = BufReader::new(child.stdout).lines().next_line().await.unwrap();
    (url.unwrap_or_else(|| panic!("{}", child.process.stderr())), child.process)
}

async fn until(condition: impl Fn() -> bool) {
    let poll = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(PATIENCE, poll).await.unwrap();
}

#[tokio::test]
async fn a_stdio_servers_tools_are_indexed_described_and_called() {
    let scene = Scene::stdio();
    assert_eq!(scene.servers.index(), "demo: still starting; describe it to list its tools");
    assert_eq!(scene.call("demo.add", json!({"a": 2, "b": 3})).await, Ok("5".into()));
    assert_eq!(scene.call("demo.variable", json!(r#"{"name": "GREETING"}"#)).await, Ok("hello world".into()));

    let index = scene.index().await;
    assert!(index.starts_with("demo.add: Add two numbers.\ndemo.crash: ") && index.lines().is_sorted(), "{index}");
    let described = scene.servers.describe("demo.add").await.unwrap();
    assert!(described.contains("They must be whole.") && described.contains(r#""required":["a","b"]"#), "{described}");

    let long = scene.call("demo.repeat", json!({"text": "word\n", "times": 100_000})).await.unwrap();
    assert!(long.len() < 31_000 && long.contains("\n[px: "));
    for (name, help) in [("demo.add", r#""required":["a","b"]"#), ("demo.sum", "demo.add: "), ("other.add", "are demo")]
    {
        let error = scene.call(name, json!({"a": "x"})).await.unwrap_err();
        assert!(error.contains(help), "{error}");
    }
}

#[tokio::test]
async fn a_server_that_died_is_explained_and_started_again() {
    let scene = Scene::stdio();
    let error = scene.call("demo.crash", Value::Null).await.unwrap_err();
    assert!(error.starts_with("MCP server demo was lost") && error.contains("out of cheese"), "{error}");
    assert_eq!(scene.call("demo.add", json!({"a": 1, "b": 1})).await, Ok("2".into()));
}

#[tokio::test]
async fn a_cancelled_call_is_stopped_and_the_server_ends_with_its_session() {
    let scene = Scene::stdio();
    let pid = scene.call("demo.pid", Value::Null).await.unwrap();
    let cancel = CancellationToken::new();
    let (answer, ()) = tokio::join!(scene.servers.call("demo.hang", Value::Null, true, &cancel), async {
        until(|| scene.folder.path().join("hanging").exists()).await;
        cancel.cancel();
    });
    assert!(answer.unwrap_err().contains("cancelled"));
    until(|| !scene.folder.path().join("hanging").exists()).await;
    assert_eq!(scene.call("demo.pid", Value::Null).await.as_ref(), Ok(&pid));

    drop(scene.servers);
    until(|| nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid.parse().unwrap()), None).is_err()).await;
}

#[tokio::test]
async fn an_http_server_gets_its_headers_and_is_reached_through_the_proxy() {
    let folder = tempfile::tempdir().unwrap();
    let (url, _server) = serve_http(folder.path()).await;
    let config = json!({"url": url, "headers": {"Authorization": "Bearer ${WORD}"}});
    let scene = Scene::new(config.clone());
    assert!(scene.index().await.starts_with("demo.add: Add two numbers.\n"));
    assert_eq!(scene.call("demo.header", json!({"name": "authorization"})).await, Ok("Bearer hello".into()));

    let proxy = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let env = env().with("HTTP_PROXY", format!("http://{}", proxy.local_addr().unwrap()));
    let _proxied = Servers::start(
        [("demo".into(), serde_json::from_value(config).unwrap())].into(),
        folder.path(),
        &env,
        folder.path(),
    );
    let (stream, _) = tokio::time::timeout(PATIENCE, proxy.accept()).await.unwrap().unwrap();
    assert_eq!(BufReader::new(stream).lines().next_line().await.unwrap(), Some(format!("POST {url} HTTP/1.1")));
}

#[tokio::test]
async fn structured_results_images_and_new_tools_arrive_over_stdio_and_http() {
    let folder = tempfile::tempdir().unwrap();
    let (url, _server) = serve_http(folder.path()).await;
    for scene in [Scene::stdio(), Scene::new(json!({"url": url}))] {
        let cancel = CancellationToken::new();
        let report = scene.servers.call("demo.report", Value::Null, true, &cancel).await.unwrap();
        let lines: Vec<_> = report.text.lines().collect();
        assert_eq!(lines[..3], ["1 chart", r#"{"total":7}"#, "[px: image attached]"]);
        assert!(lines[3].starts_with("[px: an image was left out: the image is damaged"), "{lines:?}");
        assert_eq!(lines[4..], ["[px: audio (audio/wav) was left out]"]);
        assert!(matches!(&report.images[..], [url] if url.starts_with("data:image/gif;base64,")));
        let unseen = scene.servers.call("demo.report", Value::Null, false, &cancel).await.unwrap();
        assert!(unseen.images.is_empty() && unseen.text.contains("cannot be shown to this model"));

        assert!(!scene.servers.index().contains("demo.sum"));
        scene.call("demo.grow", Value::Null).await.unwrap();
        until(|| scene.servers.index().contains("demo.sum: Add two numbers.")).await;
    }
}

#[tokio::test]
async fn a_server_is_offered_a_version_with_a_handshake_and_may_have_none() {
    let stateless = r#"
        read -r first
        case $first in *'"initialize"'*)
            echo "$first" > offered
            echo '{"jsonrpc":"2.0","id":0,"error":{"code":-32601,"message":"Method not found"}}'
            exec cat > /dev/null
        esac
        { printf '%s\n' "$first"; cat; } | python3 "$0""#;
    let scene = Scene::new(json!({"command": "sh", "args": ["-c", stateless, FIXTURE]}));
    assert_eq!(scene.call("demo.add", json!({"a": 2, "b": 3})).await, Ok("5".into()));
    let offered = fs::read_to_string(scene.folder.path().join("offered")).unwrap();
    assert!(offered.contains(r#""protocolVersion":"2025-11-25""#), "{offered}");
}

#[tokio::test]
async fn a_server_that_cannot_start_says_why() {
    for (config, why) in [
        (json!({"command": "px-no-such-program"}), "cannot run px-no-such-program"),
        (json!({"command": "sh", "args": ["-c", "echo no licence >&2"]}), "no licence"),
        (json!({"command": "${UNSET}"}), "${UNSET}, which is not set"),
        (json!({"url": "nowhere"}), "not an http or https URL"),
        (json!({}), "either `command` or `url`"),
    ] {
        let scene = Scene::new(config);
        assert_eq!(scene.index().await, "demo: failed to start; describe it to try again");
        let error = scene.servers.describe("demo").await.unwrap_err();
        assert!(error.contains(why), "{error}");
    }
}

#[test]
fn a_crowded_index_drops_summaries_and_then_names() {
    let tool = |name: &str| {
        (name.into(), rmcp::model::Tool::new(name.to_owned(), "Does\n  it. More.", rmcp::model::JsonObject::new()))
    };
    let tools = ["b", "c", "a"].map(tool).into();
    assert_eq!(render::index("s", &tools, 99), "s.a: Does it.\ns.b: Does it.\ns.c: Does it.");
    assert_eq!(render::index("s", &tools, 12), "s.a\ns.b\ns.c");
    assert_eq!(render::index("s", &tools, 4), "s.a\n[px: 2 more; describe s to list them]");
}

#[test]
fn a_project_file_is_read_as_other_programs_write_it() {
    let folder = tempfile::tempdir().unwrap();
    let load = |text: &str| {
        fs::write(folder.path().join(".mcp.json"), text).unwrap();
        project_servers(folder.path()).map(Option::unwrap)
    };
    assert!(project_servers(folder.path()).unwrap().is_none());
    let text = r#"{"mcpServers": {"a": {"type": "stdio", "command": "x", "timeout": 5}, "b": {"disabled": true}}, "other": 1}"#;
    let (digest, servers) = load(&format!("\u{feff}{text}\r\n")).unwrap();
    assert_eq!((servers.len(), servers["a"].command.as_deref(), digest.len()), (1, Some("x"), 64));
    assert_ne!(load(&text.replace("\"x\"", "\"y\"")).unwrap().0, digest);
    assert!(load("{\n,}").unwrap_err().message.ends_with(".mcp.json, line 2, is not valid"));
}
