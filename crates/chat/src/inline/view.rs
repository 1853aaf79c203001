//! What the chat shows: lines that scroll away, and below them the reply so far, the step, the input and the status.

use std::collections::VecDeque;
use std::time::Instant;

use px_proto::{Event, Kind, Question, Session, Skill, ToolEnded};
use px_ui::follow;
use px_ui::render::markdown::Markdown;
use px_ui::render::paint::{bold, cyan, dim, plain, yellow};
use px_ui::render::progress::{Detail, Progress, step_line};
use px_ui::render::{clip, plural, wrap};
use px_ui::terminal::{Frame, Live, Size, Stream};

use super::editor::Editor;
use crate::status;

const PROMPT_COLUMNS: usize = 2;
/// How much of a sent message is repeated in the scrollback.
const ECHO_ROWS: usize = 12;
const FAILURE_ROWS: usize = 6;
const QUEUED_ROWS: usize = 4;

pub struct View {
    pub live: Live,
    /// Lines that the next drawing adds to the scrollback.
    finished: String,
    /// Whether the last of the lines so far is blank.
    has_gap: bool,
    reply: Markdown,
    /// None while the session is at rest.
    progress: Option<Progress>,
    pub session: Session,
    /// What the chat itself is busy with, such as a `!command`, and since when.
    pub busy: Option<(String, Instant)>,
    pub question: Option<Question>,
    /// Whether a slash command waits for a yes or no.
    pub confirming: bool,
    /// Messages that the daemon holds for the model's next step.
    pub queued: Vec<String>,
    /// Lines that were entered, and that the chat has not come to yet.
    pub entered: VecDeque<String>,
    pub editor: Editor,
    pub skills: Vec<Skill>,
    /// Rows that stand in for the status until the next key, such as completions.
    pub hints: Vec<String>,
}

impl View {
    pub fn new(session: Session, editor: Editor) -> Self {
        Self {
            live: Live::new(Stream::Out),
            finished: String::new(),
            has_gap: false,
            reply: Markdown::new(Stream::Out.has_colour()),
            progress: None,
            session,
            busy: None,
            question: None,
            confirming: false,
            queued: Vec::new(),
            entered: VecDeque::new(),
            editor,
            skills: Vec::new(),
            hints: Vec::new(),
        }
    }

    pub fn is_working(&self) -> bool {
        self.progress.is_some() || self.busy.is_some()
    }

    pub fn input_columns(&self) -> usize {
        self.live.size().columns.saturating_sub(PROMPT_COLUMNS).max(1)
    }

    pub fn begin_exchange(&mut self) {
        self.progress = Some(Progress::new(&self.session, Detail::Chat));
    }

    pub fn end_exchange(&mut self) {
        self.end_reply();
        self.progress = None;
        self.question = None;
    }

    pub fn show(&mut self, event: &Event) {
        self.track(event);
        let Some(progress) = &mut self.progress else { return };
        match (progress.update(event), event) {
            (Some(text), _) => {
                self.end_reply();
                match event {
                    Event::Notice { .. } | Event::ToolEnded(ToolEnded { ok: false, .. }) => self.say_wrapped(&text),
                    _ => self.say(&text),
                }
                if let Event::ToolEnded(ToolEnded { ok: false, output, .. }) = event {
                    self.show_failure(output);
                }
            }
            (None, Event::Text { text }) => self.add_to_reply(text),
            (None, Event::Prompt { text, by_px: false }) => self.queued.push(text.clone()),
            (None, Event::Turn { .. }) => {
                self.end_reply();
                for message in &std::mem::take(&mut self.queued) {
                    self.echo(message);
                }
            }
            (None, Event::ToolStarted(_)) => self.end_reply(),
            (None, Event::Rested { session }) => {
                if session.kind == Kind::Chat
                    && let Some(summary) = progress.unshown_summary(session)
                {
                    self.add_to_reply(summary);
                }
                self.end_reply();
            }
            _ => {}
        }
    }

    pub fn say(&mut self, text: &str) {
        self.finished += text;
        self.finished += "\n";
        self.has_gap = text.is_empty();
    }

    /// For prose, which the terminal would break in the middle of a word.
    pub fn say_wrapped(&mut self, text: &str) {
        let columns = self.live.size().columns;
        for row in text.lines().flat_map(|line| wrap(line, columns)) {
            self.say(&row);
        }
    }

    /// Repeats what the user entered, set apart from what came before.
    pub fn echo(&mut self, message: &str) {
        let columns = self.input_columns();
        let rows: Vec<_> = message.lines().flat_map(|line| wrap(line, columns)).collect();
        self.gap();
        for (index, row) in rows.iter().take(ECHO_ROWS).enumerate() {
            self.say(&format!("{} {}", cyan(if index == 0 { ">" } else { " " }), bold(row)));
        }
        if rows.len() > ECHO_ROWS {
            self.say(&dim(format!("  … {}", plural((rows.len() - ECHO_ROWS) as u64, "more line"))));
        }
    }

    /// Returns messages that were not sent to the input.
    pub fn restore(&mut self, messages: impl IntoIterator<Item = String, IntoIter: DoubleEndedIterator>) {
        let messages = messages.into_iter().rev().filter(|message| !message.is_empty());
        for message in messages {
            self.editor.restore(message);
        }
    }

