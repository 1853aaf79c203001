//! One session that the editor has open: its prompts, one at a time, each with exactly one answer.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::PoisonError;

use agent_client_protocol::v1::schema::{ContentBlock, StopReason};
use futures_util::FutureExt;
use futures_util::future::Fuse;
use px_chat::mentions::{Mentions, Message};
use px_chat::slash::{self, Outcome, Slash, User};
use px_client::Client;
use px_proto::method::{SessionAnswer, SessionCancel, SessionGet, SessionSend};
use px_proto::{
    Answer, AnswerParams, Error, Event, IdParams, McpServer, Money, Paths, Question, Result, SendParams, Session,
    SessionId, WatchParams,
};
use px_ui::follow::rested;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::editor::{Choice, Editor};
use super::options;
use super::prompt::Prompt;
use super::view::{self, View};

pub struct Thread {
    id: SessionId,
    client: Client,
    editor: Editor,
    mentions: Mentions,
    /// The parent of each unanswered prompt's token. A cancel replaces it.
    cancel: std::sync::Mutex<CancellationToken>,
    /// Held for as long as a prompt takes, so that a second one waits its turn.
    state: Mutex<State>,
}

struct State {
    view: View,
    /// The last event that the editor has been shown.
    shown: u64,
    /// Goes with the next message.
    budget: Option<Money>,
    /// These go with every message, as a daemon that restarts forgets them.
    servers: BTreeMap<String, McpServer>,
    /// False while the editor has only looked on, and so has started nothing.
    spoken_to: bool,
}

/// A prompt that is being answered.
struct Exchange<'a> {
    thread: &'a Thread,
    state: &'a mut State,
    cancel: &'a CancellationToken,
}

impl Thread {
    pub fn new(
        client: Client,
        editor: Editor,
        session: &Session,
        cwd: &Path,
        servers: BTreeMap<String, McpServer>,
    ) -> Self {
        let state = State { view: View::new(session.lane), shown: 0, budget: None, servers, spoken_to: false }.into();
        let mentions = Mentions::new(session, cwd.canonicalize().ok().as_deref());
        Self { id: session.id.clone(), client, editor, mentions, cancel: <_>::default(), state }
    }

    /// Returns after the last update. A cancelled prompt says so, whatever else went wrong.
    pub async fn prompt(&self, blocks: Vec<ContentBlock>, cancel: &CancellationToken) -> Result<StopReason> {
        let mut state = self.state.lock().await;
        if cancel.is_cancelled() {
            return Ok(StopReason::Cancelled);
        }
        state.view.begin_answer();
        let answer = Exchange { thread: self, state: &mut state, cancel }.answer(blocks).await;
        self.flush(&mut state.view);
        if cancel.is_cancelled() { Ok(StopReason::Cancelled) } else { answer }
    }

    /// Shows the whole conversation so far.
    pub async fn replay(&self, servers: BTreeMap<String, McpServer>) -> Result<Session> {
        let mut state = self.state.lock().await;
        state.view = View::new(state.view.lane);
        state.shown = 0;
        state.servers = servers;
        self.catch_up(&mut state).await
    }

    pub fn next_cancel(&self) -> CancellationToken {
        self.cancel.lock().unwrap_or_else(PoisonError::into_inner).child_token()
    }

    pub fn cancel(&self) {
        std::mem::take(&mut *self.cancel.lock().unwrap_or_else(PoisonError::into_inner)).cancel();
    }

    /// Stops the exchange, and the background commands of earlier ones.
    pub async fn close(&self) -> Result<()> {
        self.cancel();
        let state = self.state.lock().await;
        // A daemon that was stopped took those with it, and is not started again for this.
        if !state.spoken_to || px_client::status(&Paths::from_env()?).await.is_err() {
            return Ok(());
        }
        // Our prompts have had their answers, so any work now is another client's.
        if self.client.call::<SessionGet>(self.id()).await?.state.at_rest() {
            self.client.call::<SessionCancel>(self.id()).await?;
        }
        Ok(())
    }

