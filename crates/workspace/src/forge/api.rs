//! Calls a forge's API through `gh api` or `glab api`, which hold the login.

use std::io;
use std::process::Output;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use px_base::clock;
use px_proto::{Context, Error, ErrorKind, Result, UnixMillis};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::exec;
use crate::git::Remote;
use crate::task::within;

const PATIENCE: Duration = Duration::from_secs(120);
/// GitHub asks for this much time between two writes.
const WRITE_PAUSE: Duration = Duration::from_secs(1);
/// And for this much after a limit that names no time.
const LIMIT_PAUSE_SECONDS: i64 = 60;
const PAGE_SIZE: usize = 100;
const MAX_PAGES: usize = 50;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Gh,
    Glab,
}

impl Tool {
    /// The installed tool whose forge is at `host`. No other host is ever sent a token.
    pub fn for_host(host: &str, remote: &Remote) -> Option<Self> {
        let env = remote.repo.env();
        let is_named_by = |variable| env.get(variable).is_some_and(|value| value.rsplit("://").next() == Some(host));
        let succeeds = |program, args: &[&str]| run(program, args, b"", remote).is_ok_and(|ran| ran.status.success());
        let tool = if host == "github.com" || is_named_by("GH_HOST") {
            Self::Gh
        } else if host == "gitlab.com" || is_named_by("GITLAB_HOST") {
            Self::Glab
        } else if has_gh_login(host, remote) {
            Self::Gh
        } else if succeeds("glab", &["auth", "status", "--hostname", host]) {
            Self::Glab
        } else {
            return None;
        };
        env.which(tool.name()).map(|_| tool)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Gh => "gh",
            Self::Glab => "glab",
        }
    }
}

/// A token in a variable would count for every host, but a user's name is stored only by a login.
fn has_gh_login(host: &str, remote: &Remote) -> bool {
    let user = run("gh", &["config", "get", "user", "--host", host], b"", remote);
    user.is_ok_and(|user| user.status.success() && !user.stdout.trim_ascii().is_empty())
}

/// Runs one of the user's programs in their checkout, with plain output and no questions.
pub fn run(program: &str, args: &[&str], input: &[u8], remote: &Remote) -> io::Result<Output> {
    let env = remote.repo.env().clone().retaining(|name, _| !matches!(name, "GH_FORCE_TTY" | "CLICOLOR_FORCE"));
    let env = env.with("GH_PROMPT_DISABLED", "1").with("GH_NO_UPDATE_NOTIFIER", "1").with("NO_COLOR", "1");
    within(PATIENCE, &remote.cancel, |cancel| {
        exec::trusted_until(cancel, program, args, remote.repo.root(), &env, input)
    })
}

pub struct Api {
    tool: Tool,
    host: String,
    remote: Remote,
    last_write: Mutex<Option<Instant>>,
    limited_until: Mutex<Option<UnixMillis>>,
}

struct Response {
    status: u16,
    /// The names are in lower case.
    headers: Vec<(String, String)>,
    body: String,
}

impl Api {
    pub fn new(tool: Tool, host: &str, remote: &Remote) -> Self {
        Self {
            tool,
            host: host.into(),
            remote: remote.clone(),
            last_write: Mutex::default(),
            limited_until: Mutex::default(),
        }
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.call("GET", path, None)?.json(path)
    }

    pub fn text(&self, path: &str) -> Result<String> {
        // A new gh prints a log with colours only with this option, which an old one refuses.
        const COLOURS: &str = "--allow-escape-sequences";
        let response = match self.call("GET", path, None) {
            Err(error) if error.detail.as_ref().is_some_and(|said| said.contains(COLOURS)) => {
                self.call_with(&[COLOURS], "GET", path, "")
            }
            response => response,
        };
        Ok(response?.body)
    }

    /// Every page of a list.
    pub fn pages<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let joint = if path.contains('?') { '&' } else { '?' };
        let mut pages = Vec::new();
        for number in 1..=MAX_PAGES {
            let response = self.call("GET", &format!("{path}{joint}per_page={PAGE_SIZE}&page={number}"), None)?;
            pages.push(response.json(path)?);
            if !response.header("link").is_some_and(|links| links.contains(r#"rel="next""#)) {
                return Ok(pages);
            }
        }
        Err(Error::new(ErrorKind::Other, format!("{path} has more than {} items", MAX_PAGES * PAGE_SIZE))
            .hint("px reads no more than that"))
    }

