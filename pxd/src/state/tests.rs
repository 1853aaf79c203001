use px_proto::{Event, Mode, Money, State};

use super::*;

fn key() -> Key {
    Key { endpoint: "http://127.0.0.1".into(), fingerprint: "f".into() }
}

fn queued_run() -> Record {
    let plan =
        WorktreePlan { path: "/w".into(), branch: "px/a".into(), start: "a".repeat(40).parse().unwrap(), dirty: false };
    let new = NewSession {
        id: "a".into(),
        title: "Fix add.".into(),
        repo: "/repo".into(),
        role: Role::run(None),
        options: Options::default(),
        key: Some(key()),
        limits: Limits { budget: Money::ZERO, turns: 9 },
        files: Files::Planned(plan),
        mode: Mode::Edit,
        goal: None,
        cursor: Cursor::default(),
        inbox: vec![Prompt::default()],
    };
    Record::new(new, 0)
}

#[test]
fn a_change_of_state_is_announced_once() {
    let mut record = queued_run();
    assert_eq!(record.state(), State::Queued);
    assert_eq!(record.set_wait(None), Event::State { state: State::Running, waiting: None }.into());
    assert_eq!(record.set_wait(None), Events::default());
}

#[test]
fn a_session_at_rest_neither_waits_nor_keeps_a_cancel() {
    let mut record = queued_run();
    record.cancel();
    record.end_with(Ending::stopped(Stop::cancelled()));
    assert!(record.cancelling());
    record.rest(Ending::stopped(Stop::cancelled()));
    record.cancel();
    assert_eq!(record.set_wait(Some(Wait::Slot)), Events::default());
    assert_eq!((record.state(), record.cancelling()), (State::Ended, false));
}

#[test]
fn a_transition_that_does_not_fit_is_an_error() {
    let mut record = queued_run();
    let commit = record.files().plan().unwrap().start.clone();
    assert!(record.discard(None).unwrap_err().message.ends_with("session a is still at work"));
    assert!(record.prune().is_err());
    assert!(record.rewind(record.position(), None).is_err());
    assert!(record.wake(key(), false).is_err());
    assert!(record.drop_verdict().is_err());
    assert!(record.choose_winner("b".into()).is_err());
    assert!(record.note_applied(px_base::landing::Landing::of(commit)).is_err());
    assert_eq!((record.root().unwrap().to_str(), record.inbox().len()), (Some("/w"), 1));
}
