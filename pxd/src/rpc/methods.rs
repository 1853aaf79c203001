//! Each method of the API, with the function that answers it.

use jsonrpsee::core::server::{Methods, RpcModule};
use jsonrpsee::types::error::ErrorCode;
use jsonrpsee::types::{ErrorObjectOwned, Params};
use px_proto::method::*;
use px_proto::{Checkup, Error, Result};

use super::errors::{coded, error_object};
use crate::requests::caller::Caller;
use crate::requests::*;
use px_workspace::task::blocking;

pub fn all() -> Methods {
    let mut api = Api(RpcModule::new(()));
    api.add::<RpcDiscover, _>(async |_, _| Ok(px_proto::openrpc()));

    api.add::<DaemonHello, _>(daemon::hello);
    api.add::<DaemonGetStatus, _>(daemon::status);
    api.add::<DaemonStop, _>(daemon::stop);
    api.add::<DaemonLogin, _>(login::login);
    api.add::<DaemonDoctor, _>(async |c, p| Ok(Checkup { checks: doctor::checkup(&c.hub, &c.client, p.live).await }));

    api.add::<SessionStart, _>(start::start);
    api.add::<SessionGet, _>(get::get);
    api.add::<SessionList, _>(list::sessions);
    api.add_blocking::<SessionTurns>(turns::turns);
    api.add::<SessionWatch, _>(watch::watch);
    api.add::<SessionUnwatch, _>(watch::unwatch);
    api.add::<SessionSend, _>(send::send);
    api.add::<SessionWithdraw, _>(steer::withdraw);
    api.add_blocking::<SessionSkills>(skills::list);
    api.add::<SessionAnswer, _>(steer::answer);
    api.add::<SessionCancel, _>(steer::cancel);
    api.add::<SessionSetMode, _>(steer::set_mode);
    api.add::<SessionSetGoal, _>(steer::set_goal);
    api.add::<SessionSetLane, _>(set_lane::set_lane);
    api.add_blocking::<SessionRemember>(steer::remember);
    api.add::<SessionCompact, _>(compact::compact);
    api.add::<SessionRewind, _>(rewind::rewind);
    api.add::<SessionFork, _>(fork::fork);
    api.add::<SessionRebase, _>(rebase::rebase);

    api.add_blocking::<WorktreeList>(list::worktrees);
    api.add::<WorktreeDiff, _>(diff::diff);
    api.add::<WorktreeVerify, _>(verify::verify);
    api.add::<WorktreeApply, _>(apply::apply);
    api.add::<WorktreeApplyMany, _>(apply_many::apply_many);
    api.add_blocking::<WorktreeMessage>(apply::message);
    api.add::<WorktreePullRequest, _>(pull_request::pull_request);
    api.add::<WorktreeDiscard, _>(discard::discard);
    api.add::<WorktreeGc, _>(gc::gc);

    api.add::<RepoCheck, _>(check::check);
    api.add::<RepoCheckProgress, _>(check::progress);
    api.add::<RepoInit, _>(init::init);
    api.add_blocking::<RepoTrust>(trust::trust);
    api.add::<RepoSync, _>(sync::sync);

    api.add::<EvalStart, _>(eval::start);
    api.add::<EvalGet, _>(eval::get);
    api.add::<EvalCancel, _>(eval::cancel);

    api.add_blocking::<PrefixList>(prefix::list);
    api.add_blocking::<PrefixGet>(prefix::get);
    api.add_blocking::<PrefixReport>(prefix::report);

    api.add_blocking::<LedgerSummary>(ledger::summary);
    api.add_blocking::<LedgerCalls>(ledger::calls);
    api.add::<LedgerAudit, _>(ledger::audit);
    api.0.into()
}

struct Api(RpcModule<()>);

impl Api {
    fn add<M: Method, F>(&mut self, answer: impl Fn(Caller, M::Params) -> F + Clone + Send + Sync + 'static)
    where
        F: Future<Output = Result<M::Output>> + Send,
    {
        let registered = self.0.register_async_method(M::NAME, move |params, _, mut extensions| {
            let answer = answer.clone();
            async move {
                let caller = extensions.remove::<Caller>().ok_or(ErrorCode::InternalError)?;
                answer(caller, by_name::<M>(&params)?).await.map_err(error_object)
            }
        });
        assert!(registered.is_ok(), "{} is registered twice", M::NAME);
    }

    fn add_blocking<M: Method + 'static>(&mut self, answer: fn(Caller, M::Params) -> Result<M::Output>) {
        self.add::<M, _>(move |caller, params| blocking(move || answer(caller, params)));
    }
}

fn by_name<M: Method>(params: &Params<'_>) -> Result<M::Params, ErrorObjectOwned> {
    let parsed = match params.as_str().unwrap_or("null") {
        "null" | "[]" => serde_json::from_str("{}").map_err(|error| error.to_string()),
        text if text.starts_with('{') => serde_json::from_str(text).map_err(|error| error.to_string()),
        _ => Err("they must be an object, by name".into()),
    };
    parsed.map_err(|why| {
        let error = Error::usage(format!("the parameters of {} are wrong", M::NAME)).detail(why);
        coded(ErrorCode::InvalidParams.code(), error.hint("`rpc.discover` describes them"))
    })
}
