//! Runs the user's `notify` hook, with the job as JSON on its standard input.

use std::time::Duration;

use px_proto::{Context, ErrorKind, Result};

use super::handle::Handle;
use super::registry::Hub;
use super::view::view;
use crate::config::settings::Settings;
use crate::state::{Record, Wait};
use px_base::env::Env;
use px_workspace::exec;

const HOOK_TIMEOUT: Duration = Duration::from_secs(60);

/// Runs the hook each time that the session starts to wait for a person. It never returns.
pub async fn when_needed(hub: &Hub, session: &Handle) {
    let needs_someone =
        |record: &Record| record.wait().and_then(Wait::describe).is_some_and(|waiting| waiting.cause.needs_a_person());
    loop {
        session.journal.until(|record| !needs_someone(record)).await;
        session.journal.until(needs_someone).await;
        now(hub, session, session.environment());
    }
}

pub fn now(hub: &Hub, session: &Handle, env: Env) {
    if let Err(error) = start_hook(hub, session, env) {
        tracing::warn!(%error, "the notify hook was not run");
    }
}

fn start_hook(hub: &Hub, session: &Handle, env: Env) -> Result<()> {
    let Some(script) = Settings::load(&hub.services.home)?.notify else { return Ok(()) };
    let job = hub.session(&session.journal.read(|record| record.account().clone()))?;
    // A job speaks for its children, until one of them has come to stand for it.
    if job.id() != session.id() && hub.worker(job.id())?.id() != session.id() {
        return Ok(());
    }
    let mut json = serde_json::to_vec(&view(hub, &job)?).context(ErrorKind::Other, "the job is not JSON")?;
    json.push(b'\n');
    let registry = hub.services.home.processes();
    hub.tasks.spawn(async move {
        let hook = exec::Hook { script: &script, stdin: json, env: &env, timeout: HOOK_TIMEOUT, registry: &registry };
        if let Err(error) = hook.run_at_home().await {
            tracing::warn!(%error, "the notify hook failed");
        }
    });
    Ok(())
}
