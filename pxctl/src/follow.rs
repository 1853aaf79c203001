//! Shows a session at work until it comes to rest.

use px_proto::method::{SessionAnswer, SessionCancel, SessionGet};
use px_proto::{
    Answer, AnswerParams, Context, Error, ErrorKind, Event, IdParams, Question, QuestionKind, Result, Session,
    WatchParams,
};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::JoinSet;

use crate::connection::Client;
use crate::render::paint::dim;
use crate::render::progress::{Detail, Progress};
use crate::render::{self, session::waiting};
use crate::terminal::{self, Screen, Stream};

pub struct Follower {
    client: Client,
    on_interrupt: OnInterrupt,
    detail: Detail,
    replies: Stream,
    interrupts: Signal,
    /// What the user typed in place of an answer to a question.
    pub unread: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum OnInterrupt {
    Cancel,
    Detach,
}

impl Follower {
    /// Make this before starting the work, so that no Ctrl-C falls between the two.
    pub fn new(client: &Client, on_interrupt: OnInterrupt, detail: Detail) -> Result<Self> {
        let interrupts = signal(SignalKind::interrupt()).context(ErrorKind::Other, "cannot listen for Ctrl-C")?;
        Ok(Self { client: client.clone(), on_interrupt, detail, replies: Stream::Err, interrupts, unread: None })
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
        if after_seq >= session.last_seq {
            question = session.question.clone();
            let asked = question.clone().and_then(|question| progress.update(&Event::Question { question }));
            asked.or(session.waiting.as_ref().map(waiting)).inspect(|text| screen.say(text));
        }
        loop {
            screen.status(&progress.status());
            let event = match question.take() {
                Some(question) => {
                    drop(screen);
                    let answered = self.answer(&id, &question).await?;
                    screen = Screen::new(self.replies);
                    if answered {
                        continue;
                    }
                    None
                }
                None => tokio::select! {
                    biased;
                    _ = self.interrupts.recv() => None,
                    logged = watch.next() => Some(logged?.event),
                },
            };
            match event {
                None if self.on_interrupt == OnInterrupt::Detach => return self.client.call::<SessionGet>(id).await,
                None if cancels.is_empty() => {
                    screen.say(&dim("· cancelling (Ctrl-C again to stop waiting for that)"));
                    let (client, id) = (self.client.clone(), id.clone());
                    cancels.spawn(async move { client.call::<SessionCancel>(id).await });
                }
                None => return Ok(Session { state: px_proto::State::Running, verdict: None, ..session.clone() }),
                Some(Event::End { session }) => return rested(*session),
                Some(event) => {
                    self.show(&event, &mut progress, &mut screen);
                    if let Event::Question { question: asked } = event {
                        question = Some(asked);
                    }
                }
            }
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

    /// Puts a question to the user, if it is still open. False when they pressed Ctrl-C instead.
    async fn answer(&mut self, id: &IdParams, question: &Question) -> Result<bool> {
        let open = self.client.call::<SessionGet>(id.clone()).await?.question;
        if open.is_none_or(|open| open.id != question.id) {
            return Ok(true);
        }
        if self.detail == Detail::Quiet || (self.detail != Detail::Chat && !terminal::is_interactive()) {
            Stream::Err.say(format!("hint: to answer, run `pxctl attach {}` in a terminal", id.id));
            return Ok(true);
        }
        let choices = match question.kind {
            QuestionKind::Permission => "Allow it? [y]es, [N]o, [a]lways for these arguments: ",
            QuestionKind::Plan => "Carry it out? [y]es, [N]o: ",
        };
        let line = tokio::select! {
            line = terminal::ask(choices) => line?.unwrap_or_default(),
            _ = self.interrupts.recv() => return Ok(false),
        };
        let answer = parse_answer(&line).unwrap_or_else(|| {
            self.unread = Some(line);
            Answer::No
        });
        let params = AnswerParams { id: id.id.clone(), question: question.id.clone(), answer };
        // Another client may have answered first, which is no reason to stop following.
        if let Err(error) = self.client.call::<SessionAnswer>(params).await {
            Stream::Err.say(render::error(&error));
        }
        Ok(true)
    }
}

fn parse_answer(line: &str) -> Option<Answer> {
    match line.trim().to_lowercase().as_str() {
        "y" | "yes" => Some(Answer::Yes),
        "a" | "always" => Some(Answer::Always),
        "n" | "no" | "" => Some(Answer::No),
        _ => None,
    }
}

fn rested(session: Session) -> Result<Session> {
    if session.state.at_rest() {
        return Ok(session);
    }
    Err(Error::new(ErrorKind::Other, "pxd was stopped")
        .detail(format!("session {} goes on when pxd next starts", session.id))
        .hint(format!("`pxctl attach {}` starts it and follows", session.id)))
}
