mod ports;
mod services;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{fs, io};

use parking_lot::Mutex;
use px_proto::{Context, Error, ErrorKind, Result};
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use self::ports::FirstInUse;
use self::services::Services;
pub use self::services::{Purpose, Service, Surroundings};
use super::capture::{Capture, Tail};
use super::child;
use super::family::{self, GRACE};
use super::folders::{self, Tmpdir};
use super::grants::Grants;
use super::network::PrivateNetwork;
use super::registry::Registered;
use super::running::Running;
use super::{Access, Command, Exit, Finished, Sandbox, denial, linux};
use px_base::env::Env;

const MAX_RUNNING: usize = 16;
const MAX_REMEMBERED: usize = 64;
const MAX_UNREAD: usize = 256 << 10;
/// How much of each end of a command's output is kept: when test results are read from it, and when it is only shown.
const FULL_OUTPUT: usize = 8 << 20;
const SHOWN_OUTPUT: usize = 512 << 10;

/// Runs one session's commands. Dropping it kills whatever they left running.
pub struct Shell {
    sandbox: Arc<Sandbox>,
    jail: linux::Jail,
    network: Option<PrivateNetwork>,
    /// The environment of the last command, which says where the stores of credentials are.
    last_env: Mutex<Env>,
    tmp: PathBuf,
    logs: PathBuf,
    last_log: AtomicU32,
    /// The log of the command that `run_to_show` is running.
    shown_log: Mutex<Option<PathBuf>>,
    background: Mutex<BTreeMap<u32, Background>>,
    /// The parent of every running command's token.
    stop: Mutex<CancellationToken>,
    services: Services,
    first_in_use: FirstInUse,
    // In this order, so that the processes are gone before their folder is removed.
    registered: Registered,
    tmpdir: Tmpdir,
}

/// Where a command's output goes. Its number also marks the command's processes.
struct Log {
    number: u32,
    file: fs::File,
    path: PathBuf,
}

struct Background {
    script: String,
    progress: Arc<Mutex<Progress>>,
    stop: CancellationToken,
    ended: CancellationToken,
    reported: bool,
}

struct Progress {
    unread: Tail,
    exit: Option<Exit>,
}

impl Shell {
    /// `folder` is the session's own, and gets `tmp/` and `logs/`.
    pub fn new(sandbox: Sandbox, folder: &Path, registry: &Path) -> Result<Self> {
        let network = PrivateNetwork::if_wanted(&sandbox.settings)?;
        let create = || -> io::Result<Self> {
            let (tmp, logs) = (folder.join("tmp"), folder.join("logs"));
            fs::create_dir_all(&tmp)?;
            fs::create_dir_all(&logs)?;
            let tmpdir = Tmpdir::new(&tmp)?;
            Ok(Self {
                sandbox: Arc::new(sandbox),
                jail: linux::Jail::new()?,
                network,
                last_env: Mutex::default(),
                last_log: folders::logs(&logs).last().map_or(0, |(number, _)| *number).into(),
                shown_log: Mutex::default(),
                background: Mutex::default(),
                stop: Mutex::default(),
                services: Services::default(),
                first_in_use: FirstInUse::default(),
                registered: Registered::new(registry, Some(tmpdir.path()))?,
                tmp,
                logs,
                tmpdir,
            })
        };
        create().context(ErrorKind::Storage, format!("cannot prepare {} for commands", folder.display()))
    }

    /// The folder in which this shell's processes are on record.
    pub fn registry(&self) -> &Path {
        self.registered.registry()
    }

    /// A folder in the session's own that commands can write, for what px and they hand to each other.
    pub fn tmp(&self) -> &Path {
        &self.tmp
    }

    /// What commands know as `$TMPDIR`. It lasts as long as this shell.
    pub fn tmpdir(&self) -> &Path {
        self.tmpdir.path()
    }

