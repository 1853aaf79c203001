use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use nix::sys::signal::{Signal, killpg};
use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout};

use super::capture::Tail;
use super::child::{self, Claim};
use super::registry::Registered;
use px_base::env::Env;

const MAX_STDERR: usize = 4096;

/// A program that px talks to over its standard streams.
pub struct StdioServer {
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub process: ServerProcess,
}

/// Dropping this kills the server and all that it started.
pub struct ServerProcess {
    stderr: Arc<Mutex<Tail>>,
    claim: Claim,
    _child: Child,
    _registered: Registered,
}

/// Starts a program that the user chose, outside the sandbox. Call it inside the runtime.
pub fn server(
    program: &str,
    args: &[impl AsRef<OsStr>],
    cwd: &Path,
    env: &Env,
    registry: &Path,
) -> io::Result<StdioServer> {
    let registered = Registered::new(registry, None)?;
    let mut command = child::command(program, cwd, env);
    command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    child::new_session(&mut command, Some(registered.family.mark(0, false)));
    let (mut child, claim) = child::spawn_async(command)?;
    let (Some(stdin), Some(stdout), Some(errors)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(io::Error::other("the server has no pipes"));
    };
    let stderr = Arc::new(Mutex::new(Tail::new(MAX_STDERR)));
    tokio::spawn(collect(errors, stderr.clone()));
    Ok(StdioServer { stdin, stdout, process: ServerProcess { stderr, claim, _child: child, _registered: registered } })
}

async fn collect(mut errors: ChildStderr, tail: Arc<Mutex<Tail>>) {
    let mut chunk = vec![0; MAX_STDERR];
    while let Ok(length @ 1..) = errors.read(&mut chunk).await {
        tail.lock().push(&chunk[..length]);
    }
}

impl ServerProcess {
    /// The end of what it wrote to stderr since the last call, to explain a failure.
    pub fn stderr(&self) -> String {
        self.stderr.lock().take_text(false)
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        let _ = killpg(self.claim.0, Signal::SIGKILL);
    }
}
