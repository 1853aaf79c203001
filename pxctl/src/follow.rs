//! Shows a session at work until it comes to rest.

use std::collections::VecDeque;
use std::time::Duration;

use px_proto::method::{Method, SessionAnswer, SessionCancel, SessionGet};
use px_proto::{
    Answer, AnswerParams, Context, Error, ErrorKind, Event, IdParams, Question, QuestionKind, Result, Session,
    WatchParams,
};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::connection::{Client, Watch};
use crate::render::paint::dim;
use crate::render::progress::{Detail, Progress};
use crate::render::{self, session::waiting};
use crate::terminal::{self, Screen, Stream};

const LAST_LOOK: Duration = Duration::from_secs(1);
const CANCELLING: &str = "· cancelling (Ctrl-C again to stop waiting for that)";
const MAX_HELD: usize = 256;

pub struct Follower {
    client: Client,
    on_interrupt: OnInterrupt,
    detail: Detail,
    replies: Stream,
    interrupts: Signal,
    /// What happened while a question was on the screen, to be shown once it is gone.
    held: VecDeque<Event>,
    /// What the user typed in place of an answer to a question.
    pub unread: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum OnInterrupt {
    Cancel,
    Detach,
}

enum Step {
    Nothing,
    Event(Box<Event>),
    Interrupt,
}

impl Follower {
    /// Make this before starting the work, so that no Ctrl-C falls between the two.
    pub fn new(client: &Client, on_interrupt: OnInterrupt, detail: Detail) -> Result<Self> {
        Ok(Self {
            client: client.clone(),
            on_interrupt,
            detail,
            replies: Stream::Err,
            interrupts: interrupts()?,
            held: VecDeque::new(),
            unread: None,
        })
    }

    /// Makes the call that starts the work. One Ctrl-C is kept for the session, and a second gives up on the daemon.
    pub async fn begin<M: Method>(&self, params: M::Params) -> Result<M::Output> {
        let mut interrupts = interrupts()?;
        let twice = async {
            interrupts.recv().await;
            Stream::Err.say(dim(CANCELLING));
            interrupts.recv().await;
        };
        tokio::select! {
            answer = self.client.call::<M>(params) => answer,
            () = twice => Err(Error::new(ErrorKind::Other, "pxd had not answered yet")
                .hint("`pxctl ls` shows whether the work began, and `pxctl daemon stop` ends a daemon that hangs")),
        }
    }

    pub fn replying_on(self, replies: Stream) -> Self {
        Self { replies, ..self }
    }

    /// Takes a Ctrl-C between exchanges, which would otherwise cancel the next one.
    pub async fn interrupted(&mut self) {
        self.interrupts.recv().await;
    }

    /// Returns the session at rest, or still at work if the user left it.
    pub async fn follow(&mut self, session: &Session, after_seq: u64) -> Result<Session> {
        let id = IdParams { id: session.id.clone() };
        let mut watch = self.client.watch(WatchParams { id: id.id.clone(), after_seq, keep_open: false });
        let mut progress = Progress::new(session, self.detail);
        let mut screen = Screen::new(self.replies);
        let mut question = None;
        let mut cancels = JoinSet::new();
        self.held.clear();
        if after_seq >= session.last_seq {
            question = session.question.clone();
            let asked = question.clone().and_then(|question| progress.update(&Event::Question { question }));
            if let Some(text) = asked.or(session.waiting.as_ref().map(waiting)) {
                screen.say(&text);
            }
        }
        loop {
            screen.status(&progress.status());
            let step = match question.take().filter(|_| cancels.is_empty()) {
                Some(question) => {
                    drop(screen);
                    let step = self.settle(&id, &question, &mut watch).await?;
                    screen = Screen::new(self.replies);
                    step
                }
                None => self.next(&mut watch).await?,
            };
            match step {
                Step::Nothing => {}
                Step::Event(event) => {
                    self.show(&event, &mut progress, &mut screen);
                    match *event {
                        Event::Question { question: asked } => question = Some(asked),
                        Event::End { session } => {
                            screen.reply(progress.unspoken(&session).unwrap_or_default());
                            return rested(*session);
                        }
                        _ => {}
                    }
                }
                Step::Interrupt if self.on_interrupt == OnInterrupt::Cancel && cancels.is_empty() => {
                    screen.say(&dim(CANCELLING));
                    let (client, id) = (self.client.clone(), id.clone());
                    cancels.spawn(async move { client.call::<SessionCancel>(id).await });
                }
                Step::Interrupt => {
                    // Ctrl-C must get the user out even when the daemon hangs.
                    let now = timeout(LAST_LOOK, self.client.call::<SessionGet>(id)).await;
                    return now.unwrap_or_else(|_| Ok(session.clone()));
                }
            }
        }
    }

