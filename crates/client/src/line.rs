//! JSON-RPC over one socket, a message a line.

use std::collections::HashMap;
use std::io::ErrorKind::{ConnectionRefused, ConnectionReset, NotFound, WouldBlock};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::StreamExt;
use px_proto::method::Method;
use px_proto::{Context, EVENT_METHOD, Error, ErrorKind, Logged, MAX_MESSAGE_BYTES, Result};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::net::unix::OwnedWriteHalf;
use tokio::sync::{mpsc, oneshot};
use tokio_util::codec::{FramedRead, LinesCodec};

/// The longest line that is read. Escaping can make a result several times its own size.
const MAX_LINE_BYTES: usize = 4 * MAX_MESSAGE_BYTES;

#[derive(Clone)]
pub struct Connection {
    requests: mpsc::Sender<Request>,
    next_id: Arc<AtomicU64>,
    /// The process that made the socket, which is systemd under socket activation.
    pub peer: Option<i32>,
}

#[derive(Debug, Clone)]
pub enum Failure {
    /// The connection closed before the answer came.
    Lost,
    Refused(Error),
}

struct Request {
    id: u64,
    line: String,
    reply: Reply,
}

type Reply = oneshot::Sender<Result<Box<RawValue>, Failure>>;

#[derive(Deserialize)]
struct Message {
    id: Option<u64>,
    result: Option<Box<RawValue>>,
    error: Option<RpcError>,
    method: Option<String>,
    params: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct RpcError {
    message: String,
    #[serde(default)]
    data: Value,
}

impl Connection {
    /// None when nothing listens. While `events` is full the socket is not read.
    pub async fn dial(socket: &Path, events: Option<mpsc::Sender<Logged>>) -> Result<Option<Self>> {
        let stream = match UnixStream::connect(socket).await {
            Err(cause) if matches!(cause.kind(), NotFound | ConnectionRefused | ConnectionReset | WouldBlock) => {
                return Ok(None);
            }
            stream => stream
                .context(ErrorKind::Other, format!("cannot connect to {}", socket.display()))
                .map_err(|error| error.hint("px's folder must be a folder of your own; PX_HOME chooses another"))?,
        };
        // The first message carries the key and the whole environment.
        let peer = stream.peer_cred().context(ErrorKind::Other, "cannot tell who is behind px's socket")?;
        if peer.uid() != nix::unistd::geteuid().as_raw() {
            return Err(Error::new(ErrorKind::Config, format!("{} is served by another user", socket.display()))
                .detail(format!("its user id is {}, so pxctl sent it nothing", peer.uid()))
                .hint("set PX_HOME to a folder of your own"));
        }
        let (requests, queue) = mpsc::channel(16);
        tokio::spawn(serve(stream, queue, events));
        Ok(Some(Self { requests, next_id: Arc::new(AtomicU64::new(1)), peer: peer.pid() }))
    }

    pub async fn call<M: Method>(&self, params: M::Params) -> Result<M::Output, Failure> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let line = encode::<M>(id, params).map_err(Failure::Refused)?;
        let (reply, answer) = oneshot::channel();
        self.requests.send(Request { id, line, reply }).await.map_err(|_| Failure::Lost)?;
        let result = answer.await.map_err(|_| Failure::Lost)??;
        let output = serde_json::from_str(result.get());
        output.context(ErrorKind::Other, format!("cannot read pxd's answer to {}", M::NAME)).map_err(Failure::Refused)
    }

    pub fn is_closed(&self) -> bool {
        self.requests.is_closed()
    }

    pub async fn closed(&self) {
        self.requests.closed().await;
    }
}

fn encode<M: Method>(id: u64, params: M::Params) -> Result<String> {
    let params = serde_json::to_value(params).context(ErrorKind::Usage, "cannot send that to pxd")?;
    let line = json!({ "jsonrpc": "2.0", "id": id, "method": M::NAME, "params": params }).to_string();
    if line.len() >= MAX_MESSAGE_BYTES {
        let limit = MAX_MESSAGE_BYTES >> 20;
        return Err(Error::usage(format!("the message is over {limit} MB")).hint("send less text, or fewer images"));
    }
    Ok(line + "\n")
}

/// Owns the socket until either side is done with it. Dropping a [`Reply`] tells its caller so.
async fn serve(stream: UnixStream, mut requests: mpsc::Receiver<Request>, events: Option<mpsc::Sender<Logged>>) {
    let (reader, writer) = stream.into_split();
    let mut lines = FramedRead::new(reader, LinesCodec::new_with_max_length(MAX_LINE_BYTES));
    let (outbox, queue) = mpsc::channel(16);
    let _writer = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(write_lines(writer, queue)));
    let mut pending = HashMap::new();
    loop {
        let next_request = async { Some((outbox.reserve().await.ok()?, requests.recv().await?)) };
        tokio::select! {
            // A request is noted before a refusal that the daemon sent on accepting is read.
            biased;
            request = next_request => {
                let Some((permit, request)) = request else { return };
                pending.insert(request.id, request.reply);
                permit.send(request.line);
            }
            line = lines.next() => {
                let Some(Ok(line)) = line else { return };
                if let Some(event) = route(&line, &mut pending)
                    && let Some(events) = &events
                    && events.send(event).await.is_err()
                {
                    return;
                }
            }
        }
    }
}

/// Runs beside the reading, so that a long request and a long answer cannot block each other.
async fn write_lines(mut writer: OwnedWriteHalf, mut lines: mpsc::Receiver<String>) {
    while let Some(line) = lines.recv().await {
        // The reader learns of a closed socket too, after any last words that explain it.
        let _ = writer.write_all(line.as_bytes()).await;
    }
}

/// Hands an answer to its caller, or returns an event.
fn route(line: &str, pending: &mut HashMap<u64, Reply>) -> Option<Logged> {
    let message: Message = serde_json::from_str(line).ok()?;
    if let Some(method) = message.method {
        if method != EVENT_METHOD {
            return None;
        }
        return serde_json::from_str(message.params?.get()).ok();
    }
    let answer = match message.error {
        Some(error) => Err(Failure::Refused(error.into())),
        None => Ok(message.result.unwrap_or_default()),
    };
    // An error without an id is about the whole connection.
    for (_, reply) in pending.extract_if(|id, _| message.id.is_none_or(|answered| answered == *id)) {
        let _ = reply.send(answer.clone());
    }
    None
}

impl From<RpcError> for Error {
    fn from(error: RpcError) -> Self {
        let cause = error.data.as_str().map(str::to_owned);
        serde_json::from_value(error.data)
            .unwrap_or_else(|_| Self { detail: cause, ..Self::new(ErrorKind::Other, error.message) })
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(error) => error,
            Failure::Lost => Self::new(ErrorKind::Other, "pxd went away before it answered")
                .hint("`pxctl daemon logs` may say why; `pxctl ls` starts it again and shows where things stand"),
        }
    }
}
