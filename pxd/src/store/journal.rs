//! A session's record and event log. Every change is committed first and published second.

use std::ops::Deref;
use std::sync::Arc;

use parking_lot::Mutex;
use px_proto::{Answer, Error, Event, Logged, Question, Result, SessionId};
use tokio::sync::{oneshot, watch};
use tokio::task::block_in_place;

use super::database::Store;
use super::sessions::Batch;
use crate::state::{Record, Transitioned, Wait};
use px_base::clock;

/// Lets anyone read the record and add to the log. Changing the record takes a [`Writer`].
pub struct Journal {
    pub id: SessionId,
    store: Store,
    /// The record, and the number of the last event.
    current: Mutex<(Record, u64)>,
    changed: watch::Sender<()>,
    /// The id of the open question, and where its answer goes.
    asker: Mutex<Option<(String, oneshot::Sender<Answer>)>>,
}

/// The right to change a record. It is kept inside the session's lock.
#[derive(Clone)]
pub struct Writer(Arc<Journal>);

impl Journal {
    pub fn open(store: Store, id: SessionId) -> Result<(Arc<Self>, Writer)> {
        let current = Mutex::new((store.record(&id)?, store.last_seq(&id)?));
        let journal = Arc::new(Self { id, store, current, changed: watch::Sender::new(()), asker: Mutex::default() });
        Ok((journal.clone(), Writer(journal)))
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

    /// Whether the session is at rest, and the number of its last event.
    pub fn position(&self) -> (bool, u64) {
        let (record, seq) = &*self.current.lock();
        (record.at_rest(), *seq)
    }

    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    pub async fn until(&self, condition: impl Fn(&Record) -> bool) {
        let mut changes = self.subscribe();
        while !self.read(&condition) && changes.changed().await.is_ok() {}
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

    /// Hands an answer to the task that is waiting in [`Writer::ask`].
    pub fn answer(&self, question: &str, answer: Answer) -> Result<()> {
        let asker = self.asker.lock().take_if(|(id, _)| id == question);
        asker.and_then(|(_, sender)| sender.send(answer).ok()).ok_or_else(|| {
            Error::usage(format!("session {} is not asking question `{question}`", self.id))
                .hint("another client may have answered it; `session.get` shows the open question")
        })
    }

    /// This is the one change that needs no lock, because a cancel has to reach whoever holds it.
    pub fn note_cancel(&self) -> Result<()> {
        self.store_change(&Batch { durable: true, ..Batch::default() }, Record::cancel).map(drop)
    }

    /// The write may wait for the disk, so the runtime first moves its other tasks off this thread.
    fn store_change<E: Transitioned>(&self, batch: &Batch, change: impl FnOnce(&mut Record) -> E) -> Result<u64> {
        block_in_place(|| {
            let mut current = self.current.lock();
            let (mut record, before) = current.clone();
            record.touch(clock::millis());
            let events = change(&mut record).into_events()?;
            let seq = self.store.commit(&mut record, batch, events, before)?;
            *current = (record, seq);
            self.changed.send_replace(());
            Ok(before)
        })
    }
}

impl Writer {
    /// Makes a transition, and stores the record together with the events that it returns. After an error, the
    /// record is as it was.
    pub fn commit<E: Transitioned>(&self, transition: impl FnOnce(&mut Record) -> E) -> Result<()> {
        self.commit_with(&Batch::default(), transition).map(drop)
    }

    /// Also stores `batch` in that transaction, and returns the number of the last event before it.
    pub fn commit_with<E: Transitioned>(
        &self,
        batch: &Batch,
        transition: impl FnOnce(&mut Record) -> E,
    ) -> Result<u64> {
        self.store_change(batch, transition)
    }

    /// Changes the record in memory alone, so that clients hear why when the disk takes no more.
    pub fn change_unsaved<E: Transitioned>(&self, transition: impl FnOnce(&mut Record) -> E) {
        if let Err(error) = transition(&mut self.current.lock().0).into_events() {
            tracing::error!(%error, "a record was not changed");
        }
        self.changed.send_replace(());
    }

    /// Makes the session wait, or with None makes it run. Nothing is written if it already does.
    pub fn set_wait(&self, wait: Option<Wait>) -> Result<()> {
        if self.read(|record| record.wait() == wait.as_ref()) {
            return Ok(());
        }
        self.commit(|record| record.set_wait(wait))
    }

    /// Puts a question to whoever is watching, and waits for the answer.
    pub async fn ask(&self, question: Question) -> Result<Answer> {
        let (sender, receiver) = oneshot::channel();
        let id = format!("{:08x}", fastrand::u32(..));
        *self.asker.lock() = Some((id.clone(), sender));
        self.set_wait(Some(Wait::Answer(Question { id, ..question })))?;
        let answer = receiver.await.unwrap_or_default();
        self.commit(|record| record.answer(answer))?;
        Ok(answer)
    }
}

impl Deref for Writer {
    type Target = Journal;

    fn deref(&self) -> &Journal {
        &self.0
    }
}
