//! The servers that a shell runs for its commands, and the variables that lead the commands to them.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;
use px_proto::{Context, Error, ErrorKind, Result};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::Shell;
use crate::exec::{Access, Command, Exit, Finished};
use crate::task::blocking;
use px_base::env::Env;
use px_base::fs::remove_all;
use px_ecosystems::condense;

/// Below MongoDB's ports, and those that Linux hands out by itself.
const PORTS: Range<u16> = 20_000..27_000;
const READY_WITHIN: Duration = Duration::from_secs(60);
const LONGEST_LIFE: Duration = Duration::from_secs(365 * 24 * 3600);
const LOG_BYTES: usize = 2_000;
const DATA: &str = "services";

/// The ports of all shells, as a server that is not running does not hold its own.
static RESERVED: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());

/// What a shell's commands find around them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Surroundings {
    /// They go over a command's own, after the sandbox has been worked out from those. None removes one.
    pub variables: BTreeMap<String, Option<String>>,
    pub services: Vec<Service>,
    /// Where the user's own databases may be. Those in use are [closed](Shell::closed_ports).
    pub guarded_ports: BTreeSet<u16>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Service {
    pub name: String,
    /// It may stay in the foreground, or leave a daemon behind.
    pub start: String,
    /// It succeeds once the server answers.
    pub ready: String,
    /// For those two scripts alone.
    pub variables: Vec<(&'static str, String)>,
    /// Whether it runs for setup too. One that is the project's own code may need setup to have run.
    pub serves_setup: bool,
}

/// Who the services are started for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Setup,
    Work,
}

#[derive(Default)]
pub(super) struct Services {
    surroundings: Mutex<Surroundings>,
    ports: Mutex<BTreeMap<String, u16>>,
    /// The last purpose that the data has served. None while there is no data.
    served: Mutex<Option<Purpose>>,
    running: tokio::sync::Mutex<BTreeMap<String, Server>>,
}

struct Server {
    stop: CancellationToken,
    task: JoinHandle<Finished>,
}

impl Shell {
    /// If the services are not those that it had, they start on empty data when they are next needed.
    pub async fn set_surroundings(&self, surroundings: Surroundings) -> Result<()> {
        if self.surroundings().services != surroundings.services {
            self.clear_services().await?;
        }
        *self.services.surroundings.lock() = surroundings;
        Ok(())
    }

    pub fn surroundings(&self) -> Surroundings {
        self.services.surroundings.lock().clone()
    }

    /// `env` as a command gets it.
    pub fn surrounded(&self, env: Env) -> Env {
        self.surroundings().variables.into_iter().fold(env, |env, (name, value)| match value {
            Some(value) => env.with(name, value),
            None => env.retaining(|other, _| other != name),
        })
    }

    /// Reserves a port for as long as the shell lives. The same `key` gets the same port again if that is free.
    pub fn service_port(&self, key: &str) -> Result<u16> {
        let mut ports = self.services.ports.lock();
        if let Some(&port) = ports.get(key) {
            return Ok(port);
        }
        let mut hasher = DefaultHasher::new();
        key.hash(&mut hasher);
        let mut candidates = PORTS.cycle().skip(hasher.finish() as usize % PORTS.len()).take(PORTS.len());
        let mut reserved = RESERVED.lock();
        let is_free = |port: &u16| !reserved.contains(port) && TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok();
        let port =
            candidates.find(is_free).ok_or_else(|| Error::new(ErrorKind::Busy, "no port is free for a service"))?;
        reserved.insert(port);
        ports.insert(key.into(), port);
        Ok(port)
    }

    /// Where a service keeps its data. The folder goes with the shell.
    pub fn service_folder(&self, name: &str) -> PathBuf {
        self.tmpdir().join(DATA).join(name)
    }

    /// The last purpose that the services' data has served. None while there is no data.
    pub fn services_served(&self) -> Option<Purpose> {
        *self.services.served.lock()
    }

