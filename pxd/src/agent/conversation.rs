//! A session's transcript in memory, kept in step with the one in the store.

use std::sync::Arc;

use px_proto::{Event, Result};

use crate::anchors::Seen;
use crate::prompt::{self, Message, Prefix, Project, Reasoning, Size, Status, ToolCall, Transcript};
use crate::state::{Events, Record};
use crate::store::{Aside, Batch, Step, Store, Writer};
use crate::tools::ToolResult;
use px_base::secrets::Secrets;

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
        for (bytes, aside) in store.messages(record.id(), record.cursor())? {
            transcript.push_stored(&bytes)?;
            for showing in &aside.showings {
                seen.apply(showing);
            }
            words.extend(aside.words);
        }
        let step = store.steps(record.id(), record.cursor())?.pop().unwrap_or_default();
        Ok(Self { prefix: store.prefix(record.cursor())?, transcript, seen: Arc::new(seen), words, step })
    }

    /// Loads it, and closes what was left open when the work stopped, so that a new message can follow.
    pub fn load_at_rest(store: &Store, journal: &Writer) -> Result<Self> {
        let record = journal.record();
        let mut conversation = Self::load(store, &record)?;
        for call in conversation.transcript.unanswered().to_vec() {
            conversation.add_result(
                journal,
                &call.id,
                ToolResult::error("interrupted; it may have partly run"),
                |_| Events::default(),
            )?;
        }
        // Without a reply, the next message would be rendered into the same user turn, and so the
        // next prompt would not extend the last.
        if record.cursor().asking {
            conversation.add_own_message(journal, NO_REPLY, None)?;
        }
        Ok(conversation)
    }

    /// The size of the prompt: the server's last count, and an estimate of what has come since.
    pub fn size(&self, record: &Record) -> Size {
        let (known, from) = match record.sent() {
            Some(sent) if sent.epoch == record.epoch() => {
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
        journal: &Writer,
        project: &Project,
        status: &Status,
        notes: Vec<String>,
        secrets: &Secrets,
    ) -> Result<()> {
        let record = journal.record();
        let before = record.cursor().clone();
        let prompts = record.inbox().to_vec();
        let words: Vec<_> = prompts.iter().map(|prompt| secrets.mask(&prompt.text).into_owned()).collect();
        let opening = self.transcript.is_empty().then(|| project.block()).flatten();
        let news = status.news(&before.told, &[before.notes.clone(), notes].concat());
        let said = prompts
            .iter()
            .flat_map(|prompt| prompt.briefing.iter().chain([&prompt.text]).chain(&prompt.attachments))
            .cloned();
        let text = opening.into_iter().chain(said).chain(news).collect::<Vec<_>>().join("\n\n");
        let text = secrets.mask(&text).into_owned();
        let images: Vec<_> = prompts.iter().flat_map(|prompt| prompt.images.clone()).collect();
        let has_content = !text.is_empty() || !images.is_empty();
        let bytes = has_content.then(|| self.transcript.push(Message::User { text, images })).transpose()?;
        self.words.extend(words.clone());
        self.step = Step { before, prompts, ..Step::default() };
        let count = words.len();
        let messages = Vec::from_iter(bytes.map(|bytes| (bytes, Aside { words, showings: Vec::new() })));
        let batch = Batch { messages, step: Some(self.step.clone()), ..Batch::default() };
        journal
            .commit_with(&batch, |record| record.begin_request(count, self.step.before.notes.len(), status))
            .map(drop)
    }

    /// `also` is committed with the reply, and has to count it.
    pub fn add_reply(
        &mut self,
        journal: &Writer,
        text: String,
        reasoning: Reasoning,
        mut calls: Vec<ToolCall>,
        also: impl FnOnce(&mut Record),
    ) -> Result<()> {
        self.transcript.make_ids_unique(&mut calls);
        let reasoning = self.prefix.model.reasoning(reasoning);
        let bytes = self.transcript.push(Message::Assistant { text, reasoning, calls })?;
        journal.commit_with(&one_message(bytes), also).map(drop)
    }

    /// Adds an assistant message that px wrote. It is shown like any other, and is not a turn.
    pub fn speak_for_model(&mut self, journal: &Writer, text: &str) -> Result<()> {
        self.add_own_message(journal, text, Some(Event::Text { text: format!("{text}\n") }))
    }

    /// An assistant message that px wrote.
    pub fn own_message(&self, text: &str) -> Message {
        Message::Assistant {
            text: text.into(),
            reasoning: self.prefix.model.reasoning(Reasoning::default()),
            calls: Vec::new(),
        }
    }

    fn add_own_message(&mut self, journal: &Writer, text: &str, event: Option<Event>) -> Result<()> {
        let bytes = self.transcript.push(self.own_message(text))?;
        let close = |record: &mut Record| {
            record.close_request();
            event
        };
        journal.commit_with(&one_message(bytes), close).map(drop)
    }

    pub fn add_result(
        &mut self,
        journal: &Writer,
        call: &str,
        result: ToolResult,
        also: impl FnOnce(&mut Record) -> Events,
    ) -> Result<()> {
        let ToolResult { text, images, showings, .. } = result;
        let bytes = self.transcript.push(Message::Tool { call: call.into(), text, images })?;
        for showing in &showings {
            Arc::make_mut(&mut self.seen).apply(showing);
        }
        let messages = vec![(bytes, Aside { words: Vec::new(), showings })];
        journal.commit_with(&Batch { messages, step: Some(self.step.clone()), ..Batch::default() }, also).map(drop)
    }

    /// Replaces the transcript, in a new epoch that will be told the whole status again.
    pub fn restart<E: Into<Events>>(
        &mut self,
        journal: &Writer,
        transcript: Transcript,
        also: impl FnOnce(&mut Record) -> E,
    ) -> Result<()> {
        Arc::make_mut(&mut self.seen).compacted();
        let mut inherited = Some(Aside { words: self.words.clone(), showings: self.seen.snapshot() });
        self.transcript = transcript;
        let messages = self.transcript.stored().map(|bytes| (bytes.into(), inherited.take().unwrap_or_default()));
        let restart = |record: &mut Record| {
            record.start_epoch();
            also(record)
        };
        journal.commit_with(&Batch { messages: messages.collect(), ..Batch::default() }, restart).map(drop)
    }

    /// Moves to another lane, whose model may want reasoning where there is none, or take no images.
    pub fn change_prefix(&mut self, journal: &Writer, prefix: Prefix) -> Result<()> {
        let mut messages = self.transcript.messages()?;
        for message in &mut messages {
            match message {
                Message::Assistant { reasoning, .. } => {
                    // The details are signed for one model.
                    let plain = Reasoning { details: Vec::new(), ..reasoning.take().unwrap_or_default() };
                    *reasoning = prefix.model.reasoning(plain);
                }
                Message::User { images, .. } | Message::Tool { images, .. } => images.retain(|_| prefix.model.images),
            }
        }
        self.restart(journal, Transcript::of(messages)?, |record| record.change_prefix(&prefix))?;
        self.prefix = prefix;
        Ok(())
    }
}

fn one_message(bytes: String) -> Batch {
    Batch { messages: vec![(bytes, Aside::default())], ..Batch::default() }
}
