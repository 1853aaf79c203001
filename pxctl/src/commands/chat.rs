use std::path::PathBuf;

use px_chat::{inline, plain};
use px_client::Client;
use px_proto::method::{SessionGet, SessionList, SessionStart};
use px_proto::{Action, Error, ErrorKind, IdParams, Kind, Lane, ListParams, Money, Result, Session, StartParams};
use px_ui::input;
use px_ui::report::Report;
use px_ui::terminal::{self, Keyboard, Stream};

use super::run::lanes;

const MAX_LISTED: u32 = 500;

/// Work with the model in your checkout, and steer it as it goes
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pxctl chat
  pxctl chat --continue
  pxctl chat --resume 3f2a
  echo \"explain @src/main.rs\" | pxctl chat

In the chat, /help lists the commands and keys.")]
pub struct Chat {
    /// Work in a worktree, and leave your checkout alone
    #[arg(long)]
    worktree: bool,
    /// Resume this repository's latest chat
    #[arg(long = "continue", short = 'c')]
    latest: bool,
    /// Reopen any session, a finished job too. Without an id, choose from a list
    #[arg(long, short, value_name = "ID", conflicts_with_all = ["latest", "worktree"])]
    resume: Option<Option<String>>,
    /// The model and how hard it thinks
    #[arg(long, value_parser = lanes(), conflicts_with_all = ["latest", "resume"])]
    lane: Option<Lane>,
    /// The most to spend from now on, in US dollars
    #[arg(long, value_name = "USD", allow_negative_numbers = true)]
    budget: Option<Money>,
}

impl Chat {
    pub async fn run(self, json: bool) -> Result<Report> {
        let Self { worktree, lane, budget, .. } = self;
        let cwd = input::cwd()?;
        let client = Client::open().await?;
        let can_draw = !json && terminal::is_interactive() && Stream::Out.is_capable();
        let mut keyboard = None;
        let is_new = self.resume.is_none() && !self.latest;
        let session = match self.resume {
            Some(Some(id)) => client.call::<SessionGet>(IdParams { id: id.into() }).await?,
            Some(None) if can_draw => {
                let sessions = resumable(&client, cwd).await?;
                let Some(chosen) = inline::pick(&sessions, keyboard.insert(Keyboard::open()?)).await? else {
                    return Ok(Report::default());
                };
                client.call::<SessionGet>(IdParams { id: chosen.id }).await?
            }
            Some(None) => {
                let error = Error::usage("--resume needs an id when there is no terminal to choose at");
                return Err(error.hint("`pxctl ls` lists the sessions"));
            }
            None if self.latest => latest(&client, cwd, worktree).await?,
            None => {
                let params = StartParams { cwd, kind: Kind::Chat, worktree, lane, budget, ..StartParams::default() };
                client.call::<SessionStart>(params).await?
            }
        };
        // A new chat has started with its budget already.
        let next_budget = if is_new { None } else { budget };
        let chat = px_chat::Chat::new(client, session, next_budget);
        if can_draw {
            return inline::run(chat, keyboard.map_or_else(Keyboard::open, Ok)?).await;
        }
        plain::run(chat, if json { Stream::Err } else { Stream::Out }).await
    }
}

/// The repository's sessions that have something to go on from, the last used first.
async fn resumable(client: &Client, cwd: PathBuf) -> Result<Vec<Session>> {
    let params = ListParams { cwd: Some(cwd), limit: Some(MAX_LISTED), ..ListParams::default() };
    let mut sessions = client.call::<SessionList>(params).await?.sessions;
    sessions.retain(|session| takes_messages(session) && has_begun(session));
    sessions.sort_by_key(|session| std::cmp::Reverse(session.updated_at));
    if sessions.is_empty() {
        let error = Error::new(ErrorKind::NotFound, "this repository has no session to resume");
        return Err(error.hint("`pxctl chat` starts one"));
    }
    Ok(sessions)
}

/// A chat that was opened and left without a word does not hide the one before it.
async fn latest(client: &Client, cwd: PathBuf, worktree: bool) -> Result<Session> {
    let params = ListParams { cwd: Some(cwd), kind: Some(Kind::Chat), ..ListParams::default() };
    let chats = client.call::<SessionList>(params).await?.sessions.into_iter();
    let usable = chats.filter(|chat| takes_messages(chat) && (!worktree || chat.worktree.is_some()));
    usable.max_by_key(|chat| (has_begun(chat), chat.updated_at)).ok_or_else(|| {
        Error::new(ErrorKind::NotFound, "this repository has no chat to continue").hint("`pxctl chat` starts one")
    })
}

fn takes_messages(session: &Session) -> bool {
    session.actions.contains(&Action::Send)
}

fn has_begun(session: &Session) -> bool {
    session.turns > 0 || !session.state.at_rest()
}
