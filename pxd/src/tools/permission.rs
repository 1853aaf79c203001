//! Asks the user before a call leaves the sandbox.

use px_proto::{Answer, Question, QuestionKind};

use super::Invocation;
use crate::base::hash::sha256;
use crate::work::{Stop, Work};

pub struct Leave<'a> {
    pub question: String,
    pub detail: &'a str,
    pub call: &'a Invocation,
}

/// With nobody there to ask, the answer is no.
pub async fn granted(work: &Work, leave: Leave<'_>) -> Result<bool, Stop> {
    if !work.interactive() {
        return Ok(false);
    }
    let store = &work.services.store;
    let repo = work.workdir.workspace.repo().root().display();
    let approval = format!("approved {}", sha256(format!("{repo}\0{}", leave.call.identity())));
    if store.fact(&approval)? == Some(true) {
        return Ok(true);
    }
    let question = Question {
        kind: QuestionKind::Permission,
        text: leave.question,
        detail: leave.detail.into(),
        call: Some(leave.call.id.clone()),
        ..Question::default()
    };
    let answer = Stop::unless_cancelled(&work.cancel, work.journal.ask(question)).await??;
    if answer == Answer::Always {
        store.set_fact(&approval, &true)?;
    }
    Ok(answer != Answer::No)
}