    /// Changes the mode or the lane, and tells the editor how both stand.
    pub async fn set_option(&self, option: &str, value: &str) -> Result<Session> {
        options::set(&self.client, self.id.clone(), option, value).await?;
        let session = self.client.call::<SessionGet>(self.id()).await?;
        for update in view::settings(session.mode, session.lane) {
            self.editor.update(update);
        }
        Ok(session)
    }

    pub fn id(&self) -> IdParams {
        IdParams { id: self.id.clone() }
    }

    /// Shows what the editor has not seen, such as an exchange in a terminal.
    async fn catch_up(&self, state: &mut State) -> Result<Session> {
        let session = self.client.call::<SessionGet>(self.id()).await?;
        // Another client may have changed the lane, for which there is no event.
        if std::mem::replace(&mut state.view.lane, session.lane) != session.lane {
            state.view.mode(session.mode);
        }
        if state.shown < session.last_seq {
            let mut watch = self.watch(state.shown);
            while state.shown < session.last_seq {
                let logged = watch.next().await?;
                state.shown = logged.seq;
                state.view.recall(logged);
                self.flush(&mut state.view);
            }
        }
        Ok(session)
    }

    fn watch(&self, after_seq: u64) -> px_client::Watch {
        self.client.watch(WatchParams { id: self.id.clone(), after_seq, keep_open: false })
    }

    fn flush(&self, view: &mut View) {
        for update in view.take_updates() {
            self.editor.update(update);
        }
    }
}

