//! The one rule for a result that has moved: merged, rebased, repaired, changed by a commit hook, or judged again.

use std::fmt;

use px_proto::{Proof, Rule, Tests, Unproven, Verdict};

/// What a judgement found.
#[derive(Debug, Clone, Copy)]
pub struct Facts<'a> {
    pub rule: Rule,
    pub tests: &'a Tests,
    /// None for a verdict from before px looked for proof.
    pub proof: Option<&'a Proof>,
}

/// How a result stood before it moved.
#[derive(Debug, Clone, Copy)]
pub enum Before<'a> {
    Judged(Facts<'a>),
    /// It had no verdict, as after an edit by hand.
    Unjudged,
    /// The work was blocked or stopped.
    Unfinished,
}

/// How it stands now.
#[derive(Debug, Clone, Copy)]
pub struct After<'a> {
    pub facts: Facts<'a>,
    /// Whether the model edited it to make it fit.
    pub repaired: bool,
    /// The files in which those edits gave up one side's work.
    pub one_sided: &'a [String],
}

/// Why a result no longer stands as it did.
#[derive(Debug, Clone, PartialEq)]
pub enum Refusal {
    /// Work that is not done stays so, whatever the tests say of it.
    Unfinished,
    /// The change fails where it did not. Its author can mend that.
    Broken(Verdict),
    /// The new base fails by itself, in a way that hides what the change does.
    RedBase,
    /// These tests proved the change, and no longer do.
    LostProof(Vec<String>),
    OneSided(Vec<String>),
    /// There is something new for a person to read.
    NeedsReview(Rule),
}

/// Whether moving the result has made it no worse. That is no pass: what had failed may fail again, and proof may go
/// if the new base has the same fix.
pub fn accepts(before: &Before, after: &After) -> Result<(), Refusal> {
    let now = &after.facts;
    let earlier = match before {
        Before::Unfinished => return Err(Refusal::Unfinished),
        Before::Unjudged if now.is_red() => return Err(Refusal::Broken(now.verdict())),
        Before::Unjudged => None,
        Before::Judged(earlier) => Some(earlier),
    };
    if let Some(earlier) = earlier {
        no_redder(earlier, now)?;
    }
    if !after.one_sided.is_empty() {
        return Err(Refusal::OneSided(after.one_sided.to_vec()));
    }
    let Some(earlier) = earlier else { return Ok(()) };
    keeps_its_proof(earlier, after)?;
    nothing_new_to_review(earlier, now)
}

/// Those of the new base's failing tests that are no business of the change. It is judged as if they were known to fail.
pub fn excused_failures(before: &Before, mut failing_on_base: Vec<String>) -> Vec<String> {
    let Before::Judged(earlier) = before else { return Vec::new() };
    let was_left_failing = |name: &String| earlier.is_red() && earlier.tests.still_failing.contains(name);
    failing_on_base.retain(|name| !earlier.made_pass(name) && !was_left_failing(name));
    failing_on_base
}

fn no_redder(earlier: &Facts, now: &Facts) -> Result<(), Refusal> {
    match (earlier.verdict(), now.verdict()) {
        (Verdict::Failed, _) => return Ok(()),
        (_, Verdict::Failed) => return Err(Refusal::Broken(Verdict::Failed)),
        _ => {}
    }
    let failing = &now.tests.still_failing;
    if failing.iter().any(|name| earlier.made_pass(name)) {
        return Err(Refusal::Broken(now.verdict()));
    }
    if earlier.verdict() == Verdict::Partial && now.verdict() == Verdict::Partial {
        return Ok(());
    }
    // A runner that stops at the base's own failure may never have reached the change.
    let has_new_failure = failing.iter().any(|name| !earlier.tests.still_failing.contains(name));
    let stopped_early = has_new_failure && now.ran() < earlier.ran();
    if now.verdict() == Verdict::Partial || stopped_early {
        return Err(Refusal::RedBase);
    }
    Ok(())
}

/// Without a repair, lost proof is taken to mean that the new base has the same fix, unless the tests did not run.
fn keeps_its_proof(earlier: &Facts, after: &After) -> Result<(), Refusal> {
    let (had, has) = (earlier.proving_tests(), after.facts.proving_tests());
    let no_longer_run = after.facts.proof.is_some_and(|proof| proof.why == Some(Unproven::NotRun));
    // A test that was only renamed leaves the count as it was.
    if has.len() < had.len() && (after.repaired || no_longer_run) {
        return Err(Refusal::LostProof(had.iter().filter(|name| !has.contains(name)).cloned().collect()));
    }
    Ok(())
}

fn nothing_new_to_review(earlier: &Facts, now: &Facts) -> Result<(), Refusal> {
    if now.verdict() != Verdict::Review || earlier.is_red() {
        return Ok(());
    }
    let same_tests = now.tests.changed.iter().all(|path| earlier.tests.changed.contains(path));
    if now.rule == earlier.rule && same_tests { Ok(()) } else { Err(Refusal::NeedsReview(now.rule)) }
}

impl Facts<'_> {
    fn verdict(&self) -> Verdict {
        self.rule.verdict()
    }

    fn is_red(&self) -> bool {
        matches!(self.verdict(), Verdict::Failed | Verdict::Partial)
    }

    fn ran(&self) -> usize {
        self.proof.map_or(0, |proof| proof.ran)
    }

    fn proving_tests(&self) -> &[String] {
        self.proof.map_or(&[], |proof| &proof.tests)
    }

    fn made_pass(&self, test: &String) -> bool {
        self.tests.fixed.contains(test) || self.proving_tests().contains(test)
    }
}

