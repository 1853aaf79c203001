//! A session's events, each once and in order, across restarts of the daemon.

use std::sync::Arc;
use std::time::Duration;

use px_proto::method::SessionWatch;
use px_proto::{Error, Event, Logged, Paths, Result, WatchParams};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::launch::{Wanted, connect_with_events};
use crate::line::Failure;

const BUFFERED_EVENTS: usize = 64;
/// Connections in a row that may be lost without bringing an event.
const MAX_LOSSES: u32 = 10;
const RECONNECT_PAUSE: Duration = Duration::from_millis(20);

/// A watch has a socket to itself. A reader that falls behind just leaves events in the daemon's
/// log, so none is lost, little is buffered, and no call ever waits behind them.
pub struct Watch {
    events: mpsc::Receiver<Result<Logged>>,
    _relay: AbortOnDropHandle<()>,
}

impl Watch {
    pub(crate) fn start(paths: Arc<Paths>, wanted: Wanted, params: WatchParams) -> Self {
        let (sender, events) = mpsc::channel(BUFFERED_EVENTS);
        let relay = tokio::spawn(async move {
            if let Err(error) = relay(&paths, wanted, params, &sender).await {
                let _ = sender.send(Err(error)).await;
            }
        });
        Self { events, _relay: AbortOnDropHandle::new(relay) }
    }

    /// Safe to cancel. The last event is an `End`, whose session is not at rest if the daemon was told to stop.
    pub async fn next(&mut self) -> Result<Logged> {
        self.events.recv().await.unwrap_or_else(|| Err(Error::usage("the watch has ended")))
    }
}

async fn relay(
    paths: &Paths,
    wanted: Wanted,
    mut params: WatchParams,
    out: &mpsc::Sender<Result<Logged>>,
) -> Result<()> {
    let mut losses = 0;
    while losses < MAX_LOSSES {
        let (sender, mut events) = mpsc::channel(BUFFERED_EVENTS);
        let connection = connect_with_events(paths, wanted, Some(sender)).await?;
        // Events may come before the answer, so both are awaited together.
        let mut request = std::pin::pin!(connection.call::<SessionWatch>(params.clone()));
        let mut answered = false;
        loop {
            tokio::select! {
                biased;
                answer = &mut request, if !answered => {
                    answered = true;
                    if let Err(Failure::Refused(error)) = answer {
                        return Err(error);
                    }
                }
                logged = events.recv() => {
                    let Some(logged) = logged else { break };
                    let last = matches!(logged.event, Event::End { .. });
                    params.after_seq = logged.seq;
                    losses = 0;
                    if out.send(Ok(logged)).await.is_err() || last {
                        return Ok(());
                    }
                }
            }
        }
        losses += 1;
        tokio::time::sleep(RECONNECT_PAUSE).await;
    }
    Err(Failure::Lost.into())
}
