//! What the model hears once before a result stands: a request for a test, untested lines, the findings and an
//! objection.
//! Advice never costs a run its pass.

use px_proto::{Finding, Verdict};

use super::opinion::{self, Opinion};
use super::work::Work;
use crate::state::{Ending, Record, Stop, StopReason};
use px_judge::{Judgement, about_findings, about_untested};
use px_workspace::git::TreeId;

/// Mending one finding can make another, so the rounds of advice on passes are limited.
const MAX_ROUNDS: u32 = 3;
const TEST_REQUEST: &str = "test request";
const UNTESTED_LINES: &str = "untested lines";
const TAKEN_BACK: &str = "The edits that followed this pass were taken back, as they did not reach another.";

#[derive(Default)]
pub struct Advice {
    /// What each part is called for the user, and its text for the model.
    parts: Vec<(&'static str, String)>,
    heard: Vec<String>,
    /// The files that a second opinion was asked about, and whether the model is to hear an objection.
    opinion: Option<(TreeId, bool)>,
}

impl Advice {
    /// What the model has not heard yet about a pass or a `review`.
    pub fn about(judgement: &Judgement, record: &Record) -> Self {
        let mut advice = Self::default();
        if !matches!(judgement.verdict, Verdict::Passed | Verdict::Review) || record.exchange().advised >= MAX_ROUNDS {
            return advice;
        }
        let mut is_news = |key: String| {
            let unheard = !record.cursor().heard.contains(&key);
            advice.heard.extend(unheard.then_some(key));
            unheard
        };
        let request = judgement.test_request.clone().filter(|_| is_news(TEST_REQUEST.into()));
        let untested = about_untested(&judgement.proof.untested).filter(|_| is_news(UNTESTED_LINES.into()));
        let mut findings = judgement.proof.findings.clone();
        // A line's number changes with edits above it. The findings that gave the verdict are in the feedback.
        findings.retain(|Finding { kind, path, message, .. }| is_news(format!("{kind} {path} {message}")));
        findings.retain(|finding| !judgement.feedback.contains(&finding.to_string()));
        advice.parts.extend(request.map(|text| ("a request for a test", text)));
        advice.parts.extend(untested.map(|text| ("untested lines", text)));
        advice.parts.extend((!findings.is_empty()).then(|| ("findings", about_findings(&findings))));
        advice
    }

    /// Asks for a second opinion on a pass that has had none, and adds what comes of it to `ending`.
    pub async fn add_second_opinion(
        &mut self,
        work: &Work,
        record: &Record,
        task: &[String],
        ending: &mut Ending,
    ) -> Result<(), Stop> {
        let exchange = record.exchange();
        let Some(judged) = ending.judged().filter(|judged| judged.verdict == Verdict::Passed) else { return Ok(()) };
        if !work.settings.second_opinion() || exchange.opinion_on.as_ref() == Some(&judged.tree) {
            return Ok(());
        }
        let tree = judged.tree.clone();
        match opinion::ask(work, task, judged).await? {
            Opinion::Agrees => {}
            Opinion::Missing(why) => ending.notes.push(format!("there is no second opinion: {why}")),
            Opinion::Objects(finding) => {
                if !exchange.objected {
                    let text = format!(
                        "A reviewer who saw only the task and the diff objects: {finding}\n\
                         If that is right, mend it. Then finish again."
                    );
                    self.parts.push(("an objection", text));
                }
                ending.add_finding(finding);
            }
        }
        self.opinion = Some((tree, !self.is_empty()));
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    pub fn text(&self) -> String {
        self.parts.iter().map(|(_, text)| text.as_str()).collect::<Vec<_>>().join("\n")
    }

    /// Tells the user why a pass is not yet the end.
    pub fn note(&self) -> String {
        let names: Vec<_> = self.parts.iter().map(|(name, _)| *name).collect();
        if names.is_empty() { String::new() } else { format!("sent back with {}", names.join(" and ")) }
    }

    pub fn take_effect(self, record: &mut Record) {
        record.note_heard(self.heard);
        if let Some((tree, objected)) = self.opinion {
            record.note_opinion(tree, objected);
        }
    }
}

/// Adds a second opinion to a pass that no model is there to mend.
pub async fn add_second_opinion(work: &Work, task: &[String], ending: &mut Ending) -> Result<(), Stop> {
    Advice::default().add_second_opinion(work, &work.journal.record(), task, ending).await
}

/// Goes back to the last pass if following the advice on it ran into a limit or led to a worse result.
/// A test that the model added on request, and that fails, is a real result and stands. So does giving up.
pub async fn keep_pass(work: &Work, ended: Result<Ending, Stop>) -> Result<Ending, Stop> {
    let exchange = work.journal.read(|record| record.exchange().clone());
    let test_requested = work
        .journal
        .read(|record| record.cursor().heard.iter().any(|key| key == TEST_REQUEST || key == UNTESTED_LINES));
    let lost = match &ended {
        Ok(ending) => match ending.judged() {
            Some(judged) => judged.verdict != Verdict::Passed && (exchange.objected || !test_requested),
            None => ending.stop_reason() == Some(StopReason::Answered),
        },
        Err(stop) => stop.reason != StopReason::Peak && !work.cancel.is_cancelled(),
    };
    let Some(mut pass) = exchange.pass.filter(|_| lost) else { return ended };
    let Some(tree) = pass.judged().map(|judged| judged.tree.clone()) else { return ended };
    work.workdir.shell.kill_all().await;
    let edited = work.workdir.git(move |workspace| {
        let edited = workspace.checkpoint()?.tree != tree;
        workspace.restore(&tree, None).map(|_| edited)
    });
    let edited = edited.await?;
    pass.notes.extend(ended.err().map(|stop| format!("it stopped after this pass: {}", stop.error.message)));
    work.journal.commit(|record| {
        if edited {
            pass.notes.push(TAKEN_BACK.into());
            record.tell_model("Your edits after the last finish that passed were taken back.");
        }
        record.end_with(pass.clone());
    })?;
    Ok(pass)
}
