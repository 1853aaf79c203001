//! One client: reads its lines, runs its calls side by side, and writes to it as fast as it reads.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use jsonrpsee::core::server::{ConnectionId, Extensions, MethodCallback, Methods};
use jsonrpsee::types::error::{ErrorCode, OVERSIZED_REQUEST_CODE, OVERSIZED_RESPONSE_CODE};
use jsonrpsee::types::{ErrorObjectOwned, Id, Notification, Params, Request};
use parking_lot::Mutex;
use px_proto::method::{DaemonHello, Method};
use px_proto::{Error, ErrorKind, MAX_MESSAGE_BYTES};
use serde_json::value::RawValue;
use tokio::io::{AsyncWriteExt, BufWriter, Interest};
use tokio::net::UnixStream;
use tokio::net::unix::OwnedWriteHalf;
use tokio::sync::{Semaphore, mpsc};
use tokio_util::codec::FramedRead;
use tokio_util::sync::CancellationToken;

use super::errors::{coded, error_object, refusal, unaddressed};
use super::lines::{Line, Lines};
use crate::model::credentials::Client;
use crate::requests::caller::{Caller, Connection};
use crate::session::Hub;

const MAX_CALLS: usize = 64;
/// Lines that wait for a slow reader. Past that its watches wait, and lose nothing: the log keeps the events.
const BACKLOG: usize = 64;

/// A client that has only closed its own side is still answered, as `echo … | socat` needs.
pub async fn serve(hub: Arc<Hub>, methods: Methods, stream: UnixStream, closing: CancellationToken) {
    let (reader, writer) = stream.into_split();
    let (lines, outbox) = mpsc::channel(BACKLOG);
    let hang_up = CancellationToken::new();
    let connection = Arc::new(Connection {
        opened_at: px_base::clock::millis(),
        client: Mutex::new(Client::new([].into())),
        watches: Mutex::default(),
        eval: Mutex::default(),
        check_activity: Default::default(),
        lines,
        closing: closing.clone(),
        hang_up: hang_up.clone(),
    });
    let calls = Arc::new(Semaphore::new(MAX_CALLS));
    let reading = async move {
        let mut frames = FramedRead::new(reader, Lines::default());
        while let Some(Some(Ok(line))) = closing.run_until_cancelled(frames.next()).await {
            let client = connection.client.lock().clone();
            let caller =
                Caller { hub: hub.clone(), client, connection: connection.clone(), answered: CancellationToken::new() };
            receive(caller, methods.clone(), calls.clone(), line).await;
        }
    };
    let mut writing = std::pin::pin!(hang_up.run_until_cancelled(write(writer, outbox)));
    tokio::select! {
        () = reading => drop(writing.await),
        _ = &mut writing => {}
    }
}

/// Ends when nothing is left that could send a line, or when the client has gone.
async fn write(writer: OwnedWriteHalf, mut outbox: mpsc::Receiver<String>) -> std::io::Result<()> {
    let mut writer = BufWriter::new(writer);
    loop {
        match tokio::time::timeout(Duration::from_secs(1), outbox.recv()).await {
            Ok(Some(line)) => {
                writer.write_all(line.as_bytes()).await?;
                writer.write_all(b"\n").await?;
                if outbox.is_empty() {
                    writer.flush().await?;
                }
            }
            Ok(None) => return Ok(()),
            Err(_) if writer.get_ref().ready(Interest::WRITABLE).await?.is_write_closed() => return Ok(()),
            Err(_) => {}
        }
    }
}

async fn receive(caller: Caller, methods: Methods, calls: Arc<Semaphore>, line: Line) {
    let lines = caller.connection.lines.clone();
    let message = match parse(&line) {
        Ok(Some(message)) => message,
        Ok(None) => return,
        Err(error) => return drop(lines.send(unaddressed(error)).await),
    };
    let request = serde_json::from_str::<Request<'_>>(message.get()).ok();
    let is_hello = request.as_ref().is_some_and(|request| request.method == DaemonHello::NAME);
    let id = request.map_or(Id::Null, |request| request.id.into_owned());
    let Ok(permit) = calls.try_acquire_owned() else {
        let error =
            Error::new(ErrorKind::Busy, format!("this connection has its limit of {MAX_CALLS} calls in flight"));
        return drop(lines.send(refusal(id, error_object(error.hint("wait for some answers")))).await);
    };
    let answering = async move {
        let _answered = caller.answered.clone().drop_guard();
        if let Some(answer) = answer(&caller, &methods, &message).await {
            let _ = lines.send(answer).await;
        }
        drop(permit);
    };
    // What follows a hello counts on the environment that it offers.
    if is_hello {
        answering.await;
    } else {
        tokio::spawn(answering);
    }
}

