//! The crate `px-proto`, as a client in Rust uses it.

use std::path::Path;

use px_proto::*;
use serde_json::{Value, from_value, json};

fn event(mut fields: Value) -> Event {
    for (name, value) in [("id", json!("a")), ("seq", json!(1)), ("at", json!(0)), ("novel", json!([1]))] {
        fields[name] = value;
    }
    from_value::<Logged>(fields).unwrap().event
}

#[test]
fn a_later_daemons_events_can_be_read() {
    assert_eq!(event(json!({"type": "novel"})), Event::Unknown);

    let started = event(json!({"type": "tool_started", "kind": "novel"}));
    assert_eq!(started, Event::ToolStarted(ToolStarted { kind: ToolKind::Other, ..ToolStarted::default() }));

    let usage = event(json!({"type": "usage", "purpose": "novel", "excess_miss": {"cause": "novel"}}));
    let excess_miss = Some(ExcessMiss { cause: MissCause::Other, ..ExcessMiss::default() });
    assert_eq!(usage, Event::Usage(Usage { purpose: Purpose::Other, excess_miss, ..Usage::default() }));

    let session = json!({"novel": {}, "error": {"kind": "novel", "message": "no", "novel": 1}});
    let expected = Session { error: Some(Error::new(ErrorKind::Other, "no")), ..Session::default() };
    assert_eq!(event(json!({"type": "end", "session": session})), Event::End { session: expected.into() });
}

#[test]
fn a_later_daemons_status_can_be_read() {
    let status: DaemonStatus = from_value(json!({"canary": "novel", "novel": true})).unwrap();
    assert_eq!(status.canary, Canary::Unknown);
}

#[test]
fn a_long_home_gets_a_short_socket_of_its_own() {
    let socket = |name: &str| Paths::under(&Path::new("/home").join(name.repeat(120))).socket;
    assert!(socket("a").as_os_str().len() <= 103);
    assert_ne!(socket("a"), socket("b"));
    assert_eq!(Paths::under(Path::new("/home/a/")).socket, Path::new("/home/a/pxd.sock"));
}

#[test]
fn a_small_amount_never_prints_as_zero() {
    let printed = [0, 7, 3_000, 5_200_000, 500_000_000, 1_234_567_890].map(|n| Money::from_nanos(n).to_string());
    assert_eq!(printed, ["$0.00", "$0.000000007", "$0.000003", "$0.0052", "$0.50", "$1.23"]);
}

#[test]
fn only_amounts_parse() {
    assert_eq!("$0.01".parse(), Ok(Money::from_nanos(10_000_000)));
    for text in ["-1", "NaN", "inf", "1,5", ""] {
        assert!(text.parse::<Money>().is_err(), "{text}");
    }
}
