//! `session.watch` sends a session's log to a client. It reads from the store, so a session never waits for a watcher.

use px_proto::{EVENT_METHOD, Error, ErrorKind, Event, IdParams, Logged, Nothing, Result, Session, WatchParams};
use tokio_util::sync::CancellationToken;

use super::caller::Caller;
use super::get::get;
use crate::session::{self, Handle};
use px_base::clock;

const MAX_WATCHES: usize = 64;

/// A second watch of a session on one connection replaces the first.
pub async fn watch(caller: Caller, params: WatchParams) -> Result<Session> {
    let session = get(caller.clone(), IdParams { id: params.id.clone() }).await?;
    let (watched, unwatched) = (caller.hub.session(&session.id)?, CancellationToken::new());
    {
        let mut watches = caller.connection.watches.lock();
        watches.retain(|_, unwatched| !unwatched.is_cancelled());
        if watches.len() >= MAX_WATCHES && !watches.contains_key(&session.id) {
            let message = format!("this connection has its limit of {MAX_WATCHES} watches");
            return Err(Error::new(ErrorKind::Busy, message).hint("end one with `session.unwatch`"));
        }
        if let Some(replaced) = watches.insert(session.id.clone(), unwatched.clone()) {
            replaced.cancel();
        }
    }
    tokio::spawn(async move {
        let _ended = unwatched.clone().drop_guard();
        caller.answered.cancelled().await;
        tokio::select! {
            biased;
            () = unwatched.cancelled() => {}
            () = caller.connection.lines.closed() => {}
            followed = follow(&caller, &watched, &params) => {
                if let Err(error) = followed {
                    // The client would wait for ever for an `end`. Cut off, it can watch again from where it was.
                    tracing::warn!(%error, "a watch broke off");
                    caller.connection.hang_up.cancel();
                }
            }
        }
    });
    Ok(session)
}

pub async fn unwatch(caller: Caller, params: IdParams) -> Result<Nothing> {
    let id = caller.hub.services.store.resolve(&params.id)?;
    if let Some(watch) = caller.connection.watches.lock().remove(&id) {
        watch.cancel();
    }
    Ok(Nothing {})
}

async fn follow(caller: &Caller, watched: &Handle, params: &WatchParams) -> Result<()> {
    let (hub, closing, id) = (&caller.hub, &caller.connection.closing, &watched.journal.id);
    let send = async |json: &str| {
        let line = format!(r#"{{"jsonrpc":"2.0","method":"{EVENT_METHOD}","params":{json}}}"#);
        caller.connection.lines.send(line).await.map_err(|_| Error::new(ErrorKind::Other, "the client has gone"))
    };
    let mut changes = watched.journal.subscribe();
    let mut seq = params.after_seq.min(watched.journal.position().1);
    loop {
        changes.mark_unchanged();
        let (at_rest, last_seq) = watched.journal.position();
        if seq < last_seq {
            let events = hub.services.store.events(id, seq)?;
            seq = events.last().map_or(last_seq, |(seq, _)| *seq);
            for (_, json) in events {
                send(&json).await?;
            }
        } else if (at_rest && !params.keep_open) || closing.is_cancelled() {
            // A best-of job that has ended may be going on in the attempt that stands for it.
            if watched.journal.read(|record| record.role().winner().is_some()) {
                closing.run_until_cancelled(hub.worker(id)?.rested()).await;
            }
            let (record, last_seq) = watched.journal.snapshot();
            if last_seq == seq {
                let event = Event::End { session: Box::new(session::describe(hub, &record, seq)?) };
                let end = serde_json::json!(Logged { id: id.clone(), seq, at: clock::millis(), event });
                return send(&end.to_string()).await;
            }
        } else {
            closing.run_until_cancelled(changes.changed()).await;
        }
    }
}
