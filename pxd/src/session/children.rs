//! Runs the sessions that work for a job. A child's task waits until its job hands it the credentials.

use std::sync::Arc;

use futures_util::future::{join_all, select_all};
use px_proto::Result;
use tokio_util::sync::CancellationToken;

use super::handle::{Handle, Owner};
use super::registry::Hub;
use crate::model::credentials::Credentials;
use crate::state::Stop;

/// Runs one child until it comes to rest.
pub async fn run(
    hub: &Hub,
    job: &Owner,
    child: &Arc<Handle>,
    credentials: &Credentials,
    cancel: &CancellationToken,
) -> Result<(), Stop> {
    child.set_credentials(credentials.clone());
    let work = async {
        child.rested().await;
        Ok(())
    };
    supervise(hub, job, std::slice::from_ref(child), cancel, work).await
}

/// Does `work`, and then stops the children that are still going, unless the next daemon is to take them up.
pub async fn supervise<T>(
    hub: &Hub,
    job: &Owner,
    children: &[Arc<Handle>],
    cancel: &CancellationToken,
    work: impl Future<Output = Result<T>>,
) -> Result<T, Stop> {
    let ended = tokio::select! {
        biased;
        () = cancel.cancelled() => Err(Stop::cancelled()),
        ended = work => ended.map_err(Stop::from),
        Err(error) = share_waits(job, children) => Err(error.into()),
    };
    if !hub.shutdown.is_cancelled() {
        stop(children, &Stop::cancelled()).await;
    }
    if hub.shutdown.is_cancelled() { Err(Stop::cancelled()) } else { ended }
}

pub async fn stop(children: &[Arc<Handle>], stop: &Stop) {
    join_all(children.iter().filter(|child| !child.at_rest()).map(|child| child.interrupt(stop.clone()))).await;
}

/// While none of its children is running, the job says what they wait for. This returns only to fail.
pub async fn share_waits(job: &Owner, children: &[Arc<Handle>]) -> Result<()> {
    let mut changes: Vec<_> = children.iter().map(|child| child.journal.subscribe()).collect();
    loop {
        let started = children.iter().filter(|child| child.credentials.borrow().is_some() && !child.at_rest());
        let waits = started.map(|child| child.journal.read(|record| record.wait().cloned()));
        if let Some(wait) = waits.map(|wait| wait.filter(|wait| wait.describe().is_some())).min_by_key(Option::is_some)
        {
            job.writer.set_wait(wait)?;
        }
        // The children outlive this call, so no channel can close.
        let _ = select_all(changes.iter_mut().map(|child| Box::pin(child.changed()))).await;
    }
}
