//! Has the test runs of one repository take turns, as they may share a database or a file that px cannot see.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use px_proto::Result;
use px_workspace::Workdir;
use px_workspace::slots::{Slot, Slots};

use crate::execute::cancelled;

/// Waits for the turn of the worktree's repository. The lowest rank goes first.
pub async fn take(workdir: &Workdir, rank: i64) -> Result<Slot<'static>> {
    let turn = of(workdir.checkout()).acquire(rank);
    workdir.cancel.run_until_cancelled(turn).await.ok_or_else(cancelled)
}

/// A single slot for each checkout. There are few of those, so none is ever freed.
fn of(checkout: &Path) -> &'static Slots {
    static TURNS: Mutex<BTreeMap<PathBuf, &Slots>> = Mutex::new(BTreeMap::new());
    let mut turns = TURNS.lock().unwrap_or_else(PoisonError::into_inner);
    turns.entry(checkout.to_owned()).or_insert_with(|| {
        let slots: &Slots = Box::leak(Box::default());
        slots.set_limit(1);
        slots
    })
}