    pub fn restore_entered(&mut self) {
        let entered = std::mem::take(&mut self.entered);
        self.restore(entered);
    }

    /// Keeps the last `lines` of what has not been drawn yet, after `notice` if there were more.
    pub fn keep_last(&mut self, lines: usize, notice: &str) {
        if let Some((cut, _)) = self.finished.rmatch_indices('\n').nth(lines) {
            self.finished.replace_range(..cut, notice);
        }
    }

    pub fn draw(&mut self) {
        let frame = self.frame(self.live.size());
        self.live.draw(&std::mem::take(&mut self.finished), frame);
    }

    /// Takes the input and the status off the screen.
    pub fn close(&mut self) {
        self.end_reply();
        self.gap();
        self.live.draw(&std::mem::take(&mut self.finished), Frame::default());
    }

    fn track(&mut self, event: &Event) {
        match event {
            Event::Usage(usage) => {
                self.session.tokens = usage.session_tokens;
                self.session.usd = usage.session_usd;
                self.session.unpriced_calls += u64::from(usage.usd.is_none());
                self.session.band = usage.band;
            }
            Event::Mode { mode } => self.session.mode = *mode,
            Event::Goal { goal } => self.session.goal.clone_from(goal),
            Event::Withdrawn { .. } => self.queued.clear(),
            Event::Question { question } => self.question = Some(question.clone()),
            Event::Answered { .. } | Event::Rested { .. } => self.question = None,
            _ => {}
        }
    }

    /// The end of a failed call's output, unless the call's own line has said it all.
    fn show_failure(&mut self, output: &str) {
        let lines: Vec<_> = output.lines().filter(|line| !line.trim().is_empty()).collect();
        if lines.len() < 2 {
            return;
        }
        let columns = self.input_columns();
        let telling =
            lines.iter().filter(|line| !line.starts_with("[px: exit ") && !line.starts_with("[px: left out "));
        let rows: Vec<_> = telling.flat_map(|line| wrap(&plain(line), columns)).collect();
        for row in &rows[rows.len().saturating_sub(FAILURE_ROWS)..] {
            self.say(&format!("  {}", dim(row)));
        }
    }

    fn gap(&mut self) {
        if !self.has_gap {
            self.say("");
        }
    }

    fn add_to_reply(&mut self, text: &str) {
        if self.reply.is_empty() && !text.trim().is_empty() {
            self.gap();
        }
        for row in &self.reply.push(text, self.live.size().columns) {
            self.say(row);
        }
    }

    fn end_reply(&mut self) {
        if !self.reply.is_empty() {
            for row in &self.reply.finish(self.live.size().columns) {
                self.say(row);
            }
            self.gap();
        }
    }

    fn frame(&self, size: Size) -> Frame {
        let pending = self.reply.pending(size.columns);
        let mut rows: Vec<_> = pending.iter().flat_map(|row| wrap(row, size.columns)).collect();
        if !self.has_gap || !rows.is_empty() {
            rows.push(String::new());
        }
        rows.extend(self.step_rows(size.columns));
        rows.extend(self.queued_rows(size.columns));

        let (input, (row, column)) = self.editor.layout(self.input_columns());
        let height = (size.rows / 2).max(1);
        let hidden = (row + 1).saturating_sub(height);
        let cursor = Some((rows.len() + row - hidden, PROMPT_COLUMNS + column));
        let shown = input.iter().enumerate().skip(hidden).take(height);
        rows.extend(shown.map(|(index, row)| format!("{} {row}", if index == 0 { cyan(">") } else { " ".into() })));

        let footer = match self.editor.query() {
            Some(query) => vec![format!("search the history: {query}")],
            None if self.hints.is_empty() => vec![dim(status(&self.session))],
            None => self.hints.clone(),
        };
        rows.extend(footer.iter().take(size.rows - height).map(|row| format!("  {row}")));
        Frame { rows, cursor }
    }

    fn step_rows(&self, columns: usize) -> Vec<String> {
        const STOP: &str = "Esc stops";
        match (&self.question, &self.busy, &self.progress) {
            _ if self.confirming => vec![yellow("Go ahead? [y/N]")],
            (_, Some((activity, since)), _) => vec![step_line((activity, *since), STOP, columns)],
            (Some(question), ..) => wrap(&yellow(follow::choices(question)), columns),
            (.., Some(progress)) => {
                [progress.preview(columns), vec![step_line(progress.step(), STOP, columns)]].concat()
            }
            _ => Vec::new(),
        }
    }

    fn queued_rows(&self, columns: usize) -> Vec<String> {
        let row =
            |message: &String| format!("  {} {}", yellow("queued:"), clip(message, columns.saturating_sub(10).max(1)));
        let mut messages: Vec<_> = self.queued.iter().collect();
        if self.is_working() {
            messages.extend(&self.entered);
        }
        let more = messages.len().saturating_sub(QUEUED_ROWS);
        let mut rows: Vec<_> = messages.into_iter().take(QUEUED_ROWS).map(row).collect();
        if more > 0 {
            rows.push(dim(format!("  and {more} more")));
        }
        rows
    }
}
