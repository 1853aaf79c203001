//! Shows a session at work until it comes to rest.

use std::collections::VecDeque;
use std::time::Duration;

use px_client::{Client, Watch};
use px_proto::method::{Method, SessionAnswer, SessionCancel, SessionGet};
use px_proto::{
    Answer, AnswerParams, Context, Error, ErrorKind, Event, IdParams, Question, QuestionKind, Result, Session,
    WatchParams,
};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::render::paint::dim;
use crate::render::progress::Detail;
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

/// What the follower has to deal with next.
enum Wake {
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
        let screen = Screen::new(session, self.detail, self.replies);
        let mut question = None;
        let mut cancels = JoinSet::new();
        self.held.clear();
        if after_seq >= session.last_seq {
            question = session.question.clone();
            match (question.clone().filter(|_| self.detail != Detail::Quiet), &session.waiting) {
                (Some(question), _) => screen.show(&Event::Question { question }),
                (None, Some(cause)) => screen.say(&waiting(cause)),
                (None, None) => {}
            }
        }
        loop {
            let wake = match question.take().filter(|_| cancels.is_empty()) {
                Some(question) => {
                    screen.pause();
                    let wake = self.settle(&id, &question, &mut watch).await?;
                    screen.resume();
                    wake
                }
                None => self.next(&mut watch).await?,
            };
            match wake {
                Wake::Nothing => {}
                Wake::Event(event) => {
                    screen.show(&event);
                    match *event {
                        Event::Question { question: asked } => question = Some(asked),
                        Event::End { session } => return rested(*session),
                        _ => {}
                    }
                }
                Wake::Interrupt if self.on_interrupt == OnInterrupt::Cancel && cancels.is_empty() => {
                    screen.say(&dim(CANCELLING));
                    let client = self.client.clone();
                    let id = id.clone();
                    cancels.spawn(async move { client.call::<SessionCancel>(id).await });
                }
                Wake::Interrupt => {
                    // Ctrl-C must get the user out even when the daemon hangs.
                    let now = timeout(LAST_LOOK, self.client.call::<SessionGet>(id)).await;
                    return now.unwrap_or_else(|_| Ok(session.clone()));
                }
            }
        }
    }

    async fn next(&mut self, watch: &mut Watch) -> Result<Wake> {
        if let Some(event) = self.held.pop_front() {
            return Ok(Wake::Event(Box::new(event)));
        }
        tokio::select! {
            biased;
            _ = self.interrupts.recv() => Ok(Wake::Interrupt),
            logged = watch.next() => Ok(Wake::Event(Box::new(logged?.event))),
        }
    }

    /// Puts a question to the user, for as long as it is open.
    async fn settle(&mut self, id: &IdParams, question: &Question, watch: &mut Watch) -> Result<Wake> {
        let open = self.client.call::<SessionGet>(id.clone()).await?.question;
        if open.is_none_or(|open| open.id != question.id) {
            return Ok(Wake::Nothing);
        }
        if self.detail == Detail::Quiet || (self.detail != Detail::Chat && !terminal::is_interactive()) {
            Stream::Err.say(format!("hint: to answer, run `pxctl attach {}` in a terminal", id.id));
            return Ok(Wake::Nothing);
        }
        let choices = format!("{} ", choices(question));
        let wake = tokio::select! {
            line = terminal::ask(&choices) => {
                self.answer(id, question, line?.unwrap_or_default()).await;
                return Ok(Wake::Nothing);
            }
            closed = closed_elsewhere(watch, &mut self.held) => closed.map(|()| Wake::Nothing)?,
            _ = self.interrupts.recv() => Wake::Interrupt,
        };
        Stream::Err.say("");
        Ok(wake)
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

pub fn interrupts() -> Result<Signal> {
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

pub fn choices(question: &Question) -> &'static str {
    match question.kind {
        QuestionKind::Permission => "Allow it? [y]es, [N]o, [a]lways for these arguments:",
        QuestionKind::Plan => "Carry out this plan? [y]es, [N]o, or say what to change:",
    }
}

pub fn parse_answer(line: &str) -> Option<Answer> {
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
