//! What the page may ask: some of pxd's methods, and this program's own, which are named `web.*`.

use futures_util::{Stream, stream};
use px_client::Client;
use px_proto::method::*;
use px_proto::{Context, Error, ErrorKind, Event, Paths, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::discards::Discards;
use crate::drafts::Drafts;
use crate::queue::Queue;
use crate::{figures, markdown};

pub struct Api {
    client: Client,
    drafts: Drafts,
    queue: Queue,
    discards: Discards,
}

#[derive(Deserialize)]
struct TextParams {
    text: String,
}

impl Api {
    pub fn new(client: Client, paths: &Paths, discards: Discards) -> Self {
        Self { client, drafts: Drafts::new(paths), queue: Queue::default(), discards }
    }

    /// Returns the result as JSON. Methods that the page has no use for, such as `daemon.login`, are out of its reach.
    pub async fn call(&self, method: &str, params: &[u8]) -> Result<String> {
        let client = &self.client;
        macro_rules! forward {
            ($($method:ty),*) => {$(
                if method == <$method>::NAME {
                    return encode(client.call::<$method>(decode(params)?).await?);
                }
            )*};
        }
        forward!(SessionList, SessionGet, SessionStart, SessionSend, SessionAnswer, SessionCancel, SessionRebase);
        forward!(WorktreeDiff, WorktreeMessage, WorktreeApply);

        match method {
            "web.folders" => encode(folders()),
            "web.start_daemon" => encode(Client::open().await.map(drop)?),
            "web.markdown" => encode(markdown::pieces(&decode::<TextParams>(params)?.text)),
            "web.spending" => encode(figures::spending(client).await?),
            "web.cache_use" => encode(figures::cache_use(client, decode(params)?).await?),
            "web.drafts" => encode(self.drafts.all()),
            "web.save_draft" => encode(self.drafts.save(decode(params)?)?),
            "web.pending" => encode(json!({ "queue": self.queue.progress(), "discards": self.discards.stages() })),
            "web.apply_all" => encode(self.queue.start(client, decode(params)?)?),
            "web.dismiss_queue" => {
                self.queue.dismiss();
                encode(())
            }
            "web.discard" => encode(self.discards.begin(client, decode(params)?).await?),
            "web.undo_discard" => encode(self.discards.undo(decode(params)?)?),
            _ => Err(Error::new(ErrorKind::NotFound, format!("the page has no method `{method}`"))),
        }
    }

    /// A session's events, a line each. The lines end with the watch, and the page then asks for what follows.
    pub fn watch(&self, params: &[u8]) -> Result<impl Stream<Item = String> + use<>> {
        Ok(stream::unfold(self.client.watch(decode(params)?), async |mut watch| {
            let logged = watch.next().await.ok().filter(|logged| !matches!(logged.event, Event::End { .. }))?;
            Some((encode(logged).ok()? + "\n", watch))
        }))
    }
}

/// Where `pxctl web` was run, and what `~` stands for.
fn folders() -> serde_json::Value {
    let cwd = std::env::current_dir().unwrap_or_default();
    let home = std::env::home_dir().unwrap_or_default();
    json!({ "cwd": cwd.to_string_lossy(), "home": home.to_string_lossy() })
}

fn decode<T: DeserializeOwned>(params: &[u8]) -> Result<T> {
    serde_json::from_slice(params).context(ErrorKind::Usage, "the parameters are wrong")
}

fn encode(result: impl Serialize) -> Result<String> {
    serde_json::to_string(&result).context(ErrorKind::Other, "the result cannot be written as JSON")
}
