//! Tells the forge how a job's work ended.

use px_ecosystems::condense::cap;
use px_proto::{ErrorKind, PullRequestParams, Result, SyncKind, Verdict};
use px_workspace::forge::github::Comment;

use super::Pass;
use super::follow::Job;
use crate::requests::pull_request::{publish, quoted, result_key};
use crate::session::{Locked, for_forge};
use crate::state::{Ending, Outcome, Record, StopReason};

/// How the last line of each comment of px's begins. px posts under the user's name, so only this tells them apart.
const MARK: &str = "<!-- px:";
const MAX_SUMMARY_BYTES: usize = 4_000;
const MAX_FAILURE_BYTES: usize = 800;
const INVITATION: &str = "A comment here from someone with write access continues the job.";

/// Whether the session has a result that the forge is waiting for. On a request that the user opened by hand, what
/// they have sent the job since is theirs to push.
pub fn has_news(record: &Record) -> bool {
    let has_result = record.ending().is_some_and(|ending| !matches!(ending.outcome, Outcome::Unjudged));
    let is_awaited = record.options().issue.is_some() || record.thread().owes_reply;
    has_result && is_awaited && record.thread().reported.as_ref() != Some(&result_key(record))
}

pub fn is_pxs(comment: &Comment) -> bool {
    last_line(comment).starts_with(MARK)
}

fn last_line(comment: &Comment) -> &str {
    comment.body.as_deref().unwrap_or_default().trim_end().lines().next_back().unwrap_or_default()
}

impl Pass {
    pub(super) async fn report(&mut self, job: &Job, session: &Locked) -> Result<()> {
        let record = session.journal.record();
        let Some(ending) = record.ending() else { return Ok(()) };
        let key = result_key(&record);
        match ending.verdict() {
            Some(verdict @ (Verdict::Passed | Verdict::Review)) => self.push(job, session, verdict, &key).await?,
            _ => self.post(job, session, &key, &without_result(ending))?,
        }
        if self.dry_run { Ok(()) } else { session.writer.commit(|record| record.note_reported(key)) }
    }

    async fn push(&mut self, job: &Job, session: &Locked, verdict: Verdict, key: &str) -> Result<()> {
        let draft = verdict == Verdict::Review;
        let what = if draft { "a draft" } else { "a pull request" };
        if self.dry_run {
            self.note(job.number, SyncKind::Pushed, Some(&job.id), what);
            return Ok(());
        }
        let params = PullRequestParams { id: job.id.clone(), draft, allow_secrets: false };
        let request = match publish(&self.caller, session, params).await {
            Ok(request) => request,
            // Trying again would not help with a secret in the work, or with commits that others have pushed.
            Err(error) if matches!(error.kind, ErrorKind::Usage | ErrorKind::Conflict) => {
                let text = format!("px needs a person, as it could not push its work.\n\n{}", quoted(&error.message));
                return self.post(job, session, key, &text);
            }
            Err(error) => return Err(error),
        };
        self.note(job.number, SyncKind::Pushed, Some(&job.id), format!("{what}: {}", request.url.unwrap_or_default()));
        let record = session.journal.record();
        let (Some(_), Some(ending), Some(commit)) = (&job.pull, record.ending(), record.files().result()) else {
            return Ok(());
        };
        // A request that is new says it all in its body.
        if !record.thread().owes_reply {
            return Ok(());
        }
        let summary = quoted(&cap(&ending.summary, MAX_SUMMARY_BYTES));
        let text = format!("Pushed {:.10}. The verdict of the tests is **{verdict}**.\n\n{summary}", commit.as_str());
        self.post(job, session, key, &text)
    }

    /// Posts `text` in the job's conversation, unless a comment with this `key` is there already.
    pub(super) fn post(&mut self, job: &Job, session: &Locked, key: &str, text: &str) -> Result<()> {
        let mark = format!("{MARK}{}:{key} -->", job.id);
        for comment in self.ask(|github| github.comments(job.number))?.iter().filter(|it| last_line(it) == mark) {
            let is_an_app = comment.user.as_ref().is_some_and(|user| user.kind == "Bot");
            if is_an_app || self.trusts(comment.user.as_ref())? {
                return Ok(());
            }
        }
        let env = self.caller.client.env.clone().with_secrets(&self.caller.secrets(session));
        let text = for_forge(text, &session.journal.record(), &env);
        if !self.dry_run {
            self.ask(|github| github.post(job.number, &format!("{}\n\n{mark}", text.trim_end())))?;
        }
        self.note(job.number, SyncKind::Posted, Some(&job.id), text.lines().next().unwrap_or_default());
        Ok(())
    }
}

/// What to say of work that ended with nothing to push.
fn without_result(ending: &Ending) -> String {
    let summary = quoted(&cap(&ending.summary, MAX_SUMMARY_BYTES));
    match ending.stop_reason() {
        Some(StopReason::Blocked) => format!("px needs an answer to go on.\n\n{summary}\n\n{INVITATION}"),
        Some(StopReason::Answered) => format!("px changed nothing, and answers:\n\n{summary}"),
        _ => {
            let how = match ending.verdict().zip(ending.reason()) {
                Some((verdict, reason)) => format!("{verdict}, {reason}"),
                None => "it could not start".into(),
            };
            let why = [&ending.summary].into_iter().chain(ending.notes.first()).map(String::as_str);
            let why = quoted(&cap(&why.collect::<Vec<_>>().join("\n\n"), MAX_FAILURE_BYTES));
            format!("px did not finish this ({how}), and pushed nothing.\n\n{why}\n\n{INVITATION}")
        }
    }
}
