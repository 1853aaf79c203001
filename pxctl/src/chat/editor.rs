//! Line editing, with history, completion and the status line below the input.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use px_proto::method::SessionSetMode;
use px_proto::{Context, ErrorKind, Paths, Result, Session, SetModeParams};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{
    Cmd, ColorMode, CompletionType, ConditionalEventHandler, Config, Event, EventContext, EventHandler, KeyCode,
    KeyEvent, Modifiers, RepeatCount,
};
use tokio::runtime::Handle;

use super::mentions::Mentions;
use super::slash;
use crate::connection::Client;
use crate::input;
use crate::render::paint;
use crate::terminal::Stream;

const HISTORY_ENTRIES: usize = 1000;
const MAX_REMEMBERED_BYTES: usize = 16 << 10;

type LineEditor = rustyline::Editor<Assistant, FileHistory>;

#[derive(Clone)]
pub struct Editor {
    lines: Arc<Mutex<LineEditor>>,
    assistant: Assistant,
    history: PathBuf,
}

/// What the editor's thread knows of the session.
#[derive(Clone)]
struct Assistant {
    session: Arc<Mutex<Session>>,
    client: Client,
    runtime: Handle,
    /// Whether a backslash was typed to continue this message. Otherwise it was pasted, and stays.
    continued: Arc<AtomicBool>,
}

impl Editor {
    pub fn new(client: &Client) -> Result<Self> {
        let assistant = Assistant {
            session: Arc::default(),
            client: client.clone(),
            runtime: Handle::current(),
            continued: Arc::default(),
        };
        let mut lines = configure(&assistant).context(ErrorKind::Other, "cannot set up the terminal")?;
        let history = Paths::from_env()?.state.join("chat-history");
        // There is none the first time, and a chat works without.
        let _ = lines.load_history(&history);
        Ok(Self { lines: Arc::new(Mutex::new(lines)), assistant, history })
    }

    /// Reads a message, or None at Ctrl-D. Shift+Tab may change the session meanwhile.
    pub async fn read(&self, session: &mut Session, draft: String) -> Result<Option<String>> {
        lock(&self.assistant.session).clone_from(session);
        let editor = self.clone();
        let message = tokio::task::spawn_blocking(move || editor.read_blocking(&paint::plain(&draft))).await;
        session.clone_from(&lock(&self.assistant.session));
        message.context(ErrorKind::Other, "the line editor failed")?
    }

    fn read_blocking(&self, draft: &str) -> Result<Option<String>> {
        let mut lines = lock(&self.lines);
        let mut message = match lines.readline_with_initial("> ", (draft, "")) {
            Err(ReadlineError::Eof) => return Ok(None),
            Err(ReadlineError::Interrupted | ReadlineError::Signal(_)) => String::new(),
            Err(ReadlineError::Io(cause)) if cause.kind() == std::io::ErrorKind::InvalidData => {
                Stream::Err.say("note: that was not UTF-8, and was dropped");
                String::new()
            }
            message => message.context(ErrorKind::Other, "cannot read the terminal")?,
        };
        if self.assistant.continued.swap(false, Ordering::Relaxed) {
            message = message.replace("\\\n", "\n");
        }
        if message.len() <= MAX_REMEMBERED_BYTES && lines.add_history_entry(&message).unwrap_or(false) {
            let _ = lines.append_history(&self.history);
        }
        Ok(Some(message))
    }
}

fn configure(assistant: &Assistant) -> rustyline::Result<LineEditor> {
    let config = Config::builder()
        .max_history_size(HISTORY_ENTRIES)?
        .history_ignore_space(true)
        .completion_type(CompletionType::List)
        .color_mode(if Stream::Out.has_colour() { ColorMode::Enabled } else { ColorMode::Disabled });
    let mut lines = LineEditor::with_config(config.build())?;
    lines.set_helper(Some(assistant.clone()));
    let shift_tab = KeyEvent(KeyCode::BackTab, Modifiers::NONE);
    lines.bind_sequence(shift_tab, EventHandler::Conditional(Box::new(TogglePlan(assistant.clone()))));
    lines.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
    // Enter arrives as Ctrl-J when it was typed ahead.
    for enter in [KeyEvent(KeyCode::Enter, Modifiers::NONE), KeyEvent::ctrl('J')] {
        lines.bind_sequence(enter, EventHandler::Conditional(Box::new(ContinueLine(assistant.continued.clone()))));
    }
    Ok(lines)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct TogglePlan(Assistant);

impl ConditionalEventHandler for TogglePlan {
    fn handle(&self, _: &Event, _: RepeatCount, _: bool, _: &EventContext) -> Option<Cmd> {
        let Assistant { session, client, runtime, .. } = &self.0;
        let mut session = lock(session);
        let params = SetModeParams { id: session.id.clone(), mode: slash::other_mode(session.mode) };
        // After a refusal the status line goes on showing the true mode.
        if let Ok(changed) = runtime.block_on(client.call::<SessionSetMode>(params)) {
            *session = changed;
        }
        Some(Cmd::Repaint)
    }
}

/// Turns Enter after a backslash into a new line, and notes that it did.
struct ContinueLine(Arc<AtomicBool>);

impl ConditionalEventHandler for ContinueLine {
    fn handle(&self, _: &Event, _: RepeatCount, _: bool, context: &EventContext) -> Option<Cmd> {
        let continues = context.pos() == context.line().len() && context.line().ends_with('\\');
        self.0.fetch_or(continues, Ordering::Relaxed);
        continues.then_some(Cmd::Newline)
    }
}

/// A hint that is only shown, and that the right arrow does not take as input.
struct StatusLine(String);

impl rustyline::hint::Hint for StatusLine {
    fn display(&self) -> &str {
        &self.0
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl rustyline::hint::Hinter for Assistant {
    type Hint = StatusLine;

    fn hint(&self, _: &str, _: usize, _: &rustyline::Context<'_>) -> Option<StatusLine> {
        Some(StatusLine(format!("\n  {}", super::status(&lock(&self.session)))))
    }
}

impl rustyline::highlight::Highlighter for Assistant {
    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        paint::finish(&paint::dim(hint), true).into()
    }
}

impl rustyline::completion::Completer for Assistant {
    type Candidate = String;

    fn complete(&self, line: &str, pos: usize, _: &rustyline::Context<'_>) -> rustyline::Result<(usize, Vec<String>)> {
        let typed = line.get(..pos).unwrap_or(line);
        let word = typed.rsplit(char::is_whitespace).next().unwrap_or_default();
        Ok(match word.strip_prefix('@') {
            Some(path) => {
                let mentions = Mentions::new(&lock(&self.session), input::cwd().ok().as_deref());
                (typed.len() - path.len(), mentions.complete(path))
            }
            None => (0, slash::complete(typed)),
        })
    }
}

impl rustyline::validate::Validator for Assistant {}

impl rustyline::Helper for Assistant {}
