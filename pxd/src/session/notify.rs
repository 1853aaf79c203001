//! Runs the user's `notify` hook, with the job as JSON on its standard input.

use std::time::Duration;

use px_proto::{Context, ErrorKind, Result};

use super::{Hub, Live, view};
use crate::base::env::Env;
use crate::config::settings::Settings;
use crate::exec;
use crate::store::Record;

const HOOK_TIMEOUT: Duration = Duration::from_secs(60);

/// Runs the hook each time that the session starts to wait for a person. It never returns.
pub async fn when_needed(hub: &Hub, live: &Live) {
    let needs_someone = |record: &Record| {
        record.waiting.as_ref().is_some_and(|waiting| matches!(waiting.cause.as_str(), "answer" | "key" | "cache"))
    };
    loop {
        live.journal.until(|record| !needs_someone(record)).await;
        live.journal.until(needs_someone).await;
        now(hub, live, live.environment(hub));
    }
}

pub fn now(hub: &Hub, live: &Live, env: Env) {
    if let Err(error) = start_hook(hub, live, env) {
        tracing::warn!(%error, "the notify hook was not run");
    }
}

fn start_hook(hub: &Hub, live: &Live, env: Env) -> Result<()> {
    let Some(script) = Settings::load(&hub.services.home)?.notify else { return Ok(()) };
    let job = hub.session(&live.journal.read(|record| record.account().clone()))?;
    // A job speaks for its children, until one of them has come to stand for it.
    if job.journal.id != live.journal.id && hub.worker(&job.journal.id)?.journal.id != live.journal.id {
        return Ok(());
    }
    let mut json = serde_json::to_vec(&view(hub, &job)?).context(ErrorKind::Other, "the job is not JSON")?;
    json.push(b'\n');
    hub.tasks.spawn(async move {
        if let Err(error) = exec::hook(&script, json, &env, HOOK_TIMEOUT).await {
            tracing::warn!(%error, "the notify hook failed");
        }
    });
    Ok(())
}
