//! Turns an issue into a job.

use px_ecosystems::condense::cap;
use px_proto::{Error, ErrorKind, Kind, Result, Session, StartParams, SyncKind};
use px_workspace::forge::github::{Issue, IssueEvent, Revision};
use px_workspace::forge::text::visible;
use tokio::task::block_in_place;

use super::Pass;
use super::feedback::said;
use crate::requests::caller::Caller;
use crate::requests::start::{Source, start_with};
use crate::state::{self, Files, Record};
use crate::store::Filter;

/// The rest wait for the next pass.
const MAX_STARTS: usize = 20;
/// For an issue's body, and again for its comments.
const MAX_TEXT_BYTES: usize = 64_000;
const EDITED: &str = "someone without write access may have edited it since it was labelled; label it again";

/// `run --issue`. The user has chosen the issue, so it needs no label.
pub async fn start_by_hand(caller: Caller, params: StartParams, number: u64) -> Result<Session> {
    let has_start = params.base.is_some() || params.dirty || params.after.is_some();
    if params.kind != Kind::Run || params.ask || params.task.is_some() || has_start {
        return Err(Error::usage("--issue gives a run its task and its start")
            .hint("leave out the task, --base, --dirty and --after"));
    }
    let mut pass = Pass::begin(caller, &params.cwd, false).await?;
    let is_live = |job: &Record| pass.issue_of(job) == Some(number) && !matches!(job.files(), Files::Discarded { .. });
    if let Some(id) = pass.all_jobs()?.iter().find(|job| is_live(job)).map(Record::id) {
        return Err(Error::new(ErrorKind::Busy, format!("job {id} is for issue #{number} already"))
            .hint(format!("continue it with `pxctl send {id} '…'`, or run `pxctl discard {id}` first")));
    }
    let issue = pass.ask(|github| github.issue(number))?;
    if issue.state != "open" || issue.pull_request.is_some() {
        return Err(Error::usage(format!("#{number} is not an open issue")).hint("`gh issue list` lists them"));
    }
    pass.start(&issue, params).await
}

impl Pass {
    pub(super) async fn take_issues(&mut self, label: &str) -> Result<()> {
        let taken: Vec<u64> = self.all_jobs()?.iter().filter_map(|job| self.issue_of(job)).collect();
        let issues = self.ask(|github| github.labelled(label))?;
        for issue in issues.iter().filter(|issue| !taken.contains(&issue.number)) {
            if self.actions.iter().filter(|action| action.kind == SyncKind::Started).count() >= MAX_STARTS {
                break;
            }
            let handled = self.take(issue, label).await;
            self.carry_on(issue.number, None, handled)?;
        }
        Ok(())
    }

    async fn take(&mut self, issue: &Issue, label: &str) -> Result<()> {
        let issue = &match self.as_labelled(issue, label)? {
            Ok(labelled) => labelled,
            Err(why) => {
                self.note(issue.number, SyncKind::Skipped, None, why);
                return Ok(());
            }
        };
        let mut id = None;
        if !self.dry_run {
            let params = StartParams { cwd: self.repo.root().into(), kind: Kind::Run, detach: true, ..<_>::default() };
            id = Some(self.start(issue, params).await?.id);
        }
        self.note(issue.number, SyncKind::Started, id.as_ref(), visible(&issue.title));
        Ok(())
    }

    /// The issue as it stood when someone with write access labelled it. The inner error says why that is not known.
    fn as_labelled(&mut self, issue: &Issue, label: &str) -> Result<Result<Issue, &'static str>> {
        let events = self.ask(|github| github.events(issue.number))?;
        let is_labelling = |event: &IssueEvent| {
            event.event == "labeled"
                && event.label.as_ref().is_some_and(|it| it.name.to_lowercase() == label.to_lowercase())
        };
        let Some(at) = events.iter().rposition(is_labelling) else {
            return Ok(Err("it is not known who labelled it"));
        };
        let labelling = &events[at];
        if !self.trusts(labelling.actor.as_ref())? {
            return Ok(Err("it was labelled by someone without write access"));
        }
        let mut labelled = issue.clone();
        for event in events[at..].iter().rev().filter(|event| event.event == "renamed") {
            if !self.trusts(event.actor.as_ref())? {
                return Ok(Err(EDITED));
            }
            labelled.title = event.rename.as_ref().map_or(labelled.title, |rename| rename.from.clone());
        }
        labelled.body = match self.body_at(issue, &labelling.created_at)? {
            Ok(body) => body,
            Err(why) => return Ok(Err(why)),
        };
        Ok(Ok(labelled))
    }

    /// The inner error says why the body cannot be trusted.
    fn body_at(&mut self, issue: &Issue, time: &str) -> Result<Result<Option<String>, &'static str>> {
        let revisions = match self.ask(|github| github.revisions(issue.number)) {
            Ok(revisions) => revisions,
            // With no GraphQL to ask, any change at all may be an edit. Of those without write access, only its author can make one.
            Err(error) if error.kind == ErrorKind::NotFound => {
                let is_sound = issue.updated_at.as_str() <= time || self.trusts(issue.user.as_ref())?;
                return Ok(if is_sound { Ok(issue.body.clone()) } else { Err(EDITED) });
            }
            Err(error) => return Err(error),
        };
        let (earlier, later): (Vec<_>, Vec<_>) = revisions.into_iter().partition(|it| it.edited_at.as_str() < time);
        for revision in &later {
            if !self.trusts(revision.editor.as_ref())? {
                return Ok(Err(EDITED));
            }
        }
        // An issue that was labelled as it was written has its first revision at the label's very time.
        let first_at_label = later.iter().rfind(|revision| revision.edited_at == time);
        Ok(match earlier.iter().max_by_key(|revision| &revision.edited_at).or(first_at_label) {
            _ if later.is_empty() => Ok(issue.body.clone()),
            Some(Revision { body: Some(body), .. }) => Ok(Some(body.clone())),
            _ => Err("its text from when it was labelled is gone; label it again"),
        })
    }

    async fn start(&mut self, issue: &Issue, params: StartParams) -> Result<Session> {
        let number = issue.number;
        let comments = self.ask(|github| github.comments(number))?;
        let last_comment = comments.iter().map(|comment| comment.id).max().unwrap_or_default();
        let discussion: Vec<_> = self.that_count(comments)?.iter().map(said).collect();
        let parts = [
            visible(&issue.title),
            cap(&visible(issue.body.as_deref().unwrap_or_default()), MAX_TEXT_BYTES).into(),
            cap(&discussion.join("\n\n"), MAX_TEXT_BYTES).into(),
        ];
        let task = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n");

        let branch = self.ask(|github| github.default_branch())?;
        let base = block_in_place(|| self.target.fetch(&branch))?;
        let params = StartParams { task: Some(task), base: Some(base.to_string()), ..params };
        let issue = state::Issue { project: self.project(), number, last_comment };
        start_with(self.caller.clone(), params, Source::Issue(issue)).await
    }

    /// Those of every checkout, as two clones of one project must not both take an issue.
    fn all_jobs(&self) -> Result<Vec<Record>> {
        block_in_place(|| self.caller.hub.services.store.records(&Filter::default()))
    }

    pub(super) fn issue_of(&self, job: &Record) -> Option<u64> {
        let issue = job.options().issue.as_ref()?;
        issue.project.eq_ignore_ascii_case(&self.project()).then_some(issue.number)
    }
}
