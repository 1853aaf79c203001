//! One request for a chat completion, with its deadlines.

use std::time::Duration;

use bytes::Bytes;
use tokio::time::{Instant, timeout, timeout_at};

use super::stream::{Attempt, Delta, Stream};
use super::{Endpoint, Failure};

/// How long a reply that repeats itself may run on. Hanging up forfeits the usage, which comes last.
const LOOP_GRACE: Duration = Duration::from_millis(500);
/// How long to wait after `[DONE]` for the end of the body, without which the connection is not reused.
const DRAIN: Duration = Duration::from_millis(100);
/// A deadline beyond this is as good as none, and could overflow the clock.
const FOREVER: Duration = Duration::from_secs(365 * 24 * 3600);

/// Makes one attempt at a chat completion. Drop the future to cancel it.
pub async fn complete(
    endpoint: &Endpoint,
    body: Bytes,
    deadlines: Deadlines,
    mut on_delta: impl FnMut(Delta<'_>) + Send,
) -> Attempt {
    let secrets = endpoint.secrets();
    let mut text = String::new();
    let mut thought = String::new();
    let mut masking = |delta: Delta<'_>| match delta {
        Delta::Text(piece) => on_delta(Delta::Text(&secrets.mask_piece(&mut text, piece))),
        Delta::Thought(piece) => on_delta(Delta::Thought(&secrets.mask_piece(&mut thought, piece))),
    };
    let mut stream = Stream::default();
    let received = receive(endpoint, body, deadlines, &mut stream, &mut masking).await;
    on_delta(Delta::Thought(&thought));
    on_delta(Delta::Text(&text));
    let mut attempt = stream.into_attempt(received);
    attempt.reply = attempt.reply.map(|reply| reply.masked(secrets)).map_err(|failure| endpoint.redact(failure));
    attempt
}

/// Limits on silence. Only output counts as a sign of life: keep-alive comments do not.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Deadlines {
    pub first_token: Duration,
    pub progress: Duration,
}

async fn receive(
    endpoint: &Endpoint,
    body: Bytes,
    deadlines: Deadlines,
    stream: &mut Stream,
    on_delta: &mut (dyn FnMut(Delta<'_>) + Send),
) -> Result<(), Failure> {
    let from_now = |wait: Duration| Instant::now() + wait.min(FOREVER);
    let mut deadline = from_now(deadlines.first_token);
    let sent = timeout_at(deadline, endpoint.post("chat/completions", body)).await;
    let mut response = sent.map_err(|_| Failure::silent(deadlines.first_token))??;
    while !stream.is_done() {
        // `timeout_at` never fires while bytes are ready, as in a flood of keep-alives.
        let (late, before, was_looping) = (Instant::now() >= deadline, stream.progress(), stream.is_looping());
        match timeout_at(deadline, response.chunk()).await {
            Ok(Ok(Some(bytes))) => stream.push(&bytes, on_delta)?,
            Ok(Ok(None)) => return stream.close(on_delta),
            Ok(Err(error)) => return stream.close(on_delta).map_err(|failure| failure.because(&error)),
            Err(_) => return Err(overdue(stream, deadlines)),
        }
        match (was_looping, stream.is_looping()) {
            (false, true) => deadline = from_now(LOOP_GRACE),
            (_, false) if stream.progress() > before => deadline = from_now(deadlines.progress),
            _ if late && !stream.is_done() => return Err(overdue(stream, deadlines)),
            _ => {}
        }
    }
    let _ = timeout(DRAIN, async { while let Ok(Some(_)) = response.chunk().await {} }).await;
    Ok(())
}

fn overdue(stream: &Stream, deadlines: Deadlines) -> Failure {
    if stream.progress() == 0 { Failure::silent(deadlines.first_token) } else { Failure::stalled(deadlines.progress) }
}
