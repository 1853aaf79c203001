//! Reaching the daemon: [`Client`] makes calls, and [`Watch`] follows a session's log.

mod launch;
mod line;
mod process;
mod stop;
#[cfg(test)]
mod tests;
mod watch;

use std::sync::Arc;

use px_proto::method::{DaemonGetStatus, Method};
use px_proto::{DaemonStatus, Nothing, Paths, Result, WatchParams};
use tokio::sync::Mutex;

use self::launch::Wanted;
pub use self::launch::{daemon_env, daemon_program, program};
use self::line::Connection;
pub use self::stop::stop;
pub use self::watch::Watch;

/// The user's daemon. Clones share one connection, on which calls may overlap.
#[derive(Clone)]
pub struct Client {
    paths: Arc<Paths>,
    connection: Arc<Mutex<Connection>>,
    on_reconnect: Wanted,
    keeps_endpoints: bool,
}

impl Client {
    /// Connects, after starting the daemon or replacing an idle one of another version if need be.
    pub async fn open() -> Result<Self> {
        Self::open_at(Paths::from_env()?).await
    }

    pub async fn open_at(paths: Paths) -> Result<Self> {
        let connection = launch::connect(&paths, Wanted::Same).await?;
        Ok(Self {
            paths: Arc::new(paths),
            connection: Arc::new(Mutex::new(connection)),
            on_reconnect: Wanted::Compatible,
            keeps_endpoints: false,
        })
    }

    /// From now on, calls and watches fail while no daemon runs, where they would have started one.
    pub fn without_restarts(self) -> Self {
        Self { on_reconnect: Wanted::Running, ..self }
    }

    /// From now on, a session that this client continues stays on its own endpoint, and does not move to the client's.
    pub async fn keeping_endpoints(self) -> Result<Self> {
        launch::keep_endpoints(&*self.connection.lock().await).await?;
        Ok(Self { keeps_endpoints: true, ..self })
    }

    /// Reconnects first if the daemon went away since the last call. A call that loses the daemon
    /// midway fails and is not repeated, as it may have taken effect.
    pub async fn call<M: Method>(&self, params: M::Params) -> Result<M::Output> {
        let connection = {
            let mut connection = self.connection.lock().await;
            if connection.is_closed() {
                let fresh = launch::connect(&self.paths, self.on_reconnect).await?;
                if self.keeps_endpoints {
                    launch::keep_endpoints(&fresh).await?;
                }
                *connection = fresh;
            }
            connection.clone()
        };
        Ok(connection.call::<M>(params).await?)
    }

    /// Follows a session until the [`Watch`] is dropped.
    pub fn watch(&self, params: WatchParams) -> Watch {
        Watch::start(self.paths.clone(), self.on_reconnect, params)
    }
}

/// Describes the running daemon, whatever its version, and never starts one.
pub async fn status(paths: &Paths) -> Result<DaemonStatus> {
    // A daemon that holds the lock is running, even if it has no room for another connection.
    let silence = || match process::is_locked(paths) {
        true => launch::unresponsive(paths),
        false => launch::not_running(),
    };
    let connection = Connection::dial(&paths.socket, None).await?.ok_or_else(silence)?;
    let ask = async {
        match launch::hello(&connection).await {
            Ok(status) => Ok(status),
            // A daemon of another protocol refuses the greeting, but still describes itself.
            Err(refusal) => connection.call::<DaemonGetStatus>(Nothing {}).await.map_err(|_| refusal),
        }
    };
    match tokio::time::timeout(stop::PATIENCE, ask).await {
        Ok(Err(line::Failure::Lost)) => Err(silence()),
        Ok(answer) => Ok(answer?),
        Err(_) => Err(launch::unresponsive(paths)),
    }
}
