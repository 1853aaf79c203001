//! Decides a session's group, the reason for it, and what can be done next. Clients only show these.

use px_proto::{Action, Finding, Group, Kind, NextStep, Rule, Session, SessionId, UnixMillis, Verdict, WaitCause};

use crate::state::StopReason;

/// How long a job that never began asks for a look.
const UNBEGUN_MILLIS: UnixMillis = 24 * 60 * 60 * 1000;
const NAMES_SHOWN: usize = 3;

/// Fills in `group`, `explanation`, `actions` and `next` from the other fields. Call it again after changing those.
pub fn decide(session: &mut Session, now: UnixMillis) {
    session.group = group(session, now);
    session.explanation = explanation(session);
    session.actions = actions(session);
    session.next = next_step(session);
}

fn group(session: &Session, now: UnixMillis) -> Group {
    if wait_cause(session).is_some_and(WaitCause::needs_a_person) {
        return Group::Asking;
    }
    if !session.state.at_rest() {
        return Group::Working;
    }
    let is_over = session.applied || session.discarded || session.pruned;
    let is_plain_chat = session.kind == Kind::Chat && session.verdict.is_none();
    if is_over || is_plain_chat || session.parent.is_some() {
        return Group::Done;
    }
    if session.worktree.is_none() {
        let is_recent = now - session.updated_at < UNBEGUN_MILLIS;
        return if never_began(session) && is_recent { Group::NeedsLook } else { Group::Done };
    }
    match session.verdict {
        _ if stopped_for(session, StopReason::Blocked) => Group::Asking,
        Some(Verdict::Passed) if session.pull_request.is_some() => Group::Done,
        Some(Verdict::Passed)
            if objection(session).is_none()
                && unapplied_leader(session).is_none()
                && merge_trouble(session).is_none() =>
        {
            Group::Ready
        }
        _ => Group::NeedsLook,
    }
}

fn explanation(session: &Session) -> Option<String> {
    if let Some(waiting) = &session.waiting {
        return Some(waiting.message.clone());
    }
    if !session.state.at_rest() || session.applied {
        return None;
    }
    if session.discarded {
        return session.saved_as.as_ref().map(|saved| format!("it was discarded, and its work is saved as {saved}"));
    }
    match (ending_trouble(session), merge_trouble(session)) {
        (Some(question), _) if stopped_for(session, StopReason::Blocked) => Some(question),
        (Some(ending), Some(merge)) => Some(format!("{}; {merge}", ending.trim_end_matches('.'))),
        (ending, merge) => ending.or(merge),
    }
}

/// Why the work did not simply pass.
fn ending_trouble(session: &Session) -> Option<String> {
    if stopped_for(session, StopReason::Blocked) && !session.summary.trim().is_empty() {
        return Some(session.summary.trim().into());
    }
    if let Some(error) = &session.error {
        return Some(error.message.clone());
    }
    if stopped_for(session, StopReason::Cancelled) {
        return Some(if never_began(session) { "it was cancelled before it began" } else { "it was cancelled" }.into());
    }
    if stopped_for(session, StopReason::Answered) {
        return Some("the model took the task for a question, and answered it".into());
    }
    match session.verdict {
        Some(Verdict::Passed) if objection(session).is_some() => Some("a second opinion objects to it".into()),
        Some(Verdict::Passed) => unapplied_leader(session).map(|id| format!("it lands only after job {id}")),
        Some(Verdict::Stopped) => None,
        Some(_) => verdict_reason(session, session.reason.as_ref()?.parse().ok()?),
        // The note says why the verdict is gone.
        None => session.notes.first().cloned(),
    }
}

fn verdict_reason(session: &Session, rule: Rule) -> Option<String> {
    let tests = &session.tests;
    Some(match rule {
        Rule::Unchanged => "no file changed".into(),
        Rule::Conflict => "a merge conflict is not resolved".into(),
        Rule::Setup => "the dependencies do not install".into(),
        Rule::Build => "the code no longer builds".into(),
        Rule::Killed => "the tests were killed".into(),
        Rule::Timeout => "the tests ran out of time".into(),
        Rule::Regressed => naming("the change makes tests fail", &tests.regressed),
        Rule::Red => "a verify command that passed now fails".into(),
        Rule::NoTests => "no test ran".into(),
        Rule::TestsChanged if tests.changed.is_empty() => naming("tests are gone or skipped", &tests.missing),
        Rule::TestsChanged => naming("the result depends on changes to the tests", &tests.changed),
        Rule::StillRed => naming("what failed before still fails", &tests.still_failing),
        Rule::Suspect => "the code may be gaming its tests".into(),
        Rule::Unproven => format!("proof is required, and {}", session.proof.as_ref()?.explanation()?),
        Rule::Repair => "a repair lost its proof, or gave up one side of a conflict".into(),
        Rule::Unchecked => "no verify command tests the changed code".into(),
        _ => return session.notes.first().cloned(),
    })
}

