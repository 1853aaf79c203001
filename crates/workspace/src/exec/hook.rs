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
use super::running::Running;
use super::{child, command};
use px_base::env::Env;

const MAX_OUTPUT: usize = 4000;

/// Runs a script in the user's home folder. It fails unless the script exits 0.
pub async fn hook(script: &str, stdin: Vec<u8>, env: &Env, timeout: Duration) -> Result<()> {
    let home = env.home().filter(|home| home.is_dir()).unwrap_or_else(|| "/".into());
    let (exit, output) = hook_in(&home, script, stdin, env, timeout, &CancellationToken::new()).await?;
    if exit.success() {
        return Ok(());
    }
    let error = Error::new(ErrorKind::Config, format!("the hook failed: {exit}"));
    Err(error.detail(output).hint("check its command in config.toml"))
}

/// Runs a script in `cwd`, and returns how it ended and the end of its output, with secrets masked.
pub async fn hook_in(
    cwd: &Path,
    script: &str,
    stdin: Vec<u8>,
    env: &Env,
    timeout: Duration,
    cancel: &CancellationToken,
) -> Result<(Exit, String)> {
    let running = start(cwd, script, stdin, env).context(ErrorKind::Config, "the hook could not be started")?;
    let mut output = Tail::new(MAX_OUTPUT);
    let exit = running.finish(timeout, cancel, |bytes| output.push(&env.secrets().mask_bytes(bytes))).await;
    Ok((exit, env.secrets().mask(output.take_text(false).trim()).into()))
}

fn start(cwd: &Path, script: &str, stdin: Vec<u8>, env: &Env) -> io::Result<Running> {
    let mut process = child::command(command::shell(env), cwd, env);
    let (reader, writer) = io::pipe()?;
    process.args(["-c", "--", script]).stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);
    child::detach(&mut process);
    let mut started = child::spawn_async(process)?;
    if let Some(mut pipe) = started.0.stdin.take() {
        // A hook is free not to read its input.
        tokio::spawn(async move { pipe.write_all(&stdin).await });
    }
    Running::new(started, None, reader)
}
