use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::process::{Child, Output, Stdio};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, killpg};

use super::child;
use crate::base::env::Env;

const MAX_OUTPUT: usize = 1 << 30;
/// At least all that a pipe holds.
const MAX_READ: u64 = 1 << 20;
/// How soon an exit is noticed when a grandchild keeps the pipes open.
const EXIT_CHECK_MS: u8 = 20;

/// Runs a program that px or the user chose, such as git, outside the sandbox and with no terminal.
/// It blocks until that program exits, whatever it leaves running.
pub fn trusted(program: &str, args: &[impl AsRef<OsStr>], cwd: &Path, env: &Env, stdin: &[u8]) -> io::Result<Output> {
    let mut command = child::command(child::which(program, env).unwrap_or_else(|| program.into()), cwd, env);
    command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    child::detach(&mut command);
    let (mut child, claim) = child::spawn(command)?;
    converse(&mut child, stdin).inspect_err(|_| {
        let _ = killpg(claim.0, Signal::SIGKILL);
        let _ = child.wait();
    })
}

fn converse(child: &mut Child, mut unsent: &[u8]) -> io::Result<Output> {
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
