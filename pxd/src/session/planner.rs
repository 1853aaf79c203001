//! Planners: sessions that only read, and whose summary is a plan for one run or for a goal.

use px_proto::Event;
use tokio_util::sync::CancellationToken;

use super::children;
use super::handle::Owner;
use super::registry::Hub;
use crate::model::credentials::Credentials;
use crate::plan::Plan;
use crate::state::{Ending, NewSession, Outcome, Stop, StopReason};

const HOW_TO_SPLIT: &str = "\
The task is a goal to plan, not to do. Read the code, and then reply with only a plan in this form, and no other:

# A short title
The goal, with all that the user asked for. Then any open questions for the user, each with what you assume.

## name
after: none
What to do and in which files, and how a test can show it.

Each `##` begins a step, with a one-word name. A fresh agent does each step, and sees this plan and what earlier steps \
did. Make a few large steps, usually two to five, each of which brings its own tests and leaves all tests green. \
`after:` lists the steps that it needs, with commas between. Steps that do not need each other run side by side, so \
they should change different files.";
/// How often a plan that does not parse goes back, and the key under which that is counted.
const MAX_SENT_BACK: usize = 2;
const SENT_BACK: &str = "faulty plan";

/// Makes a session that only reads into the planner of a goal.
pub fn ask_for_plan(planner: &mut NewSession) {
    planner.options.writes_plan = true;
    planner.cursor.notes.push(HOW_TO_SPLIT.into());
}

/// If the session has ended with a goal's plan that does not parse, this tells it why and returns true.
pub fn send_back_faulty_plan(session: &Owner) -> Result<bool, Stop> {
    let record = session.journal.record();
    let error = match record.ending() {
        Some(Ending { outcome: Outcome::Unjudged, summary, .. }) if record.options().writes_plan => {
            Plan::parse(summary).err()
        }
        _ => None,
    };
    let Some(error) = error else { return Ok(false) };
    if record.cursor().heard.iter().filter(|key| *key == SENT_BACK).count() >= MAX_SENT_BACK {
        let message = format!("the planner wrote no plan that can run: {}", error.message);
        return Err(Stop::new(StopReason::Storm, message, "try again, or write a plan for `pxctl run --plan`"));
    }
    session.journal.notice(format!("{}; it goes back to the planner", error.message), None)?;
    session.writer.commit(|record| {
        record.resume();
        record.note_heard(vec![SENT_BACK.into()]);
        record.tell_model(format!("{error}\nReply with the whole plan again, corrected."));
    })?;
    Ok(true)
}

/// `--plan-first`: a planner reads the job's worktree, and its plan goes to the job with the task.
pub async fn plan_first(
    hub: &Hub,
    job: &Owner,
    credentials: &Credentials,
    cancel: &CancellationToken,
) -> Result<(), Stop> {
    let record = job.journal.record();
    let (Some(planner), Some(worktree)) = (record.role().planner(), record.files().worktree()) else { return Ok(()) };
    let planner = hub.session(planner)?;
    job.journal.phase("plan", format!("session {}", planner.id()))?;
    planner.lock().await.writer.commit(|planner| planner.borrow_worktree(worktree.clone()))?;
    children::run(hub, job, &planner, credentials, cancel).await?;
    job.writer.set_wait(None)?;

    let ending = planner.journal.read(|planner| planner.ending().cloned());
    Ok(job.writer.commit(|record| {
        record.dismiss_planner();
        ending.map(|Ending { outcome, summary, .. }| match outcome {
            Outcome::Unjudged => {
                record.tell_model(format!("A planner has read the code and suggests:\n{summary}"));
                Event::Text { text: format!("{summary}\n") }
            }
            // Without a plan the run can still try. If money or the service was the trouble, it will soon stop too.
            _ => Event::Notice { text: format!("going on without a plan: {summary}"), hint: None },
        })
    })?)
}
