//! Makes the sessions of a goal's steps. They stay at rest until the goal starts them.

use px_proto::{Error, ErrorKind, Mode, Result};

use crate::config::settings::Settings;
use crate::plan::Plan;
use crate::session::create::{child, first_cursor, plan_worktree};
use crate::session::handle::Owner;
use crate::session::registry::Hub;
use crate::state::{GoalStep, NewSession, Options, Prompt, Record, Role};
use crate::store::attachment;
use px_base::clock;

/// Gives a goal the steps of its plan, unless it has them or has no plan yet.
pub fn plan_steps(hub: &Hub, session: &Owner) -> Result<()> {
    let record = session.journal.record();
    let Some(goal) = record.role().goal().filter(|goal| goal.steps.is_empty() && !goal.plan.is_empty()) else {
        return Ok(());
    };
    let images = record.inbox().first().map(|task| task.images.clone()).unwrap_or_default();
    let mut steps = Vec::new();
    for step in Plan::parse(&goal.plan)?.steps {
        let task = Prompt { text: step.text, images: images.clone(), ..Prompt::default() };
        steps.push(create_step(hub, session, step.name, step.after, task)?);
    }
    session.writer.commit(|record| record.add_steps(steps))
}

/// Stores a step's session, and that of its test writer if the goal asks for one.
pub(super) fn create_step(
    hub: &Hub,
    session: &Owner,
    name: String,
    after: Vec<String>,
    task: Prompt,
) -> Result<GoalStep> {
    let record = session.journal.record();
    let (Some(goal), Some(plan)) = (record.role().goal(), record.files().plan()) else {
        return Err(Error::new(ErrorKind::Storage, "the goal has lost its worktree"));
    };
    let settings = Settings::load(&hub.services.home)?;
    let id = hub.new_id();
    let mut step = NewSession {
        files: plan_worktree(hub, &id, &name, plan.start.clone(), false),
        id: id.clone(),
        title: name.clone(),
        repo: record.repo().into(),
        role: Role::run(None),
        options: Options {
            step_of: Some(record.id().clone()),
            retries: goal.retries,
            apply: false,
            after: None,
            // One step may not choose the commands that judge the next.
            commands_from_repo: false,
            ..record.options().clone()
        },
        key: None,
        limits: record.limits(),
        mode: Mode::Edit,
        goal: None,
        cursor: first_cursor(hub, &settings.prefix(record.cursor().model.lane))?,
        inbox: vec![task],
    };
    let writer = goal.test_first.then(|| child(hub, &step, Role::TestWriter { parent: id.clone() }));
    step.options.test_writer = writer.as_ref().map(|writer| writer.id.clone());

    let sessions: Vec<_> = writer.into_iter().chain([step]).collect();
    if let Some(recipe) = session.recipe()? {
        for new in &sessions {
            hub.services.store.attach(&new.id, attachment::RECIPE, &recipe)?;
        }
    }
    hub.services.store.insert(sessions.into_iter().map(|new| Record::new(new, clock::millis())).collect())?;
    Ok(GoalStep { name, id, after, merged: false })
}
