//! Runs what a verdict needs: the new tree, the base where its results are in doubt, and the old tests on the new code.

use std::collections::BTreeMap;

use px_proto::{Finding, Proof, Result, Rule, Unproven, Verdict};
use px_verdict::{Decision, Evidence, Run, Scope, Swap};
use px_workspace::git::TreeId;

use super::{Case, Stage};
use crate::cache::{self, CachedBaseline};
use crate::execute::{Execution, Selection};
use crate::runner::Runner;
use crate::setup_files::SetupFiles;
use crate::survey::Survey;
use crate::{Baseline, flaky, wording};

pub struct Examiner<'a, 'runner> {
    pub case: Case<'a>,
    pub survey: &'a Survey,
    pub runner: &'a mut Runner<'runner>,
    /// For each set of tests that has been tried without the others, the selection that they pass in.
    standalone: BTreeMap<Vec<String>, Selection>,
    pub notes: Vec<String>,
}

pub struct Examination {
    pub decision: Decision,
    pub proof: Proof,
    pub green: bool,
    pub output: String,
    pub notes: Vec<String>,
}

impl Examination {
    pub fn without_a_run(reason: Rule, baseline: &Baseline) -> Self {
        Self {
            decision: Decision { reason, tests: px_verdict::standing(&baseline.run) },
            proof: px_verdict::unproven(Unproven::Failed),
            green: false,
            output: String::new(),
            notes: Vec::new(),
        }
    }
}

impl<'a, 'runner> Examiner<'a, 'runner> {
    pub fn new(case: Case<'a>, survey: &'a Survey, runner: &'a mut Runner<'runner>) -> Self {
        Self { case, survey, runner, standalone: BTreeMap::new(), notes: Vec::new() }
    }

    pub async fn examine(mut self) -> Result<Examination> {
        let Case { workdir, baseline, recipe, policy, .. } = self.case;
        let survey = self.survey;
        self.notes.extend(wording::submodule_edits(&survey.changes.submodule_edits));

        let mut current = self.runner.run(&survey.tree, &Selection::All).await?;
        self.notes.extend(wording::resupplied(&self.runner.resupplied));
        if let Some(error) = current.setup_failure {
            let output = wording::failure(error);
            return Ok(Examination { output, notes: self.notes, ..Examination::without_a_run(Rule::Setup, baseline) });
        }
        let install_failure = SetupFiles::load(&workdir.folder()).install_failure;
        let first_decision = self.decide(&baseline.run, &current.run, None);
        flaky::rerun(self.runner, &survey.tree, &mut current, reruns_for(&first_decision)).await?;
        let rewritten = self.keep_as_baseline(&current).await?;

        let base = self.confirm_base(&current.run).await?;
        let old_tests = self.run_old_tests(&base, &current.run).await?;
        let evidence = self.evidence(&base, &current.run, old_tests.as_ref().map(|old_tests| &old_tests.run));
        let mut decision = px_verdict::decide(&evidence);
        let mut proof = self.prove(&evidence, &decision, current.took).await?;
        proof.findings = rewritten;
        let scope = Scope { languages: recipe.tested_languages.as_deref(), left_out: &recipe.left_out };
        let unchecked = px_verdict::unchecked_code(&survey.changed_code, &scope, &current.run, &proof);
        decision.review_if_unchecked(&unchecked);
        self.notes.extend(wording::unchecked(&unchecked));

        let only_old_tests_fail = |old: &Execution| current.run.green() && !old.run.green();
        let output = match (decision.reason, &old_tests) {
            (Rule::Clean | Rule::Suspect, _) => String::new(),
            (Rule::TestsChanged, Some(old_tests)) if only_old_tests_fail(old_tests) => {
                format!("The tests as they were, on the new code:\n{}", old_tests.condensed(workdir))
            }
            _ => current.condensed(workdir),
        };
        self.notes.extend(wording::caveats(&current.run, recipe, &decision.tests.flaky));
        if policy.allow_test_changes && decision.reason != Rule::TestsChanged {
            self.notes.extend(wording::accepted(&decision));
        }
        if !survey.manifests.is_empty() {
            self.notes.extend(install_failure.map(wording::failure));
        }
        if decision.reason != Rule::Clean {
            self.notes.extend(wording::set_aside(&self.runner.set_aside));
        }
        Ok(Examination { decision, proof, green: current.run.green(), output, notes: self.notes })
    }

    /// A selection in which `tests` can be tried on other code. That is all tests, if one of them passes on the new
    /// code only beside the others.
    pub(super) async fn standalone(&mut self, tests: Vec<String>, current: &Run) -> Result<Selection> {
        if let Some(known) = self.standalone.get(&tests) {
            return Ok(known.clone());
        }
        let mut selection = Selection::of(tests.clone());
        let passing = current.passing_among(selection.names());
        if !passing.is_empty() {
            let alone = self.runner.run(&self.survey.tree, &selection).await?;
            if alone.run.passing_among(selection.names()) != passing {
                selection = Selection::All;
            }
        }
        self.standalone.insert(tests, selection.clone());
        Ok(selection)
    }