/// Why the result does not fit the user's branch, if that is known.
fn merge_trouble(session: &Session) -> Option<String> {
    if let Some(leader) = session.after.as_ref().filter(|leader| leader.stale) {
        return Some(format!("it is stale, as job {} has changed since it started from that", leader.id));
    }
    let merge = session.merge.as_ref().filter(|merge| !merge.clean)?;
    if merge.conflicts.is_empty() {
        return Some("it failed the tests when merged with your branch".into());
    }
    Some(format!("it conflicts in {}", first_names(&merge.conflicts)))
}

fn unapplied_leader(session: &Session) -> Option<&SessionId> {
    session.after.as_ref().filter(|leader| !leader.applied).map(|leader| &leader.id)
}

fn objection(session: &Session) -> Option<&Finding> {
    session.proof.as_ref()?.objection()
}

fn actions(session: &Session) -> Vec<Action> {
    let mut actions = Vec::new();
    if session.question.is_some() {
        actions.push(Action::Answer);
    }
    if has_result(session) {
        let is_accepted = matches!(session.verdict, Some(Verdict::Passed | Verdict::Review));
        if unapplied_leader(session).is_none() {
            actions.push(if is_accepted { Action::Apply } else { Action::ForceApply });
        }
        if session.steps.iter().all(|step| step.merged) {
            actions.push(Action::Rebase);
        }
    }
    if takes_messages(session) {
        actions.push(Action::Send);
    }
    if !session.state.at_rest() {
        actions.push(Action::Cancel);
    } else if has_own_worktree(session) {
        actions.push(Action::Discard);
    }
    actions
}

fn next_step(session: &Session) -> Option<NextStep> {
    if !session.state.at_rest() {
        return Some(match wait_cause(session) {
            Some(WaitCause::Answer) => NextStep::Answer,
            Some(WaitCause::Key) => NextStep::Login,
            _ => NextStep::Watch,
        });
    }
    if session.applied || session.discarded || session.pruned || session.step_of.is_some() {
        return None;
    }
    let stopped = |reason| stopped_for(session, reason);
    let passing_causes = [StopReason::Turns, StopReason::Cancelled, StopReason::Provider, StopReason::After];
    Some(match session.verdict {
        Some(Verdict::Passed | Verdict::Review) if merge_trouble(session).is_some() => NextStep::Rebase,
        Some(Verdict::Passed | Verdict::Review) if unapplied_leader(session).is_some() => return None,
        Some(Verdict::Passed) if has_own_worktree(session) && objection(session).is_none() => NextStep::Apply,
        Some(Verdict::Passed | Verdict::Review) if has_own_worktree(session) => NextStep::Review,
        _ if !takes_messages(session) || stopped(StopReason::Answered) => return None,
        _ if stopped(StopReason::Blocked) => NextStep::Reply,
        _ if stopped(StopReason::Budget) => NextStep::AddBudget,
        _ if passing_causes.into_iter().any(stopped) => NextStep::Continue,
        _ => NextStep::Instruct,
    })
}

fn wait_cause(session: &Session) -> Option<WaitCause> {
    session.waiting.as_ref().map(|waiting| waiting.cause)
}

fn stopped_for(session: &Session, reason: StopReason) -> bool {
    session.verdict == Some(Verdict::Stopped) && session.reason.as_deref() == Some(reason.as_str())
}

/// Whether it came to rest before it had a worktree: it was refused or cancelled, or the job before it did not pass.
fn never_began(session: &Session) -> bool {
    session.worktree.is_none() && !session.discarded && (session.kind == Kind::Run || session.is_refused())
}

/// A planner's worktree is its job's, so it has no branch. A step's is its goal's to apply or discard.
fn has_own_worktree(session: &Session) -> bool {
    session.worktree.is_some() && session.branch.is_some() && session.step_of.is_none()
}

fn has_result(session: &Session) -> bool {
    session.state.at_rest() && !session.applied && has_own_worktree(session) && session.diffstat.files > 0
}

