use std::path::PathBuf;

use px_proto::method::{SessionList, SessionStart};
use px_proto::{Error, ErrorKind, Kind, Lane, ListParams, Money, Result, Session, StartParams};

use super::run::lanes;
use crate::connection::Client;
use crate::report::Report;
use crate::terminal::Stream;
use crate::{chat, input};

/// Work with the model in your checkout, an exchange at a time
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pxctl chat
  pxctl chat --continue
  echo \"explain @src/main.rs\" | pxctl chat

In the chat, /help lists the commands and keys.")]
pub struct Chat {
    /// Work in a worktree, and leave your checkout alone
    #[arg(long)]
    worktree: bool,
    /// Resume this repository's latest chat
    #[arg(long = "continue", short = 'c')]
    resume: bool,
    /// The model and how hard it thinks
    #[arg(long, value_parser = lanes(), conflicts_with = "resume")]
    lane: Option<Lane>,
    /// The most to spend from now on, in US dollars
    #[arg(long, value_name = "USD", allow_negative_numbers = true)]
    budget: Option<Money>,
}

impl Chat {
    pub async fn run(self, json: bool) -> Result<Report> {
        let Self { worktree, resume, lane, budget } = self;
        let cwd = input::cwd()?;
        let client = Client::open().await?;
        let session = if resume {
            latest(&client, cwd, worktree).await?
        } else {
            let params = StartParams { cwd, kind: Kind::Chat, worktree, lane, budget, ..StartParams::default() };
            client.call::<SessionStart>(params).await?
        };
        let replies = if json { Stream::Err } else { Stream::Out };
        chat::Chat::new(client, session, replies, budget.filter(|_| resume))?.run().await
    }
}

/// A chat that was opened and left without a word does not hide the one before it.
async fn latest(client: &Client, cwd: PathBuf, worktree: bool) -> Result<Session> {
    let params = ListParams { cwd: Some(cwd), kind: Some(Kind::Chat), ..ListParams::default() };
    let chats = client.call::<SessionList>(params).await?.sessions.into_iter();
    // A branch without a worktree was discarded.
    let usable = chats.filter(|chat| chat.worktree.is_some() || (!worktree && chat.branch.is_none()));
    usable.max_by_key(|chat| (chat.turns > 0 || !chat.state.at_rest(), chat.updated_at)).ok_or_else(|| {
        Error::new(ErrorKind::NotFound, "this repository has no chat to continue").hint("`pxctl chat` starts one")
    })
}