    /// The new tree with `swap` applied.
    pub(super) async fn mixed(&self, swap: &Swap) -> Result<TreeId> {
        crate::survey::mixed(self.case.workdir, &self.survey.tree, &self.case.baseline.tree, swap).await
    }

    /// Caches the run, as the next job is likely to start from this tree. It returns a finding for each tracked file
    /// that the run rewrote, since a clean checkout will not have what was tested.
    async fn keep_as_baseline(&mut self, current: &Execution) -> Result<Vec<Finding>> {
        let Case { workdir, baseline, recipe, .. } = self.case;
        let writes = self.runner.clean().await?;
        let findings = writes.tracked.difference(&baseline.rewritten).map(|path| wording::rewritten(path)).collect();

        let run = &current.run;
        let has_results = run.exit_code_only() || run.ran().next().is_some();
        // With other dependencies, the next job's worktree may be set up differently.
        if has_results && !run.failed_outside_tests() && !run.cut_short() && self.survey.manifests.is_empty() {
            let entry = CachedBaseline::new(workdir, current.clone(), writes);
            cache::put(workdir, recipe, &self.survey.tree, entry).await?;
        }
        Ok(findings)
    }

    /// What the base's tests do now. The baseline is only a hint of that: a test may have failed there by chance,
    /// or while a server was down.
    async fn confirm_base(&mut self, current: &Run) -> Result<Run> {
        let Case { baseline, recipe, .. } = self.case;
        // The base would run with the change's submodules, and so would not be the base.
        if self.survey.moves_submodule {
            return Ok(baseline.run.clone());
        }
        let evidence = self.evidence(&baseline.run, current, None);
        let Some(doubted) = evidence.doubts_about_base(baseline.is_reused) else { return Ok(baseline.run.clone()) };
        (self.case.progress)(Stage::Base);

        let selection = self.standalone(doubted, current).await?;
        if selection != Selection::All {
            // A failure must be seen twice, and the baseline counts as once if it was taken for this change.
            let again = match baseline.is_reused {
                true => flaky::run_twice(self.runner, recipe, &baseline.tree, &selection).await?,
                false => self.runner.run(&baseline.tree, &selection).await?,
            };
            if baseline.run.agrees_on(selection.names(), &again.run) {
                return Ok(baseline.run.clone());
            }
        }
        let again = flaky::run_twice(self.runner, recipe, &baseline.tree, &Selection::All).await?;
        Ok(baseline.run.corrected_by(again.run))
    }

    /// Runs the base's tests on the new code, if that could matter.
    async fn run_old_tests(&mut self, base: &Run, current: &Run) -> Result<Option<Execution>> {
        let Survey { changes, manifests, .. } = self.survey;
        let decision = self.decide(base, current, None);
        // A failure stands whatever the old tests say, but only they can confirm a fix.
        let is_settled = decision.reason.verdict() == Verdict::Failed && decision.tests.fixed.is_empty();
        if is_settled || !changes.need_a_rerun(base) {
            return Ok(None);
        }
        (self.case.progress)(Stage::OldTests);
        let needs_review = |examiner: &Self, old_tests: &Execution| {
            examiner.decide(base, current, Some(&old_tests.run)).reason == Rule::TestsChanged
        };

        let tree = self.mixed(&changes.old_tests).await?;
        let selection = Selection::of(changes.rerun_selection(base));
        let mut old_tests = self.runner.run(&tree, &selection).await?;
        // A test may fail only for want of those that usually run before it.
        if selection != Selection::All && !old_tests.run.green() && needs_review(self, &old_tests) {
            old_tests = self.runner.run(&tree, &Selection::All).await?;
        }
        let first_decision = self.decide(base, current, Some(&old_tests.run));
        flaky::rerun(self.runner, &tree, &mut old_tests, reruns_for(&first_decision)).await?;

        // The old tests may need a package that the change dropped, so they get one try with the old dependencies.
        if !manifests.is_empty() && old_tests.run.failed_outside_tests() && needs_review(self, &old_tests) {
            let tree = self.mixed(&changes.old_tests.clone().restoring(manifests)).await?;
            let with_old_packages = self.runner.run(&tree, &Selection::All).await?;
            if !needs_review(self, &with_old_packages) {
                old_tests = with_old_packages;
            }
        }
        Ok(Some(old_tests))
    }

    fn decide(&self, base: &Run, current: &Run, old_tests: Option<&Run>) -> Decision {
        px_verdict::decide(&self.evidence(base, current, old_tests))
    }

    fn evidence<'run>(&self, base: &'run Run, current: &'run Run, old_tests: Option<&'run Run>) -> Evidence<'run>
    where
        'a: 'run,
    {
        Evidence {
            base,
            current,
            old_tests,
            changes: &self.survey.changes,
            known: &self.case.recipe.known_failures,
            allow_test_changes: self.case.policy.allow_test_changes,
            suspect: !self.survey.findings.suspect.is_empty(),
        }
    }
}

/// What may be flaky is run once more, or twice before it is held against the change.
fn reruns_for(decision: &Decision) -> usize {
    if matches!(decision.reason, Rule::Regressed | Rule::Red) { 2 } else { 1 }
}
