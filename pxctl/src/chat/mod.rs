//! The interactive session: read a message, follow the exchange, and again.

mod editor;
pub mod mentions;
pub mod slash;

use std::time::Duration;

use px_proto::method::{SessionCancel, SessionGet, SessionSend};
use px_proto::{Error, IdParams, Money, Result, SendParams, Session};

use self::editor::Editor;
use self::mentions::Mentions;
use self::slash::{Outcome, Slash, User};
use crate::connection::Client;
use crate::follow::{Follower, OnInterrupt};
use crate::render::paint::{dim, yellow};
use crate::render::progress::Detail;
use crate::render::{self, band, hit_rate, plural, spend};
use crate::report::Report;
use crate::terminal::{self, Screen, Stream};
use crate::{exit, input};

const KEYS: &str = "\
@path attaches a file, and Tab completes it. Alt+Enter, or \\ then Enter, starts a new line.
Shift+Tab switches plan mode. Ctrl-R searches the history. Ctrl-C stops an exchange. Ctrl-D leaves.";

const LEAVING: Duration = Duration::from_secs(5);

pub struct Chat {
    client: Client,
    session: Session,
    follower: Follower,
    /// Where replies and the results of slash commands go.
    out: Stream,
    /// None when lines come from a pipe, or the terminal cannot edit them.
    editor: Option<Editor>,
    /// What the input starts with next time.
    draft: String,
    /// Goes with the next message.
    budget: Option<Money>,
    /// Whether any line led to an error, which a script wants to know.
    failed: bool,
}

/// What a line of input leads to.
enum Next {
    Prompt,
    /// Follow the events after this one.
    Follow(u64),
    Leave,
}

impl Chat {
    pub fn new(client: Client, session: Session, out: Stream, budget: Option<Money>) -> Result<Self> {
        let follower = Follower::new(&client, OnInterrupt::Cancel, Detail::Chat)?.replying_on(out);
        let can_edit = out == Stream::Out && terminal::is_interactive() && out.is_capable();
        let editor = can_edit.then(|| Editor::new(&client)).transpose()?;
        Ok(Self { client, session, follower, out, editor, draft: String::new(), budget, failed: false })
    }

    pub async fn run(mut self) -> Result<Report> {
        Stream::Err.say(greeting(&self.session));
        if !self.session.state.at_rest() {
            self.follow(if self.session.turns == 0 { 0 } else { self.session.last_seq }).await?;
            // The worktree could not be made.
            if self.failed && self.session.turns == 0 {
                return Ok(Report::new(&self.session, "")?.exit(exit::ERROR));
            }
        }
        while let Some(line) = self.read().await? {
            match self.take(line.trim()).await {
                Ok(Next::Prompt) => {}
                Ok(Next::Follow(after_seq)) => self.follow(after_seq).await?,
                Ok(Next::Leave) => break,
                Err(error) => self.complain(&error),
            }
        }
        self.put_away().await;
        Stream::Err.say(dim(farewell(&self.session)));
        let code = if self.failed && !terminal::is_interactive() { exit::ERROR } else { exit::OK };
        Ok(Report::new(&self.session, "")?.exit(code))
    }

    /// The next message, or None when the user is done.
    async fn read(&mut self) -> Result<Option<String>> {
        if let Some(line) = self.follower.unread.take() {
            return Ok(Some(line));
        }
        let draft = std::mem::take(&mut self.draft);
        if let Some(editor) = &self.editor {
            return editor.read(&mut self.session, draft).await;
        }
        if !draft.is_empty() {
            Stream::Err.say(dim(format!("· taken back: {draft}")));
        }
        tokio::select! {
            message = read_plain() => message,
            () = self.follower.interrupted() => Ok(None),
        }
    }

    async fn take(&mut self, line: &str) -> Result<Next> {
        match slash::split(line) {
            Some((name, arguments)) => self.slash(name, arguments).await,
            None if line.is_empty() => Ok(Next::Prompt),
            None => self.send(line).await,
        }
    }

    async fn slash(&mut self, name: &str, arguments: &str) -> Result<Next> {
        let (client, session) = (self.client.clone(), self.session.clone());
        let text = match (Slash { client: &client, session: &session, user: self }).run(name, arguments).await? {
            Outcome::Say(text) => text,
            Outcome::Send => return self.send(arguments).await,
            Outcome::Rewound { text, prompt } => {
                self.draft = prompt;
                text
            }
            Outcome::Budget { text, budget } => {
                self.budget = Some(budget);
                text
            }
            Outcome::Help => format!("{}\n{KEYS}", slash::help(slash::COMMANDS)),
            Outcome::Leave => return Ok(Next::Leave),
        };
        self.out.say(text);
        self.refresh().await.map(|()| Next::Prompt)
    }