/// None for a blank line.
fn parse(line: &Line) -> Result<Option<Box<RawValue>>, ErrorObjectOwned> {
    match line {
        Line::Whole(bytes) if bytes.trim_ascii().is_empty() => Ok(None),
        Line::Whole(bytes) => serde_json::from_slice(bytes.trim_ascii()).map(Some).map_err(|error| {
            let error = Error::usage("the line is not JSON").detail(error).hint("send one JSON-RPC message a line");
            coded(ErrorCode::ParseError.code(), error)
        }),
        Line::TooLong => {
            let error = Error::usage(format!("the line is longer than {MAX_MESSAGE_BYTES} bytes"));
            Err(coded(OVERSIZED_REQUEST_CODE, error.hint("put long text in a file for the model to read")))
        }
    }
}

/// None for notifications. The calls of a batch run in order.
async fn answer(caller: &Caller, methods: &Methods, message: &RawValue) -> Option<String> {
    let Some(batch) = serde_json::from_str::<Vec<&RawValue>>(message.get()).ok().filter(|batch| !batch.is_empty())
    else {
        return answer_one(caller, methods, message).await;
    };
    if batch.len() > MAX_CALLS {
        let error = Error::usage(format!("a batch holds up to {MAX_CALLS} calls")).hint("split it");
        return Some(unaddressed(coded(ErrorCode::InvalidRequest.code(), error)));
    }
    let mut answers = Vec::new();
    for message in batch {
        answers.extend(answer_one(caller, methods, message).await);
    }
    (!answers.is_empty()).then(|| format!("[{}]", answers.join(",")))
}

async fn answer_one(caller: &Caller, methods: &Methods, message: &RawValue) -> Option<String> {
    if let Ok(request) = serde_json::from_str::<Request<'_>>(message.get()) {
        return Some(call(caller, methods, request.id.into_owned(), &request.method, request.params.as_deref()).await);
    }
    let fields = serde_json::from_str::<HashMap<String, &RawValue>>(message.get()).unwrap_or_default();
    match (fields.get("id"), serde_json::from_str::<Notification<'_, Option<&RawValue>>>(message.get())) {
        (None, Ok(notification)) => {
            call(caller, methods, Id::Null, &notification.method, notification.params).await;
            None
        }
        (id, _) => {
            let error = Error::usage("this is not a JSON-RPC 2.0 request").hint(
                r#"send {"jsonrpc":"2.0","id":1,"method":"…","params":{…}}, with a string or a whole number as the id"#,
            );
            let id = id.and_then(|id| serde_json::from_str(id.get()).ok()).map_or(Id::Null, Id::into_owned);
            Some(refusal(id, coded(ErrorCode::InvalidRequest.code(), error)))
        }
    }
}

async fn call(caller: &Caller, methods: &Methods, id: Id<'static>, method: &str, params: Option<&RawValue>) -> String {
    let Some(MethodCallback::Async(callback)) = methods.method(method) else {
        let error = Error::new(ErrorKind::NotFound, format!("there is no method `{method}`"));
        return refusal(id, coded(ErrorCode::MethodNotFound.code(), error.hint("`rpc.discover` lists them")));
    };
    let mut extensions = Extensions::new();
    // An earlier call of the same batch may have been a hello.
    extensions.insert(Caller { client: caller.connection.client.lock().clone(), ..caller.clone() });
    let params = Params::new(params.map(RawValue::get)).into_owned();
    let answering = callback(id.clone(), params, ConnectionId(0), MAX_MESSAGE_BYTES, extensions);
    match AssertUnwindSafe(answering).catch_unwind().await {
        Ok(response) if response.as_error_code() == Some(OVERSIZED_RESPONSE_CODE) => {
            let error = Error::usage(format!("the answer to {method} is longer than {MAX_MESSAGE_BYTES} bytes"));
            refusal(id, coded(OVERSIZED_RESPONSE_CODE, error.hint("ask for less at a time")))
        }
        Ok(response) => response.into_json().get().into(),
        Err(_) => {
            let error = Error::new(ErrorKind::Other, "px hit a bug").hint("`pxctl daemon logs` has the details");
            refusal(id, coded(ErrorCode::InternalError.code(), error))
        }
    }
}
