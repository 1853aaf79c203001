//! Runs the user's own scripts, outside the sandbox.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use px_proto::{Context, Error, ErrorKind, Result};
use tokio::io::AsyncWriteExt;
use tokio_util::sync::CancellationToken;

use super::capture::Tail;
use super::command::Exit;
use super::registry::Registered;
use super::running::Running;
use super::{child, command};
use px_base::env::Env;

const MAX_OUTPUT: usize = 4000;

/// A script of the user's, and what it is given.
pub struct Hook<'a> {
    pub script: &'a str,
    pub stdin: Vec<u8>,
    pub env: &'a Env,
    pub timeout: Duration,
    /// Where its processes are on record while it runs, for the next daemon to end them after a crash.
    pub registry: &'a Path,
}

impl Hook<'_> {
    /// Runs the script in the user's home folder. It fails unless the script exits 0.
    pub async fn run_at_home(self) -> Result<()> {
        let home = self.env.home().filter(|home| home.is_dir()).unwrap_or_else(|| "/".into());
        let (exit, output) = self.run_in(&home, &CancellationToken::new()).await?;
        if exit.success() {
            return Ok(());
        }
        let error = Error::new(ErrorKind::Config, format!("the hook failed: {exit}"));
        Err(error.detail(output).hint("check its command in config.toml"))
    }

    /// Runs the script in `cwd`, and returns how it ended and the end of its output, with secrets masked.
    pub async fn run_in(self, cwd: &Path, cancel: &CancellationToken) -> Result<(Exit, String)> {
        let secrets = self.env.secrets();
        let timeout = self.timeout;
        let (running, registered) = self.start(cwd).context(ErrorKind::Config, "the hook could not be started")?;
        let mut output = Tail::new(MAX_OUTPUT);
        let exit = running.finish(timeout, cancel, |bytes| output.push(&secrets.mask_bytes(bytes))).await;
        // What a finished hook leaves running, such as a browser or a formatter's server, is meant to stay.
        registered.release();
        Ok((exit, secrets.mask(output.take_text(false).trim()).into()))
    }

    fn start(self, cwd: &Path) -> io::Result<(Running, Registered)> {
        let Self { script, stdin, env, registry, .. } = self;
        let registered = Registered::new(registry, None)?;
        let mark = Some(registered.family.mark(0, false));
        let mut process = child::command(command::shell(env), cwd, env);
        let (reader, writer) = io::pipe()?;
        process.args(["-c", "--", script]).stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);
        child::new_session(&mut process, mark);
        let mut started = child::spawn_async(process)?;
        if let Some(mut pipe) = started.0.stdin.take() {
            // A hook is free not to read its input.
            tokio::spawn(async move { pipe.write_all(&stdin).await });
        }
        Ok((Running::new(started, mark, reader)?, registered))
    }
}
