//! Hands a job what is new on the forge, as one message: comments, a red CI run and a conflict.

use px_ecosystems::condense::cap;
use px_proto::{Result, SyncKind};
use px_workspace::forge::github::{Check, CheckState, Comment, Pull};
use px_workspace::forge::text::{end_of_log, visible};
use tokio::task::block_in_place;

use super::Pass;
use super::follow::Job;
use super::report::is_pxs;
use crate::requests::rebase::rebase_for;
use crate::requests::send::continue_at_rest;
use crate::session::Locked;
use crate::state::{Events, Prompt, Record};

const MAX_RED_ROUNDS: u32 = 3;
/// Further comments wait for the next round.
const MAX_COMMENTS: usize = 50;
const MAX_PART_BYTES: usize = 8_000;
const MAX_LOGS: usize = 3;
const LOG_LINES: usize = 80;

/// What one message is to bring.
#[derive(Default)]
struct Round {
    /// A key for each thing that it deals with.
    keys: Vec<String>,
    /// For the model.
    parts: Vec<String>,
    /// For the user.
    names: Vec<String>,
    red_rounds: u32,
}

impl Pass {
    pub(super) async fn relay(&mut self, job: &Job, session: &Locked) -> Result<()> {
        let record = session.journal.record();
        let mut round = Round { red_rounds: record.thread().red_rounds, ..Round::default() };
        self.add_comments(&mut round, job, &record)?;
        let mut conflicts = false;
        if let Some(pull) = &job.pull {
            self.add_ci(&mut round, job, pull, session)?;
            let key = format!("conflict {}", pull.head.sha);
            conflicts = pull.mergeable == Some(false) && !record.thread().heard.contains(&key);
            if conflicts {
                round.keys.push(key);
                round.names.push(format!("a conflict with {}", pull.base.branch));
            }
        }
        if round.keys.is_empty() {
            return Ok(());
        }
        let names = round.names.join(", ");
        if !self.dry_run {
            self.send(round, job, session, conflicts).await?;
        }
        self.note(job.number, SyncKind::Sent, Some(&job.id), names);
        Ok(())
    }

    async fn send(&self, round: Round, job: &Job, session: &Locked, conflicts: bool) -> Result<()> {
        session.recover().await?;
        let record = session.journal.record();
        if let Some((pull, plan)) = job.pull.as_ref().zip(record.files().plan())
            && record.files().result().is_some_and(|result| result.as_str() != pull.head.sha)
        {
            block_in_place(|| self.source.take_in(record.id(), &plan.branch))?;
        }
        let text: String = self.caller.secrets(session).mask(&round.parts.join("\n\n")).into();
        let deliver = |record: &mut Record| {
            record.begin_round(round.keys, round.red_rounds);
            if text.is_empty() { Events::default() } else { record.deliver(Prompt { text, ..Prompt::default() }) }
        };
        let Some(pull) = job.pull.as_ref().filter(|_| conflicts) else {
            return continue_at_rest(&self.caller, session, true, deliver).map(drop);
        };
        let base = block_in_place(|| self.target.fetch(&pull.base.branch))?;
        session.writer.commit(Record::expect_round)?;
        rebase_for(&self.caller, session, Some(base.to_string()), true).await?;
        session.writer.commit(deliver)
    }

    fn add_comments(&mut self, round: &mut Round, job: &Job, record: &Record) -> Result<()> {
        let mut found: Vec<(String, Comment)> = Vec::new();
        let mut add = |kind: &str, comments: Vec<Comment>| {
            found.extend(comments.into_iter().map(|comment| (format!("{kind} {}", comment.id), comment)));
        };
        if let Some(issue) = &record.options().issue {
            let mut comments = self.ask(|github| github.comments(issue.number))?;
            comments.retain(|comment| comment.id > issue.last_comment);
            add("comment", comments);
        }
        if let Some(Pull { number, .. }) = job.pull {
            // Comments come first, so that the review of each is known.
            let mut on_lines = self.ask(|github| github.line_comments(number))?;
            let mut reviews = self.ask(|github| github.reviews(number))?;
            let is = |review: &Comment, state: &str| review.state.as_deref() == Some(state);
            let unsent: Vec<_> =
                reviews.iter().filter(|review| is(review, "PENDING")).map(|review| review.id).collect();
            on_lines.retain(|comment| comment.pull_request_review_id.is_none_or(|review| !unsent.contains(&review)));
            reviews.retain(|review| !["PENDING", "APPROVED", "DISMISSED"].iter().any(|state| is(review, state)));
            add("review", reviews);
            add("line", on_lines);
            add("comment", self.ask(|github| github.comments(number))?);
        }
        for (key, comment) in found.iter().filter(|(key, _)| !record.thread().heard.contains(key)) {
            if round.keys.len() < MAX_COMMENTS && self.counts(comment)? {
                round.keys.push(key.clone());
                round.parts.push(said(comment));
            }
        }
        if !round.keys.is_empty() {
            let count = round.keys.len();
            round.names.push(if count == 1 { "1 comment".into() } else { format!("{count} comments") });
            round.red_rounds = 0;
        }
        Ok(())
    }

