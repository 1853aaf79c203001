//! `daemon.hello`, `daemon.status` and `daemon.stop`.

use px_proto::{DaemonStatus, Error, ErrorKind, HelloParams, Nothing, PROTOCOL, Result, StopParams, VERSION};

use super::caller::Caller;
use crate::config::settings::CanaryPolicy;
use crate::model::credentials::{Client, Credentials};
use px_workspace::exec;

/// Passes the client's key to the jobs that wait for it, and to the canary. What is wrong with the
/// settings or the key is said when a method needs them, so that the other methods still work.
pub async fn hello(caller: Caller, params: HelloParams) -> Result<DaemonStatus> {
    if params.protocol > PROTOCOL {
        let message = format!("pxd {VERSION} speaks protocol {PROTOCOL}, and the client wants {}", params.protocol);
        return Err(Error::usage(message).hint("upgrade px, then run `pxctl daemon stop`"));
    }
    let mut client = Client::new(params.env);
    client.keeps_endpoints = params.keep_endpoints;
    let caller = Caller { client, ..caller };
    *caller.connection.client.lock() = caller.client.clone();
    let settings = caller.settings().ok();
    let credentials = caller.credentials(&settings.clone().unwrap_or_default()).ok();
    if let Some(credentials) = &credentials {
        caller.hub.keyring.offer(credentials);
        if let Some(settings) = settings.filter(|settings| settings.canary != CanaryPolicy::Off) {
            caller.hub.canaries.start(&settings, &credentials.endpoint, None);
        }
    }
    Ok(describe(&caller, credentials))
}

pub async fn status(caller: Caller, _: Nothing) -> Result<DaemonStatus> {
    Ok(describe(&caller, caller.settings().and_then(|settings| caller.credentials(&settings)).ok()))
}

pub async fn stop(caller: Caller, params: StopParams) -> Result<Nothing> {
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

fn describe(Caller { hub, .. }: &Caller, credentials: Option<Credentials>) -> DaemonStatus {
    DaemonStatus {
        pid: std::process::id(),
        socket: hub.services.home.paths.socket.clone(),
        version: VERSION.into(),
        protocol: PROTOCOL,
        canary: hub.canaries.status(credentials.as_ref().map(|credentials| &credentials.endpoint)),
        active_sessions: hub.active(),
        not_enforced: exec::not_enforced(),
    }
}
