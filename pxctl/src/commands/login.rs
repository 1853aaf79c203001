use std::io::stdin;

use px_proto::method::DaemonLogin;
use px_proto::{Error, LoginParams, Result};
use px_ui::input;
use px_ui::report::Report;
use px_ui::terminal::{self, NoEcho, Stream};

use super::call;

const MAX_BYTES: usize = 64 << 10;

/// Try an API key, and keep it in a file that only you can read
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pxctl login
  pass show deepseek | pxctl login

The key is kept with the endpoint (DEEPSEEK_BASE_URL), and is never sent to another.")]
pub struct Login {}

impl Login {
    pub async fn run(self) -> Result<Report> {
        let text =
            if terminal::is_interactive() { ask_unseen().await? } else { input::text(stdin(), MAX_BYTES, "stdin")? };
        let key = text.trim().lines().next().unwrap_or_default().trim().to_owned();
        if key.is_empty() {
            return Err(Error::usage("no key was given").hint("paste the key at the prompt, or pipe it in"));
        }
        let done = call::<DaemonLogin>(LoginParams { key }).await?;
        let tried = if done.checked { "accepted the key" } else { "did not say whether the key is good" };
        Report::new(&done, format!("{} {tried}. It is kept in {}", done.endpoint, done.file.display()))
    }
}

async fn ask_unseen() -> Result<String> {
    let line = tokio::select! {
        // Ctrl-C is caught before the echo goes off, so that it always comes back.
        biased;
        _ = tokio::signal::ctrl_c() => None,
        line = async {
            let _no_echo = NoEcho::begin();
            terminal::ask("API key (not shown): ").await
        } => line?,
    };
    Stream::Err.say("");
    Ok(line.unwrap_or_default())
}