    async fn next(&mut self, watch: &mut Watch) -> Result<Step> {
        if let Some(event) = self.held.pop_front() {
            return Ok(Step::Event(Box::new(event)));
        }
        tokio::select! {
            biased;
            _ = self.interrupts.recv() => Ok(Step::Interrupt),
            logged = watch.next() => Ok(Step::Event(Box::new(logged?.event))),
        }
    }

    fn show(&self, event: &Event, progress: &mut Progress, screen: &mut Screen) {
        match (progress.update(event), event) {
            (Some(text), _) => screen.say(&text),
            (None, Event::Text { text }) if self.detail != Detail::Quiet => screen.reply(text),
            (None, Event::Turn { .. } | Event::ToolStarted(_) | Event::Rested { .. }) => screen.end_reply(),
            _ => {}
        }
    }

    /// Puts a question to the user, for as long as it is open.
    async fn settle(&mut self, id: &IdParams, question: &Question, watch: &mut Watch) -> Result<Step> {
        let open = self.client.call::<SessionGet>(id.clone()).await?.question;
        if open.is_none_or(|open| open.id != question.id) {
            return Ok(Step::Nothing);
        }
        if self.detail == Detail::Quiet || (self.detail != Detail::Chat && !terminal::is_interactive()) {
            Stream::Err.say(format!("hint: to answer, run `pxctl attach {}` in a terminal", id.id));
            return Ok(Step::Nothing);
        }
        let choices = match question.kind {
            QuestionKind::Permission => "Allow it? [y]es, [N]o, [a]lways for these arguments: ",
            QuestionKind::Plan => "Carry out this plan? [y]es, [N]o, or say what to change: ",
        };
        let step = tokio::select! {
            line = terminal::ask(choices) => {
                self.answer(id, question, line?.unwrap_or_default()).await;
                return Ok(Step::Nothing);
            }
            closed = closed_elsewhere(watch, &mut self.held) => closed.map(|()| Step::Nothing)?,
            _ = self.interrupts.recv() => Step::Interrupt,
        };
        Stream::Err.say("");
        Ok(step)
    }

    async fn answer(&mut self, id: &IdParams, question: &Question, line: String) {
        let answer = parse_answer(&line).unwrap_or_else(|| {
            self.unread = Some(line);
            Answer::No
        });
        let params = AnswerParams { id: id.id.clone(), question: question.id.clone(), answer };
        // Another client may have answered first, which is no reason to stop following.
        if let Err(error) = self.client.call::<SessionAnswer>(params).await {
            Stream::Err.say(render::error(&error));
        }
    }
}

fn interrupts() -> Result<Signal> {
    signal(SignalKind::interrupt()).context(ErrorKind::Other, "cannot listen for Ctrl-C")
}

/// Holds events back until one ends the question: another client's answer, a cancel, or the daemon's stop.
async fn closed_elsewhere(watch: &mut Watch, held: &mut VecDeque<Event>) -> Result<()> {
    while held.len() < MAX_HELD {
        match watch.next().await?.event {
            // That the session waits for the answer will be old news.
            Event::State { .. } => {}
            event @ (Event::Answered { .. } | Event::Question { .. } | Event::End { .. }) => {
                held.push_back(event);
                return Ok(());
            }
            event => held.push_back(event),
        }
    }
    // The rest wait in the daemon's log.
    std::future::pending().await
}

fn parse_answer(line: &str) -> Option<Answer> {
    match line.trim().to_lowercase().as_str() {
        "y" | "yes" => Some(Answer::Yes),
        "a" | "always" => Some(Answer::Always),
        "n" | "no" | "" => Some(Answer::No),
        _ => None,
    }
}

pub fn rested(session: Session) -> Result<Session> {
    if session.state.at_rest() {
        return Ok(session);
    }
    Err(Error::new(ErrorKind::Other, "pxd was stopped")
        .detail(format!("session {} goes on when pxd next starts", session.id))
        .hint(format!("`pxctl attach {}` starts it and follows", session.id)))
}
