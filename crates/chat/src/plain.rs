//! The chat a line at a time, from a pipe or a terminal that cannot draw. A line is read when the last is done with.

use px_proto::{Result, Session};
use px_ui::follow::{Follower, OnInterrupt};
use px_ui::render::paint::dim;
use px_ui::render::progress::Detail;
use px_ui::report::Report;
use px_ui::terminal::{self, Screen, Stream};
use px_ui::{exit, render};

use super::shell::Shell;
use super::slash::User;
use super::{Chat, Next, conclusion, farewell, greeting, status};

struct Plain {
    follower: Follower,
    /// Where replies and the results of commands go.
    out: Stream,
    /// Whether any line led to an error, which a script wants to know.
    failed: bool,
}

pub async fn run(mut chat: Chat, out: Stream) -> Result<Report> {
    let follower = Follower::new(&chat.client, OnInterrupt::Cancel, Detail::Chat)?.replying_on(out);
    let mut plain = Plain { follower, out, failed: false };
    Stream::Err.say(greeting(&chat.session));
    if terminal::is_interactive() {
        Stream::Err.say(dim("/help lists the commands. Ctrl-C stops an exchange, and Ctrl-D leaves.\n"));
    }
    if !chat.session.state.at_rest() {
        let after_seq = if chat.session.turns == 0 { 0 } else { chat.session.last_seq };
        chat.session = plain.follow(&chat.session, after_seq).await?;
        // The worktree could not be made.
        if plain.failed && chat.session.turns == 0 {
            return Ok(Report::new(&chat.session, "")?.exit(exit::ERROR));
        }
    }
    while let Some(line) = plain.read().await? {
        if line.trim().is_empty() {
            continue;
        }
        match chat.take(line.trim(), &mut plain).await {
            Ok(Next::Say(text)) => out.say(text),
            Ok(Next::Rewound { text, prompt }) => {
                out.say(text);
                if !prompt.is_empty() {
                    Stream::Err.say(dim(format!("· taken back: {prompt}")));
                }
            }
            Ok(Next::Sent { after_seq, notes }) => {
                for note in notes {
                    Stream::Err.say(note);
                }
                chat.session = plain.follow(&chat.session, after_seq).await?;
            }
            Ok(Next::Watch(mut shell)) => {
                plain.watch(&mut shell).await;
                Stream::Err.say(chat.keep_output(*shell));
            }
            Ok(Next::Leave) => break,
            Err(error) => {
                plain.failed = true;
                Stream::Err.say(render::error(&error));
            }
        }
    }
    chat.put_away(false).await;
    Stream::Err.say(farewell(&chat.session));
    let code = if terminal::is_interactive() {
        exit::OK
    } else if plain.failed {
        exit::ERROR
    } else if chat.last_verify_was_red {
        exit::RED
    } else {
        exit::OK
    };
    Ok(Report::new(&chat.session, "")?.exit(code))
}

impl Plain {
    /// The next message, or None when the user is done.
    async fn read(&mut self) -> Result<Option<String>> {
        if let Some(line) = self.follower.unread.take() {
            return Ok(Some(line));
        }
        tokio::select! {
            message = read_message() => message,
            () = self.follower.interrupted() => Ok(None),
        }
    }

    async fn follow(&mut self, session: &Session, after_seq: u64) -> Result<Session> {
        let session = self.follower.follow(session, after_seq).await?;
        self.failed |= session.error.is_some();
        if let Some(text) = conclusion(&session) {
            Stream::Err.say(text);
        }
        Stream::Err.say(dim(status(&session)));
        Ok(session)
    }

    async fn watch(&mut self, shell: &mut Shell) {
        loop {
            tokio::select! {
                biased;
                () = self.follower.interrupted() => shell.stop(),
                lines = shell.next() => match lines {
                    Some(lines) => self.out.say(lines),
                    None => return,
                },
            }
        }
    }
}

impl User for Plain {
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

/// A backslash at the end of a line continues the message.
async fn read_message() -> Result<Option<String>> {
    let mut message = String::new();
    while let Some(line) = terminal::ask(if terminal::is_interactive() { "> " } else { "" }).await? {
        match line.strip_suffix('\\') {
            Some(start) => message += &format!("{start}\n"),
            None => return Ok(Some(message + &line)),
        }
    }
    Ok(Some(message).filter(|message| !message.is_empty()))
}
