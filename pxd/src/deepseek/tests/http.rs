use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::*;
use px_base::env::Env;

const KEY: &str = "sk-test-0123456789abcdef";
const BODY: &str = r#"{"z": 1,  "a": "é"}"#;
const LONG: Duration = Duration::from_secs(60);
const SHORT: Duration = Duration::from_millis(100);
const STREAM_HEAD: &str = "HTTP/1.1 200 OK\r\n\r\n";

/// Gives every request the same answer, and then perhaps one piece over and over.
struct Server {
    url: String,
    /// Each request, with the number of its connection.
    seen: Arc<Mutex<Vec<(usize, String)>>>,
}

impl Server {
    async fn start(answer: String, for_ever: Option<String>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), seen: Arc::default() };
        let seen = server.seen.clone();
        tokio::spawn(async move {
            for connection in 0.. {
                let mut stream = BufReader::new(listener.accept().await.unwrap().0);
                let (seen, answer, for_ever) = (seen.clone(), answer.clone(), for_ever.clone());
                tokio::spawn(async move {
                    while let Some(request) = read_request(&mut stream).await {
                        seen.lock().unwrap().push((connection, request));
                        stream.write_all(answer.as_bytes()).await?;
                        while let Some(piece) = &for_ever {
                            stream.write_all(piece.as_bytes()).await?;
                            tokio::time::sleep(Duration::from_millis(1)).await;
                        }
                    }
                    std::io::Result::Ok(())
                });
            }
        });
        server
    }

    async fn answering(status: u16, headers: &str, body: &str) -> Self {
        Self::start(format!("HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len()), None).await
    }

    async fn working() -> Self {
        let body = text("Hi.") + &ending("stop");
        let head = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n";
        Self::start(format!("{head}\r\n{:x}\r\n{body}\r\n0\r\n\r\n", body.len()), None).await
    }

    fn endpoint(&self) -> Endpoint {
        Endpoint::new(&self.url, KEY, &Env::default()).unwrap()
    }

    fn seen(&self) -> Vec<(usize, String)> {
        self.seen.lock().unwrap().clone()
    }
}

async fn read_request(stream: &mut BufReader<TcpStream>) -> Option<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        stream.read_line(&mut head).await.ok().filter(|&read| read > 0)?;
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    stream.take(length.unwrap_or(0)).read_to_string(&mut head).await.ok()?;
    Some(head)
}

async fn ask(endpoint: &Endpoint) -> Result<Reply, Failure> {
    ask_within(endpoint, LONG, LONG).await
}

async fn ask_within(endpoint: &Endpoint, first_token: Duration, progress: Duration) -> Result<Reply, Failure> {
    complete(endpoint, BODY.into(), Deadlines { first_token, progress }, |_| {}).await.reply
}

#[tokio::test]
async fn the_body_goes_out_unchanged_with_the_key() {
    let server = Server::working().await;
    let endpoint = Endpoint::new(&format!(" {}/v1/\n", server.url), &format!("{KEY}\r\n"), &Env::default()).unwrap();
    assert_eq!(ask(&endpoint).await.unwrap().content, "Hi.");
    let request = &server.seen()[0].1;
    assert!(request.starts_with("POST /v1/chat/completions HTTP/1.1\r\n"), "{request}");
    assert!(request.contains(&format!("authorization: Bearer {KEY}\r\n")) && request.ends_with(BODY), "{request}");
}

#[tokio::test]
async fn turns_share_a_connection_even_across_endpoints() {
    let server = Server::working().await;
    for _ in 0..3 {
        ask(&server.endpoint()).await.unwrap();
    }
    assert_eq!(server.seen().iter().map(|(connection, _)| *connection).collect::<Vec<_>>(), [0, 0, 0]);
}

#[tokio::test]
async fn each_refusal_has_its_class_a_hint_and_no_key() {
    use FailureKind::*;
    let error = |message: &str, kind: &str| json!({"error": {"message": message, "type": kind}}).to_string();
    for (status, body, kind) in [
        (401, error(&format!("The key {KEY} is invalid"), "authentication_error"), Key),
        (402, error("Insufficient Balance", "unknown_error"), Balance),
        (400, error("This model's maximum context length is 1048576 tokens.", "invalid_request_error"), Overflow),
        (400, error("request exceeds the available context size", "exceed_context_size_error"), Overflow),
        (400, error("Content Exists Risk", "invalid_request_error"), Rejected),
        (404, String::new(), Rejected),
        (422, "Failed to deserialize".into(), Rejected),
        (429, error("Slow down", "rate_limit_error"), RateLimited),
        (504, format!("<html>{}{KEY}{}", "é".repeat(290), "x".repeat(100_000)), Unavailable),
    ] {
        let failure = ask(&Server::answering(status, "", &body).await.endpoint()).await.unwrap_err();
        assert_eq!((failure.kind, failure.maybe_billed), (kind, false), "{status}");
        let shown = failure.error.to_string();
        assert!(shown.contains("\nhint: ") && !shown.contains("sk-") && shown.len() < 1000, "{shown}");
    }
}

