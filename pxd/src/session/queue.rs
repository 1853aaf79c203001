//! Which jobs `apply --all` takes.

use px_proto::{Finding, Proof, Verdict};

use crate::state::{Ending, Record};

/// Whether a job has passed and waits to be applied. `worker` is the session that stands for it.
pub fn waits(job: &Record, worker: &Record) -> bool {
    let is_unapplied = worker.files().worktree().is_some_and(|worktree| !worktree.applied);
    let is_at_rest = job.at_rest() && worker.at_rest();
    let has_passed = last_judged(worker).and_then(Ending::verdict) == Some(Verdict::Passed);
    is_unapplied && is_at_rest && has_passed && job.parent().is_none() && worker.pull_request().is_none()
}

/// Whether the queue would try the job as it is. One whose rebase was cut short waits for a repair.
pub fn applies_with_all(job: &Record, worker: &Record) -> bool {
    waits(job, worker) && objection(worker).is_none() && worker.rebased().is_none()
}

/// A second opinion's objection, for which the queue leaves a job that was not named.
pub fn objection(worker: &Record) -> Option<&Finding> {
    proof(worker)?.objection()
}

pub fn is_proven(worker: &Record) -> bool {
    proof(worker).is_some_and(Proof::is_proven)
}

/// How the job ended or, if its rebase was cut short, how it had ended before that.
pub fn last_judged(worker: &Record) -> Option<&Ending> {
    worker.rebased().map_or(worker.ending(), |rebased| rebased.before.as_ref())
}

fn proof(worker: &Record) -> Option<&Proof> {
    last_judged(worker)?.proof()
}
