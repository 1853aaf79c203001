//! `eval.start`, `eval.get` and `eval.cancel`. An eval belongs to its connection, and ends when that closes.

mod driver;
mod scores;
mod task;

use px_proto::{Error, ErrorKind, Eval, EvalGetParams, EvalParams, LaneScore, Money, Nothing, Result};
use tokio::sync::watch;

use self::driver::Driver;
use self::task::History;
use super::caller::{Caller, EvalHandle, require_absolute};
use px_workspace::exec;
use px_workspace::task::blocking;

const DEFAULT_COMMITS: u32 = 10;
const MAX_COMMITS: u32 = 200;
const DEFAULT_BUDGET: Money = Money::from_nanos(2_000_000_000);

pub async fn start(caller: Caller, params: EvalParams) -> Result<Eval> {
    require_absolute(&params.cwd)?;
    let commits = params.commits.unwrap_or(DEFAULT_COMMITS);
    if !(1..=MAX_COMMITS).contains(&commits) {
        return Err(Error::usage("--commits is out of range").hint(format!("give 1 to {MAX_COMMITS}")));
    }
    if params.budget == Some(Money::ZERO) {
        return Err(Error::usage("--budget 0 pays for no run").hint("give an amount in US dollars, such as 0.50"));
    }
    let settings = caller.settings()?;
    let mut lanes: Vec<LaneScore> = Vec::new();
    for lane in if params.lanes.is_empty() { vec![settings.lane()] } else { params.lanes.clone() } {
        if lanes.iter().all(|score| score.lane != lane) {
            lanes.push(LaneScore { lane, ..LaneScore::default() });
            if params.test_first {
                lanes.push(LaneScore { lane, test_first: true, ..LaneScore::default() });
            }
        }
    }
    let env = caller.client.env.clone();
    let history = blocking(move || History::read(&params.cwd, params.verify.as_deref(), commits, &env)).await?;
    caller.credentials(&settings)?;

    let runs = u64::from(commits) * lanes.len() as u64;
    let most = Money::from_nanos(settings.budget().nanos().saturating_mul(runs));
    let unconfined = "There is no sandbox, so a command could have read the answer from your checkout.";
    let report = Eval {
        commits,
        verify: history.recipe.to_string(),
        budget: params.budget.unwrap_or(DEFAULT_BUDGET).min(most),
        lanes,
        notes: Vec::from_iter((!settings.sandbox.enabled || !exec::can_confine()).then(|| unconfined.into())),
        ..Eval::default()
    };
    let (sender, reports) = watch::channel(report.clone());
    let cancel = caller.hub.shutdown.child_token();
    {
        let mut current = caller.connection.eval.lock();
        if current.as_ref().is_some_and(|eval| !eval.reports.borrow().ended) {
            return Err(Error::new(ErrorKind::Busy, "this connection has an eval at work").hint("call `eval.cancel`"));
        }
        *current = Some(EvalHandle { reports, cancel: cancel.clone() });
    }
    let tasks = caller.hub.tasks.clone();
    tasks.spawn(Driver { caller, settings, history, retries: params.retries, report: sender, cancel }.run());
    Ok(report)
}

pub async fn get(caller: Caller, params: EvalGetParams) -> Result<Eval> {
    report_when(&caller, |eval| params.after_seq.is_none_or(|seq| eval.seq > seq)).await
}

pub async fn cancel(caller: Caller, _: Nothing) -> Result<Eval> {
    current(&caller)?.cancel.cancel();
    report_when(&caller, |_| false).await
}

/// The report, once it is `ready` or the eval has ended.
async fn report_when(caller: &Caller, ready: impl Fn(&Eval) -> bool) -> Result<Eval> {
    let mut reports = current(caller)?.reports;
    let report = reports.wait_for(|eval| eval.ended || ready(eval)).await.map(|eval| eval.clone());
    report.map_err(|_| Error::new(ErrorKind::Other, "px hit a bug").hint("`pxctl daemon logs` has the details"))
}

fn current(caller: &Caller) -> Result<EvalHandle> {
    let missing = || Error::new(ErrorKind::NotFound, "this connection has no eval").hint("call `eval.start`");
    caller.connection.eval.lock().clone().ok_or_else(missing)
}
