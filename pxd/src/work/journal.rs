//! A session's record and event log. Every change is committed first and published second.

use std::ops::{Deref, DerefMut};

use parking_lot::Mutex;
use px_proto::{Answer, Error, Event, Logged, Question, Result, SessionId, State, UnixMillis, Waiting};
use tokio::sync::{oneshot, watch};

use crate::base::clock;
use crate::store::{Aside, Batch, Record, Step, Store};

pub struct Journal {
    pub id: SessionId,
    store: Store,
    /// The record, and the number of the last event.
    current: Mutex<(Record, u64)>,
    changed: watch::Sender<()>,
    asker: Mutex<Option<(String, oneshot::Sender<Answer>)>>,
}

/// A copy of the record to edit, with what else belongs in the same commit.
pub struct Change {
    record: Record,
    batch: Batch,
    pub seq: u64,
}

impl Journal {
    pub fn new(store: Store, record: Record) -> Result<Self> {
        let (id, seq) = (record.id.clone(), store.last_seq(&record.id)?);
        Ok(Self {
            id,
            store,
            current: Mutex::new((record, seq)),
            changed: watch::Sender::new(()),
            asker: Mutex::default(),
        })
    }

    pub fn read<T>(&self, look: impl FnOnce(&Record) -> T) -> T {
        look(&self.current.lock().0)
    }

    pub fn record(&self) -> Record {
        self.read(Record::clone)
    }

    /// The record with the number of the last event that led to it.
    pub fn snapshot(&self) -> (Record, u64) {
        self.current.lock().clone()
    }

    /// Whether it is at rest, and the number of the last event.
    pub fn position(&self) -> (bool, u64) {
        let (record, seq) = &*self.current.lock();
        (record.state.at_rest(), *seq)
    }

    pub fn commit<T>(&self, edit: impl FnOnce(&mut Change) -> T) -> Result<T> {
        let mut current = self.current.lock();
        let mut change = Change { record: current.0.clone(), batch: Batch::default(), seq: current.1 };
        change.updated_at = clock::millis();
        let value = edit(&mut change);
        self.store.commit(&mut change.record, &change.batch)?;
        *current = (change.record, change.seq);
        self.changed.send_replace(());
        Ok(value)
    }

    pub fn emit(&self, event: Event) -> Result<()> {
        let mut current = self.current.lock();
        self.store.log(&Logged { id: self.id.clone(), seq: current.1 + 1, at: clock::millis(), event })?;
        current.1 += 1;
        self.changed.send_replace(());
        Ok(())
    }

    pub fn notice(&self, text: impl Into<String>, hint: Option<&str>) -> Result<()> {
        self.emit(Event::Notice { text: text.into(), hint: hint.map(Into::into) })
    }

    pub fn phase(&self, name: &str, detail: impl ToString) -> Result<()> {
        self.emit(Event::Phase { name: name.into(), detail: detail.to_string() })
    }

    /// Changes the record in memory alone, so that clients hear why when the disk takes no more.
    pub fn overrule(&self, edit: impl FnOnce(&mut Record)) {
        edit(&mut self.current.lock().0);
        self.changed.send_replace(());
    }

    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    pub async fn until(&self, condition: impl Fn(&Record) -> bool) {
        let mut changes = self.subscribe();
        while !self.read(&condition) && changes.changed().await.is_ok() {}
    }

    pub fn set_running(&self) -> Result<()> {
        self.set_state(State::Running, None)
    }

    /// A session is `queued` until its first turn, and `waiting` after it or when it needs a person.
    pub fn set_waiting(&self, cause: &str, message: impl Into<String>, until: Option<UnixMillis>) -> Result<()> {
        let in_line = matches!(cause, "slot" | "after") && self.read(|record| record.cursor.turns == 0);
        let waiting = Waiting { cause: cause.into(), message: message.into(), until };
        self.set_state(if in_line { State::Queued } else { State::Waiting }, Some(waiting))
    }

    pub fn set_state(&self, state: State, waiting: Option<Waiting>) -> Result<()> {
        if self.read(|record| record.state == state && record.waiting == waiting) {
            return Ok(());
        }
        self.commit(|change| change.set_state(state, waiting))
    }

    /// Puts a question to whoever is watching, and waits for `answer`.
    pub async fn ask(&self, question: Question) -> Result<Answer> {
        let (sender, receiver) = oneshot::channel();
        let id = format!("{:08x}", fastrand::u32(..));
        let question = Question { id: id.clone(), ..question };
        *self.asker.lock() = Some((id.clone(), sender));
        self.commit(|change| {
            let waiting = Waiting { cause: "answer".into(), message: question.text.clone(), until: None };
            change.set_state(State::Waiting, Some(waiting));
            change.question = Some(question.clone());
            change.emit(Event::Question { question });
        })?;
        let answer = receiver.await.unwrap_or_default();
        self.commit(|change| {
            change.question = None;
            change.emit(Event::Answered { question: id, answer });
            change.set_state(State::Running, None);
        })?;
        Ok(answer)
    }

    pub fn answer(&self, question: &str, answer: Answer) -> Result<()> {
        let asker = self.asker.lock().take_if(|(id, _)| id == question);
        asker.and_then(|(_, sender)| sender.send(answer).ok()).ok_or_else(|| {
            Error::usage(format!("session {} is not asking question `{question}`", self.id))
                .hint("another client may have answered it; `session.get` shows the open question")
        })
    }
}

impl Change {
    pub fn emit(&mut self, event: Event) {
        self.seq += 1;
        self.batch.events.push(Logged { id: self.record.id.clone(), seq: self.seq, at: self.record.updated_at, event });
    }

    pub fn set_state(&mut self, state: State, waiting: Option<Waiting>) {
        (self.record.state, self.record.waiting) = (state, waiting.clone());
        self.emit(Event::State { state, waiting });
    }

    pub fn append(&mut self, bytes: String, aside: Aside) {
        self.batch.messages.push((bytes, aside));
    }

    /// Leaves the transcript behind: what is appended next starts a new one.
    pub fn start_epoch(&mut self) {
        self.record.epoch += 1;
        self.record.cursor.head = None;
    }

    pub fn save_step(&mut self, step: Step) {
        self.batch.step = Some(step);
    }

    pub fn make_durable(&mut self) {
        self.batch.durable = true;
    }
}

impl Deref for Change {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.record
    }
}

impl DerefMut for Change {
    fn deref_mut(&mut self) -> &mut Record {
        &mut self.record
    }
}
