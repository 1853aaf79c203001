//! Takes a run's baseline: before the model starts, or beside it if the tests are known to run.

use futures_util::future::join;
use px_proto::{Kind, Result};
use tokio_util::sync::CancellationToken;

use super::registry::Hub;
use super::scratch::ScratchWorktree;
use crate::agent::Work;
use crate::store::attachment;
use px_base::env::Env;
use px_judge::{Baseline, Reservation};
use px_workspace::Workdir;

/// Awaits `model`, which does the run's work. It is not started if the tests turn out not to run at all.
pub async fn with_baseline<T>(hub: &Hub, work: &Work, env: &Env, model: impl Future<Output = T>) -> Result<T> {
    if work.journal.read(|record| record.kind() != Kind::Run) {
        return Ok(model.await);
    }
    if !can_come_later(work).await? {
        work.baseline(&work.recipe()?).await?;
        return Ok(model.await);
    }
    let stop = work.cancel.child_token();
    let model = async {
        let _when_done = stop.drop_guard_ref();
        model.await
    };
    let elsewhere = async {
        if let Some(error) = take_elsewhere(hub, work, env, &stop).await.err().filter(|_| !stop.is_cancelled()) {
            tracing::warn!(%error, "the baseline could not be taken beside the model");
        }
    };
    let ((), done) = join(elsewhere, model).await;
    Ok(done)
}

/// A rebase is judged at once, and tests that were written first bring a baseline of their own.
async fn can_come_later(work: &Work) -> Result<bool> {
    let record = work.journal.record();
    let is_plain = record.rebased().is_none() && record.options().test_writer.is_none();
    let Some(start) = record.files().start_tree().filter(|_| is_plain) else { return Ok(false) };
    let stored: Option<Baseline> = work.services.store.attachment(record.id(), attachment::BASELINE)?;
    Ok(stored.is_none() && px_judge::is_known_to_run(&work.workdir, &work.recipe()?, start).await?)
}

/// Runs the starting tree's tests in a scratch worktree, and caches the result for the run to find. If that fails,
/// the run takes its baseline in its own worktree when the model finishes.
async fn take_elsewhere(hub: &Hub, work: &Work, env: &Env, stop: &CancellationToken) -> Result<()> {
    let (record, recipe) = (work.journal.record(), work.recipe()?);
    let Some((plan, start)) = record.files().plan().zip(record.files().start_tree()) else { return Ok(()) };
    let own = Workdir { cancel: stop.clone(), ..work.workdir.clone() };
    let Some(reservation) = Reservation::make(&own, &recipe, start).await? else { return Ok(()) };
    let mut scratch = ScratchWorktree::new(hub, &work.settings, env, own.workspace.repo(), &plan.start).await?;
    scratch.workdir.cancel = stop.clone();
    let taken = async {
        scratch.prepare(env, &recipe).await?;
        hub.services.gate(&work.settings, &scratch.workdir, record.options()).fulfil(reservation).await
    };
    let taken = taken.await;
    scratch.remove().await;
    taken
}
