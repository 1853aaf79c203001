use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use px_proto::{Event, Session};
use tokio_util::task::AbortOnDropHandle;

use super::{Frame, Live, NoEcho, Stream, TICK};
use crate::render::markdown::Markdown;
use crate::render::progress::{self, Detail, Progress};
use crate::render::wrap;

/// A log has no rows to draw again, so it gets this many characters of a thought, this often.
const SAMPLE_CHARACTERS: usize = 160;
const SAMPLE_EVERY: Duration = Duration::from_secs(10);

/// A session's events as scrolling output, with its status below them on a terminal.
pub struct Screen {
    state: Arc<Mutex<State>>,
    _ticker: Option<AbortOnDropHandle<()>>,
}

struct State {
    detail: Detail,
    progress: Progress,
    /// None where stderr is no terminal.
    live: Option<Live>,
    /// Whether the status has made way for a question.
    is_paused: bool,
    no_echo: Option<NoEcho>,
    /// Where the model's words go. All else goes to stderr.
    replies: Stream,
    /// None where replies are written as they came.
    markdown: Option<Markdown>,
    /// The stream whose last line has not been ended.
    open_line: Option<Stream>,
    /// When the last sample of this thought began, and how many characters it still has room for.
    sample: Option<(Instant, usize)>,
}

impl Screen {
    pub fn new(session: &Session, detail: Detail, replies: Stream) -> Self {
        let live = Stream::Err.is_capable().then(|| Live::new(Stream::Err));
        let is_live = live.is_some();
        let state = Arc::new(Mutex::new(State {
            detail,
            progress: Progress::new(session, detail),
            live,
            is_paused: false,
            no_echo: None,
            replies,
            markdown: (is_live && replies.is_terminal()).then(|| Markdown::new(replies.has_colour())),
            open_line: None,
            sample: None,
        }));
        let shared = state.clone();
        let screen = Self { state, _ticker: is_live.then(|| ticker(move || lock(&shared).draw())) };
        screen.resume();
        screen
    }

    /// Says what pxctl waits for, until the result is dropped.
    pub fn busy(activity: &str) -> impl Sized + use<> {
        let step = (activity.to_owned(), Instant::now());
        let live = Arc::new(Mutex::new(Live::new(Stream::Err)));
        let shared = Arc::downgrade(&live);
        let draw = move || {
            let Some(live) = shared.upgrade() else { return };
            let mut live = lock(&live);
            let rows = vec![progress::step_line((&step.0, step.1), "", live.size().columns)];
            live.draw("", Frame { rows, cursor: None });
        };
        (live, Stream::Err.is_capable().then(|| ticker(draw)))
    }

    pub fn show(&self, event: &Event) {
        let mut state = lock(&self.state);
        match (state.progress.update(event), event) {
            (Some(text), _) => state.say(&text),
            (None, Event::Text { text }) if !matches!(state.detail, Detail::Quiet | Detail::Calls) => state.reply(text),
            (None, Event::Thought { text }) if state.detail == Detail::Steps && state.live.is_none() => {
                state.sample(text);
            }
            (None, Event::Turn { .. } | Event::ToolStarted(_) | Event::Rested { .. }) => state.end_reply(),
            (None, Event::End { session }) => {
                let summary = state.progress.unshown_summary(session).unwrap_or_default();
                state.reply(summary);
            }
            _ => {}
        }
    }

    pub fn say(&self, text: &str) {
        lock(&self.state).say(text);
    }

    /// Hands the terminal over, so that a question can be asked.
    pub fn pause(&self) {
        let mut state = lock(&self.state);
        state.end_reply();
        state.is_paused = true;
        state.no_echo = None;
        if let Some(live) = &mut state.live {
            live.clear();
        }
    }

    pub fn resume(&self) {
        let mut state = lock(&self.state);
        state.is_paused = false;
        // An echoed key would move the cursor under the status. With stdout piped, a pager may own the terminal.
        if state.live.is_some() && Stream::Out.is_terminal() {
            state.no_echo = NoEcho::begin();
        }
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.pause();
    }
}

impl State {
    fn draw(&mut self) {
        if self.is_paused {
            return;
        }
        let Some(live) = &mut self.live else { return };
        let size = live.size();
        let pending = self.markdown.as_ref().map(|markdown| markdown.pending(size.columns)).unwrap_or_default();
        let mut rows: Vec<_> = pending.iter().flat_map(|row| wrap(row, size.columns)).collect();
        rows.extend(self.progress.preview(size.columns));
        rows.push(progress::step_line(self.progress.step(), &self.progress.status(), size.columns));
        live.draw("", Frame { rows, cursor: None });
    }

    fn say(&mut self, text: &str) {
        self.end_reply();
        self.write(Stream::Err, &format!("{text}\n"));
    }

    /// Shows the next piece of a reply: as Markdown on a terminal, and as it came in a pipe.
    fn reply(&mut self, text: &str) {
        if self.sample.is_some() {
            self.end_reply();
        }
        let columns = self.columns();
        match self.markdown.as_mut().map(|markdown| markdown.push(text, columns)) {
            Some(rows) => self.write_rows(rows),
            None => self.write(self.replies, text),
        }
    }

    fn end_reply(&mut self) {
        self.sample = None;
        if let Some(stream) = self.open_line {
            self.write(stream, "\n");
        }
        let columns = self.columns();
        let rows = self.markdown.as_mut().map(|markdown| markdown.finish(columns));
        self.write_rows(rows.unwrap_or_default());
    }

    fn sample(&mut self, thought: &str) {
        if self.sample.is_none_or(|(began, _)| began.elapsed() >= SAMPLE_EVERY) {
            self.end_reply();
            self.write(Stream::Err, "· thinking: ");
            self.sample = Some((Instant::now(), SAMPLE_CHARACTERS));
        }
        let Some((_, room @ 1..)) = &mut self.sample else { return };
        let shown: String = thought.replace('\n', " ").chars().take(*room).collect();
        *room -= shown.chars().count();
        let end = if *room == 0 { "…\n" } else { "" };
        self.write(Stream::Err, &(shown + end));
    }

    fn columns(&self) -> usize {
        self.live.as_ref().map_or(usize::MAX, |live| live.size().columns)
    }

    fn write_rows(&mut self, rows: Vec<String>) {
        self.write(self.replies, &rows.into_iter().map(|row| row + "\n").collect::<String>());
    }

    fn write(&mut self, stream: Stream, text: &str) {
        if text.is_empty() {
            return;
        }
        self.open_line = if text.ends_with('\n') { None } else { Some(stream) };
        if stream.is_terminal()
            && let Some(live) = &mut self.live
        {
            live.clear();
        }
        let _ = stream.write(text);
        if stream.is_terminal() {
            self.draw();
        }
    }
}

fn ticker(mut draw: impl FnMut() + Send + 'static) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(async move {
        loop {
            draw();
            tokio::time::sleep(TICK).await;
        }
    }))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
