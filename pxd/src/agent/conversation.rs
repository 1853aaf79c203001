//! A session's transcript in memory, kept in step with the one in the store.

use std::sync::Arc;

use px_proto::{Event, Result};

use crate::anchors::Seen;
use crate::prompt::{self, Message, Prefix, Project, Size, Status, ToolCall, Transcript};
use crate::store::{Aside, Record, Step, Store};
use crate::tools::ToolResult;
use crate::work::{Change, Journal};

/// How many images one prompt may carry.
pub const MAX_IMAGES: usize = 8;
/// Stands where the model's reply would, between two messages of the user's.
pub const NO_REPLY: &str = "[px: interrupted before a reply]";
/// What the service wraps around the tools and the system text.
const TEMPLATE_TOKENS: u64 = 300;

/// Each method appends in memory and then commits. If that fails the work stops and this is
/// dropped, so the two never disagree for long.
pub struct Conversation {
    pub prefix: Prefix,
    pub transcript: Transcript,
    pub seen: Arc<Seen>,
    /// Everything that the user has said.
    pub words: Vec<String>,
    pub step: Step,
}

impl Conversation {
    pub fn load(store: &Store, record: &Record) -> Result<Self> {
        let (mut transcript, mut seen, mut words) = (Transcript::default(), Seen::default(), Vec::new());
        for (bytes, aside) in store.messages(&record.id, &record.cursor)? {
            transcript.push_stored(&bytes)?;
            for sight in &aside.sights {
                seen.apply(sight);
            }
            words.extend(aside.words);
        }
        let step = store.steps(&record.id, &record.cursor)?.pop().unwrap_or_default();
        Ok(Self { prefix: store.prefix(&record.cursor)?, transcript, seen: Arc::new(seen), words, step })
    }

    /// Loads it, and closes what was left open when the work stopped, so that a new message can follow.
    pub fn load_at_rest(store: &Store, journal: &Journal) -> Result<Self> {
        let record = journal.record();
        let mut conversation = Self::load(store, &record)?;
        for call in conversation.transcript.unanswered().to_vec() {
            conversation.add_result(
                journal,
                &call.id,
                ToolResult::error("interrupted; it may have partly run"),
                |_| {},
            )?;
        }
        // Without a reply, the next message would be rendered into the same user turn, and so the
        // next prompt would not extend the last.
        if record.cursor.asking {
            conversation.add_own_message(journal, NO_REPLY, None)?;
        }
        Ok(conversation)
    }

    /// The size of the prompt: the server's last count, and an estimate of what has come since.
    pub fn size(&self, record: &Record) -> Size {
        let (known, from) = match &record.sent {
            Some(sent) if sent.epoch == record.epoch => {
                (Size { likely: sent.prompt_tokens, at_most: sent.prompt_tokens }, sent.messages)
            }
            _ => (self.prefix_size(), 0),
        };
        let rest = self.transcript.size_from(from);
        Size { likely: known.likely + rest.likely, at_most: known.at_most + rest.at_most }
    }

    pub fn prefix_size(&self) -> Size {
        let text = self.prefix.text();
        Size { likely: prompt::tokens(text) + TEMPLATE_TOKENS, at_most: text.len() as u64 + TEMPLATE_TOKENS }
    }

    /// Starts a step, with one message for the user's new words and Zone C, if there is any of either.
    pub fn prepare_request(
        &mut self,
        journal: &Journal,
        project: &Project,
        status: &Status,
        notes: Vec<String>,
    ) -> Result<()> {
        let record = journal.record();
        let (before, prompts) = (record.cursor, record.inbox);
        let words: Vec<_> = prompts.iter().map(|prompt| prompt.text.clone()).collect();
        let opening = self.transcript.is_empty().then(|| project.block()).flatten();
        let news = status.news(&before.told, &[before.notes.clone(), notes].concat());
        let text = opening.into_iter().chain(words.clone()).chain(news).collect::<Vec<_>>().join("\n\n");
        let images = prompts.iter().flat_map(|prompt| prompt.images.clone()).collect();
        let bytes = (!text.is_empty()).then(|| self.transcript.push(Message::User { text, images })).transpose()?;
        self.words.extend(words.clone());
        self.step = Step { before, prompts, ..Step::default() };
        journal.commit(|change| {
            // A message that arrived a moment ago stays for the next turn.
            change.inbox.drain(..words.len());
            let cursor = &mut change.cursor;
            cursor.notes.drain(..self.step.before.notes.len());
            cursor.told = status.digest();
            cursor.asking = true;
            cursor.steps += 1;
            if let Some(bytes) = bytes {
                change.append(bytes, Aside { words, sights: Vec::new() });
            }
            change.save_step(self.step.clone());
        })
    }

