//! `--retries`: a job that did not get there starts afresh, one attempt after another, and the best attempt stands.

use std::sync::Arc;

use px_proto::{Error, ErrorKind, Result, Verdict};
use tokio_util::sync::CancellationToken;

use super::close::close_files;
use super::create::{first_cursor, plan_worktree};
use super::handle::{Handle, Locked, Owner};
use super::registry::Hub;
use super::{attempts, children};
use crate::config::settings::Settings;
use crate::model::credentials::Credentials;
use crate::state::{Ending, NewSession, Options, Record, Role, Stop, StopReason};
use crate::store::{Batch, Scope, attachment};
use px_base::clock;
use px_base::text::one_line;

/// Takes how the job's own attempt ended, and gives it back once the retries are over.
/// `launch` starts a new attempt's task.
pub async fn retry(
    hub: &Hub,
    job: &Owner,
    own: Result<Ending, Stop>,
    credentials: &Credentials,
    cancel: &CancellationToken,
    launch: impl Fn(&Locked),
) -> Result<Ending, Stop> {
    let mut ending = own.clone().unwrap_or_else(Ending::stopped);
    let record = job.journal.record();
    // A message that came during the last turn is answered first.
    let unheard = record.role().attempts().is_empty() && !record.inbox().is_empty();
    if record.options().retries == 0 || record.role().winner().is_some() || unheard || !fell_short(&ending) {
        return own;
    }
    let locked = job.handle().lock().await;
    close_files(&locked, &credentials.env, &mut ending).await?;
    locked.writer.commit(|record| record.end_with(ending.clone()))?;
    drop(locked);

    let attempts = loop {
        let attempts = attempts::of(hub, job)?;
        if let Some(latest) = attempts.last() {
            children::run(hub, job, latest, credentials, cancel).await?;
            job.writer.set_wait(None)?;
        }
        let tried = tried(hub, job)?;
        let spent = hub.services.store.held(Scope::Account(record.account()))?.spent;
        let worth_another = tried.last().and_then(Record::ending).is_some_and(fell_short);
        if !worth_another || attempts.len() >= record.options().retries as usize || spent >= record.limits().budget {
            break tried;
        }
        let attempt = add_attempt(hub, job, &tried).await?.lock().await;
        attempt.set_client_servers(job.resources.lock().client_servers.clone());
        launch(&attempt);
    };
    if let Some(best) = attempts::best(&attempts) {
        job.writer.commit(|record| record.choose_winner(best.id().clone()))?;
    }
    Ok(ending)
}

/// Whether the job has gone on to a retry, and has not been continued by a message since.
pub fn under_way(job: &Record) -> bool {
    job.options().retries > 0 && !job.role().attempts().is_empty() && job.ending().is_some()
}

/// The job's own attempt, and then its retries.
pub fn tried(hub: &Hub, job: &Handle) -> Result<Vec<Record>> {
    let retries = attempts::of(hub, job)?.into_iter().map(|attempt| attempt.journal.record());
    Ok([job.journal.record()].into_iter().chain(retries).collect())
}

fn fell_short(ending: &Ending) -> bool {
    let is_red = matches!(ending.verdict(), Some(Verdict::Failed | Verdict::Partial));
    (is_red && !ending.has_only_old_failures()) || ending.stop_reason() == Some(StopReason::Storm)
}

/// Makes a session that has the job's messages and its start, and of the attempts so far only how they ended.
async fn add_attempt(hub: &Hub, job: &Owner, tried: &[Record]) -> Result<Arc<Handle>> {
    let store = &hub.services.store;
    let settings = Settings::load(&hub.services.home).unwrap_or_default();
    // The lock keeps a message from arriving between reading the inbox and naming the attempt.
    let job = job.handle().lock().await;
    let record = job.journal.record();
    let plan = record.files().plan().ok_or_else(|| Error::new(ErrorKind::Storage, "the job has lost its worktree"))?;
    let lane = settings.retry_lane(record.cursor().model.lane);
    let mut cursor = first_cursor(hub, &settings.prefix(lane))?;
    cursor.notes.push(lessons(tried));
    let prompts = store.steps(record.id(), record.cursor())?.into_iter().flat_map(|step| step.prompts);
    let id = hub.new_id();
    let attempt = NewSession {
        files: plan_worktree(hub, &id, record.title(), plan.start.clone(), plan.dirty),
        id: id.clone(),
        title: record.title().into(),
        repo: record.repo().into(),
        role: Role::Attempt { parent: record.id().clone(), number: tried.len() as u32 },
        options: Options { apply: false, retries: 0, ..record.options().clone() },
        key: record.key().cloned(),
        limits: record.limits(),
        mode: px_proto::Mode::Edit,
        goal: None,
        cursor,
        inbox: prompts.chain(record.inbox().iter().cloned()).collect(),
    };
    store.attach(&id, attachment::RECIPE, &job.required_recipe()?)?;
    let mut attempt = Record::new(attempt, clock::millis());
    attempt.follow_as(&record);
    let batch = Batch { child: Some(attempt), durable: true, ..Batch::default() };
    job.writer.commit_with(&batch, |record| record.add_retry(id.clone()))?;
    let number = tried.len() + 1;
    job.journal.phase("retry", format!("attempt {number}, on {lane}; `pxctl attach {id}` shows its steps"))?;
    hub.session(&id)
}

/// A few lines for the next attempt on what did not work.
fn lessons(tried: &[Record]) -> String {
    let lesson = |ending: &Ending| {
        let tests = ending.judged().map(|judged| judged.tests.clone()).unwrap_or_default();
        let lists = [("broke", tests.regressed), ("left failing", tests.still_failing)];
        let lists = lists.iter().filter(|(_, names)| !names.is_empty());
        let lists: String =
            lists.map(|(what, names)| format!(" It {what} {}.", one_line(&names.join(", "), 300))).collect();
        let verdict = ending.verdict().unwrap_or_default();
        let summary = one_line(&ending.summary.replace('\n', " "), 400);
        format!("\n- One ended {verdict} ({}).{lists} Its summary: {summary}", ending.reason().unwrap_or_default())
    };
    let lessons: String = tried.iter().filter_map(Record::ending).map(lesson).collect();
    format!("Earlier attempts at this task did not work, and none of their edits is here. Find another way.{lessons}")
}
