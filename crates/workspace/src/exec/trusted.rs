use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::process::{Child, Output, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use tokio_util::sync::CancellationToken;

use super::{child, linux};
use px_base::env::Env;

const MAX_OUTPUT: usize = 1 << 30;
/// At least all that a pipe holds.
const MAX_READ: u64 = 1 << 20;
/// How soon an exit is noticed when a grandchild keeps the pipes open.
const EXIT_CHECK_MS: u8 = 20;
/// How long the programs of a killed daemon get to finish, and then to clean up after SIGTERM.
const GRACE: Duration = Duration::from_secs(1);

/// An empty file that this daemon has locked. Programs get it as their input, and so hold the lock while they live.
static IDLE_INPUT: OnceLock<File> = OnceLock::new();

pub fn trusted(program: &str, args: &[impl AsRef<OsStr>], cwd: &Path, env: &Env, stdin: &[u8]) -> io::Result<Output> {
    trusted_until(&CancellationToken::new(), program, args, cwd, env, stdin)
}

/// Runs a program that px or the user chose, such as git, outside the sandbox and with no terminal.
/// It blocks until that program exits, whatever it leaves running.
/// It ends the program and its process group if `cancel` is set off.
pub fn trusted_until(
    cancel: &CancellationToken,
    program: &str,
    args: &[impl AsRef<OsStr>],
    cwd: &Path,
    env: &Env,
    stdin: &[u8],
) -> io::Result<Output> {
    let mut command = child::command(env.which(program).unwrap_or_else(|| program.into()), cwd, env);
    let input = IDLE_INPUT.get().filter(|_| stdin.is_empty()).map(File::try_clone).transpose()?;
    command.args(args).stdin(input.map_or_else(Stdio::piped, Stdio::from));
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    child::detach(&mut command);
    let (mut child, claim) = child::spawn(command)?;
    converse(&mut child, stdin, cancel).inspect_err(|_| {
        let _ = killpg(claim.0, Signal::SIGTERM);
        wait_until(|| child.try_wait().is_ok_and(|exit| exit.is_some()));
        let _ = killpg(claim.0, Signal::SIGKILL);
        let _ = child.wait();
    })
}

/// Waits for the trusted programs that a killed daemon left, and ends the slow ones, so that none races this daemon's.
/// Call it once, before anything is started. `lock` is a file of its own.
pub fn outlast_earlier_programs(lock: &Path) -> io::Result<()> {
    let open = || File::options().read(true).append(true).create(true).open(lock);
    let earlier = open()?;
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        if wait_until(|| earlier.try_lock().is_ok()) {
            break;
        }
        let holds = |pid: &Pid| fs::read_link(format!("/proc/{pid}/fd/0")).is_ok_and(|input| input == lock);
        for pid in linux::processes().into_iter().map(|process| process.pid).filter(holds) {
            let _ = killpg(pid, signal).or_else(|_| kill(pid, signal));
        }
    }
    // A program that could not be ended keeps the old file.
    if !wait_until(|| earlier.try_lock().is_ok()) {
        fs::remove_file(lock)?;
    }
    drop(earlier);
    let file = open().and_then(|_| File::open(lock))?;
    file.lock()?;
    IDLE_INPUT.get_or_init(|| file);
    Ok(())
}

fn wait_until(mut done: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while !done() {
        if began.elapsed() > GRACE {
            return false;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    true
}

fn converse(child: &mut Child, mut unsent: &[u8], cancel: &CancellationToken) -> io::Result<Output> {
    let mut input = Pipe::new(child.stdin.take())?;
    let (mut output, mut errors) = (Pipe::new(child.stdout.take())?, Pipe::new(child.stderr.take())?);
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    loop {
        // Asked before reading, so that the last read comes after the last write.
        let exited = child.try_wait()?;
        input.send(&mut unsent);
        output.receive(&mut stdout)?;
        errors.receive(&mut stderr)?;
        let pipes = [(&input, PollFlags::POLLOUT), (&output, PollFlags::POLLIN), (&errors, PollFlags::POLLIN)];
        let open = pipes.iter().filter_map(|(pipe, ready)| Some(PollFd::new(pipe.0.as_ref()?.as_fd(), *ready)));
        let mut open: Vec<_> = open.collect();
        if exited.is_some() || open.is_empty() {
            return Ok(Output { status: child.wait()?, stdout, stderr });
        }
        if cancel.is_cancelled() {
            return Err(ErrorKind::Interrupted.into());
        }
        match poll(&mut open, EXIT_CHECK_MS) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

/// A pipe that never blocks, or none once it is done with.
struct Pipe(Option<File>);

impl Pipe {
    fn new(end: Option<impl Into<OwnedFd>>) -> io::Result<Self> {
        let file = end.map(|end| File::from(end.into()));
        if let Some(file) = &file {
            fcntl(file, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        }
        Ok(Self(file))
    }

    fn send(&mut self, unsent: &mut &[u8]) {
        let Some(file) = &mut self.0 else { return };
        match file.write(unsent) {
            Ok(sent) if sent < unsent.len() => *unsent = &unsent[sent..],
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            // All is sent, or the program wants no more.
            _ => self.0 = None,
        }
    }

    fn receive(&mut self, into: &mut Vec<u8>) -> io::Result<()> {
        let Some(file) = &mut self.0 else { return Ok(()) };
        match file.take(MAX_READ).read_to_end(into) {
            Ok(length) if (length as u64) < MAX_READ => self.0 = None,
            Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
            _ => {}
        }
        if into.len() > MAX_OUTPUT { Err(io::Error::other("it printed more than 1 GiB")) } else { Ok(()) }
    }
}
