//! Why an attempt gave no reply, in classes that decide what to do next.

use std::fmt::Display;
use std::time::Duration;

use jiff::Timestamp;
use px_proto::{Error, ErrorKind};
use serde_json::Value;

use crate::http::root_cause;
use px_base::secrets::Secrets;

const MAX_DETAIL_BYTES: usize = 600;
const TRY_LATER: &str = "try again later; `pxctl doctor` checks the endpoint";
/// How DeepSeek, llama-server, vLLM, SGLang and OpenRouter say that the prompt is too long.
const OVERFLOW_PHRASES: [&str; 5] = [
    "maximum context length",
    "exceed_context_size_error",
    "context_length_exceeded",
    "longer than the maximum model length",
    "longer than the model's context length",
];
/// How DeepSeek, OpenRouter and Azure say that the content is not allowed.
const FILTER_PHRASES: [&str; 4] = ["content exists risk", "moderation", "flagged", "content_filter"];
const TOO_LARGE: &str = "the request is larger than the endpoint takes";
const BAD_IMAGE: &str = "the endpoint refused an image";

#[derive(Debug, Clone, PartialEq)]
pub struct Failure {
    pub kind: FailureKind,
    /// The server may have worked on the request, so its cost is unknown rather than nothing.
    pub maybe_billed: bool,
    pub retry_after: Option<Duration>,
    pub error: Error,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FailureKind {
    Key,
    Balance,
    /// The prompt and `max_tokens` do not fit the context window, or the request has too many bytes.
    Overflow,
    /// The same request would be refused again.
    Rejected,
    RateLimited,
    /// A server error, no connection, or a stream that was cut, stalled or aborted.
    Unavailable,
}

impl FailureKind {
    /// Whether the same request may succeed later.
    pub fn is_transient(self) -> bool {
        matches!(self, Self::RateLimited | Self::Unavailable)
    }
}

impl Failure {
    /// A response whose status is not a success.
    pub(super) fn refused(status: u16, retry_after: Option<Duration>, body: &[u8]) -> Self {
        let mut failure = Self { retry_after, ..Self::answered(Some(status), body) };
        // OpenRouter answers so while requests in flight hold the balance.
        if status == 402 && retry_after.is_some() {
            failure.kind = FailureKind::RateLimited;
            failure.error.message = "the account's balance is held by requests in flight".into();
            failure.error.hint = Some("run fewer jobs at once, or top up the account".into());
        }
        failure
    }

    /// An error that the server sent. `status` is None for one inside a 200 response.
    pub(super) fn answered(status: Option<u16>, body: &[u8]) -> Self {
        let complaint = Complaint::parse(body);
        let detail = match status {
            Some(status) if complaint.message.is_empty() => format!("HTTP {status}"),
            Some(status) => format!("HTTP {status}: {}", complaint.message),
            None => complaint.message.clone(),
        };
        Self::classify(status.unwrap_or_else(|| complaint.implied_status()), &complaint).detail(detail)
    }

    fn classify(status: u16, complaint: &Complaint) -> Self {
        use FailureKind::*;
        let overflow = OVERFLOW_PHRASES.iter().any(|phrase| complaint.mentions(phrase));
        let (kind, message, hint) = match status {
            _ if overflow => (
                Overflow,
                "the conversation does not fit the model's context window",
                "set `context_window` in config.toml to the server's, or send less",
            ),
            _ if FILTER_PHRASES.iter().any(|phrase| complaint.mentions(phrase)) && status < 500 => {
                return Self::filtered();
            }
            413 => (
                Overflow,
                TOO_LARGE,
                "raise the gateway's limit on a request's size, or lower `context_window` in config.toml",
            ),
            400 | 404 | 415 | 422 if complaint.mentions("image") => (
                Rejected,
                BAD_IMAGE,
                "if the model cannot see images, set `images = false` for its lane in config.toml",
            ),
            400 if complaint.mentions("reasoning_content") => (
                Rejected,
                "the endpoint disagrees about sending reasoning back",
                "set `replay_reasoning` for this lane in config.toml as the endpoint asks, and start a new session",
            ),
            _ if status == 402 || complaint.mentions("insufficient_quota") => {
                (Balance, "the account has no balance left", "top up the account that the key belongs to")
            }
            401 => (Key, "the API key was rejected", "check DEEPSEEK_API_KEY, or run `pxctl login`"),
            403 => (
                Key,
                "the endpoint denied access",
                "check DEEPSEEK_API_KEY, that the key may use this model, and any `headers` that the gateway needs",
            ),
            404 | 405 => (
                Rejected,
                "the endpoint has no such path or model",
                "check DEEPSEEK_BASE_URL, which for some servers ends in /v1, and the model ids in config.toml",
            ),
            407 => (Rejected, "the proxy wants a password", "write the proxy as http://USER:PASSWORD@HOST:PORT"),
            429 => (RateLimited, "the endpoint's rate limit was reached", "run fewer jobs at once, or try again later"),
            408 | 500.. => (Unavailable, "the model's service is unavailable", TRY_LATER),
            _ => (Rejected, "the endpoint refused the request", "check the endpoint's settings in config.toml"),
        };
        Self::new(kind, message, hint)
    }

    pub(super) fn filtered() -> Self {
        let hint = "reword the task, or drop the message that trips it";
        Self::new(FailureKind::Rejected, "the service's content filter refused the conversation", hint)
    }

    pub(super) fn redirected(location: &str) -> Self {
        let hint = "px sends the key only where it was told to: if you trust that address, put it in DEEPSEEK_BASE_URL";
        Self::new(FailureKind::Rejected, "the endpoint answered with a redirect", hint)
            .detail(format!("it points to {location}"))
    }