impl Exchange<'_> {
    async fn answer(&mut self, blocks: Vec<ContentBlock>) -> Result<StopReason> {
        let Self { thread, cancel, .. } = *self;
        let prompt = Prompt::read(blocks, &thread.mentions)?;
        let session = thread.catch_up(self.state).await?;
        let outcome = match prompt.command() {
            Some((name, arguments)) => {
                Slash { client: &thread.client, session: &session, user: self }.run(name, arguments).await?
            }
            None => Outcome::SendLine { skill: None },
        };
        let (message, skill) = match outcome {
            Outcome::Send => (prompt.into_message(&thread.mentions, true), None),
            Outcome::SendLine { skill } => (prompt.into_message(&thread.mentions, false), skill),
            Outcome::Say(text) | Outcome::Verified { text, .. } | Outcome::Rewound { text, .. } => {
                return self.report(&session, &text).await;
            }
            Outcome::Budget { text, budget } => {
                self.state.budget = Some(budget);
                return self.report(&session, &text).await;
            }
            Outcome::Help => {
                let help = slash::help(view::offered_commands(), &slash::skills(&thread.client, &session).await);
                return self.report(&session, &help).await;
            }
            Outcome::Leave => return Err(Error::usage("that command is for the terminal").hint("close the thread")),
        };
        if cancel.is_cancelled() {
            return Ok(StopReason::Cancelled);
        }
        self.send(message, skill).await?;
        let session = self.follow().await?;
        self.conclude(session)
    }

    /// Shows what a slash command has to say.
    async fn report(&mut self, before: &Session, text: &str) -> Result<StopReason> {
        let thread = self.thread;
        let after = thread.client.call::<SessionGet>(thread.id()).await?;
        if before.state.at_rest() {
            // The events that the command led to would only say the same again.
            self.state.shown = after.last_seq;
        }
        if after.mode != before.mode || after.lane != before.lane {
            self.state.view.lane = after.lane;
            self.state.view.mode(after.mode);
        }
        self.state.view.report(text);
        Ok(StopReason::EndTurn)
    }

    async fn send(&mut self, message: Message, skill: Option<String>) -> Result<()> {
        for note in message.omissions() {
            self.state.view.note(note);
        }
        let params = SendParams {
            id: self.thread.id.clone(),
            text: message.text,
            attachments: message.attachments,
            images: message.images,
            skill,
            budget: self.state.budget,
            mcp_servers: Some(self.state.servers.clone()),
            ..SendParams::default()
        };
        self.thread.client.call::<SessionSend>(params).await?;
        self.state.budget = None;
        self.state.spoken_to = true;
        Ok(())
    }

    /// Shows events and relays questions until the session rests. A cancel, too, ends in that rest.
    async fn follow(&mut self) -> Result<Session> {
        let Self { thread, cancel, .. } = *self;
        let mut watch = thread.watch(self.state.shown);
        let mut asking = std::pin::pin!(Fuse::terminated());
        let mut question: Option<Question> = None;
        let mut stopped = false;
        loop {
            thread.flush(&mut self.state.view);
            if let Some(open) = question.take()
                && !stopped
            {
                let (about, choices) = self.state.view.request(&open);
                thread.flush(&mut self.state.view);
                asking.set(thread.editor.clone().ask(about, choices).map(|answer| (open.id, answer)).fuse());
            }
            tokio::select! {
                biased;
                () = cancel.cancelled(), if !stopped => {
                    stopped = true;
                    thread.client.call::<SessionCancel>(thread.id()).await?;
                }
                (id, answer) = &mut asking, if !stopped => self.relay(id, answer).await,
                logged = watch.next() => {
                    let logged = logged?;
                    match &logged.event {
                        Event::End { session } => return rested((**session).clone()),
                        Event::Question { question: asked } => question = Some(asked.clone()),
                        Event::Answered { .. } => asking.set(Fuse::terminated()),
                        _ => {}
                    }
                    self.state.shown = logged.seq;
                    self.state.view.show(logged);
                }
            }
        }
    }

    async fn relay(&mut self, question: String, answer: Option<Answer>) {
        let Some(answer) = answer else { return self.cancel.cancel() };
        let params = AnswerParams { id: self.thread.id.clone(), question, answer };
        // Another client may have answered first, which is no reason to stop following.
        if let Err(error) = self.thread.client.call::<SessionAnswer>(params).await {
            self.state.view.note(&error.message);
        }
    }

    /// A limit is a reason to stop. What kept the model from answering at all is an error.
    fn conclude(&mut self, session: Session) -> Result<StopReason> {
        let (stop, advice) = match (session.reason.as_deref(), &session.error) {
            (Some("cancelled"), _) => return Ok(StopReason::Cancelled),
            (Some("turns"), _) => (StopReason::MaxTurnRequests, "Send a message to go on."),
            (Some("budget"), _) => (StopReason::MaxTokens, "`/budget USD` allows more."),
            (Some("context"), _) => (StopReason::MaxTokens, "`/rewind` takes the last exchange back."),
            (Some("storm"), _) => (StopReason::EndTurn, "Tell it what to try instead."),
            (_, Some(error)) => return Err(error.clone()),
            (_, None) => return Ok(StopReason::EndTurn),
        };
        let why = session.error.map_or(session.summary, |error| error.message);
        self.state.view.note(&format!("Stopped: {}. {advice}", why.trim_end_matches('.')));
        Ok(stop)
    }
}

impl User for Exchange<'_> {
    async fn agrees(&mut self, preview: &str) -> Result<bool> {
        const CHOICES: &[Choice] = &[(Answer::Yes, "Go ahead"), (Answer::No, "Leave it")];
        let about = self.state.view.propose(preview);
        self.thread.flush(&mut self.state.view);
        let answer = self.cancel.run_until_cancelled(self.thread.editor.clone().ask(about, CHOICES)).await.flatten();
        if answer.is_none() {
            self.cancel.cancel();
        }
        self.state.view.settle(answer.unwrap_or(Answer::No));
        Ok(answer == Some(Answer::Yes))
    }

    async fn interrupts(&mut self, _activity: &str) {
        self.cancel.cancelled().await;
    }
}
