//! `session.send`: steers a session that is at work, or continues one that is at rest.

use px_judge::Baseline;
use px_proto::{Answer, Error, Result, SendParams, Sent};

use super::attachments;
use super::caller::Caller;
use super::message::prompt;
use crate::agent::Conversation;
use crate::session::{self, Locked};
use crate::state::{Events, Record, Role};
use crate::store::{Batch, Scope, attachment};

pub async fn send(caller: Caller, params: SendParams) -> Result<Sent> {
    let hub = &caller.hub;
    let session = hub.worker(&params.id)?.lock().await;
    let record = session.journal.record();
    if matches!(record.role(), Role::Planner { .. } | Role::TestWriter { .. }) {
        return Err(Error::usage("a planner or a test writer takes no messages")
            .hint(format!("send to its run, {}", record.account())));
    }
    record.require_job()?;
    if params.max_turns == Some(0) {
        return Err(Error::usage("--max-turns 0 allows no turn").hint("give 1 or more"));
    }
    let secrets = caller.secrets(&session);
    let mut prompt = prompt(&params.text, &params.images, &record.cursor().model, &secrets)?;
    prompt.attachments = attachments::of(&caller, &record, &params, &secrets)?;
    let spent = hub.services.store.held(Scope::Account(record.account()))?.spent;
    // A job that has not heard its task yet only needs waking.
    let only_wakes = record.at_rest() && record.cursor().steps == 0 && !record.inbox().is_empty();
    let only_wakes = only_wakes && record.role().goal().is_none() && prompt.only_says_go_on();
    let deliver = |record: &mut Record| {
        record.extend_limits(params.budget.map(|more| spent + more), params.max_turns);
        if params.allow_test_changes {
            record.allow_test_changes();
        }
        if only_wakes { Events::default() } else { record.deliver(prompt.clone()) }
    };

    if params.allow_test_changes {
        unfreeze_tests(&session)?;
    }
    let after_seq = if record.at_rest() {
        session.recover().await?;
        if let Some(servers) = params.mcp_servers.clone() {
            session.set_client_servers(servers);
        }
        continue_at_rest(&caller, &session, params.detach, deliver)?
    } else {
        for attempt in record.role().attempts() {
            let attempt = hub.session(attempt)?.lock().await;
            if !attempt.at_rest() {
                attempt.writer.commit(deliver)?;
            }
        }
        let after_seq = session.writer.commit_with(&Batch::default(), deliver)?;
        // Saying something else is a way of saying no. Someone may have answered a moment ago.
        if let Some(question) = record.question() {
            let _ = session.journal.answer(&question.id, Answer::No);
        }
        after_seq
    };
    Ok(Sent { session: session::view(hub, &session)?, after_seq })
}

/// Lets the tests that `--test-first` wrote be changed like any others.
fn unfreeze_tests(session: &Locked) -> Result<()> {
    let store = &session.services.store;
    let baseline: Option<Baseline> = store.attachment(session.id(), attachment::BASELINE)?;
    baseline.map_or(Ok(()), |baseline| store.attach(session.id(), attachment::BASELINE, &baseline.unfrozen()))
}

/// Returns the number of the last event before the continuation.
pub fn continue_at_rest(
    caller: &Caller,
    session: &Locked,
    detach: bool,
    deliver: impl FnOnce(&mut Record) -> Events,
) -> Result<u64> {
    session.journal.record().root()?;
    let settings = caller.settings()?;
    let credentials = caller.credentials_for(session, &settings)?;
    Conversation::load_at_rest(&session.services.store, &session.writer)?;
    session::keep_environment(&caller.hub, session.id(), session.journal.read(Record::kind), &credentials)?;
    let after_seq = session.writer.commit_with(&Batch::default(), |record| {
        record.extend_limits(None, Some(settings.max_turns()));
        let delivered = deliver(record);
        record.wake(session::key(&credentials), detach).map(|woken| delivered.and(woken))
    })?;
    session.set_credentials(credentials);
    session::launch(&caller.hub, session);
    Ok(after_seq)
}
