//! Where requests go, with which key, and by what route.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use px_proto::{Error, ErrorKind, Result};
use reqwest::header::{CONTENT_TYPE, HeaderMap, LOCATION, RETRY_AFTER};
use reqwest::{Client, RequestBuilder, Response, Url, redirect};
use tokio::time::timeout;

use super::Failure;
use super::failure::parse_retry_after;
use crate::http::{self, Route};
use px_base::env::{Env, KEY_VARIABLE};
use px_base::hash::sha256;
use px_base::secrets::Secrets;

pub const DEFAULT_URL: &str = "https://api.deepseek.com";

const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ERROR_BYTES: usize = 64 << 10;
const MAX_ROUTES: usize = 16;

/// A server and the key that goes to it, and to nowhere else.
#[derive(Clone)]
pub struct Endpoint {
    base: Url,
    key: String,
    headers: HeaderMap,
    secrets: Secrets,
    proxied: bool,
    client: Client,
}

impl Endpoint {
    /// `env` is the client's, and gives the proxies and `SSL_CERT_FILE`. The daemon's own is never read.
    pub fn new(base_url: &str, key: &str, env: &Env) -> Result<Self> {
        let base = parse_base(base_url)?;
        let key = key.trim();
        if !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::new(ErrorKind::Key, "the API key has a space or a character that no key has")
                .hint("copy it again into DEEPSEEK_API_KEY or `pxctl login`"));
        }
        let route = Route::new(&base, env);
        let mut secrets = env.secrets().clone();
        secrets.add(KEY_VARIABLE, key);
        Ok(Self {
            base,
            key: key.into(),
            headers: HeaderMap::new(),
            secrets,
            proxied: route.is_proxied(),
            client: pooled_client(route)?,
        })
    }

    /// Sends these with every request. An `Authorization` among them takes the place of the key's.
    pub fn with_headers(mut self, headers: &BTreeMap<String, String>) -> Result<Self> {
        self.headers = http::headers(headers).map_err(|name| {
            Error::new(ErrorKind::Config, format!("the header `{name}` in config.toml is not valid"))
                .hint("a header's name has no spaces or colon, and its value is one line")
        })?;
        Ok(self)
    }

    pub fn url(&self) -> &str {
        self.base.as_str().trim_end_matches('/')
    }

    /// Identifies the URL and key together, and is safe to store.
    pub fn fingerprint(&self) -> String {
        format!("{:.32}", sha256(format!("{}\n{}", self.url(), self.key)))
    }

    pub(super) async fn get(&self, path: &str) -> Result<Response, Failure> {
        self.send(self.client.get(self.join(path))).await
    }

    pub(super) async fn post(&self, path: &str, body: Bytes) -> Result<Response, Failure> {
        self.send(self.client.post(self.join(path)).header(CONTENT_TYPE, "application/json").body(body)).await
    }

    pub(super) fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// Servers and proxies quote the key in their errors.
    pub(super) fn redact(&self, failure: Failure) -> Failure {
        failure.redacted(&self.secrets)
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        let request = if self.key.is_empty() { request } else { request.bearer_auth(&self.key) };
        let request = request.headers(self.headers.clone());
        let response = request.send().await.map_err(|error| Failure::network(self.url(), self.proxied, &error))?;
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        if status.is_redirection() {
            return Err(Failure::redirected(header(LOCATION).unwrap_or("another address")));
        }
        let retry_after = header(RETRY_AFTER).and_then(|value| parse_retry_after(value, jiff::Timestamp::now()));
        let body = timeout(ERROR_BODY_TIMEOUT, read_body(response, MAX_ERROR_BYTES)).await;
        let body = body.ok().and_then(Result::ok).unwrap_or_default();
        Err(Failure::refused(status.as_u16(), retry_after, &body))
    }

    fn join(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{path}", self.base.path().trim_end_matches('/')));
        url
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint").field("url", &self.url()).finish_non_exhaustive()
    }
}

/// Stops reading once it has `limit` bytes.
pub(super) async fn read_body(mut response: Response, limit: usize) -> reqwest::Result<Vec<u8>> {
    let mut body = Vec::new();
    while body.len() < limit
        && let Some(bytes) = response.chunk().await?
    {
        body.extend_from_slice(&bytes);
    }
    Ok(body)
}

fn parse_base(text: &str) -> Result<Url> {
    let invalid = |why: String| {
        Error::new(ErrorKind::Config, "the endpoint's URL is not usable")
            .detail(why)
            .hint(format!("set DEEPSEEK_BASE_URL to an address such as {DEFAULT_URL}"))
    };
    let mut url =
        Url::parse(text.trim()).map_err(|error| invalid(format!("it is not an http or https URL: {error}")))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(invalid("it does not start with http:// or https://".into()));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(invalid("it holds a user name or password, which would end up in logs".into()));
    }
    let path = url.path().trim_end_matches('/').trim_end_matches("/chat/completions").to_owned();
    url.set_path(&path);
    Ok(url)
}

/// Endpoints with equal routes share their connections.
fn pooled_client(route: Route) -> Result<Client> {
    static POOL: Mutex<Vec<(Route, Client)>> = Mutex::new(Vec::new());
    let mut pool = POOL.lock();
    if let Some((_, client)) = pool.iter().find(|(known, _)| *known == route) {
        return Ok(client.clone());
    }
    let client = route.client(|builder| builder.redirect(redirect::Policy::none()))?;
    if pool.len() == MAX_ROUTES {
        pool.remove(0);
    }
    pool.push((route, client.clone()));
    Ok(client)
}