impl Refusal {
    /// The rule that a result gets in place of a pass which this refuses.
    pub fn rule_for_a_pass(&self) -> Rule {
        match self {
            // Green tests do not finish work that was stopped, so that is partial too.
            Self::Unfinished | Self::Broken(_) | Self::RedBase => Rule::StillRed,
            Self::LostProof(_) | Self::OneSided(_) => Rule::Repair,
            Self::NeedsReview(rule) => *rule,
        }
    }
}

/// A clause that can follow "merged with your branch, ".
impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unfinished => write!(f, "the work is still not finished"),
            Self::Broken(verdict) => write!(f, "the change's verdict is {verdict}"),
            Self::RedBase => write!(f, "the tests cannot judge the change, as they fail without it too"),
            Self::LostProof(tests) => write!(f, "the change is no longer proven by {}", some_of(tests)),
            Self::OneSided(paths) => write!(f, "one side's work is given up in {}", some_of(paths)),
            Self::NeedsReview(rule) => write!(f, "the change's verdict is review ({rule})"),
        }
    }
}

fn some_of(names: &[String]) -> String {
    px_base::text::one_line(&names.join(", "), 300)
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Judged(Rule, Tests, Proof);

    fn names(list: &str) -> Vec<String> {
        list.split_whitespace().map(String::from).collect()
    }

    fn judged(rule: Rule, proving: &str, still_failing: &str) -> Judged {
        let tests = Tests { still_failing: names(still_failing), ..Tests::default() };
        Judged(rule, tests, Proof { tests: names(proving), ran: 5, ..Proof::default() })
    }

    impl Judged {
        fn facts(&self) -> Facts<'_> {
            Facts { rule: self.0, tests: &self.1, proof: Some(&self.2) }
        }

        fn moved(&self) -> After<'_> {
            After { facts: self.facts(), repaired: false, one_sided: &[] }
        }

        fn becomes(&self, after: &Self) -> Result<(), Refusal> {
            accepts(&Before::Judged(self.facts()), &after.moved())
        }
    }

    #[test]
    fn a_verdict_may_stay_or_get_better() {
        let rules = [Rule::Regressed, Rule::StillRed, Rule::TestsChanged, Rule::Clean];
        for (at, &before) in rules.iter().enumerate() {
            for (to, &after) in rules.iter().enumerate() {
                let accepted = judged(before, "", "").becomes(&judged(after, "", ""));
                assert_eq!(accepted.is_ok(), to >= at, "{before} to {after}");
            }
        }
    }

    #[test]
    fn green_tests_do_not_finish_unfinished_work() {
        let pass = judged(Rule::Clean, "a", "");
        assert_eq!(accepts(&Before::Unfinished, &pass.moved()), Err(Refusal::Unfinished));
        assert_eq!(accepts(&Before::Unjudged, &pass.moved()), Ok(()));
    }

    #[test]
    fn only_the_changes_own_failures_are_held_against_it() {
        let pass = judged(Rule::Clean, "own", "");
        assert_eq!(excused_failures(&Before::Judged(pass.facts()), names("own other")), ["other"]);
        assert_eq!(pass.becomes(&judged(Rule::Clean, "own", "other")), Ok(()));
        assert_eq!(pass.becomes(&judged(Rule::StillRed, "", "own")), Err(Refusal::Broken(Verdict::Partial)));
        assert_eq!(pass.becomes(&judged(Rule::StillRed, "", "")), Err(Refusal::RedBase));

        let partial = judged(Rule::StillRed, "", "left");
        assert_eq!(excused_failures(&Before::Judged(partial.facts()), names("left other")), ["other"]);
    }

    #[test]
    fn a_run_that_stops_at_the_bases_failure_vouches_for_nothing() {
        let mut cut_short = judged(Rule::Clean, "", "other");
        cut_short.2.ran = 1;
        assert_eq!(judged(Rule::Clean, "", "").becomes(&cut_short), Err(Refusal::RedBase));
    }

    #[test]
    fn a_repair_may_rename_a_proving_test_but_not_lose_one() {
        let before = judged(Rule::Clean, "a b", "");
        let repaired = |proving| {
            let after = judged(Rule::Clean, proving, "");
            accepts(&Before::Judged(before.facts()), &After { repaired: true, ..after.moved() })
        };
        assert_eq!(repaired("a c"), Ok(()));
        assert_eq!(repaired("a"), Err(Refusal::LostProof(names("b"))));
        assert_eq!(before.becomes(&judged(Rule::Clean, "", "")), Ok(()), "the base may have got the same fix");
    }

    #[test]
    fn a_review_covers_only_what_was_there_to_read() {
        let review = |changed| {
            let mut review = judged(Rule::TestsChanged, "", "");
            review.1.changed = names(changed);
            review
        };
        assert_eq!(review("a b").becomes(&review("a")), Ok(()));
        assert_eq!(review("a").becomes(&review("a b")), Err(Refusal::NeedsReview(Rule::TestsChanged)));
        assert_eq!(review("a").becomes(&judged(Rule::Suspect, "", "")), Err(Refusal::NeedsReview(Rule::Suspect)));
    }
}