    pub fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        Ok(self.pages::<Vec<T>>(path)?.into_iter().flatten().collect())
    }

    /// A `POST` that changes nothing.
    pub fn query<T: DeserializeOwned>(&self, path: &str, body: &Value) -> Result<T> {
        self.call("POST", path, Some(body))?.json(path)
    }

    pub fn write<T: DeserializeOwned>(&self, method: &str, path: &str, body: &Value) -> Result<T> {
        let mut last_write = self.last_write.lock();
        if let Some(last) = *last_write {
            std::thread::sleep(WRITE_PAUSE.saturating_sub(last.elapsed()));
        }
        let response = self.call(method, path, Some(body));
        *last_write = Some(Instant::now());
        response?.json(path)
    }

    /// When calls may go on, if one has met a rate limit.
    pub fn limited_until(&self) -> Option<UnixMillis> {
        *self.limited_until.lock()
    }

    fn call(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Response> {
        const JSON: [&str; 4] = ["--header", "Content-Type: application/json", "--input", "-"];
        match body {
            Some(body) => self.call_with(&JSON, method, path, &body.to_string()),
            None => self.call_with(&[], method, path, ""),
        }
    }

    fn call_with(&self, options: &[&str], method: &str, path: &str, input: &str) -> Result<Response> {
        let tool = self.tool.name();
        let args = [&["api", "--hostname", &self.host, "--include", "--method", method, path], options].concat();
        let output = run(tool, &args, input.as_bytes(), &self.remote);
        let output = output.context(ErrorKind::Provider, format!("`{tool} api` did not finish"))?;
        match Response::parse(&String::from_utf8_lossy(&output.stdout)) {
            Some(response) if response.status >= 300 => Err(self.refusal(method, path, &response)),
            Some(response) if output.status.success() => Ok(response),
            _ => Err(Error::new(ErrorKind::Provider, format!("{tool} got no answer from {}", self.host))
                .detail(String::from_utf8_lossy(&output.stderr).trim())
                .hint(format!("check the network and `{tool} auth status`, and try again"))),
        }
    }

    fn refusal(&self, method: &str, path: &str, response: &Response) -> Error {
        let Self { host, .. } = self;
        let tool = self.tool.name();
        let error = if let Some(until) = response.limited_until() {
            *self.limited_until.lock() = Some(until);
            rate_limited(host, until)
        } else if response.status == 401 {
            Error::new(ErrorKind::Key, format!("{host} does not accept {tool}'s login"))
                .hint(format!("run `{tool} auth login --hostname {host}`"))
        } else {
            let kind = if matches!(response.status, 404 | 410) { ErrorKind::NotFound } else { ErrorKind::Other };
            Error::new(kind, format!("{host} answered {} to {method} {path}", response.status))
                .hint(format!("`{tool} auth status` shows whose login it is; px needs write access"))
        };
        error.detail(px_base::text::one_line(&response.body.replace('\n', " "), 400))
    }
}

pub fn rate_limited(host: &str, until: UnixMillis) -> Error {
    let minutes = (until - clock::millis()).max(1).unsigned_abs().div_ceil(60_000);
    Error::new(ErrorKind::Busy, format!("{host}'s rate limit is reached")).hint(format!("try again in {minutes} min"))
}

impl Response {
    fn parse(mut text: &str) -> Option<Self> {
        let mut next_line = || {
            let (line, rest) = text.split_once('\n')?;
            text = rest;
            Some(line.trim_end())
        };
        let status = next_line()?.strip_prefix("HTTP/")?.split(' ').nth(1)?.parse().ok()?;
        let mut headers = Vec::new();
        while let Some((name, value)) = next_line()?.split_once(':') {
            headers.push((name.to_lowercase(), value.trim().to_owned()));
        }
        Some(Self { status, headers, body: text.into() })
    }

    fn header(&self, wanted: &str) -> Option<&str> {
        self.headers.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str())
    }

    fn json<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        serde_json::from_str(&self.body).context(ErrorKind::Other, format!("the answer to {path} cannot be read"))
    }

    /// GitHub answers 403 or 429 at a limit, and says in one of three ways how long to wait.
    fn limited_until(&self) -> Option<UnixMillis> {
        const LONGEST_SECONDS: i64 = 60 * 60;
        let number = |name| self.header(name)?.parse::<i64>().ok();
        let now = clock::millis() / 1000;
        let seconds = match self.status {
            403 | 429 if number("retry-after").is_some() => number("retry-after")?,
            403 | 429 if number("x-ratelimit-remaining") == Some(0) => {
                number("x-ratelimit-reset").map_or(LIMIT_PAUSE_SECONDS, |reset| reset.saturating_sub(now))
            }
            403 if self.body.contains("rate limit") => LIMIT_PAUSE_SECONDS,
            429 => LIMIT_PAUSE_SECONDS,
            _ => return None,
        };
        Some(clock::millis() + seconds.clamp(0, LONGEST_SECONDS) * 1000)
    }
}

/// Makes text one part of a path or a query. That also keeps both tools from reading `:name` as a placeholder.
pub fn encode(text: &str) -> String {
    let encode = |byte: u8| match byte {
        b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'_' | b'.' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(encode).collect()
}
