//! Runs what a proof needs: the new tests on the old code.

use std::time::Duration;

use px_proto::{Proof, Result, Rule, Unproven};
use px_verdict::{Decision, Evidence, Prover};

use super::Stage;
use super::examine::Examiner;
use crate::execute::Selection;
use crate::{Recipe, flaky};

/// A new test may hang on the old code, so that run gets a minute and this many times what the new tree took.
const PATIENCE: u32 = 5;

impl Examiner<'_, '_> {
    /// `suite_time` is what the tests took on the new tree.
    pub(super) async fn prove(
        &mut self,
        evidence: &Evidence<'_>,
        decision: &Decision,
        suite_time: Duration,
    ) -> Result<Proof> {
        let prover = Prover { evidence, decision, claims: &self.survey.claims };
        let mut proof = match prover.needs_old_code() {
            true => self.try_old_code(&prover, suite_time).await?,
            false => prover.prove(None),
        };
        // With a moved submodule the base cannot run again, and a failure that was seen once is no proof.
        if self.survey.moves_submodule && proof.is_proven() && prover.rests_on_the_baseline() {
            proof.withdraw(Unproven::Inconclusive);
        }
        if decision.reason == Rule::Clean && proof.is_proven() {
            self.try_mutants(&prover, &mut proof, suite_time).await?;
        }
        Ok(proof)
    }

    /// Tries the new tests alone, and the whole suite only if that settles nothing.
    async fn try_old_code(&mut self, prover: &Prover<'_>, suite_time: Duration) -> Result<Proof> {
        (self.case.progress)(Stage::OldCode);
        let timeout = self.case.recipe.timeout.min(Duration::from_secs(60) + suite_time * PATIENCE);
        let recipe = Recipe { timeout, ..self.case.recipe.clone() };
        let tree = self.mixed(&self.survey.claims.old_code).await?;

        let selection = self.standalone(prover.selection(), prover.evidence.current).await?;
        let tried = flaky::run_twice(self.runner, &recipe, &tree, &selection).await?;
        let proof = prover.prove(Some(&tried.run));
        if proof.is_proven() || selection == Selection::All || !prover.needs_the_rest(&tried.run) {
            return Ok(proof);
        }
        let all = flaky::run_twice(self.runner, &recipe, &tree, &Selection::All).await?;
        Ok(prover.prove(Some(&all.run)))
    }
}
