use std::io::{Read, Write};
use std::net::Shutdown;

use serde_json::Value;

use super::*;

fn start(script: impl Into<Script>) -> StandIn {
    StandIn::start(script, Settings::default()).unwrap()
}

/// The whole HTTP response.
fn post(api: &StandIn, body: &str) -> String {
    let mut stream = TcpStream::connect(api.address).unwrap();
    write!(stream, "POST /v1/chat/completions HTTP/1.1\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

fn body(model: &str, thinking: &str, messages: &str) -> String {
    let tools = json!([{"type": "function", "function": {"name": "bash", "parameters": {"type": "object"}}}]);
    let task = json!({"role": "user", "content": "Count the files. ".repeat(100)});
    format!(
        r#"{{"model":"{model}","stream":true,"thinking":{{"type":"{thinking}"}},"tools":{tools},"messages":[{task}{messages}]}}"#
    )
}

fn fast(messages: &str) -> String {
    body(generate::FLASH, "disabled", messages)
}

fn exchange(id: &str, arguments: &str, result: &str) -> String {
    let call = json!({"id": id, "type": "function", "function": {"name": "bash", "arguments": arguments}});
    let reply = json!({"role": "assistant", "content": "", "reasoning_content": "Let me see.", "tool_calls": [call]});
    format!(",{reply},{}", json!({"role": "tool", "tool_call_id": id, "content": result}))
}

/// The pieces of one field of `delta`, joined.
fn streamed(response: &str, field: &str) -> String {
    let chunks = response.lines().filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok());
    chunks.filter_map(|chunk| Some(chunk["choices"][0]["delta"].pointer(field)?.as_str()?.to_owned())).collect()
}

#[test]
fn a_reply_is_streamed_and_then_cached_on_every_lane() {
    let command = "ls é/".repeat(300);
    for (model, thinking) in [(generate::FLASH, "disabled"), (generate::FLASH, "enabled"), (generate::PRO, "enabled")] {
        let api = start([Reply::bash(&command)]);
        let response = post(&api, &body(model, thinking, ""));
        let arguments = streamed(&response, "/tool_calls/0/function/arguments");
        assert_eq!(serde_json::from_str::<Value>(&arguments).unwrap(), json!({"command": command}));
        assert_eq!(streamed(&response, "/reasoning_content"), if thinking == "enabled" { "Let me see." } else { "" });
        assert!(response.contains("data: [DONE]"));

        post(&api, &body(model, thinking, &exchange("a", &arguments, "7ab\tseven")));
        let turns = api.turns();
        let [first, second] = [0, 1].map(|index| turns[index].answer().unwrap());
        assert!(response.contains(&format!(r#""completion_tokens":{},"#, first.output)));
        assert_eq!(second.hit, (first.miss + first.output) / 128 * 128, "{model} {thinking}");
        assert_eq!(turns[1].anchors("seven"), ("7ab".into(), "7ab".into()));
        assert!(api.appends_only());
    }
}

#[test]
fn invalid_requests_and_panics_are_problems_but_an_overflow_is_not() {
    let api = start(Script::new().then(|_| panic!("surprise")));
    for messages in [r#",{"role":"tool","tool_call_id":"a","content":""}"#.into(), exchange("a", "{", ""), "".into()] {
        assert!(post(&api, &fast(&messages)).starts_with("HTTP/1.1 400"));
    }
    api.configure(|settings| settings.context_window = 100);
    assert!(post(&api, &fast("")).contains("maximum context length is 100"));
    assert_eq!(api.problems().len(), 3);
    assert_eq!(api.problems()[2], "the script panicked: surprise");
}

#[test]
fn faults_reach_the_wire() {
    let markup = "<｜DSML｜ calls>";
    let leak = Reply::verbatim(json!({"content": markup}));
    let api = start([Reply::status(429, "Slow").retry_after(3), Reply::text("half").cut(), leak]);
    api.configure(|settings| settings.cache = Cache::Unreported);
    assert!(post(&api, &fast("")).contains("Retry-After: 3\r\n"));
    let cut = post(&api, &fast(""));
    assert!(cut.contains("half") && !cut.contains("prompt_tokens") && !cut.contains("[DONE]"));
    let leaked = post(&api, &fast(""));
    assert_eq!(streamed(&leaked, "/content"), markup);
    assert!(leaked.contains("prompt_tokens") && !leaked.contains("cache"));
}

#[test]
fn a_request_for_no_stream_gets_one_body() {
    let response = post(&start([Reply::text("Nine.")]), &fast("").replace(r#""stream":true,"#, ""));
    let whole: Value = serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap();
    assert_eq!(whole["choices"][0]["message"]["content"], "Nine.");
}

#[test]
fn a_tokenizer_file_does_the_counting() {
    let model = json!({"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"});
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!({"pre_tokenizer": {"type": "WhitespaceSplit"}, "model": model}).to_string()).unwrap();
    let settings = Settings { tokenizer: Some(file.path().into()), ..Settings::default() };
    let api = StandIn::start([Reply::text("Exactly three extraordinary")], settings).unwrap();
    post(&api, &fast(""));
    assert_eq!(api.turns()[0].answer().unwrap().output, 3);
}
