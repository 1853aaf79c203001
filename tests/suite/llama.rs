//! px against llama.cpp's server, which has a real prefix cache and shares no code with the stand-in.
//!
//! Give it a model too small to fix a bug, such as SmolLM2-135M-Instruct, and a chat template that renders `tools`
//! (that model's own does not). The second slot keeps a side request from evicting the conversation.
//!
//! ```sh
//! llama-server -m model.gguf --jinja --chat-template-file tools.jinja -c 16384 -np 2 --metrics --port 8080 &
//! PX_LLAMA_URL=http://127.0.0.1:8080 scripts/test llama -- --ignored --nocapture
//! ```

use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::TcpStream;

use px_proto::{Canary, Purpose};

use crate::harness::*;

const SETTINGS: &str = r#"
consult_lane = "fast"

[lanes.fast]
model = "local"
# Caps each reply: a tiny model can ramble until its context is full.
extra_body = { n_predict = 48 }
"#;

#[test]
#[ignore = "needs an otherwise idle llama-server with --metrics and a tiny model, at PX_LLAMA_URL"]
fn llama_server_accepts_caches_and_counts_as_the_ledger_says() {
    let url = std::env::var("PX_LLAMA_URL").expect("PX_LLAMA_URL is set, as in http://127.0.0.1:8080");
    let mut px = Px::unscripted();
    px.env.insert("DEEPSEEK_BASE_URL".into(), format!("{url}/v1"));
    px.configure(SETTINGS);

    let before = counters(&url);
    let arguments = ["run", "Fix add in calc.py.", "--verify", "python3 -B -c 'import test_calc as t; t.test_add()'"];
    // Not through `Px::run`, which would lose patience with a slow processor.
    let mut command = px.command(&arguments).into_command();
    let output = command.args(["--max-turns", "4", "--json"]).output().unwrap();
    let (run, ledger, after) = (serde_json::from_slice::<Value>(&output.stdout).unwrap(), px.ledger(), counters(&url));
    for call in &ledger {
        println!(
            "{} {}: hit {:?}, miss {:?}, output {:?}",
            call.purpose, call.outcome, call.hit, call.miss, call.output
        );
    }
    println!("{}: {}", run["verdict"], run["summary"]);

    assert!(["failed", "stopped"].map(Value::from).contains(&run["verdict"]), "{run:#}");
    assert!(ledger.iter().all(|call| call.outcome == "ok"));
    assert_eq!(px.status().canary, Canary::Ok);

    let counted = |name: &str| after[name] - before[name];
    assert_eq!(ledger.iter().map(|call| call.miss.unwrap()).sum::<u64>(), counted("llamacpp:prompt_tokens_total"));
    assert_eq!(ledger.iter().map(|call| call.output.unwrap()).sum::<u64>(), counted("llamacpp:tokens_predicted_total"));

    let turns: Vec<_> = ledger.iter().filter(|call| call.purpose == Purpose::Turn).collect();
    assert!(turns.len() > 1);
    for pair in turns.windows(2) {
        let prompt = pair[0].hit.unwrap() + pair[0].miss.unwrap();
        // The server computes at least one token afresh, and tokens can merge where the reply begins.
        assert!(pair[1].hit.unwrap() + 2 >= prompt, "{pair:#?}");
    }
}

/// The server's own totals. Its prompt tokens are those that it computed, which are the misses.
fn counters(url: &str) -> HashMap<String, u64> {
    let address = url.strip_prefix("http://").expect("the URL is http://HOST:PORT");
    let mut server = TcpStream::connect(address).unwrap();
    write!(server, "GET /metrics HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n").unwrap();
    let mut response = String::new();
    server.read_to_string(&mut response).unwrap();
    assert!(response.starts_with("HTTP/1.1 200"), "start the server with --metrics:\n{response}");
    let pairs = response.lines().filter_map(|line| line.split_once(' '));
    pairs.filter_map(|(name, value)| Some((name.into(), value.parse().ok()?))).collect()
}
