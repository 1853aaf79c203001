//! Each method of the API, with the function that answers it.

use std::path::Path;

use jsonrpsee::core::server::{Methods, RpcModule};
use jsonrpsee::types::error::ErrorCode;
use jsonrpsee::types::{ErrorObjectOwned, Params};
use px_proto::method::*;
use px_proto::{
    Calls, CallsParams, Checkup, DaemonStatus, ERROR_CODE, Error, ErrorKind, HelloParams, LoggedIn, Nothing, PROTOCOL,
    Prefix, Prefixes, Result, Sessions, StopParams, Turns, VERSION, Worktrees,
};

use super::connection::{Caller, coded};
use super::watch;
use crate::base::task::blocking;
use crate::config::settings::{CanaryPolicy, Settings};
use crate::deepseek::{self, Endpoint, FailureKind};
use crate::exec;
use crate::model::credentials::{self, Client};
use crate::model::ledger;
use crate::requests::doctor;
use crate::requests::{control, files, gc, history, repo, start};
use crate::session::Hub;

pub fn all() -> Methods {
    let mut api = Api(RpcModule::new(()));
    api.add::<RpcDiscover, _>(async |_, _| Ok(px_proto::openrpc()));

    api.add::<DaemonHello, _>(async |c, p| hello(&c, p));
    api.add::<DaemonGetStatus, _>(async |c, _| Ok(status(&c.hub, &c.client())));
    api.add::<DaemonStop, _>(async |c, p| stop(c, &p));
    api.add::<DaemonLogin, _>(async |c, p| login(&c.hub, &c.client(), p.key.trim()).await);
    api.add::<DaemonDoctor, _>(async |c, p| Ok(Checkup { checks: doctor::checkup(&c.hub, &c.client(), p.live).await }));

    api.add::<SessionStart, _>(async |c, p| start::start(&c.hub, &c.client(), p).await);
    api.add::<SessionGet, _>(async |c, p| control::get(&c.hub, &c.client(), &p.id).await);
    api.add_blocking::<SessionList>(|c, p| {
        p.cwd.as_deref().map(require_absolute).transpose()?;
        Ok(Sessions { sessions: control::list(&c.hub, &c.client(), p)? })
    });
    api.add_blocking::<SessionTurns>(|c, p| Ok(Turns { turns: history::turns(&c.hub, &p.id)? }));
    api.add::<SessionWatch, _>(watch::watch);
    api.add::<SessionUnwatch, _>(async |c, p| watch::unwatch(&c, &p.id).map(|()| Nothing {}));
    api.add::<SessionSend, _>(async |c, p| control::send(&c.hub, &c.client(), p).await);
    api.add::<SessionAnswer, _>(async |c, p| {
        c.hub.worker(&p.id)?.journal.answer(&p.question, p.answer).map(|()| Nothing {})
    });
    api.add::<SessionCancel, _>(async |c, p| control::cancel(&c.hub, &p.id).await);
    api.add::<SessionSetMode, _>(async |c, p| control::set_mode(&c.hub, p));
    api.add::<SessionSetGoal, _>(async |c, p| control::set_goal(&c.hub, p));
    api.add::<SessionSetLane, _>(async |c, p| history::set_lane(&c.hub, p).await);
    api.add::<SessionRemember, _>(async |c, p| control::remember(&c.hub, p).await);
    api.add::<SessionCompact, _>(async |c, p| history::compact(&c.hub, &c.client(), p).await);
    api.add::<SessionRewind, _>(async |c, p| history::rewind(&c.hub, &c.client(), p).await);
    api.add::<SessionFork, _>(async |c, p| history::fork(&c.hub, &c.client(), p).await);

    api.add_blocking::<WorktreeList>(|c, _| Ok(Worktrees { worktrees: files::list(&c.hub)? }));
    api.add::<WorktreeDiff, _>(async |c, p| files::diff(&c.hub, &c.client(), &p.id).await);
    api.add::<WorktreeVerify, _>(async |c, p| files::verify(&c.hub, &c.client(), p).await);
    api.add::<WorktreeApply, _>(async |c, p| files::apply(&c.hub, &c.client(), p).await);
    api.add::<WorktreeDiscard, _>(async |c, p| gc::discard(&c.hub, &c.client().env, &p.id).await);
    api.add::<WorktreeGc, _>(async |c, p| gc::collect(&c.hub, &c.client().env, p).await);

    api.add::<RepoInit, _>(async |c, p| {
        require_absolute(&p.cwd)?;
        repo::init(&c.hub, &c.client(), p).await
    });
    api.add_blocking::<RepoTrust>(|c, p| {
        require_absolute(&p.cwd)?;
        repo::trust(&c.hub, &c.client(), &p)
    });

    api.add_blocking::<PrefixList>(|c, _| {
        let prefixes = c.hub.services.store.prefixes()?.into_iter();
        Ok(Prefixes { prefixes: prefixes.map(|prefix| Prefix { text: None, ..prefix }).collect() })
    });
    api.add_blocking::<PrefixGet>(|c, p| prefix(&c.hub, &p.hash));
    api.add_blocking::<PrefixReport>(|c, p| {
        ledger::cache_report(&c.hub.services.store, &c.hub.session(&p.id)?.journal.record())
    });

    api.add_blocking::<LedgerSummary>(|c, p| ledger::summary(&c.hub.services.store, &p));
    api.add_blocking::<LedgerCalls>(|c, p| {
        let store = &c.hub.services.store;
        let id = p.id.as_ref().map(|id| store.resolve(id)).transpose()?;
        let limit = p.limit.unwrap_or(1_000).min(10_000);
        Ok(Calls { calls: store.calls(&CallsParams { id, limit: Some(limit), ..p })? })
    });
    api.add::<LedgerAudit, _>(async |c, _| {
        let (home, store) = (&c.hub.services.home, &c.hub.services.store);
        let settings = Settings::load(home)?;
        ledger::audit(store, &c.client().credentials(home, &settings)?.endpoint, &settings.prices()).await
    });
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
        debug_assert!(registered.is_ok(), "{} is registered twice", M::NAME);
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

/// A relative path would start from wherever the daemon happens to be.
fn require_absolute(cwd: &Path) -> Result<()> {
    if cwd.is_absolute() {
        return Ok(());
    }
    Err(Error::usage("`cwd` is relative").hint("give an absolute path in the repository"))
}

pub fn error_object(error: Error) -> ErrorObjectOwned {
    coded(ERROR_CODE, error)
}

fn hello(caller: &Caller, params: HelloParams) -> Result<DaemonStatus> {
    if params.protocol > PROTOCOL {
        let message = format!("pxd {VERSION} speaks protocol {PROTOCOL}, and the client wants {}", params.protocol);
        return Err(Error::usage(message).hint("upgrade px, then run `pxctl daemon stop`"));
    }
    let client = Client::new(params.env);
    offer(&caller.hub, &client);
    *caller.connection.client.lock() = client.clone();
    Ok(status(&caller.hub, &client))
}

/// Passes a client's key to the jobs that wait for it, and to the canary. What is wrong with the
/// settings or the key is said when a method needs them, so that the others still work.
fn offer(hub: &Hub, client: &Client) {
    let loaded = Settings::load(&hub.services.home);
    let settings = loaded.clone().unwrap_or_default();
    if let Ok(credentials) = client.credentials(&hub.services.home, &settings) {
        hub.keyring.offer(&credentials);
        if loaded.is_ok() && settings.canary != CanaryPolicy::Off {
            hub.canaries.start(&hub.services, &settings, &credentials.endpoint, None);
        }
    }
}

fn status(hub: &Hub, client: &Client) -> DaemonStatus {
    let home = &hub.services.home;
    let credentials = Settings::load(home).and_then(|settings| client.credentials(home, &settings)).ok();
    DaemonStatus {
        pid: std::process::id(),
        socket: home.paths.socket.clone(),
        version: VERSION.into(),
        protocol: PROTOCOL,
        canary: hub.canaries.status(credentials.as_ref().map(|credentials| &credentials.endpoint)),
        active_sessions: hub.active(),
        not_enforced: exec::not_enforced(),
    }
}

fn stop(caller: Caller, params: &StopParams) -> Result<Nothing> {
    let active = caller.hub.active();
    if params.only_if_idle && active > 0 {
        let error = Error::new(ErrorKind::Busy, format!("pxd has sessions at work: {active}"));
        return Err(error.hint("`pxctl daemon stop` stops it anyway, and runs go on when it next starts"));
    }
    tokio::spawn(async move {
        caller.answered.cancelled().await;
        caller.hub.shutdown.cancel();
    });
    Ok(Nothing {})
}

async fn login(hub: &Hub, client: &Client, key: &str) -> Result<LoggedIn> {
    if key.is_empty() {
        return Err(Error::new(ErrorKind::Key, "the key is empty").hint("make one at https://platform.deepseek.com"));
    }
    let home = &hub.services.home;
    let endpoint = Endpoint::new(client.base_url(&Settings::load(home)?), key, &client.env)?;
    let checked = match deepseek::models(&endpoint).await {
        Err(failure) if failure.kind == FailureKind::Key => return Err(failure.error),
        tried => tried.is_ok(),
    };
    credentials::save(home, endpoint.url(), key)?;
    if let Some(saved) = credentials::saved(home, &client.env)? {
        hub.keyring.offer(&saved);
    }
    Ok(LoggedIn { file: home.key_file(), endpoint: endpoint.url().into(), checked })
}

fn prefix(hub: &Hub, start: &str) -> Result<Prefix> {
    let mut found = hub.services.store.prefixes()?.into_iter().filter(|prefix| prefix.hash.starts_with(start));
    match (found.next(), found.next()) {
        (Some(prefix), None) => Ok(prefix),
        (Some(_), Some(_)) => {
            Err(Error::usage(format!("several snapshots start with `{start}`")).hint("give more of the hash"))
        }
        (None, _) => {
            Err(Error::new(ErrorKind::NotFound, format!("no snapshot `{start}`")).hint("`pxctl prefix` lists them"))
        }
    }
}
