//! `session.skills`.

use std::collections::BTreeMap;

use px_proto::{IdParams, Result, Skills};

use super::caller::Caller;
use crate::config::project::{Skill, Sources};
use crate::state::Record;

pub fn list(caller: Caller, IdParams { id }: IdParams) -> Result<Skills> {
    let record = caller.hub.worker(&id)?.journal.record();
    let describe = |(name, skill): (String, Skill)| px_proto::Skill { name, description: skill.description() };
    Ok(Skills { skills: of(&caller, &record).into_iter().map(describe).collect() })
}

/// Skills are read from the user's checkout, even when the session has a worktree.
pub fn of(caller: &Caller, record: &Record) -> BTreeMap<String, Skill> {
    Sources { home: &caller.hub.services.home, checkout: record.repo(), workdir: record.repo() }.skills()
}
