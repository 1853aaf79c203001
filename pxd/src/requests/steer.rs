//! The small ways to steer a session: `answer`, `cancel`, `withdraw`, `set_mode`, `set_goal` and `remember`.

use px_proto::{
    AnswerParams, IdParams, Nothing, RememberParams, Remembered, Result, Session, SetGoalParams, SetModeParams,
    Withdrawn,
};

use super::caller::Caller;
use crate::config::project;
use crate::session;
use crate::state::{Record, Stop};

pub async fn answer(caller: Caller, params: AnswerParams) -> Result<Nothing> {
    caller.hub.worker(&params.id)?.journal.answer(&params.question, params.answer).map(|()| Nothing {})
}

pub async fn cancel(Caller { hub, .. }: Caller, IdParams { id }: IdParams) -> Result<Session> {
    hub.worker(&id)?.interrupt(Stop::cancelled()).await;
    session::view(&hub, &*hub.session(&id)?)
}

pub async fn withdraw(caller: Caller, IdParams { id }: IdParams) -> Result<Withdrawn> {
    let session = caller.hub.worker(&id)?.lock_at_rest().await?;
    let messages: Vec<_> =
        session.journal.record().withdrawable_messages().iter().map(|prompt| prompt.text.clone()).collect();
    if !messages.is_empty() {
        session.writer.commit(Record::withdraw)?;
    }
    Ok(Withdrawn { messages })
}

pub async fn set_mode(Caller { hub, .. }: Caller, params: SetModeParams) -> Result<Session> {
    let session = hub.worker(&params.id)?.lock().await;
    session.writer.commit(|record| record.set_mode(params.mode))?;
    session::view(&hub, &session)
}

pub async fn set_goal(caller: Caller, params: SetGoalParams) -> Result<Session> {
    let session = caller.hub.worker(&params.id)?.lock().await;
    let goal = params.goal.filter(|goal| !goal.trim().is_empty());
    let goal = goal.map(|goal| caller.secrets(&session).mask(&goal).into_owned());
    session.writer.commit(|record| record.set_goal(goal))?;
    session::view(&caller.hub, &session)
}

pub fn remember(caller: Caller, params: RememberParams) -> Result<Remembered> {
    let home = &caller.hub.services.home;
    let session = caller.hub.session(&params.id)?;
    let record = session.journal.record();
    let file = if params.everywhere { home.user_memory() } else { home.project_memory(record.repo()) };
    project::remember(&file, &caller.secrets(&session).mask(&params.text)).map(|()| Remembered { file })
}
