//! Every exit code of pxctl.

use px_proto::{Kind, Session, Verdict};

pub const OK: u8 = 0;
/// `doctor` found a fault.
pub const UNHEALTHY: u8 = 1;
/// A piped chat's last `/verify` was red, or `init`'s trial was and named no test.
pub const RED: u8 = 1;
/// The merge queue left a job.
pub const SOME_LEFT: u8 = 1;
/// A refusal, or any error of pxctl or pxd.
pub const ERROR: u8 = 2;
/// The user stopped an eval, or following a session that goes on. It is what a shell reports for SIGINT.
pub const INTERRUPTED: u8 = 130;

/// The code of a command that followed this session.
pub fn of(session: &Session) -> u8 {
    match (session.verdict, &session.error) {
        _ if !session.state.at_rest() => INTERRUPTED,
        // Refused, or passed but not applied as was asked.
        (None | Some(Verdict::Passed), Some(_)) => ERROR,
        (Some(verdict), _) => verdict.exit_code(),
        // A run whose verdict was cleared has not passed, and can be continued.
        (None, None) if session.kind == Kind::Run => Verdict::Stopped.exit_code(),
        (None, None) => OK,
    }
}

#[cfg(test)]
mod tests {
    use px_proto::{Error, State};

    use super::*;

    #[test]
    fn a_run_exits_zero_only_when_it_passed_and_nothing_went_wrong() {
        let code = |verdict, failed: bool| {
            let error = failed.then(|| Error::usage("no"));
            of(&Session { state: State::Ended, verdict, error, ..Session::default() })
        };
        assert_eq!([code(Some(Verdict::Passed), false), code(Some(Verdict::Passed), true)], [0, 2]);
        assert_eq!([code(None, true), code(None, false), code(Some(Verdict::Stopped), true)], [2, 4, 4]);
        assert_eq!(of(&Session { state: State::Running, ..Session::default() }), 130);
        assert_eq!(of(&Session { state: State::Idle, kind: Kind::Chat, ..Session::default() }), 0);
    }
}