    pub fn logs(&self) -> &Path {
        &self.logs
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// Whether commands other than setup are kept off the network.
    pub fn is_offline(&self) -> bool {
        self.network.is_some()
    }

    /// Runs a command until its shell exits. A timeout, `cancel` or dropping the future ends all that it started.
    pub async fn run(&self, command: Command, cancel: &CancellationToken) -> Result<Finished> {
        self.run_keeping(FULL_OUTPUT, self.next_log()?, command, cancel).await
    }

    /// Does the same for output that is about to be shortened anyway, and so keeps less of it in memory.
    pub async fn run_to_show(&self, command: Command, cancel: &CancellationToken) -> Result<Finished> {
        let log = self.next_log()?;
        *self.shown_log.lock() = Some(log.path.clone());
        let finished = self.run_keeping(SHOWN_OUTPUT, log, command, cancel).await;
        *self.shown_log.lock() = None;
        finished
    }

    /// The log of the command that `run_to_show` is running. It has whole lines, with secrets masked.
    pub fn shown_log(&self) -> Option<PathBuf> {
        self.shown_log.lock().clone()
    }

    async fn run_keeping(
        &self,
        each_end: usize,
        log: Log,
        command: Command,
        cancel: &CancellationToken,
    ) -> Result<Finished> {
        if cancel.is_cancelled() {
            return Ok(Finished { exit: Exit::Cancelled, output: String::new(), log: log.path });
        }
        let stop = self.stop.lock().child_token();
        let _stop_on_drop = stop.drop_guard_ref();
        let mut task = self.launch(command, log, each_end, stop.clone(), |_| {}).await?;
        let finished = match cancel.run_until_cancelled(&mut task).await {
            Some(finished) => finished,
            None => {
                stop.cancel();
                task.await
            }
        };
        finished.context(ErrorKind::Other, "px lost track of the command")
    }

    /// Starts a command in the background, and returns its number.
    pub async fn start(&self, command: Command) -> Result<u32> {
        if self.background.lock().values().filter(|job| job.exit().is_none()).count() >= MAX_RUNNING {
            let message = format!("{MAX_RUNNING} background commands are running already");
            return Err(Error::new(ErrorKind::Busy, message).hint("stop one of them first"));
        }
        let job = Background {
            script: command.script.clone(),
            progress: Arc::new(Mutex::new(Progress { unread: Tail::new(MAX_UNREAD), exit: None })),
            stop: self.stop.lock().child_token(),
            ended: CancellationToken::new(),
            reported: false,
        };
        let progress = job.progress.clone();
        let task = self
            .launch(command, self.next_log()?, SHOWN_OUTPUT, job.stop.clone(), move |bytes| {
                progress.lock().unread.push(bytes)
            })
            .await?;
        let (progress, ended) = (job.progress.clone(), job.ended.clone());
        tokio::spawn(async move {
            let exit = task.await.map_or(Exit::Cancelled, |finished| finished.exit);
            progress.lock().exit = Some(exit);
            ended.cancel();
        });

        let mut jobs = self.background.lock();
        let number = jobs.last_key_value().map_or(1, |(last, _)| last + 1);
        if jobs.len() >= MAX_REMEMBERED {
            jobs.extract_if(.., |_, job| job.exit().is_some()).next();
        }
        jobs.insert(number, job);
        Ok(number)
    }

    /// A background command's output since the last read, and its exit once it has one.
    pub fn read(&self, number: u32) -> Result<(String, Option<Exit>)> {
        self.with_background(number, |job| {
            let mut progress = job.progress.lock();
            let exit = progress.exit;
            (progress.unread.take_text(exit.is_none()), exit)
        })
    }

    /// Ends a background command and what it started. Its output can still be read.
    pub async fn stop(&self, number: u32) -> Result<()> {
        let (stop, ended) = self.with_background(number, |job| (job.stop.clone(), job.ended.clone()))?;
        stop.cancel();
        ended.cancelled().await;
        Ok(())
    }

    /// The background commands that have ended since the last call, each with its script.
    pub fn take_finished(&self) -> Vec<(u32, String, Exit)> {
        let report = |(number, job): (&u32, &mut Background)| {
            let exit = job.exit().filter(|_| !job.reported)?;
            job.reported = true;
            Some((*number, job.script.clone(), exit))
        };
        self.background.lock().iter_mut().filter_map(report).collect()
    }

    /// Ends every process that this shell's commands started. The shell can be used again.
    pub async fn kill_all(&self) {
        std::mem::take(&mut *self.stop.lock()).cancel();
        let ending: Vec<_> = self.background.lock().values().map(|job| job.ended.clone()).collect();
        for ended in ending {
            ended.cancelled().await;
        }
        let family = self.registered.family;
        let _ = tokio::task::spawn_blocking(move || family::end_all(family, GRACE)).await;
    }

    /// If a failed command's output looks like the sandbox's doing, what to do about it.
    pub fn explain_denial(&self, output: &str) -> Option<String> {
        if let Some(port) = self.denied_port(output) {
            return Some(denial::explain_closed_port(&port));
        }
        let confined = self.sandbox.settings.enabled && linux::can_confine();
        let files = denial::explain(&self.sandbox, &self.last_env.lock(), output).filter(|_| confined);
        files.or_else(|| denial::explain_offline(output).filter(|_| self.is_offline())).map(String::from)
    }

    /// The same for a store of credentials alone, which is certain enough to name after a command that succeeded.
    pub fn explain_closed_store(&self, output: &str) -> Option<String> {
        self.explain_denial(output).filter(|why| why == denial::CREDENTIALS)
    }

    /// The paths under the home folder that a command's output says it could not write, relative to that folder.
    pub fn denied_at_home(&self, output: &str) -> Vec<PathBuf> {
        let env = self.last_env.lock().clone();
        // A private home folder has links into the real one.
        let output = match (self.surrounded(env.clone()).get("HOME"), env.get("HOME")) {
            (Some(seen), Some(real)) => output.replace(seen, real),
            _ => output.to_owned(),
        };
        denial::paths_at_home(&self.sandbox, &env, &output)
    }

    fn with_background<T>(&self, number: u32, act: impl FnOnce(&Background) -> T) -> Result<T> {
        let unknown = || Error::new(ErrorKind::NotFound, format!("there is no background command {number}"));
        self.background.lock().get(&number).map(act).ok_or_else(unknown)
    }

    fn next_log(&self) -> Result<Log> {
        let number = self.last_log.fetch_add(1, Ordering::Relaxed) + 1;
        let (file, path) = folders::create_log(&self.logs, number)
            .context(ErrorKind::Storage, format!("cannot write a log in {}", self.logs.display()))?;
        Ok(Log { number, file, path })
    }

    /// The command is followed by a task of its own, so that it is ended properly even if nobody waits.
    async fn launch(
        &self,
        command: Command,
        Log { number, file, path: log }: Log,
        each_end: usize,
        stop: CancellationToken,
        mut watch: impl FnMut(&[u8]) + Send + 'static,
    ) -> Result<JoinHandle<Finished>> {
        *self.last_env.lock() = command.env.clone();
        let sandboxed = self.sandbox.settings.enabled && command.access != Access::Unconfined;
        // Without Landlock the mark still lets the daemon refuse the command on its socket.
        let mark = self.registered.family.mark(number, sandboxed);
        let start = async {
            self.tmpdir.restore()?;
            let surrounded = Command { env: self.surrounded(command.env.clone()), ..command.clone() };
            let (mut process, script_file) = surrounded.process(self.tmpdir())?;
            let (reader, writer) = io::pipe()?;
            process.stdout(writer.try_clone()?).stderr(writer);
            child::new_session(&mut process, Some(mark));
            if let Some(network) = self.network_for(&command.access) {
                network.enclose(&mut process);
            }
            let spawn = move || Running::new(child::spawn_async(process)?, Some(mark), reader);
            let running = if sandboxed && linux::can_confine() { self.confine(&command, spawn).await } else { spawn() };
            running.map(|running| (running, script_file))
        };
        let failure = format!("cannot start a command in {}", command.cwd.display());
        let (running, script_file) = start.await.context(ErrorKind::Other, failure)?;
        Ok(tokio::spawn(async move {
            let mut capture = Capture::new(file, command.env.secrets().clone(), each_end);
            let sink = |bytes: &[u8]| {
                capture.push(bytes);
                watch(bytes);
            };
            let exit = running.finish(command.timeout, &stop, sink).await;
            drop(script_file);
            Finished { exit, output: capture.finish(), log }
        }))
    }

    /// The private network, unless such a command has the machine's own.
    fn network_for(&self, access: &Access) -> Option<&PrivateNetwork> {
        self.network.as_ref().filter(|_| matches!(access, Access::Write(_) | Access::ReadOnly))
    }

    async fn confine(
        &self,
        command: &Command,
        spawn: impl FnOnce() -> io::Result<Running> + Send + 'static,
    ) -> io::Result<Running> {
        let (sandbox, access, env) = (self.sandbox.clone(), command.access.clone(), command.env.clone());
        let own = [self.tmp.clone(), self.tmpdir().to_owned()];
        let closed_ports = match self.network_for(&access) {
            Some(_) => BTreeSet::new(),
            None => self.closed_ports(&self.surroundings().guarded_ports),
        };
        let grants = move || Grants { closed_ports, ..Grants::new(&sandbox, &access, &env, &own) };
        let runtime = Handle::current();
        let spawn = move || {
            let _inside = runtime.enter();
            spawn()
        };
        self.jail.run(grants, spawn).await
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        self.stop.lock().cancel();
    }
}

impl Background {
    fn exit(&self) -> Option<Exit> {
        self.progress.lock().exit
    }
}