    /// Waits for all of a commit's checks, so that one round sees every failure.
    fn add_ci(&mut self, round: &mut Round, job: &Job, pull: &Pull, session: &Locked) -> Result<()> {
        let key = format!("ci-{}", pull.head.sha);
        if session.journal.read(|record| record.thread().heard.contains(&key)) {
            return Ok(());
        }
        let checks = self.ask(|github| github.checks(&pull.head.sha))?;
        let any = |state| checks.iter().any(|check| check.state == state);
        if any(CheckState::Running) {
            return Ok(());
        }
        if !any(CheckState::Red) {
            if any(CheckState::Green) && round.red_rounds > 0 && !self.dry_run {
                round.red_rounds = 0;
                session.writer.commit(Record::note_green_ci)?;
            }
            return Ok(());
        }
        if round.red_rounds >= MAX_RED_ROUNDS {
            let text = format!(
                "CI is still red after {MAX_RED_ROUNDS} tries, so px needs a person. A comment here continues it."
            );
            self.post(job, session, &key, &text)?;
            return if self.dry_run { Ok(()) } else { session.writer.commit(|record| record.note_dealt_with(key)) };
        }
        for check in checks.iter().filter(|check| check.state == CheckState::Red).take(MAX_LOGS) {
            round.parts.push(self.failure(check)?);
        }
        round.keys.push(key);
        round.names.push("a red CI run".into());
        round.red_rounds += 1;
        Ok(())
    }

    fn failure(&self, check: &Check) -> Result<String> {
        let log = match check.job.map(|job| self.ask(|github| github.job_log(job))) {
            Some(Ok(log)) => end_of_log(&log, LOG_LINES),
            Some(Err(error)) if self.github.limited_until().is_some() => return Err(error),
            // A log expires, and only those of GitHub Actions can be read.
            _ => visible(&check.summary),
        };
        let name = visible(&check.name);
        Ok(format!(
            "The check `{name}` fails in CI. Mend it, and finish again. It ends:\n{}",
            cap(&log, MAX_PART_BYTES)
        ))
    }

    pub(super) fn that_count(&mut self, comments: Vec<Comment>) -> Result<Vec<Comment>> {
        let mut kept = Vec::new();
        for comment in comments {
            if self.counts(&comment)? {
                kept.push(comment);
            }
        }
        Ok(kept)
    }

    /// Whether someone with write access says something in it.
    fn counts(&mut self, comment: &Comment) -> Result<bool> {
        let has_words = !visible(comment.body.as_deref().unwrap_or_default()).is_empty();
        Ok(has_words && !is_pxs(comment) && self.trusts(comment.user.as_ref())?)
    }
}

/// A comment as the model reads it, with its author and its place.
pub fn said(comment: &Comment) -> String {
    let author = comment.user.as_ref().map_or("", |user| &user.login);
    let path = comment.path.as_deref().map(visible);
    let place = match (path, comment.start_line, comment.line, comment.original_line) {
        (None, ..) => String::new(),
        (Some(path), Some(first), Some(last), _) => format!(" on {path}:{first}-{last}"),
        (Some(path), None, Some(line), _) => format!(" on {path}:{line}"),
        (Some(path), _, None, Some(line)) => format!(" on {path}, at what was line {line}"),
        (Some(path), _, None, None) => format!(" on {path}"),
    };
    let side = if comment.side.as_deref() == Some("LEFT") { ", in the old code" } else { "" };
    let words = visible(comment.body.as_deref().unwrap_or_default());
    format!("{author} writes{place}{side}:\n{}", cap(&words, MAX_PART_BYTES))
}
