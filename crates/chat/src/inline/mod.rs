//! The chat at a terminal, whose input stays open while the model works.
//!
//! Two loops share one [`View`]. That in [`keys`] edits the input and draws, and never waits for the daemon,
//! so Ctrl-D always works. That in this file acts on what was entered, and on the session's events.

mod complete;
mod editor;
mod history;
mod keys;
mod picker;
mod view;

use std::future::pending;
use std::time::Instant;

use futures_util::FutureExt;
use px_proto::method::{SessionAnswer, SessionCancel, SessionSetMode, SessionWithdraw};
use px_proto::{
    Answer, AnswerParams, Attachment, Event, Kind, Logged, Paths, Result, Session, SetModeParams, WatchParams,
};

use self::editor::Editor;
use self::history::History;
use self::keys::{Leaving, Shared};
pub use self::picker::pick;
use self::view::View;
use super::shell::Shell;
use super::slash::{self, User};
use super::{Chat, Next, conclusion, farewell, greeting};
use px_client::Watch;
use px_ui::exit;
use px_ui::follow::{parse_answer, rested};
use px_ui::render::{self, paint::dim};
use px_ui::report::Report;
use px_ui::terminal::{Keyboard, Stream};

/// How far back a chat that is resumed reads its log, and how much of that it shows.
const RECALLED_EVENTS: u64 = 4_000;
const RECALLED_LINES: usize = 100;

struct Inline<'a> {
    chat: &'a mut Chat,
    shared: &'a Shared,
    /// None while the session is at rest.
    watch: Option<Watch>,
    shell: Option<Shell>,
    /// The number of the event for the last message that was sent from here.
    last_sent: u64,
    /// The same for a message that found the session at rest, which was shown at once and not as queued.
    opening: u64,
    /// The outputs that went with messages which the model has not seen yet.
    queued_outputs: Vec<Attachment>,
}

pub async fn run(mut chat: Chat, mut keyboard: Keyboard) -> Result<Report> {
    let history = History::load(Paths::from_env()?.state.join("chat-history"));
    Stream::Out.say(greeting(&chat.session));
    Stream::Out.say(dim("/help lists the commands and keys. Ctrl-D leaves."));
    let shared = Shared::new(View::new(chat.session.clone(), Editor::new(history)));
    let mut inline = Inline {
        chat: &mut chat,
        shared: &shared,
        watch: None,
        shell: None,
        last_sent: 0,
        opening: 0,
        queued_outputs: Vec::new(),
    };
    let leaving = tokio::select! {
        biased;
        left = inline.converse() => left,
        left = shared.serve(&mut keyboard) => left.map(Some),
    };
    let has_spoken = inline.last_sent > 0;
    drop(inline);
    shared.view().close();
    drop(keyboard);
    let Some(leaving) = leaving? else { return Ok(Report::new(&chat.session, "")?.exit(exit::ERROR)) };
    // A job is meant to be left, and a connection that drops should not end a long exchange.
    chat.put_away(leaving == Leaving::Asked && has_spoken && chat.session.kind == Kind::Chat).await;
    Stream::Out.say(farewell(&chat.session));
    Report::new(&chat.session, "")
}

