//! `--plan-first`: a planner reads the job's worktree, and its plan goes to the job with the task.

use px_proto::Event;
use tokio_util::sync::CancellationToken;

use super::children;
use super::handle::Owner;
use super::registry::Hub;
use crate::model::credentials::Credentials;
use crate::state::{Ending, Outcome, Stop};

pub async fn plan_first(
    hub: &Hub,
    job: &Owner,
    credentials: &Credentials,
    cancel: &CancellationToken,
) -> Result<(), Stop> {
    let record = job.journal.record();
    let (Some(planner), Some(worktree)) = (record.role().planner(), record.files().worktree()) else { return Ok(()) };
    let planner = hub.session(planner)?;
    job.journal.phase("plan", format!("session {}", planner.id()))?;
    planner.lock().await.writer.commit(|planner| planner.borrow_worktree(worktree.clone()))?;
    children::run(hub, job, &planner, credentials, cancel).await?;
    job.writer.set_wait(None)?;

    let ending = planner.journal.read(|planner| planner.ending().cloned());
    Ok(job.writer.commit(|record| {
        record.dismiss_planner();
        ending.map(|Ending { outcome, summary, .. }| match outcome {
            Outcome::Unjudged => {
                record.tell_model(format!("A planner has read the code and suggests:\n{summary}"));
                Event::Text { text: format!("{summary}\n") }
            }
            // Without a plan the run can still try. If money or the service was the trouble, it will soon stop too.
            _ => Event::Notice { text: format!("going on without a plan: {summary}"), hint: None },
        })
    })?)
}