    async fn send(&mut self, line: &str) -> Result<Next> {
        let message = Mentions::new(&self.session, input::cwd().ok().as_deref()).expand(line);
        message.notes.iter().for_each(|note| Stream::Err.say(dim(format!("· {note}"))));
        let (id, text, images) = (self.session.id.clone(), message.text, message.images);
        let params = SendParams { id, text, images, budget: self.budget, ..SendParams::default() };
        let sent = self.client.call::<SessionSend>(params).await?;
        self.session = sent.session;
        self.budget = None;
        Ok(Next::Follow(sent.after_seq))
    }

    async fn follow(&mut self, after_seq: u64) -> Result<()> {
        self.session = self.follower.follow(&self.session, after_seq).await?;
        let reason = self.session.reason.clone().unwrap_or_default();
        match (self.session.error.clone(), reason.as_str()) {
            // The explanation has just been shown, as the reply.
            (Some(_), "storm") => self.failed = true,
            (Some(error), reason) => self.complain(&in_chat_terms(error, reason)),
            (None, "") => {}
            (None, "blocked") => Stream::Err.say(yellow("· the goal is blocked; help it on, or `/goal clear`")),
            (None, reason) => Stream::Err.say(yellow(format!("· stopped ({reason})"))),
        }
        Stream::Err.say(if self.editor.is_some() { String::new() } else { dim(status(&self.session)) });
        Ok(())
    }

    /// Ends the session's background commands and servers, unless another client has put it to work.
    async fn put_away(&mut self) {
        let ended = async {
            self.refresh().await?;
            if self.session.state.at_rest() {
                self.client.call::<SessionCancel>(self.id()).await?;
            }
            Ok::<_, Error>(())
        };
        // Leaving must work when the daemon does not. It ends them by itself after an hour.
        _ = tokio::time::timeout(LEAVING, ended).await;
    }

    fn complain(&mut self, error: &Error) {
        self.failed = true;
        Stream::Err.say(render::error(error));
    }

    async fn refresh(&mut self) -> Result<()> {
        self.session = self.client.call::<SessionGet>(self.id()).await?;
        Ok(())
    }

    fn id(&self) -> IdParams {
        IdParams { id: self.session.id.clone() }
    }
}

impl User for Chat {
    /// A script has said what it wants, so only a person is asked.
    async fn agrees(&mut self, preview: &str) -> Result<bool> {
        self.out.say(preview);
        if !terminal::is_interactive() {
            return Ok(true);
        }
        tokio::select! {
            agreed = terminal::confirm("Go ahead?") => agreed,
            () = self.follower.interrupted() => Ok(false),
        }
    }

    async fn interrupts(&mut self, activity: &str) {
        let _screen = Screen::busy(activity);
        self.follower.interrupted().await;
    }
}

/// The daemon's hints name `pxctl` commands, for which a chat has its own.
fn in_chat_terms(error: Error, reason: &str) -> Error {
    let names = |command: &str| error.hint.as_deref().is_some_and(|hint| hint.contains(command));
    let hint = match reason {
        "budget" if !names("daily_budget") => "`/budget USD` allows more; then say how to go on",
        "turns" => "any message goes on from here",
        "provider" | "context" if names("pxctl rewind") => "`/rewind` takes back the last exchange",
        _ => return error,
    };
    error.hint(hint)
}

/// Reads a message without the editor. A backslash at the end of a line continues it.
async fn read_plain() -> Result<Option<String>> {
    let mut message = String::new();
    while let Some(line) = terminal::ask(if terminal::is_interactive() { "> " } else { "" }).await? {
        match line.strip_suffix('\\') {
            Some(start) => message += &format!("{start}\n"),
            None => return Ok(Some(message + &line)),
        }
    }
    Ok(Some(message).filter(|message| !message.is_empty()))
}

fn status(session: &Session) -> String {
    let Session { mode, lane, tokens, .. } = *session;
    let spent = spend(session.usd, session.unpriced_calls);
    let goal = if session.goal.is_some() { " · goal set" } else { "" };
    format!("{mode} mode · {lane} · cache {} · {spent} · {}{goal}", hit_rate(tokens), band(session.band))
}

fn greeting(session: &Session) -> String {
    let place = match &session.worktree {
        Some(worktree) => format!("in the worktree {}", worktree.display()),
        None if session.branch.is_some() => "in a worktree".into(),
        None => format!("in place in {}", session.repo.display()),
    };
    let mut lines = vec![format!("Chat {}, {place}.", session.id)];
    if session.turns > 0 {
        lines.push(format!("Continuing \"{}\" after {}.", session.title, plural(session.turns.into(), "turn")));
    }
    if terminal::is_interactive() {
        lines.push("/help lists the commands. Ctrl-C stops an exchange, and Ctrl-D leaves.\n".into());
    }
    dim(lines.join("\n"))
}

fn farewell(session: &Session) -> String {
    let changed = session.worktree.is_some() && session.diffstat.files > 0;
    let apply = if changed { format!(" `pxctl diff {}` shows its work.", session.id) } else { String::new() };
    format!("{}. `pxctl chat --continue` resumes.{apply}", render::session::cost(session))
}
