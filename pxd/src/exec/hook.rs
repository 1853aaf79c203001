use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use px_proto::{Context, Error, ErrorKind, Result};
use tokio::io::AsyncWriteExt;
use tokio_util::sync::CancellationToken;

use super::capture::Tail;
use super::running::Running;
use super::{child, command};
use crate::base::env::Env;

const MAX_OUTPUT: usize = 2000;

/// Runs one of the user's own scripts in their home folder, outside the sandbox. It fails unless the script exits 0.
pub async fn hook(script: &str, stdin: Vec<u8>, env: &Env, timeout: Duration) -> Result<()> {
    let running = start(script, stdin, env).context(ErrorKind::Config, "the hook could not be started")?;
    let mut output = Tail::new(MAX_OUTPUT);
    let exit = running.finish(timeout, &CancellationToken::new(), |bytes| output.push(bytes)).await;
    if exit.success() {
        return Ok(());
    }
    let error = Error::new(ErrorKind::Config, format!("the hook failed: {exit}"));
    Err(error.detail(output.take_text(false).trim_end()).hint("check its command in config.toml"))
}

fn start(script: &str, stdin: Vec<u8>, env: &Env) -> io::Result<Running> {
    let home = env.home().filter(|home| home.is_dir());
    let mut process = child::command(command::shell(env), home.as_deref().unwrap_or(Path::new("/")), env);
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