    /// Starts in `root` the services that are not running, and waits until they answer.
    pub async fn start_services(
        &self,
        purpose: Purpose,
        root: &Path,
        env: &Env,
        cancel: &CancellationToken,
    ) -> Result<()> {
        let mut services = self.surroundings().services;
        services.retain(|service| service.serves_setup || purpose == Purpose::Work);
        if services.is_empty() {
            return Ok(());
        }
        let mut running = self.services.running.lock().await;
        let earlier_purpose = self.services.served.lock().replace(purpose);
        // Setup and work are then in different networks, so the servers have to move.
        if self.is_offline() && earlier_purpose != Some(purpose) {
            stop_all(&mut running).await;
        }
        let access = match purpose {
            Purpose::Setup if self.is_offline() => Access::Install(vec![root.to_owned()]),
            _ => Access::Write(vec![root.to_owned()]),
        };
        for service in services {
            if running.get(&service.name).is_some_and(Server::is_running) {
                continue;
            }
            let env = service.variables.iter().fold(env.clone(), |env, (name, value)| env.with(*name, value));
            let command = Command {
                script: String::new(),
                cwd: root.to_owned(),
                env,
                timeout: LONGEST_LIFE,
                access: access.clone(),
                pipefail: false,
            };
            let server = self.start_service(&service, command, cancel).await?;
            running.insert(service.name, server);
        }
        Ok(())
    }

    /// Stops the services, and deletes their data.
    pub async fn clear_services(&self) -> Result<()> {
        let mut running = self.services.running.lock().await;
        stop_all(&mut running).await;
        if self.services.served.lock().take().is_none() {
            return Ok(());
        }
        self.tmpdir.restore().context(ErrorKind::Storage, "cannot clear the services' data")?;
        let data = self.tmpdir().join(DATA);
        blocking(move || remove_all(&data)).await
    }

    /// `command` says where and how the service's scripts run.
    async fn start_service(&self, service: &Service, command: Command, cancel: &CancellationToken) -> Result<Server> {
        let folder = px_ecosystems::quoted(&self.service_folder(&service.name).to_string_lossy());
        // The shell outlives a script that leaves a daemon, so that stopping it ends the daemon too.
        let script = format!("mkdir -p {folder} && ( {}\n) && exec sleep {}", service.start, LONGEST_LIFE.as_secs());
        let stop = self.stop.lock().child_token();
        let stop_on_error = stop.clone().drop_guard();
        let start = Command { script, ..command.clone() };
        let mut task = self.launch(start, self.next_log()?, LOG_BYTES, stop.clone(), |_| {}).await?;

        let script = format!("until ( {}\n) >/dev/null 2>&1; do sleep 0.05; done", service.ready);
        let waiting = self.run(Command { script, timeout: READY_WITHIN, ..command }, cancel);
        let waited = tokio::select! {
            biased;
            ended = &mut task => {
                let ended = ended.context(ErrorKind::Other, "px lost track of a service")?;
                return Err(did_not_start(service, &ended.exit.to_string(), &ended.output));
            }
            waited = waiting => waited?.exit,
        };
        if waited.success() {
            stop_on_error.disarm();
            return Ok(Server { stop, task });
        }
        stop.cancel();
        let output = task.await.map(|ended| ended.output).unwrap_or_default();
        let why = match waited {
            Exit::TimedOut => format!("not ready within {} s", READY_WITHIN.as_secs()),
            exit => format!("the check for readiness: {exit}"),
        };
        Err(did_not_start(service, &why, &output))
    }
}

impl Server {
    fn is_running(&self) -> bool {
        !self.stop.is_cancelled() && !self.task.is_finished()
    }
}

impl Drop for Services {
    fn drop(&mut self) {
        let own = self.ports.get_mut();
        RESERVED.lock().retain(|port| !own.values().any(|own| own == port));
    }
}

async fn stop_all(running: &mut BTreeMap<String, Server>) {
    running.values().for_each(|server| server.stop.cancel());
    for server in std::mem::take(running).into_values() {
        let _ = server.task.await;
    }
}

fn did_not_start(service: &Service, why: &str, log: &str) -> Error {
    Error::new(ErrorKind::Verify, format!("the service `{}` did not start ({why})", service.name))
        .detail(condense::cap(condense::clean(log).trim(), LOG_BYTES))
        .hint(format!("install what it lacks, or mend [services.{}] in .px/verify.toml", service.name))
}
