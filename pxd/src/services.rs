//! What all sessions share.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use px_proto::SessionId;

use crate::config::home::Home;
use crate::config::settings::Settings;
use crate::model::meter::Meter;
use crate::state::Options;
use crate::store::Store;
use px_judge::{Gate, Policy};
use px_workspace::Workdir;
use px_workspace::slots::Slots;

pub struct Services {
    pub home: Home,
    pub store: Store,
    pub meter: Arc<Meter>,
    /// For each checkout, the in-place session that is writing it.
    pub writers: Mutex<HashMap<PathBuf, SessionId>>,
    verify_slots: Slots,
}

impl Services {
    pub fn new(home: Home, store: Store) -> Self {
        let meter = Arc::new(Meter::new(store.clone()));
        Self { home, store, meter, writers: Mutex::default(), verify_slots: Slots::default() }
    }

    /// The way to run the tests in `workdir`, for a session with these options.
    pub fn gate<'a>(&'a self, settings: &Settings, workdir: &'a Workdir, options: &Options) -> Gate<'a> {
        self.verify_slots.set_limit(settings.max_verify());
        let policy =
            Policy { allow_test_changes: options.allow_test_changes, require_proof: options.require_proof, mutants: 0 };
        Gate::new(&self.verify_slots, workdir, !options.detached, policy)
    }
}
