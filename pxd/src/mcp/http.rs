//! The streamable HTTP transport, by the route that the client's environment gives.

use std::collections::BTreeMap;

use reqwest::header::{HeaderName, HeaderValue};
use reqwest::{Certificate, Client, NoProxy, Proxy, Url, redirect};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;

use crate::env::Env;

pub fn transport(
    url: &str,
    headers: &BTreeMap<String, String>,
    env: &Env,
) -> Result<StreamableHttpClientTransport<Client>, String> {
    let url = Url::parse(url)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or("its `url` is not an http or https URL")?;
    let headers = headers
        .iter()
        .map(|(name, value)| header(name, value).ok_or_else(|| format!("its header {name} is not valid")));
    let config =
        StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(headers.collect::<Result<_, _>>()?);
    Ok(StreamableHttpClientTransport::with_client(client(&url, env)?, config))
}

fn header(name: &str, value: &str) -> Option<(HeaderName, HeaderValue)> {
    let mut value = HeaderValue::from_str(value.trim()).ok()?;
    value.set_sensitive(true);
    Some((name.parse().ok()?, value))
}

fn client(url: &Url, env: &Env) -> Result<Client, String> {
    // It fails only when a provider is installed already.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but is small and quick to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // The headers hold credentials, so they must not follow a redirect to another host.
    let origin = url.origin();
    let same_origin = redirect::Policy::custom(move |hop| {
        if hop.url().origin() == origin && hop.previous().len() < 5 { hop.follow() } else { hop.stop() }
    });
    let mut builder =
        Client::builder().user_agent(concat!("px/", env!("CARGO_PKG_VERSION"))).redirect(same_origin).no_proxy();

    let variable = |name: &str| env.get(name).or_else(|| env.get(&name.to_uppercase())).map(str::trim);
    let exempt = variable("no_proxy").unwrap_or_default();
    let proxy =
        variable(&format!("{}_proxy", url.scheme())).or_else(|| variable("all_proxy")).filter(|_| exempt != "*");
    if let Some(proxy) = proxy {
        let proxy = Proxy::all(proxy).map_err(|_| "the proxy in your environment is not a valid address")?;
        builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(exempt)));
    }
    if url.scheme() == "http" && proxy.is_none() {
        // Plain HTTP must work where there is no certificate store to load.
        builder = builder.tls_certs_only([]);
    } else if let Some(path) = env.get("SSL_CERT_FILE") {
        let certificates = std::fs::read(path).ok().and_then(|pem| Certificate::from_pem_bundle(&pem).ok());
        builder =
            builder.tls_certs_merge(certificates.ok_or_else(|| format!("cannot read the certificates in {path}"))?);
    }
    builder.build().map_err(|error| format!("cannot set up TLS: {error}"))
}
