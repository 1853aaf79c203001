//! The chat. This file has what a line of input leads to, wherever it comes from: [`inline`] reads keys
//! at a terminal while the model works, and [`plain`] reads lines from a pipe.

pub mod inline;
mod jobs;
pub mod mentions;
pub mod plain;
mod shell;
pub mod slash;

use std::time::Duration;

use px_client::Client;
use px_proto::method::{SessionCancel, SessionGet, SessionSend};
use px_proto::{Attachment, Error, IdParams, Kind, Money, Result, SendParams, Session};
use px_ui::input;
use px_ui::render::paint::{dim, yellow};
use px_ui::render::{self, band, hit_rate, plural, spend};

use self::mentions::Mentions;
use self::shell::Shell;
use self::slash::{Outcome, Slash, User};

const KEYS: &str = "\
@path attaches a file, and Tab completes it.
!command runs a command, and the model sees its output.
Alt+Enter, or \\ then Enter, starts a new line.
Shift+Tab switches plan mode. Ctrl-R searches the history.
What you send while the model works goes in at its next step.
Esc stops the model. Ctrl-D leaves.";

const LEAVING: Duration = Duration::from_secs(5);

pub struct Chat {
    client: Client,
    session: Session,
    /// Goes with the next message.
    budget: Option<Money>,
    /// The output of each `!command` since the last message.
    outputs: Vec<Attachment>,
    last_verify_was_red: bool,
}

/// What is left to do after a line of input.
enum Next {
    Say(String),
    /// Offer `prompt`, which was taken back, for editing.
    Rewound {
        text: String,
        prompt: String,
    },
    /// Show the notes on the message's attachments, and follow the events after `after_seq`.
    Sent {
        after_seq: u64,
        notes: Vec<String>,
    },
    Watch(Box<Shell>),
    Leave,
}

impl Chat {
    pub fn new(client: Client, session: Session, budget: Option<Money>) -> Self {
        Self { client, session, budget, outputs: Vec::new(), last_verify_was_red: false }
    }

    async fn take(&mut self, line: &str, user: &mut impl User) -> Result<Next> {
        if let Some(command) = shell::command(line) {
            return Shell::start(command, mentions_of(&self.session).folder()).map(|shell| Next::Watch(shell.into()));
        }
        let Some((name, arguments)) = slash::split(line) else { return self.send(line, None).await };
        let next = match (Slash { client: &self.client, session: &self.session, user }).run(name, arguments).await? {
            Outcome::Say(text) => Next::Say(text),
            Outcome::Verified { text, green } => {
                self.last_verify_was_red = !green;
                Next::Say(text)
            }
            Outcome::Send => return self.send(arguments, None).await,
            Outcome::SendLine { skill } => return self.send(line, skill).await,
            Outcome::Rewound { text, prompt } => Next::Rewound { text, prompt },
            Outcome::Budget { text, budget } => {
                self.budget = Some(budget);
                Next::Say(text)
            }
            Outcome::Help => {
                let skills = slash::skills(&self.client, &self.session).await;
                Next::Say(format!("{}\n{KEYS}", slash::help(slash::COMMANDS, &skills)))
            }
            Outcome::Leave => return Ok(Next::Leave),
        };
        self.refresh().await.map(|()| next)
    }

    async fn send(&mut self, line: &str, skill: Option<String>) -> Result<Next> {
        let message = mentions_of(&self.session).expand(line);
        let params = SendParams {
            id: self.session.id.clone(),
            text: message.text,
            attachments: [self.outputs.clone(), message.attachments].concat(),
            skill,
            images: message.images,
            budget: self.budget,
            ..SendParams::default()
        };
        let sent = self.client.call::<SessionSend>(params).await?;
        self.session = sent.session;
        self.budget = None;
        self.outputs.clear();
        let notes = message.notes.iter().map(|note| dim(format!("· {note}"))).collect();
        Ok(Next::Sent { after_seq: sent.after_seq, notes })
    }

    /// Keeps a command's output for the next message, and returns a line that says so.
    fn keep_output(&mut self, shell: Shell) -> String {
        let ending = shell.ending();
        self.outputs.push(shell.into_attachment());
        dim(format!("· {ending}; the model sees this with your next message"))
    }

    /// Ends the session's background commands and servers, and with `stop` its exchange too.
    async fn put_away(&mut self, stop: bool) {
        let ended = async {
            self.refresh().await?;
            if stop || self.session.state.at_rest() {
                self.session = self.client.call::<SessionCancel>(self.id()).await?;
            }
            Ok::<_, Error>(())
        };
        // Leaving must work when the daemon does not. It ends them by itself after an hour.
        _ = tokio::time::timeout(LEAVING, ended).await;
    }

    async fn refresh(&mut self) -> Result<()> {
        self.session = self.client.call::<SessionGet>(self.id()).await?;
        Ok(())
    }

    fn id(&self) -> IdParams {
        IdParams { id: self.session.id.clone() }
    }
}

fn mentions_of(session: &Session) -> Mentions {
    Mentions::new(session, input::cwd().ok().as_deref())
}

/// What there is to say when an exchange has ended, beyond the reply.
fn conclusion(session: &Session) -> Option<String> {
    Some(match (session.error.clone(), session.reason.as_deref().unwrap_or_default()) {
        // The explanation has just been shown, as the reply.
        (Some(_), "storm") => return None,
        (Some(error), reason) => render::error(&in_chat_terms(error, reason)),
        (None, reason) if session.kind == Kind::Run && reason != "cancelled" => render::session::outcome(session),
        (None, "") => return None,
        (None, "blocked") => yellow("· the goal is blocked; help it on, or `/goal clear`"),
        (None, reason) => yellow(format!("· stopped ({reason})")),
    })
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
    let kind = if session.kind == Kind::Chat { "Chat" } else { "Job" };
    let mut lines = vec![format!("{kind} {}, {place}.", session.id)];
    if session.turns > 0 {
        lines.push(format!("Continuing \"{}\" after {}.", session.title, plural(session.turns.into(), "turn")));
    }
    dim(lines.join("\n"))
}

fn farewell(session: &Session) -> String {
    let id = &session.id;
    let resume = match session.kind {
        Kind::Chat => "`pxctl chat --continue`".into(),
        _ => format!("`pxctl chat --resume {id}`"),
    };
    let more = match session.worktree {
        _ if !session.state.at_rest() => format!("\nIt is still at work: `pxctl cancel {id}` stops it."),
        Some(_) if session.diffstat.files > 0 => format!("\n`pxctl diff {id}` shows its work."),
        _ => String::new(),
    };
    dim(format!("{}. {resume} resumes.{more}", render::session::cost(session)))
}
