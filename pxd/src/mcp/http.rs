//! The streamable HTTP transport, by the route that the client's environment gives.

use std::collections::BTreeMap;

use reqwest::{Client, Url, redirect};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;

use crate::http::{self, Route};
use px_base::env::Env;

pub fn transport(
    url: &str,
    headers: &BTreeMap<String, String>,
    env: &Env,
) -> Result<StreamableHttpClientTransport<Client>, String> {
    let url = Url::parse(url)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or("its `url` is not an http or https URL")?;
    let headers = http::headers(headers).map_err(|name| format!("its header {name} is not valid"))?;
    let headers = headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect();
    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(headers);
    Ok(StreamableHttpClientTransport::with_client(client(&url, env)?, config))
}

fn client(url: &Url, env: &Env) -> Result<Client, String> {
    // The headers hold credentials, so they must not follow a redirect to another host.
    let origin = url.origin();
    let same_origin = redirect::Policy::custom(move |hop| {
        if hop.url().origin() == origin && hop.previous().len() < 5 { hop.follow() } else { hop.stop() }
    });
    // A call cannot be repeated, so none goes on an idle connection that the server may be about to close.
    let client = Route::new(url, env).client(|builder| builder.redirect(same_origin).pool_max_idle_per_host(0));
    client.map_err(|error| error.message)
}
