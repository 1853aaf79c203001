use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;

/// The attempt, and the text that was shown on the way.
fn read<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> (Attempt, String) {
    let (mut stream, mut shown) = (Stream::default(), String::new());
    let mut show = |delta: Delta<'_>| {
        let (Delta::Text(text) | Delta::Thought(text)) = delta;
        shown.push_str(text);
    };
    let pushed = pieces.into_iter().try_for_each(|piece| stream.push(piece, &mut show));
    let received = pushed.and_then(|()| stream.close(&mut show));
    (stream.into_attempt(received), shown)
}

fn attempt(body: &str) -> Attempt {
    read([body.as_bytes()]).0
}

fn calls(pieces: &[Value]) -> Vec<ToolCall> {
    let body: String = pieces.iter().map(|piece| delta(json!({"tool_calls": [piece]}))).collect();
    attempt(&(body + &ending("tool_calls"))).reply.unwrap().calls
}

fn split<'a>(mut bytes: &'a [u8], sizes: &[usize]) -> Vec<&'a [u8]> {
    sizes.iter().cycle().map_while(|&size| bytes.split_off(..size.min(bytes.len()).max(1))).collect()
}

prop_compose! {
    /// A reply, and a stream that carries it with the pieces of its calls interleaved.
    fn streams()(
        thoughts in prop::collection::vec("(?s).{0,8}", 0..4),
        texts in prop::collection::vec("(?s).{0,8}", 0..4),
        arguments in prop::collection::vec(["[^\\s]{1,8}", "(?s).{0,8}"], 0..4),
        newline in select(&["\n", "\r\n", "\r"]),
    ) -> (Reply, String) {
        let mut body = String::from(": keep-alive\n\n");
        body.extend(thoughts.iter().map(|thought| delta(json!({"reasoning_content": thought, "content": null}))));
        body.extend(texts.iter().map(|piece| text(piece)));
        let mut calls = Vec::new();
        for (index, [first, second]) in arguments.iter().enumerate() {
            let id = format!("c{index}");
            body += &delta(json!({"tool_calls": [{"index": index, "id": id, "function": {"name": "f", "arguments": first}}]}));
            calls.push(call(&id, "f", &format!("{first}{second}")));
        }
        for (index, [_, second]) in arguments.iter().enumerate() {
            body += &delta(json!({"tool_calls": [{"index": index, "function": {"arguments": second}}]}));
        }
        let reply = Reply { content: texts.concat(), reasoning: thoughts.concat().as_str().into(), calls, truncated: false };
        (reply, (body + &ending("stop")).replace('\n', newline))
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_chunking_gives_the_same_reply((reply, body) in streams(), sizes in prop::collection::vec(1..40usize, 1..8)) {
        let (attempt, shown) = read(split(body.as_bytes(), &sizes));
        prop_assert_eq!(shown, format!("{}{}", reply.reasoning.text, reply.content));
        let usage = Some(Usage { prompt: 300, hit: Some(256), output: 7, reasoning: None, charge: None });
        prop_assert_eq!(attempt, Attempt { usage, model: Some("m".into()), fingerprint: Some("fp".into()), reply: Ok(reply) });
    }

    #[test]
    fn a_stream_cut_anywhere_is_never_a_reply((_, body) in streams(), at in any::<Index>()) {
        let failure = read([&body.as_bytes()[..at.index(body.trim_end().len())]]).0.reply.unwrap_err();
        prop_assert_eq!((failure.kind, failure.maybe_billed), (FailureKind::Unavailable, true));
    }

    #[test]
    fn damage_is_read_the_same_however_it_arrives((_, body) in streams(), at in any::<Index>(), byte in any::<u8>()) {
        let mut bytes = body.into_bytes();
        *at.get_mut(&mut bytes) = byte;
        let outcome = |(attempt, shown): (Attempt, String)| (attempt.usage, attempt.reply.err(), shown);
        prop_assert_eq!(outcome(read(bytes.chunks(1))), outcome(read([bytes.as_slice()])));
    }
}

#[test]
fn llama_servers_streams_are_understood() {
    let first = attempt(include_str!("fixtures/llama-call.sse"));
    assert_eq!(first.usage, Some(Usage { prompt: 250, hit: Some(0), output: 33, reasoning: None, charge: None }));
    let expected = call("Ro4hL1WgCOnMtQymrdUb4Qm0CyRkM7tL", "read_file", r#"{"path": "path.txt"}"#);
    assert_eq!(first.reply.unwrap().calls, [expected]);

    let cached = attempt(include_str!("fixtures/llama-cached.sse"));
    assert_eq!((cached.usage.unwrap().hit, cached.reply.unwrap().flaw()), (Some(272), None));

    let cut = attempt(include_str!("fixtures/llama-truncated.sse")).reply.unwrap();
    assert_eq!((cut.truncated, cut.flaw()), (true, Some(Flaw::CutArguments)));
}

#[test]
fn a_count_that_is_missing_is_unknown() {
    let usage = |usage| attempt(&(event(json!({"choices": [], "usage": usage})) + DONE)).usage;
    let known = |hit, reasoning| Some(Usage { prompt: 10, hit, output: 5, reasoning, charge: None });
    let bare = json!({"prompt_tokens": 10, "completion_tokens": 5, "prompt_tokens_details": null});
    assert_eq!(usage(bare), known(None, None));
    let parts = json!({"prompt_cache_hit_tokens": 4, "prompt_cache_miss_tokens": 6, "completion_tokens": 5,
        "completion_tokens_details": {"reasoning_tokens": 2}});
    assert_eq!(usage(parts), known(Some(4), Some(2)));
    assert_eq!(usage(json!({"prompt_tokens": 10})), None);
    assert_eq!(usage(json!({"prompt_tokens": -1, "completion_tokens": 5})), None);
}

#[test]
fn reasoning_is_taken_once_under_either_name() {
    let body = delta(json!({"reasoning": "a"})) + &delta(json!({"reasoning": "b", "reasoning_content": "b"}));
    assert_eq!(attempt(&(body + &ending("stop"))).reply.unwrap().reasoning.text, "ab");
}

#[test]
fn the_details_of_reasoning_are_joined() {
    let pieces = [
        json!({"type": "reasoning.text", "index": 0, "text": "a", "signature": null}),
        json!({"type": "reasoning.text", "index": 0, "text": "b", "signature": "s"}),
        json!({"type": "reasoning.encrypted", "index": 0, "data": "x"}),
        json!({"type": "reasoning.encrypted", "index": 0, "data": "y"}),
    ];
    let body: String = pieces.iter().map(|piece| delta(json!({"reasoning_details": [piece]}))).collect();
    let details = attempt(&(body + &ending("stop"))).reply.unwrap().reasoning.details;
    assert_eq!(details[0], json!({"type": "reasoning.text", "index": 0, "text": "ab", "signature": "s"}));
    assert_eq!(details[1..], pieces[2..]);
}

#[test]
fn calls_without_an_index_or_with_one_for_all_are_told_apart() {
    for index in [json!(null), json!(0)] {
        let pieces = [
            json!({"index": index, "id": "a", "function": {"name": "f", "arguments": "["}}),
            json!({"index": index, "id": "a", "function": {"name": "f", "arguments": "1"}}),
            json!({"index": index, "id": "", "function": {"arguments": "]"}}),
            json!({"index": index, "id": "b", "function": {"name": "g", "arguments": {"n": 1}}}),
            json!({"index": index, "id": "c", "function": {"name": "h"}}),
        ];
        assert_eq!(calls(&pieces), [call("a", "f", "[1]"), call("b", "g", r#"{"n":1}"#), call("c", "h", "{}")]);
    }
}

#[test]
fn missing_and_repeated_ids_are_replaced() {
    let piece = |(index, id)| json!({"index": index, "id": id, "function": {"name": "f", "arguments": "{}"}});
    let calls = calls(&[(0, Some("a")), (1, Some("a")), (2, None)].map(piece));
    assert_eq!(calls[0].id, "a");
    assert!(calls[1].id.starts_with("call_") && calls[2].id.starts_with("call_") && calls[1].id != calls[2].id);
}

#[test]
fn a_reply_that_the_server_broke_off_fails_but_keeps_its_usage() {
    for (body, kind) in [
        (ending("insufficient_system_resource"), FailureKind::Unavailable),
        (ending("aborted"), FailureKind::Unavailable),
        (ending("content_filter"), FailureKind::Rejected),
        (ending("stop").replace(DONE, ""), FailureKind::Unavailable),
    ] {
        let attempt = attempt(&(text("Half") + &body));
        assert_eq!((attempt.reply.unwrap_err().kind, attempt.usage.unwrap().output), (kind, 7));
    }
}

#[test]
fn an_error_inside_a_200_is_classified() {
    let error = |code: Value| json!({"error": {"message": "No.", "code": code}});
    for (body, kind, billed) in [
        (format!(": keep-alive\n\n{:#}", error(json!("invalid_request_error"))), FailureKind::Unavailable, false),
        (event(error(json!(429))), FailureKind::RateLimited, false),
        (text("Half") + &event(error(json!(502))) + DONE, FailureKind::Unavailable, true),
        (event(error(json!(400))) + DONE, FailureKind::Rejected, false),
    ] {
        let failure = attempt(&body).reply.unwrap_err();
        assert_eq!((failure.kind, failure.maybe_billed, failure.error.detail), (kind, billed, Some("No.".into())));
    }
}

#[test]
fn a_whole_completion_will_do_but_a_web_page_will_not() {
    let whole = json!({"choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}]});
    assert_eq!(attempt(&whole.to_string()).reply.unwrap().content, "Hi.");
    assert!(attempt("<html>Sign in</html>").reply.unwrap_err().error.message.contains("not that of a chat API"));
}

#[test]
fn a_garbled_chunk_is_never_skipped() {
    let body = text("a") + "data: {\"choi\n\n" + &text("c") + &ending("stop");
    assert_eq!(attempt(&body).reply.unwrap_err().error.message, "the model's reply is garbled");
}

#[test]
fn an_endless_line_or_list_of_calls_is_given_up() {
    let piece = |index| delta(json!({"tool_calls": [{"index": index, "id": "a"}]}));
    for body in ["x".repeat(17 << 20), (0..2000).map(piece).collect()] {
        assert!(attempt(&body).reply.unwrap_err().error.message.contains("more than any reply"));
    }
}
