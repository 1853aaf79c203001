//! Bridges the Agent Client Protocol on stdin and stdout to the daemon's chats.
//!
//! This file routes messages. [`bridge`] opens sessions, [`thread`] answers the prompts of one,
//! [`prompt`] translates what comes from the editor, and [`view`] what goes to it.

mod bridge;
mod editor;
mod options;
mod prompt;
mod thread;
mod view;

use std::future::ready;
use std::io;
use std::sync::Arc;

use agent_client_protocol::v1::{Responder, schema as acp};
use agent_client_protocol::{
    Agent, ConnectTo, ErrorCode, JsonRpcResponse, Lines, on_receive_notification, on_receive_request,
};
use futures_util::{SinkExt, TryStreamExt};
use px_proto::{Context, Error, ErrorKind, MAX_MESSAGE_BYTES, Result};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::codec::{FramedRead, FramedWrite, LinesCodec};

use self::bridge::Bridge;
use self::editor::Connection;

/// Well above what the daemon takes, so that too large a prompt gets an answer and not a hang-up.
const MAX_LINE_BYTES: usize = 4 * MAX_MESSAGE_BYTES;

/// Serves until the editor goes away, and then stops what it started.
pub async fn serve() -> Result<()> {
    let bridge = Arc::new(Bridge::default());
    let agent = Agent
        .v1()
        .on_receive_request(
            async |request: acp::ClientRequest, responder, connection| {
                route(&bridge, request, responder, connection);
                Ok(())
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async |cancel: acp::CancelNotification, _| {
                bridge.cancel(&cancel.session_id);
                Ok(())
            },
            on_receive_notification!(),
        )
        // Stdout may outlive stdin, so requests that are under way still get their answers.
        .on_close(async |_| {
            bridge.leave().await;
            Ok(())
        });
    let served = tokio::select! {
        biased;
        told = told_to_exit() => told.context(ErrorKind::Other, "cannot listen for signals"),
        served = agent.connect_to(stdio()) => served.context(ErrorKind::Other, "the connection to the editor broke"),
    };
    bridge.leave().await;
    served
}

/// Never waits: the next message may be the cancel or the permission that this request needs.
fn route(bridge: &Arc<Bridge>, request: acp::ClientRequest, responder: Responder, connection: Connection) {
    use acp::ClientRequest::*;
    let owned = bridge.clone();
    match request {
        InitializeRequest(_) => respond(responder, Ok(bridge::introduction())),
        // The daemon looks for the key at each prompt, so there is nothing to do here.
        AuthenticateRequest(_) => respond(responder, Ok(acp::AuthenticateResponse::new())),
        NewSessionRequest(request) => bridge.spawn(async move {
            match owned.start(request, connection).await {
                Ok((response, announce_commands)) => {
                    respond(responder, Ok(response));
                    // An editor drops updates for a session that it has not yet heard of.
                    announce_commands();
                }
                Err(error) => respond::<acp::NewSessionResponse>(responder, Err(error)),
            }
        }),
        LoadSessionRequest(request) => {
            bridge.spawn(async move { respond(responder, owned.load(request, connection).await) });
        }
        ListSessionsRequest(request) => bridge.spawn(async move { respond(responder, owned.list(request).await) }),
        CloseSessionRequest(request) => bridge.spawn(async move { respond(responder, owned.close(request).await) }),
        SetSessionModeRequest(request) => {
            bridge.spawn(async move { respond(responder, owned.set_mode(request).await) });
        }
        SetSessionConfigOptionRequest(request) => {
            bridge.spawn(async move { respond(responder, owned.set_option(request).await) });
        }
        PromptRequest(request) => prompt(bridge, request, responder),
        _ => drop(responder.respond_with_error(agent_client_protocol::Error::method_not_found())),
    }
}

fn prompt(bridge: &Bridge, request: acp::PromptRequest, responder: Responder) {
    let thread = match bridge.thread(&request.session_id) {
        Ok(thread) => thread,
        Err(error) => return respond::<acp::PromptResponse>(responder, Err(error)),
    };
    // Taken before the next message is read, so that a cancel right behind the prompt finds it.
    let cancel = thread.next_cancel();
    bridge.spawn(async move {
        let withdrawn = responder.cancellation();
        let mut answer = std::pin::pin!(thread.prompt(request.prompt, &cancel));
        let answer = tokio::select! {
            answer = &mut answer => answer,
            () = withdrawn.cancelled() => {
                cancel.cancel();
                answer.await
            }
        };
        respond(responder, answer.map(acp::PromptResponse::new));
    });
}

fn respond<T: JsonRpcResponse>(responder: Responder, answer: Result<T>) {
    // This fails only when the editor has gone, which `serve` sees for itself.
    let _ = responder.cast().respond_with_result(answer.map_err(protocol_error));
}

/// Editors show the message alone, so it carries the detail and the hint.
fn protocol_error(error: Error) -> agent_client_protocol::Error {
    let code = match error.kind {
        ErrorKind::Key => ErrorCode::AUTH_REQUIRED,
        ErrorKind::Usage => ErrorCode::INVALID_PARAMS,
        ErrorKind::NotFound => ErrorCode::RESOURCE_NOT_FOUND,
        _ => ErrorCode::INTERNAL_ERROR,
    };
    agent_client_protocol::Error::new(code, error.to_string())
}

fn stdio() -> impl ConnectTo<Agent> {
    let incoming = FramedRead::new(tokio::io::stdin(), LinesCodec::new_with_max_length(MAX_LINE_BYTES));
    let incoming = incoming.map_err(io::Error::other).try_filter(|line| ready(!line.trim().is_empty()));
    let outgoing = FramedWrite::new(tokio::io::stdout(), LinesCodec::new());
    Lines::new(SinkExt::<String>::sink_map_err(outgoing, io::Error::other), incoming)
}

async fn told_to_exit() -> io::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    tokio::select! {
        _ = terminate.recv() => Ok(()),
        _ = hangup.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    }
}