    pub(super) fn network(url: &str, proxied: bool, error: &reqwest::Error) -> Self {
        let hint = match proxied {
            _ if root_cause(error).contains("certificate") => {
                "check DEEPSEEK_BASE_URL and the clock; SSL_CERT_FILE can name a certificate authority of your own"
            }
            true => "check the network, DEEPSEEK_BASE_URL and your proxy (HTTPS_PROXY, HTTP_PROXY, NO_PROXY)",
            false => "check the network connection and DEEPSEEK_BASE_URL",
        };
        let message = if error.is_connect() { "cannot connect to" } else { "lost the connection to" };
        Self::new(FailureKind::Unavailable, format!("{message} {url}"), hint).because(error).billed(!error.is_connect())
    }

    /// Something answered, but not as this API does.
    pub(super) fn foreign(body: &[u8]) -> Self {
        let hint = "check DEEPSEEK_BASE_URL, and whether the network wants you to sign in";
        Self::new(FailureKind::Unavailable, "the endpoint's answer is not that of a chat API", hint)
            .detail(String::from_utf8_lossy(body))
    }

    pub(super) fn silent(waited: Duration) -> Self {
        Self::interrupted(format!("the endpoint did not start to answer within {waited:?}"))
    }

    pub(super) fn stalled(waited: Duration) -> Self {
        Self::interrupted(format!("the model's reply stalled for {waited:?}"))
    }

    /// The request was taken, and no whole reply came.
    pub(super) fn interrupted(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Unavailable, message, TRY_LATER).billed(true)
    }

    fn new(kind: FailureKind, message: impl Into<String>, hint: &str) -> Self {
        let class = if kind == FailureKind::Key { ErrorKind::Key } else { ErrorKind::Provider };
        Self { kind, maybe_billed: false, retry_after: None, error: Error::new(class, message).hint(hint) }
    }

    pub(super) fn billed(self, maybe_billed: bool) -> Self {
        Self { maybe_billed, ..self }
    }

    pub(super) fn detail(self, detail: impl Display) -> Self {
        Self { error: self.error.detail(detail), ..self }
    }

    /// Gives the network's error as the cause, unless the server gave one.
    pub(super) fn because(self, error: &reqwest::Error) -> Self {
        if self.error.detail.is_some() { self } else { self.detail(root_cause(error)) }
    }

    /// Fit to leave this module. Secrets are masked before the detail is cut, so that no half of one stays.
    pub(super) fn redacted(mut self, secrets: &Secrets) -> Self {
        if let Some(detail) = &mut self.error.detail {
            *detail = secrets.mask(detail).split_whitespace().collect::<Vec<_>>().join(" ");
            if detail.len() > MAX_DETAIL_BYTES {
                detail.replace_range(detail.floor_char_boundary(MAX_DETAIL_BYTES).., "…");
            }
        }
        self
    }
}

/// Whether this error of the endpoint's says that the request might go through without its images.
pub fn blames_images(error: &Error) -> bool {
    [TOO_LARGE, BAD_IMAGE].contains(&error.message.as_str())
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

/// An error body, in any of the shapes that servers give it.
struct Complaint {
    message: String,
    code: Option<u64>,
    /// The message, type and code, in lower case.
    words: String,
}

impl Complaint {
    fn parse(body: &[u8]) -> Self {
        let json = serde_json::from_slice(body).unwrap_or(Value::Null);
        let error = json.get("error").unwrap_or(&json);
        let message = [&error["message"], error, &error["detail"]].into_iter().find_map(Value::as_str);
        let mut message = message.map_or_else(|| String::from_utf8_lossy(body).trim().into(), str::to_owned);
        let mut labels = format!("{} {}", error["type"], error["code"]);
        // OpenRouter's own message only says that a provider failed. The provider's error is in the metadata.
        let metadata = &error["metadata"];
        if let Some(raw) = metadata.get("raw").filter(|raw| !raw.is_null()) {
            let cause = Self::parse(raw.as_str().map_or_else(|| raw.to_string(), str::to_owned).as_bytes());
            let provider = metadata["provider_name"].as_str().unwrap_or("the provider");
            message = format!("{message}; {provider} said: {}", cause.message);
            labels += &cause.words;
        }
        if let Some(reasons) = metadata.get("reasons").filter(|reasons| reasons.is_array()) {
            message = format!("{message}; flagged for {reasons}");
        }
        Self { words: format!("{message} {labels}").to_lowercase(), message, code: error["code"].as_u64() }
    }

    fn mentions(&self, phrase: &str) -> bool {
        self.words.contains(phrase)
    }

    /// What the status would have been, had the 200 not gone out first. DeepSeek's `code` and `type` say
    /// `invalid_request_error` of nearly anything, so an error that is not clearly final is worth a retry.
    fn implied_status(&self) -> u16 {
        const PHRASES: [(&str, u16); 4] =
            [("authentication", 401), ("insufficient balance", 402), ("rate limit", 429), ("rate_limit", 429)];
        let numeric = self.code.and_then(|code| u16::try_from(code).ok()).filter(|code| (400..600).contains(code));
        numeric.or_else(|| Some(PHRASES.iter().find(|(phrase, _)| self.mentions(phrase))?.1)).unwrap_or(503)
    }
}

/// `Retry-After` is a number of seconds or a date.
pub(super) fn parse_retry_after(value: &str, now: Timestamp) -> Option<Duration> {
    if let Ok(seconds) = value.trim().parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let at = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
    Some(at.duration_since(now).try_into().unwrap_or_default())
}