    pub fn add_reply<T>(
        &mut self,
        journal: &Journal,
        text: String,
        reasoning: &str,
        mut calls: Vec<ToolCall>,
        also: impl FnOnce(&mut Change) -> T,
    ) -> Result<T> {
        self.transcript.make_ids_unique(&mut calls);
        let bytes = self.transcript.push(Message::Assistant {
            text,
            reasoning: self.prefix.model.reasoning(reasoning),
            calls,
        })?;
        journal.commit(|change| {
            change.append(bytes, Aside::default());
            change.cursor.turns += 1;
            change.cursor.asking = false;
            change.exchange.started.clear();
            also(change)
        })
    }

    /// Adds an assistant message that px wrote. It is shown like any other, and is not a turn.
    pub fn speak_for_model(&mut self, journal: &Journal, text: &str) -> Result<()> {
        self.add_own_message(journal, text, Some(Event::Text { text: format!("{text}\n") }))
    }

    /// An assistant message that px wrote.
    pub fn own_message(&self, text: &str) -> Message {
        Message::Assistant { text: text.into(), reasoning: self.prefix.model.reasoning(""), calls: Vec::new() }
    }

    fn add_own_message(&mut self, journal: &Journal, text: &str, event: Option<Event>) -> Result<()> {
        let bytes = self.transcript.push(self.own_message(text))?;
        journal.commit(|change| {
            change.append(bytes, Aside::default());
            change.cursor.asking = false;
            if let Some(event) = event {
                change.emit(event);
            }
        })
    }

    pub fn add_result(
        &mut self,
        journal: &Journal,
        call: &str,
        result: ToolResult,
        also: impl FnOnce(&mut Change),
    ) -> Result<()> {
        let ToolResult { text, image, sights, .. } = result;
        let bytes =
            self.transcript.push(Message::Tool { call: call.into(), text, images: image.into_iter().collect() })?;
        for sight in &sights {
            Arc::make_mut(&mut self.seen).apply(sight);
        }
        journal.commit(|change| {
            change.append(bytes, Aside { words: Vec::new(), sights });
            change.save_step(self.step.clone());
            also(change);
        })
    }

    /// Replaces the transcript, in a new epoch that will be told the whole status again.
    pub fn restart(&mut self, journal: &Journal, transcript: Transcript, also: impl FnOnce(&mut Change)) -> Result<()> {
        Arc::make_mut(&mut self.seen).compacted();
        let mut inherited = Some(Aside { words: self.words.clone(), sights: self.seen.snapshot() });
        self.transcript = transcript;
        journal.commit(|change| {
            change.start_epoch();
            for bytes in self.transcript.stored() {
                change.append(bytes.into(), inherited.take().unwrap_or_default());
            }
            change.cursor.told.mark_stale();
            change.cursor.asking = false;
            also(change);
        })
    }

    /// Moves to another lane, whose model may want reasoning where there is none, or take no images.
    pub fn change_prefix(&mut self, journal: &Journal, prefix: Prefix) -> Result<()> {
        let mut messages = self.transcript.messages()?;
        for message in &mut messages {
            match message {
                Message::Assistant { reasoning, .. } => {
                    *reasoning = prefix.model.reasoning(reasoning.as_deref().unwrap_or(""))
                }
                Message::User { images, .. } | Message::Tool { images, .. } => images.retain(|_| prefix.model.images),
            }
        }
        self.restart(journal, Transcript::of(messages)?, |change| {
            change.cursor.model = prefix.model.clone();
            change.cursor.prefix = prefix.hash.clone();
            change.cursor.window = None;
        })?;
        self.prefix = prefix;
        Ok(())
    }
}