#[tokio::test]
async fn a_gateways_error_shows_its_real_cause_and_the_advice_for_it() {
    use FailureKind::*;
    let error = |metadata| json!({"error": {"message": "Provider returned error", "metadata": metadata}}).to_string();
    let wrapped =
        |message| error(json!({"provider_name": "Acme", "raw": json!({"error": {"message": message}}).to_string()}));
    for (status, headers, body, kind, said) in [
        (400, "", wrapped("Its maximum context length is 9."), Overflow, "Acme said: Its maximum context length is 9."),
        (400, "", wrapped("`reasoning_content` is missing"), Rejected, "replay_reasoning"),
        (400, "", error(json!({"raw": {"message": "bad image"}})), Rejected, "refused an image"),
        (403, "", error(json!({"reasons": ["violence"]})), Rejected, "content filter"),
        (403, "", "Forbidden".into(), Key, "`headers`"),
        (402, "Retry-After: 3\r\n", "Wait".into(), RateLimited, "requests in flight"),
        (413, "", "<html>".into(), Overflow, "larger than the endpoint takes"),
    ] {
        let failure = ask(&Server::answering(status, headers, &body).await.endpoint()).await.unwrap_err();
        assert!(failure.kind == kind && failure.error.to_string().contains(said), "{failure:?}");
    }
}

#[tokio::test]
async fn a_header_of_the_users_can_take_the_place_of_the_key() {
    let server = Server::working().await;
    let headers = [("Authorization".into(), " Basic abc ".into())].into();
    ask(&server.endpoint().with_headers(&headers).unwrap()).await.unwrap();
    let request = &server.seen()[0].1;
    assert!(request.contains("authorization: Basic abc\r\n") && !request.contains(KEY), "{request}");
    let two_lines = server.endpoint().with_headers(&[("X-Team".into(), "a\r\nHost: b".into())].into());
    assert_eq!(two_lines.unwrap_err().message, "the header `X-Team` in config.toml is not valid");
}

#[tokio::test]
async fn retry_after_is_seconds_or_a_date() {
    let server = Server::answering(429, "Retry-After: 7\r\n", "").await;
    assert_eq!(ask(&server.endpoint()).await.unwrap_err().retry_after, Some(Duration::from_secs(7)));
    let wait = |value| failure::parse_retry_after(value, "2027-01-11T12:00:00Z".parse().unwrap()).map(|d| d.as_secs());
    let values = ["Mon, 11 Jan 2027 12:00:30 GMT", "Mon, 11 Jan 2027 11:00:00 GMT", "-1", "NaN", "soon"];
    assert_eq!(values.map(wait), [Some(30), Some(0), None, None, None]);
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = Server::working().await;
    let server = Server::answering(307, &format!("Location: {}\r\n", elsewhere.url), "").await;
    let failure = ask(&server.endpoint()).await.unwrap_err();
    assert!(failure.kind == FailureKind::Rejected && failure.error.to_string().contains(&elsewhere.url));
    assert_eq!(elsewhere.seen(), []);
}

#[tokio::test]
async fn keep_alives_and_empty_chunks_extend_neither_deadline() {
    let noise = Some(String::from(": keep-alive\n\n") + &delta(json!({"role": "assistant", "content": ""})));
    let silent = Server::start(STREAM_HEAD.into(), noise.clone()).await;
    let failure = ask_within(&silent.endpoint(), SHORT, LONG).await.unwrap_err();
    assert_eq!(failure.error.message, "the endpoint did not start to answer within 100ms");

    let stalling = Server::start(format!("{STREAM_HEAD}{}", text("Half")), noise).await;
    let failure = ask_within(&stalling.endpoint(), LONG, SHORT).await.unwrap_err();
    assert_eq!((failure.error.message.as_str(), failure.maybe_billed), ("the model's reply stalled for 100ms", true));
}

