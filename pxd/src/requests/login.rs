//! `daemon.login`.

use px_proto::{Error, ErrorKind, LoggedIn, LoginParams, Result};

use super::caller::Caller;
use crate::deepseek::{self, FailureKind};
use crate::model::credentials::{self, Credentials};

pub async fn login(caller: Caller, params: LoginParams) -> Result<LoggedIn> {
    let key = params.key.trim();
    if key.is_empty() {
        return Err(Error::new(ErrorKind::Key, "the key is empty").hint("make one at https://platform.deepseek.com"));
    }
    let Caller { hub, client, .. } = &caller;
    let home = &hub.services.home;
    let settings = caller.settings()?;
    let endpoint = Credentials::new(client.base_url(&settings), key, &client.env, &settings)?.endpoint;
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
