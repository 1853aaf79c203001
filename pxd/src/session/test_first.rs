//! `--test-first`: a session of its own writes failing tests, and the work starts from them.

use px_proto::Result;
use tokio_util::sync::CancellationToken;

use super::children;
use super::create::key;
use super::handle::{Locked, Owner};
use super::registry::Hub;
use crate::agent::Work;
use crate::model::credentials::Credentials;
use crate::state::{Ending, Record, Stop, StopReason};
use crate::store::attachment;
use px_judge::Baseline;

/// Runs the job's test writer, unless that has ended. `launch` starts the task of one that was interrupted.
pub async fn write_tests(
    hub: &Hub,
    job: &Owner,
    credentials: &Credentials,
    cancel: &CancellationToken,
    launch: impl Fn(&Locked),
) -> Result<(), Stop> {
    let record = job.journal.record();
    let Some(writer) = record.options().test_writer.as_ref().filter(|_| record.role().parent().is_none()) else {
        return Ok(());
    };
    let writer = hub.session(writer)?;
    if writer.at_rest() {
        let reason = writer.journal.read(|writer| writer.ending().and_then(Ending::stop_reason));
        if record.cursor().steps > 0 || !reason.is_some_and(was_interrupted) {
            return Ok(());
        }
        let writer = writer.lock().await;
        writer.writer.commit(|writer| {
            writer.extend_limits(Some(record.limits().budget), None);
            writer.wake(key(credentials), record.options().detached)
        })?;
        launch(&writer);
    }
    job.journal.phase("tests", format!("session {}", writer.id()))?;
    children::run(hub, job, &writer, credentials, cancel).await?;
    Ok(missing_tests(hub, &record)?.map_or(Ok(()), |note| job.journal.notice(note, None))?)
}

/// Whether a writer was stopped by something other than its own failure to write a test.
fn was_interrupted(reason: StopReason) -> bool {
    use StopReason::*;
    matches!(reason, Cancelled | After | Budget | Provider | Account | Cache | Storage)
}

/// Puts the writer's tests in a worktree that has had no turn yet, and makes them its baseline.
pub async fn adopt_tests(hub: &Hub, work: &Work) -> Result<()> {
    let record = work.journal.record();
    let store = &hub.services.store;
    let Some(writer) = record.options().test_writer.as_ref().filter(|_| record.cursor().steps == 0) else {
        return Ok(());
    };
    let Some(tests): Option<Baseline> = store.attachment(writer, attachment::FAILING_TESTS)? else { return Ok(()) };
    let adopted: Option<Baseline> = store.attachment(record.id(), attachment::BASELINE)?;
    if adopted.is_some_and(|baseline| baseline.tree == tests.tree) {
        return Ok(());
    }
    let source = hub.session(writer)?.workspace(&work.workdir.env).await?;
    let tree = tests.tree.clone();
    let restored = work.workdir.git(move |workspace| {
        workspace.import(&source, std::slice::from_ref(&tree))?;
        workspace.restore(&tree, None)
    });
    restored.await?;
    store.attach(record.id(), attachment::BASELINE, &tests)?;
    let files = tests.frozen.join(", ");
    work.journal.notice(format!("starting from failing tests in {files}"), None)?;
    let note = format!("The tests for this task are written, in {files}. Make them pass without changing them.");
    work.journal.commit(|record| record.tell_model(note))
}

/// What to tell the user if the job asked for tests first and got none.
pub fn missing_tests(hub: &Hub, record: &Record) -> Result<Option<String>> {
    let store = &hub.services.store;
    let Some(writer) = &record.options().test_writer else { return Ok(None) };
    if store.attachment::<Baseline>(writer, attachment::FAILING_TESTS)?.is_some() {
        return Ok(None);
    }
    let why = store.record(writer)?.ending().map(|ending| ending.summary.clone());
    Ok(why.map(|why| format!("no failing test could be written first, so the run went on without: {why}")))
}
