//! The small ways to steer a session: `answer`, `cancel`, `set_mode`, `set_goal` and `remember`.

use px_proto::{
    AnswerParams, IdParams, Nothing, RememberParams, Remembered, Result, Session, SetGoalParams, SetModeParams,
};

use super::caller::Caller;
use crate::config::project;
use crate::session;
use crate::state::Stop;

pub async fn answer(caller: Caller, params: AnswerParams) -> Result<Nothing> {
    caller.hub.worker(&params.id)?.journal.answer(&params.question, params.answer).map(|()| Nothing {})
}

pub async fn cancel(Caller { hub, .. }: Caller, IdParams { id }: IdParams) -> Result<Session> {
    hub.worker(&id)?.interrupt(Stop::cancelled()).await;
    session::view(&hub, &*hub.session(&id)?)
}

pub async fn set_mode(Caller { hub, .. }: Caller, params: SetModeParams) -> Result<Session> {
    let session = hub.worker(&params.id)?.lock().await;
    session.writer.commit(|record| record.set_mode(params.mode))?;
    session::view(&hub, &session)
}

pub async fn set_goal(Caller { hub, .. }: Caller, params: SetGoalParams) -> Result<Session> {
    let session = hub.worker(&params.id)?.lock().await;
    session.writer.commit(|record| record.set_goal(params.goal.filter(|goal| !goal.trim().is_empty())))?;
    session::view(&hub, &session)
}

pub fn remember(Caller { hub, .. }: Caller, params: RememberParams) -> Result<Remembered> {
    let home = &hub.services.home;
    let record = hub.session(&params.id)?.journal.record();
    let file = if params.everywhere { home.user_memory() } else { home.project_memory(record.repo()) };
    project::remember(&file, &params.text).map(|()| Remembered { file })
}