/// Messages go to a job, and not to the sessions that work for it.
fn takes_messages(session: &Session) -> bool {
    let is_gone = session.discarded || session.pruned || (session.is_refused() && session.worktree.is_none());
    !is_gone && session.parent.is_none()
}

fn naming(fact: &str, names: &[String]) -> String {
    if names.is_empty() { fact.into() } else { format!("{fact}: {}", first_names(names)) }
}

fn first_names(names: &[String]) -> String {
    match names.split_at(names.len().min(NAMES_SHOWN)) {
        (all, []) => all.join(", "),
        (first, rest) => format!("{} and {} more", first.join(", "), rest.len()),
    }
}

#[cfg(test)]
mod tests {
    use px_proto::{Diffstat, Error, Merge, State, Tests, Waiting};

    use super::*;

    fn ended(verdict: Verdict, reason: &str) -> Session {
        Session {
            state: State::Ended,
            verdict: Some(verdict),
            reason: Some(reason.into()),
            branch: Some("px/a".into()),
            worktree: Some("/w".into()),
            diffstat: Diffstat { files: 1, ..Diffstat::default() },
            ..Session::default()
        }
    }

    fn decided(mut session: Session) -> Session {
        decide(&mut session, 0);
        session
    }

    #[test]
    fn a_pass_is_ready_until_it_conflicts_or_is_applied() {
        let passed = decided(ended(Verdict::Passed, "verified"));
        assert_eq!((passed.group, passed.next, &passed.explanation), (Group::Ready, Some(NextStep::Apply), &None));
        assert_eq!(passed.actions, [Action::Apply, Action::Rebase, Action::Send, Action::Discard]);

        let merge = Some(Merge { conflicts: vec!["a.py".into()], ..Merge::default() });
        let late = decided(Session { merge, ..passed.clone() });
        assert_eq!((late.group, late.next), (Group::NeedsLook, Some(NextStep::Rebase)));
        assert_eq!(late.explanation.unwrap(), "it conflicts in a.py");

        let applied = decided(Session { applied: true, ..passed });
        assert_eq!((applied.group, applied.next), (Group::Done, None));
        assert_eq!(applied.actions, [Action::Send, Action::Discard]);
    }

    #[test]
    fn a_failure_says_why_and_is_applied_only_by_force() {
        let tests = Tests { regressed: ["a", "b", "c", "d", "e"].map(Into::into).into(), ..Tests::default() };
        let failed = decided(Session { tests, ..ended(Verdict::Failed, "regressed") });
        assert_eq!(failed.explanation.unwrap(), "the change makes tests fail: a, b, c and 2 more");
        assert_eq!((failed.group, failed.actions[0]), (Group::NeedsLook, Action::ForceApply));
    }

    #[test]
    fn a_blocked_job_asks_its_question_whatever_else_is_wrong() {
        let merge = Some(Merge::default());
        let blocked = decided(Session { summary: "Which port?".into(), merge, ..ended(Verdict::Stopped, "blocked") });
        assert_eq!((blocked.group, blocked.next), (Group::Asking, Some(NextStep::Reply)));
        assert_eq!(blocked.explanation.unwrap(), "Which port?");
    }

    #[test]
    fn only_a_wait_for_a_person_is_asking() {
        let waiting = |cause| {
            let waiting = Some(Waiting { cause, ..Waiting::default() });
            let session = decided(Session { state: State::Waiting, waiting, ..Session::default() });
            (session.group, session.next.unwrap())
        };
        assert_eq!(waiting(WaitCause::Key), (Group::Asking, NextStep::Login));
        assert_eq!(waiting(WaitCause::Outage), (Group::Working, NextStep::Watch));
    }

    #[test]
    fn a_job_that_never_began_needs_a_look_for_a_day() {
        let mut cancelled = decided(Session { worktree: None, branch: None, ..ended(Verdict::Stopped, "cancelled") });
        assert_eq!((cancelled.group, cancelled.next), (Group::NeedsLook, Some(NextStep::Continue)));
        assert_eq!(cancelled.actions, [Action::Send]);
        decide(&mut cancelled, UNBEGUN_MILLIS);
        assert_eq!(cancelled.group, Group::Done);

        let error = Some(Error::usage("no tests ran"));
        let refused = decided(Session { state: State::Ended, error, ..Session::default() });
        assert_eq!((refused.group, refused.next, refused.actions), (Group::NeedsLook, None, vec![]));
        assert_eq!(refused.explanation.unwrap(), "no tests ran");
    }
}
