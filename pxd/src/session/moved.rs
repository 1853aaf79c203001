//! Judges a result again after it has moved. Every such judgement goes through [`accepts`].

use px_judge::{Baseline, Judgement, Recipe};
use px_proto::{ErrorKind, FindingKind, Kind, Result, Rule, Verdict};
use px_verdict::{After, Before, Facts, Refusal, accepts};

use super::handle::Handle;
use crate::state::{Ending, Judged, Outcome, Record};
use px_base::env::Env;
use px_workspace::git::{CommitId, Repo};
use px_workspace::task::blocking;

/// Begins each note on what a repair did. Those notes stay for as long as the change is the same.
pub const REPAIRED: &str = "Repaired:";

/// How a session had ended before its result moved.
pub struct Earlier {
    ending: Option<Ending>,
    unfinished: bool,
}

impl Earlier {
    pub fn new(session: &Handle, ending: Option<Ending>) -> Self {
        // A chat's exchange that was stopped leaves no task behind, unless it had a goal.
        let is_job = session.journal.read(|record| record.kind() == Kind::Run);
        let unfinished = match ending.as_ref().map(|ending| &ending.outcome) {
            _ if session.journal.read(Record::is_unfinished_goal) => true,
            Some(Outcome::Stopped { .. }) => is_job,
            Some(Outcome::GoalBlocked) => true,
            _ => false,
        };
        Self { ending, unfinished }
    }

    /// How the session stands now.
    pub fn of(session: &Handle) -> Self {
        Self::new(session, session.journal.read(|record| record.ending().cloned()))
    }

    pub fn is_unfinished(&self) -> bool {
        self.unfinished
    }

    pub fn ending(&self) -> Ending {
        self.ending.clone().unwrap_or_else(|| Ending::new(Outcome::Unjudged, ""))
    }

    /// Whether the same change, judged anew, is as good as it was.
    pub fn accepts(&self, judgement: &Judgement) -> Result<(), Refusal> {
        let facts = Facts { rule: judgement.reason, tests: &judgement.tests, proof: Some(&judgement.proof) };
        accepts(&self.before(), &After { facts, repaired: false, one_sided: &[] })
    }

    /// Whether what the model has made of the change is as good as it was.
    pub fn accepts_repair(&self, judged: &Judged, one_sided: &[String]) -> Result<(), Refusal> {
        accepts(&self.before(), &After { facts: facts(judged), repaired: true, one_sided })
    }

    /// Keeps the tests that the new base fails by itself from counting against the change.
    pub fn excuse_failures(&self, recipe: &mut Recipe, baseline: &Baseline) {
        recipe.known_failures.0.extend(px_verdict::excused_failures(&self.before(), baseline.failing_tests()));
    }

    /// The ending of the same change under a new judgement. What was said of the change itself still holds.
    pub fn rejudged(&self, judgement: Judgement) -> Ending {
        let earlier = self.ending();
        let refusal = match self.accepts(&judgement) {
            Err(Refusal::Unfinished) => return earlier,
            accepted => accepted.err(),
        };
        let mut ending =
            Ending { diffstat: earlier.diffstat, ..Ending::of_judgement(judgement, earlier.summary.clone()) };
        let findings = earlier.proof().into_iter().flat_map(|proof| &proof.findings);
        for objection in findings.filter(|finding| finding.kind == FindingKind::SecondOpinion) {
            ending.add_finding(objection.clone());
        }
        ending.notes.extend(earlier.notes.iter().filter(|note| note.starts_with(REPAIRED)).cloned());
        if earlier.judged().is_some_and(|judged| judged.rule == Rule::Repair) {
            withhold_pass(&mut ending, Rule::Repair);
        }
        if let Some(refusal @ (Refusal::RedBase | Refusal::LostProof(_))) = refusal {
            ending.notes.push(format!("Here, {refusal}."));
            withhold_pass(&mut ending, refusal.rule_for_a_pass());
        }
        ending
    }

    fn before(&self) -> Before<'_> {
        match self.ending.as_ref().and_then(Ending::judged) {
            _ if self.unfinished => Before::Unfinished,
            Some(judged) => Before::Judged(facts(judged)),
            None => Before::Unjudged,
        }
    }
}

fn facts(judged: &Judged) -> Facts<'_> {
    Facts { rule: judged.rule, tests: &judged.tests, proof: judged.proof.as_ref() }
}

/// Gives a pass the verdict of `rule` instead. Any other ending stays.
pub fn withhold_pass(ending: &mut Ending, rule: Rule) {
    if let Outcome::Judged(judged) = &mut ending.outcome
        && judged.verdict == Verdict::Passed
    {
        judged.rule = rule;
        judged.verdict = rule.verdict();
    }
}

impl Handle {
    /// The recipe that a run from `base` would get, with the session's own commands if a flag gave those.
    pub async fn recipe_at(&self, repo: &Repo, base: &CommitId, env: &Env) -> Result<Option<Recipe>> {
        let Some(own) = self.recipe()? else { return Ok(None) };
        let options = self.journal.read(|record| record.options().clone());
        let (repo, base, env) = (repo.clone(), base.clone(), env.clone());
        blocking(move || {
            if own.commands.is_empty() {
                return Recipe::without_commands(&repo, &base).map(Some);
            }
            let flag = (!options.commands_from_repo).then(|| own.to_string());
            Ok(Some(match Recipe::find_in(&options.folder, flag.as_deref(), &repo, &base, &env) {
                Ok(found) if options.commands_from_repo => found,
                Ok(found) => Recipe {
                    commands: own.commands,
                    tested_languages: own.tested_languages,
                    left_out: own.left_out,
                    ..found
                },
                // That commit names no commands, and suggests none.
                Err(error) if error.kind == ErrorKind::Verify => own,
                Err(error) => return Err(error),
            }))
        })
        .await
    }
}

/// A sentence for each migration that `result` adds to `base` with a number that is taken there.
pub async fn migration_clashes(repo: &Repo, base: &CommitId, result: &CommitId) -> Result<Vec<String>> {
    let (repo, base, result) = (repo.clone(), base.clone(), result.clone());
    blocking(move || {
        let mut added = repo.added_files(&base, &result)?;
        added.retain(|path| px_verdict::is_migration(path));
        if added.is_empty() {
            return Ok(Vec::new());
        }
        let mut existing = repo.files(&result)?;
        existing.retain(|path| !added.contains(path));
        Ok(px_verdict::migration_clashes(&existing, &added))
    })
    .await
}
