//! How a goal ends: judged as a whole, or held up by a step.

use px_proto::{Error, ErrorKind, FindingKind, Result, SessionId, Verdict};

use super::Running;
use super::steps::{Progress, Step};
use crate::agent;
use crate::session::moved::{REPAIRED, withhold_pass};
use crate::state::{Ending, Judged, Outcome, Stop, StopReason};
use px_base::text::one_line;
use px_workspace::git::Workspace;

const MAX_SUMMARY_CHARS: usize = 300;

impl Running<'_> {
    /// Judges all the steps together against the goal's base, with one second opinion on the goal's own words.
    pub(super) async fn judge_whole(&self) -> Result<Ending, Stop> {
        let work = &self.work;
        let goal = self.goal();
        let recipe = work.recipe()?;
        let baseline = work.baseline(&recipe).await?;
        self.session.journal.phase("verify", &recipe)?;
        let record = self.record();
        let judgement = work.gate(&record).judge(&recipe, &baseline).await?;
        let summary: Vec<_> = Step::read_all(self.hub, &goal)?.iter().map(summarise).collect();
        let mut ending = Ending::of_judgement(judgement, summary.join("\n"));
        agent::add_second_opinion(work, &goal.words, &mut ending).await?;
        Ok(ending)
    }

    /// What a person would have had to read in a step, they have to read in the goal.
    pub(super) fn with_what_steps_found(&self, mut ending: Ending) -> Result<Ending> {
        for step in Step::read_all(self.hub, &self.goal())? {
            let name = &step.plan.name;
            let Some(own) = step.ending() else { continue };
            let repairs = own.notes.iter().filter_map(|note| note.strip_prefix(REPAIRED));
            ending.notes.extend(repairs.map(|what| format!("Step {name} was repaired:{what}")));
            if let Some(judged) = own.judged().filter(|judged| judged.verdict == Verdict::Review) {
                let id = &step.plan.id;
                ending.notes.push(format!("Step {name} is for review ({}); `pxctl show {id}` says why.", judged.rule));
                withhold_pass(&mut ending, judged.rule);
            }
            let findings = own.proof().into_iter().flat_map(|proof| &proof.findings);
            for objection in findings.filter(|finding| finding.kind == FindingKind::SecondOpinion) {
                if ending.proof().is_some_and(|proof| !proof.findings.contains(objection)) {
                    ending.add_finding(objection.clone());
                }
            }
        }
        Ok(ending)
    }

    /// The ending of a goal that cannot go on. A question comes first, as the user can answer that.
    pub(super) async fn halted(&self, steps: &[Step]) -> Result<Ending> {
        let halted: Vec<_> = steps.iter().filter(|step| step.progress == Progress::Halted).collect();
        let questions: Vec<_> = halted.iter().filter_map(|step| step.question()).collect();
        let troubles: Vec<_> =
            halted.iter().filter(|step| step.question().is_none()).map(|step| trouble(step)).collect();
        if !questions.is_empty() {
            let outcome = Outcome::Stopped { reason: StopReason::Blocked, error: None };
            return Ok(Ending { notes: troubles, ..Ending::new(outcome, questions.join("\n")) });
        }
        let first = halted.first().ok_or_else(|| Error::new(ErrorKind::Other, "no step of the goal can run"))?;
        let of_step = first.ending().cloned().unwrap_or_else(|| Ending::new(Outcome::Unjudged, ""));
        let outcome = match of_step.judged() {
            Some(judged) => {
                let tree = self.work.workdir.git(Workspace::checkpoint).await?.tree;
                Outcome::Judged(Judged { tree, proof: None, ..judged.clone() }.into())
            }
            None => self.as_own_stop(of_step, first.worker.id()).outcome,
        };
        Ok(Ending::new(outcome, troubles.join("\n")))
    }

    /// Makes the ending of a child that has no verdict the goal's. It is the goal that takes the next message.
    pub(super) fn as_own_stop(&self, ending: Ending, child: &SessionId) -> Ending {
        let reason = ending.stop_reason().filter(|&reason| reason != StopReason::Answered);
        let mut error = ending.error().cloned();
        if let Some(hint) = error.as_mut().and_then(|error| error.hint.as_mut()) {
            *hint = hint.replace(&format!("send {child}"), &format!("send {}", self.session.id()));
        }
        Ending::new(Outcome::Stopped { reason: reason.unwrap_or(StopReason::Error), error }, ending.summary)
    }
}

fn summarise(step: &Step) -> String {
    let summary = step.ending().map_or("", |ending| &ending.summary);
    format!("- {}: {}", step.plan.name, one_line(summary, MAX_SUMMARY_CHARS))
}

fn trouble(step: &Step) -> String {
    let how = match step.ending().and_then(|ending| ending.verdict().zip(ending.reason())) {
        Some((verdict, reason)) => format!("ended {verdict} ({reason})"),
        None => "has no verdict".into(),
    };
    format!("Step {} {how}; `pxctl show {}` says why.", step.plan.name, step.plan.id)
}
