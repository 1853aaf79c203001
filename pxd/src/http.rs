//! The way to an HTTP server that a client's environment gives: its proxy and its certificates.

use std::collections::BTreeMap;
use std::time::Duration;

use px_proto::{Context, Error, ErrorKind, Result};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Client, ClientBuilder, NoProxy, Proxy, Url};

use px_base::env::Env;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// All that a connection pool depends on.
#[derive(PartialEq)]
pub struct Route {
    /// The variable that names it, and its value.
    proxy: Option<(&'static str, String)>,
    no_proxy: String,
    tls: bool,
    ca_file: Option<String>,
}

impl Route {
    pub fn new(base: &Url, env: &Env) -> Self {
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

    pub fn is_proxied(&self) -> bool {
        self.proxy.is_some()
    }

    /// `adjust` adds what is particular to one kind of server, such as its policy on redirects.
    pub fn client(&self, adjust: impl FnOnce(ClientBuilder) -> ClientBuilder) -> Result<Client> {
        install_tls_provider();
        let mut builder = adjust(Client::builder())
            .user_agent(concat!("px/", env!("CARGO_PKG_VERSION")))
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

/// Headers from the user's settings, kept out of debug output. The error is the name of one that is not valid.
pub fn headers(settings: &BTreeMap<String, String>) -> Result<HeaderMap, &str> {
    let parse = |name: &str, value: &str| {
        let mut value = HeaderValue::from_str(value.trim()).ok()?;
        value.set_sensitive(true);
        Some((name.trim().parse::<HeaderName>().ok()?, value))
    };
    settings.iter().map(|(name, value)| parse(name, value).ok_or(name.as_str())).collect()
}

pub fn install_tls_provider() {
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

/// The outer layers of a network error only say that a request failed.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source());
    let causes: Vec<_> = causes.map(ToString::to_string).filter(|cause| !cause.starts_with("client error")).collect();
    if causes.is_empty() { error.to_string() } else { causes.join(": ") }
}