impl Inline<'_> {
    /// Returns None if the session could not be set up.
    async fn converse(&mut self) -> Result<Option<Leaving>> {
        let skills = slash::skills(&self.chat.client, &self.chat.session).await;
        self.shared.view().skills = skills;
        self.recall().await?;
        loop {
            let shared = self.shared;
            // A message waits for the worktree that its files are read from, and for the output that goes with it.
            let takes_lines = self.shell.is_none() && !self.is_setting_up();
            let step = tokio::select! {
                biased;
                () = shared.stop.notified() => self.stop().await,
                () = shared.switch_mode.notified() => self.switch_mode().await,
                line = shared.line(), if takes_lines => match self.take(line).await {
                    Ok(Some(leaving)) => return Ok(Some(leaving)),
                    taken => taken.map(drop),
                },
                logged = next_event(&mut self.watch) => {
                    let was_setting_up = self.is_setting_up();
                    let shown = self.show(logged).await;
                    if was_setting_up && self.watch.is_none() && self.chat.session.error.is_some() {
                        return Ok(None);
                    }
                    shown
                }
                lines = next_output(&mut self.shell) => {
                    self.show_output(lines);
                    // Output that never ends must leave time for the keys.
                    tokio::task::yield_now().await;
                    Ok(())
                }
            };
            if let Err(error) = step {
                shared.view().say_wrapped(&render::error(&error));
            }
        }
    }

    /// Shows the end of the conversation so far, and follows it if it is still going on.
    async fn recall(&mut self) -> Result<()> {
        let session = self.chat.session.clone();
        if session.turns == 0 {
            if !session.state.at_rest() {
                self.follow(0);
            }
            return Ok(());
        }
        let mut seq = session.last_seq.saturating_sub(RECALLED_EVENTS);
        let mut watch =
            self.chat.client.watch(WatchParams { id: session.id.clone(), after_seq: seq, keep_open: false });
        let mut events = Vec::new();
        while seq < session.last_seq {
            let logged = watch.next().await?;
            seq = if matches!(logged.event, Event::End { .. }) { session.last_seq } else { logged.seq };
            events.push(logged.event);
        }
        let mut view = self.shared.view();
        view.begin_exchange();
        let last_prompt = events.iter().rposition(|event| matches!(event, Event::Prompt { .. })).unwrap_or(0);
        for (index, event) in events.iter().enumerate() {
            view.show(event);
            // How the last exchange ended is said below, as things stand now.
            if let Event::Rested { session } = event
                && index < last_prompt
                && let Some(text) = conclusion(session)
            {
                view.say(&text);
            }
        }
        view.keep_last(RECALLED_LINES, &dim(format!("… `pxctl attach {}` shows all that came before", session.id)));
        view.session = session.clone();
        view.question = session.question.clone();
        if session.state.at_rest() {
            view.end_exchange();
            if let Some(text) = conclusion(&session) {
                view.say(&text);
            }
        } else {
            self.watch = Some(self.watch_after(seq));
        }
        Ok(())
    }

    fn is_setting_up(&self) -> bool {
        let Session { kind, title, .. } = &self.chat.session;
        self.watch.is_some() && *kind == Kind::Chat && title.is_empty()
    }

    async fn take(&mut self, line: String) -> Result<Option<Leaving>> {
        let question = self.shared.view().question.clone();
        if let Some((question, answer)) = question.zip(parse_answer(&line)) {
            self.shared.view().question = None;
            let params = AnswerParams { id: self.chat.id().id, question: question.id, answer };
            return self.chat.client.call::<SessionAnswer>(params).await.map(|_| None);
        }
        if line.is_empty() {
            return Ok(None);
        }
        let is_command = slash::split(&line).is_some() || super::shell::command(&line).is_some();
        if is_command {
            self.shared.view().echo(&line);
        }
        self.chat.session = self.shared.view().session.clone();
        let outputs = self.chat.outputs.clone();
        let next = self.chat.take(&line, &mut Keys(self.shared)).await;
        let mut view = self.shared.view();
        view.busy = None;
        view.session = self.chat.session.clone();
        match next {
            Ok(Next::Say(text)) => view.say(&text),
            Ok(Next::Rewound { text, prompt }) => {
                view.say(&text);
                view.restore([prompt]);
            }
            Ok(Next::Sent { after_seq, notes }) => {
                self.last_sent = after_seq + 1;
                self.queued_outputs.extend(outputs);
                if self.watch.is_none() {
                    self.opening = self.last_sent;
                    self.watch = Some(self.watch_after(after_seq));
                    view.begin_exchange();
                    if !is_command {
                        view.echo(&line);
                    }
                }
                for note in notes {
                    view.say(&note);
                }
            }
            Ok(Next::Watch(shell)) => {
                view.busy = Some((shell.command.clone(), Instant::now()));
                self.shell = Some(*shell);
            }
            Ok(Next::Leave) => return Ok(Some(Leaving::Asked)),
            Err(error) => {
                view.restore((!is_command).then_some(line));
                return Err(error);
            }
        }
        Ok(None)
    }

    /// Stops the user's own command if there is one, and otherwise the exchange.
    async fn stop(&mut self) -> Result<()> {
        self.shared.view().restore_entered();
        if let Some(shell) = &mut self.shell {
            shell.stop();
        } else if self.watch.is_some() {
            self.shared.view().busy = Some(("stopping".into(), Instant::now()));
            let cancelled = self.chat.client.call::<SessionCancel>(self.chat.id()).await;
            self.shared.view().busy = None;
            cancelled?;
            // What comes next must not be taken for a part of the exchange that was stopped.
            while let Some(watch) = &mut self.watch {
                let logged = watch.next().await;
                self.show(logged).await?;
            }
            self.shared.stop.notified().now_or_never();
        }
        Ok(())
    }

    async fn switch_mode(&mut self) -> Result<()> {
        let params = SetModeParams { id: self.chat.id().id, mode: slash::other_mode(self.shared.view().session.mode) };
        let mode = self.chat.client.call::<SessionSetMode>(params).await?.mode;
        self.shared.view().session.mode = mode;
        Ok(())
    }

    async fn show(&mut self, logged: Result<Logged>) -> Result<()> {
        if let Ok(Logged { event: Event::Prompt { text, .. }, .. }) = &logged {
            self.shared.view().editor.history.save(text);
        }
        let session = match logged {
            Ok(Logged { event: Event::End { .. }, seq, .. }) if seq < self.last_sent => {
                // A message crossed the end of the exchange, and has begun another.
                self.watch = Some(self.watch_after(seq));
                return Ok(());
            }
            Ok(Logged { event: Event::End { session }, .. }) => rested(*session),
            Ok(logged) if logged.seq == self.opening => return Ok(()),
            Ok(logged) => {
                if matches!(logged.event, Event::Turn { .. }) && logged.seq > self.last_sent {
                    self.queued_outputs.clear();
                }
                self.shared.view().show(&logged.event);
                return Ok(());
            }
            Err(error) => Err(error),
        };
        self.watch = None;
        self.shared.view().end_exchange();
        self.chat.session = session?;
        self.shared.view().session = self.chat.session.clone();
        if let Some(text) = conclusion(&self.chat.session) {
            self.shared.view().say(&text);
        }
        self.withdraw().await;
        Ok(())
    }

    /// Returns to the input the messages that the exchange ended too soon for.
    async fn withdraw(&mut self) {
        if self.last_sent == 0 {
            return;
        }
        // This is refused if another client has put the session to work again, and the model then gets them.
        let Ok(withdrawn) = self.chat.client.call::<SessionWithdraw>(self.chat.id()).await else { return };
        self.chat.outputs.splice(..0, self.queued_outputs.drain(..));
        let mut view = self.shared.view();
        view.queued.clear();
        view.restore(withdrawn.messages);
    }

    fn show_output(&mut self, lines: Option<String>) {
        let mut view = self.shared.view();
        if let Some(lines) = lines {
            view.say(&lines);
        } else if let Some(shell) = self.shell.take() {
            view.busy = None;
            view.say(&self.chat.keep_output(shell));
        }
    }

    fn follow(&mut self, after_seq: u64) {
        self.watch = Some(self.watch_after(after_seq));
        self.shared.view().begin_exchange();
    }

    fn watch_after(&self, after_seq: u64) -> Watch {
        self.chat.client.watch(WatchParams { id: self.chat.id().id, after_seq, keep_open: false })
    }
}

async fn next_event(watch: &mut Option<Watch>) -> Result<Logged> {
    match watch {
        Some(watch) => watch.next().await,
        None => pending().await,
    }
}

async fn next_output(shell: &mut Option<Shell>) -> Option<String> {
    match shell {
        Some(shell) => shell.next().await,
        None => pending().await,
    }
}

/// The user, as a slash command sees them.
struct Keys<'a>(&'a Shared);

impl User for Keys<'_> {
    async fn agrees(&mut self, preview: &str) -> Result<bool> {
        let shared = self.0;
        shared.view().say(preview);
        shared.view().confirming = true;
        let line = tokio::select! {
            line = shared.line() => line,
            () = shared.stop.notified() => String::new(),
        };
        let mut view = shared.view();
        view.confirming = false;
        let answer = parse_answer(&line);
        view.restore(answer.is_none().then_some(line));
        Ok(answer == Some(Answer::Yes))
    }

    async fn interrupts(&mut self, activity: &str) {
        self.0.view().busy = Some((activity.into(), Instant::now()));
        self.0.stop.notified().await;
        self.0.view().restore_entered();
    }
}
