//! JSON-RPC on the Unix socket, one message a line. The only module that knows jsonrpsee.

mod connection;
mod errors;
mod lines;
mod methods;

use std::sync::Arc;
use std::time::Duration;

use px_proto::{Error, ErrorKind};
use tokio::io::AsyncWriteExt;
use tokio::net::{UnixListener, UnixStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::session::Hub;
use px_workspace::exec;

const MAX_CONNECTIONS: usize = 256;
/// How long clients get to hear that their watches have ended.
const FAREWELL: Duration = Duration::from_millis(500);

/// Serves until `closing`, which is set off once the sessions have stopped.
pub async fn serve(hub: Arc<Hub>, listener: UnixListener, closing: CancellationToken) {
    let (methods, connections) = (methods::all(), TaskTracker::new());
    // While it shuts down, new clients are left in the backlog, to be served by the next daemon or refused.
    while let Some(accepted) = hub.shutdown.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((stream, _)) => match admission(&stream, connections.len()) {
                Ok(()) => {
                    drop(connections.spawn(connection::serve(hub.clone(), methods.clone(), stream, closing.clone())))
                }
                Err(refusal) => drop(tokio::spawn(refuse(stream, refusal))),
            },
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
    closing.cancelled().await;
    connections.close();
    let _ = tokio::time::timeout(FAREWELL, connections.wait()).await;
}

fn admission(stream: &UnixStream, open: usize) -> Result<(), Error> {
    let peer = stream.peer_cred().ok().filter(|peer| peer.uid() == nix::unistd::geteuid().as_raw());
    let Some(peer) = peer else { return Err(Error::usage("this pxd belongs to another user")) };
    if peer.pid().is_some_and(exec::is_sandboxed_peer) {
        return Err(Error::usage("a command that px runs may not use px's socket"));
    }
    if open >= MAX_CONNECTIONS {
        let message = format!("pxd has its limit of {MAX_CONNECTIONS} connections");
        return Err(
            Error::new(ErrorKind::Busy, message).hint("close one; a connection can carry many calls and watches")
        );
    }
    Ok(())
}

async fn refuse(mut stream: UnixStream, refusal: Error) {
    let said = async {
        stream.write_all(format!("{}\n", errors::unaddressed(errors::error_object(refusal))).as_bytes()).await?;
        stream.shutdown().await?;
        // Closing with its request unread would reset the connection before it read the refusal.
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
    };
    let _ = tokio::time::timeout(FAREWELL, said).await;
}
