//! The session's baseline, which may come only after the model has started.

use px_proto::{Error, ErrorKind, Kind, Result};

use super::work::Work;
use crate::config::settings::Settings;
use crate::services::Services;
use crate::store::{Writer, attachment};
use px_judge::{Baseline, Recipe};
use px_workspace::Workdir;

/// The tests' results before any edit. They are taken once, unless the environment has lost its secrets.
pub async fn baseline(
    services: &Services,
    journal: &Writer,
    workdir: &Workdir,
    settings: &Settings,
    recipe: &Recipe,
) -> Result<Baseline> {
    let record = journal.record();
    let earlier = match services.store.attachment(record.id(), attachment::BASELINE)? {
        Some(baseline) if !record.baseline_stale() => return Ok(baseline),
        earlier => earlier,
    };
    journal.phase("baseline", recipe)?;
    // A chat, a fork or a goal may have been edited long before anyone asks for its baseline, and tests may have come first.
    let edited = record.cursor().turns > 0
        || record.role().goal().is_some()
        || record.kind() == Kind::Chat
        || record.options().test_writer.is_some();
    let gate = services.gate(settings, workdir, record.options());
    let baseline = gate.baseline(recipe, record.files().start_tree().filter(|_| edited)).await?;
    keep(services, journal, baseline.succeeding(earlier))
}

impl Work {
    pub fn recipe(&self) -> Result<Recipe> {
        let recipe = self.services.store.attachment(&self.journal.id, attachment::RECIPE)?;
        recipe.ok_or_else(|| Error::new(ErrorKind::Storage, "the run has lost its verify command"))
    }

    /// The baseline, which this waits for or takes if need be.
    pub async fn baseline(&self, recipe: &Recipe) -> Result<Baseline> {
        baseline(&self.services, &self.journal, &self.workdir, &self.settings, recipe).await
    }

    /// Gives a run that has no baseline yet the one from the cache, if it has arrived there.
    pub(super) async fn adopt_cached_baseline(&self) -> Result<Option<Baseline>> {
        let record = self.journal.record();
        let Some(start) = record.files().start_tree().filter(|_| record.kind() == Kind::Run) else { return Ok(None) };
        let cached = Baseline::cached(&self.workdir, &self.recipe()?, start).await?;
        cached.map(|baseline| keep(&self.services, &self.journal, baseline)).transpose()
    }
}

fn keep(services: &Services, journal: &Writer, baseline: Baseline) -> Result<Baseline> {
    services.store.attach(&journal.id, attachment::BASELINE, &baseline)?;
    baseline.notes.iter().try_for_each(|note| journal.notice(note, None))?;
    journal.commit(|record| {
        record.set_start_tree(baseline.tree.clone());
        record.set_baseline_stale(false);
    })?;
    Ok(baseline)
}
