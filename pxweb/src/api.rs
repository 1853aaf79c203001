//! What the page may ask: some of pxd's methods, and two of this program's own.

use futures_util::{Stream, stream};
use px_client::Client;
use px_proto::method::*;
use px_proto::{Context, Error, ErrorKind, Event, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Returns the result as JSON. Methods that the page has no use for, such as `daemon.login`, are out of its reach.
pub async fn call(client: &Client, method: &str, params: &[u8]) -> Result<String> {
    macro_rules! forward {
        ($($method:ty),*) => {$(
            if method == <$method>::NAME {
                return encode(client.call::<$method>(decode(params)?).await?);
            }
        )*};
    }
    forward!(SessionList, SessionGet, SessionStart, SessionSend, SessionAnswer, SessionCancel, SessionRebase);
    forward!(WorktreeDiff, WorktreeMessage, WorktreeApply, WorktreeApplyMany, WorktreeDiscard);
    forward!(PrefixReport, LedgerSummary);

    match method {
        "web.cwd" => encode(std::env::current_dir().unwrap_or_default().to_string_lossy()),
        "web.start_daemon" => encode(Client::open().await.map(drop)?),
        _ => Err(Error::new(ErrorKind::NotFound, format!("the page has no method `{method}`"))),
    }
}

/// A session's events, a line each. The lines end with the watch, and the page then asks for what follows.
pub fn watch(client: &Client, params: &[u8]) -> Result<impl Stream<Item = String> + use<>> {
    Ok(stream::unfold(client.watch(decode(params)?), async |mut watch| {
        let logged = watch.next().await.ok().filter(|logged| !matches!(logged.event, Event::End { .. }))?;
        Some((encode(logged).ok()? + "\n", watch))
    }))
}

fn decode<T: DeserializeOwned>(params: &[u8]) -> Result<T> {
    serde_json::from_slice(params).context(ErrorKind::Usage, "the parameters are wrong")
}

fn encode(result: impl Serialize) -> Result<String> {
    serde_json::to_string(&result).context(ErrorKind::Other, "the result cannot be written as JSON")
}