#[tokio::test]
async fn a_reply_that_repeats_itself_without_end_is_abandoned() {
    let server = Server::start(STREAM_HEAD.into(), Some(text(&"Once more. ".repeat(50)))).await;
    assert_eq!(ask(&server.endpoint()).await.unwrap().flaw(), Some(Flaw::Repetition));
}

#[tokio::test]
async fn no_connection_costs_nothing() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    drop(listener);
    let failure = ask(&Endpoint::new(&url, KEY, &Env::default()).unwrap()).await.unwrap_err();
    assert_eq!((failure.kind, failure.maybe_billed), (FailureKind::Unavailable, false));
    assert_eq!(failure.error.message, format!("cannot connect to {url}"));
    assert!(failure.error.detail.unwrap().contains("refused"));
}

#[tokio::test]
async fn the_clients_proxy_is_used_unless_no_proxy_matches() {
    let (server, proxy) = (Server::working().await, Server::working().await);
    let address = server.url.trim_start_matches("http://");
    for no_proxy in ["example.org", "*", "a, 127.0.0.1", "127.0.0.0/8", address] {
        let env = Env::default().with("HTTP_PROXY", proxy.url.replace("http://", "")).with("no_proxy", no_proxy);
        ask(&Endpoint::new(&server.url, KEY, &env).unwrap()).await.unwrap();
    }
    assert_eq!((proxy.seen().len(), server.seen().len()), (1, 4));
    assert!(proxy.seen()[0].1.starts_with(&format!("POST {}/chat/completions ", server.url)));
}

#[tokio::test]
async fn a_proxy_for_https_sees_a_tunnel_and_not_the_key() {
    let (server, proxy) = (Server::working().await, Server::answering(502, "", "").await);
    let env = Env::default().with("https_proxy", &proxy.url);
    let failure = ask(&Endpoint::new(&server.url.replace("http:", "https:"), KEY, &env).unwrap()).await.unwrap_err();
    assert!(failure.error.hint.unwrap().contains("HTTPS_PROXY"));
    let request = &proxy.seen()[0].1;
    assert!(request.starts_with("CONNECT 127.0.0.1:") && !request.contains(KEY), "{request}");
}

#[test]
fn bad_settings_are_refused_without_showing_secrets() {
    let none = Env::default();
    for (url, key, env, cause) in [
        ("127.0.0.1:1/v1", KEY, &none, "http or https"),
        ("http://me:hunter2@127.0.0.1:1", KEY, &none, "password"),
        ("http://127.0.0.1:1", "hunter2\u{200b}", &none, "API key"),
        ("http://127.0.0.1:1", KEY, &none.clone().with("ALL_PROXY", "ftp://me:hunter2@127.0.0.1:1"), "ALL_PROXY"),
        ("https://127.0.0.1:1", KEY, &none.clone().with("SSL_CERT_FILE", "/no/such.pem"), "SSL_CERT_FILE"),
    ] {
        let error = Endpoint::new(url, key, env).unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn the_fingerprint_covers_url_and_key_and_shows_neither() {
    let endpoint = |url, key| Endpoint::new(url, key, &Env::default()).unwrap();
    let first = endpoint("http://127.0.0.1:1/v1", KEY);
    assert_eq!(first.fingerprint(), endpoint("http://127.0.0.1:1/v1/chat/completions", KEY).fingerprint());
    assert_ne!(first.fingerprint(), endpoint("http://127.0.0.1:2/v1", KEY).fingerprint());
    assert_ne!(first.fingerprint(), endpoint("http://127.0.0.1:1/v1", "other").fingerprint());
    assert!(!format!("{first:?}").contains(KEY));
}

#[tokio::test]
async fn models_and_balances_are_listed() {
    let body = json!({"data": [{"id": "a"}], "balance_infos": [{"currency": "CNY", "total_balance": "12.50"}]});
    let endpoint = Server::answering(200, "", &body.to_string()).await.endpoint();
    assert_eq!(models(&endpoint).await.unwrap(), ["a"]);
    assert_eq!(balance(&endpoint).await.unwrap(), [account::Balance { currency: "CNY".into(), total: 12.5 }]);
    let page = Server::answering(200, "", "<html>").await.endpoint();
    assert_eq!(models(&page).await.unwrap_err().error.detail.as_deref(), Some("<html>"));
}
