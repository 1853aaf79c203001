//! Where requests go, with which key, and by what route.

use std::fmt;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use px_proto::{Context, Error, ErrorKind, Result};
use reqwest::header::{CONTENT_TYPE, LOCATION, RETRY_AFTER};
use reqwest::{Certificate, Client, NoProxy, Proxy, RequestBuilder, Response, Url, redirect};
use sha2::{Digest, Sha256};
use tokio::time::timeout;

use super::Failure;
use super::failure::{parse_retry_after, root_cause};
use crate::env::Env;

pub const DEFAULT_URL: &str = "https://api.deepseek.com";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ERROR_BYTES: usize = 64 << 10;
const MAX_ROUTES: usize = 16;
/// A shorter key is a placeholder such as `none`, and blanking it would garble ordinary words.
const SHORTEST_SECRET: usize = 8;

/// A server and the key that goes to it, and to nowhere else.
#[derive(Clone)]
pub struct Endpoint {
    base: Url,
    key: String,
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
        Ok(Self { base, key: key.into(), proxied: route.proxy.is_some(), client: route.pooled_client()? })
    }

    pub fn url(&self) -> &str {
        self.base.as_str().trim_end_matches('/')
    }

    /// Identifies the URL and key together, and is safe to store.
    pub fn fingerprint(&self) -> String {
        let digest = Sha256::digest(format!("{}\n{}", self.url(), self.key));
        digest.iter().take(16).map(|byte| format!("{byte:02x}")).collect()
    }

    pub(super) async fn get(&self, path: &str) -> Result<Response, Failure> {
        self.send(self.client.get(self.join(path))).await
    }

    pub(super) async fn post(&self, path: &str, body: Bytes) -> Result<Response, Failure> {
        self.send(self.client.post(self.join(path)).header(CONTENT_TYPE, "application/json").body(body)).await
    }

    /// Servers and proxies quote the key in their errors.
    pub(super) fn redact(&self, text: &str) -> String {
        if self.key.len() < SHORTEST_SECRET { text.into() } else { text.replace(&self.key, "[key]") }
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        let request = if self.key.is_empty() { request } else { request.bearer_auth(&self.key) };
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
        Err(Failure { retry_after, ..Failure::answered(Some(status.as_u16()), &body) })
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

/// All that a connection pool depends on. Endpoints with equal routes share one.
#[derive(PartialEq)]
struct Route {
    /// The variable that names it, and its value.
    proxy: Option<(&'static str, String)>,
    no_proxy: String,
    tls: bool,
    ca_file: Option<String>,
}

impl Route {
    fn new(base: &Url, env: &Env) -> Self {
        let first = |names: &[&'static str]| names.iter().find_map(|&name| Some((name, env.get(name)?.trim().into())));
        let https = base.scheme() == "https";
        let own = if https { ["https_proxy", "HTTPS_PROXY"] } else { ["http_proxy", "HTTP_PROXY"] };
        let no_proxy: String = first(&["no_proxy", "NO_PROXY"]).map(|(_, list)| list).unwrap_or_default();
        // reqwest matches the rest of the list, but knows no ports, and its `*` leaves out IP addresses.
        let address = format!("{}:{}", base.host_str().unwrap_or(""), base.port_or_known_default().unwrap_or(0));
        let exempt = no_proxy.split(',').map(str::trim).any(|entry| entry == "*" || entry == address);
        let proxy = first(&own).or_else(|| first(&["all_proxy", "ALL_PROXY"])).filter(|_| !exempt);
        let tls = https || proxy.as_ref().is_some_and(|(_, url)| url.starts_with("https:"));
        Self { proxy, no_proxy, tls, ca_file: env.get("SSL_CERT_FILE").filter(|_| tls).map(Into::into) }
    }

    fn pooled_client(self) -> Result<Client> {
        static POOL: Mutex<Vec<(Route, Client)>> = Mutex::new(Vec::new());
        let mut pool = POOL.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, client)) = pool.iter().find(|(route, _)| *route == self) {
            return Ok(client.clone());
        }
        let client = self.client()?;
        if pool.len() == MAX_ROUTES {
            pool.remove(0);
        }
        pool.push((self, client.clone()));
        Ok(client)
    }

    fn client(&self) -> Result<Client> {
        install_tls_provider();
        let mut builder = Client::builder()
            .user_agent(concat!("px/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(CONNECT_TIMEOUT)
            .tcp_nodelay(true)
            .no_proxy();
        if let Some((name, url)) = &self.proxy {
            builder = builder.proxy(parse_proxy(name, url)?.no_proxy(NoProxy::from_string(&self.no_proxy)));
        }
        if !self.tls {
            // Plain HTTP must work where there is no certificate store to load.
            builder = builder.tls_certs_only([]);
        } else if let Some(path) = &self.ca_file {
            builder = builder.tls_certs_merge(read_certificates(path)?);
        }
        builder.build().map_err(|error| {
            Error::new(ErrorKind::Config, "cannot set up TLS")
                .detail(root_cause(&error))
                .hint("install your system's CA certificates, or set SSL_CERT_FILE")
        })
    }
}

pub(super) fn install_tls_provider() {
    // It fails only when a provider is installed already.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but is small and quick to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// The error leaves the value out, as it may hold a password.
fn parse_proxy(name: &str, url: &str) -> Result<Proxy> {
    const SCHEMES: [&str; 6] = ["http", "https", "socks4", "socks4a", "socks5", "socks5h"];
    let url = if url.contains("://") { Url::parse(url) } else { Url::parse(&format!("http://{url}")) };
    // reqwest would go round a proxy whose scheme it does not know.
    url.ok().filter(|url| SCHEMES.contains(&url.scheme())).and_then(|url| Proxy::all(url).ok()).ok_or_else(|| {
        Error::new(ErrorKind::Config, format!("{name} is not the address of a proxy"))
            .hint("write it as http://HOST:PORT or socks5://HOST:PORT, or unset it")
    })
}

fn read_certificates(path: &str) -> Result<Vec<Certificate>> {
    let message = format!("cannot read the certificates in {path}");
    std::fs::read(path)
        .context(ErrorKind::Config, &message)
        .and_then(|pem| Certificate::from_pem_bundle(&pem).context(ErrorKind::Config, &message))
        .map_err(|error| error.hint("point SSL_CERT_FILE at a PEM file, or unset it"))
}
