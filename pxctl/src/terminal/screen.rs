use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::{NoEcho, Stream};
use crate::render::markdown::Markdown;
use crate::render::paint;

/// How much of a line that is still arriving is shown.
const PREVIEW_BYTES: usize = 800;
/// A line that never ends is broken here.
const MAX_LINE_BYTES: usize = 16 << 10;

/// Scrolling output with, on a terminal, a live status below it.
pub struct Screen {
    /// Where the model's words go. All else goes to stderr.
    replies: Stream,
    live: Option<ProgressBar>,
    _no_echo: Option<NoEcho>,
    markdown: Markdown,
    /// The reply's last line, while it is unfinished.
    partial: String,
}

impl Screen {
    pub fn new(replies: Stream) -> Self {
        let live = spinner();
        // An echoed key would move the cursor under the status. With stdout piped, a pager may own the terminal.
        let no_echo = if live.is_some() && Stream::Out.is_terminal() { NoEcho::begin() } else { None };
        Self { replies, live, _no_echo: no_echo, markdown: Markdown::default(), partial: String::new() }
    }

    /// Says what pxctl waits for, until it is dropped.
    pub fn busy(activity: &str) -> Self {
        let screen = Self {
            replies: Stream::Err,
            live: spinner(),
            _no_echo: None,
            markdown: Markdown::default(),
            partial: String::new(),
        };
        screen.status(activity);
        screen
    }

    pub fn status(&self, status: &str) {
        if let Some(bar) = &self.live {
            bar.set_message(paint::finish(&paint::dim(status), Stream::Err.has_colour()));
        }
    }

    pub fn say(&mut self, text: &str) {
        self.end_reply();
        self.write(Stream::Err, &format!("{text}\n"));
    }

    /// Shows the next piece of a reply: as Markdown on a terminal, and as it came in a pipe.
    pub fn reply(&mut self, text: &str) {
        let styled = self.live.is_some() && self.replies.is_terminal();
        let mut ready = String::new();
        for piece in text.split_inclusive('\n') {
            self.partial.push_str(piece);
            if piece.ends_with('\n') || self.partial.len() > MAX_LINE_BYTES {
                let line = std::mem::take(&mut self.partial);
                if styled {
                    ready += &(self.markdown.line(line.trim_end()) + "\n");
                }
            }
        }
        if let Some(bar) = self.live.as_ref().filter(|_| styled) {
            bar.set_prefix(self.preview());
        }
        self.write(self.replies, if styled { &ready } else { text });
    }

    pub fn end_reply(&mut self) {
        if !self.partial.is_empty() {
            self.reply("\n");
        }
        self.markdown = Markdown::default();
    }

    fn preview(&self) -> String {
        let tail = &self.partial[self.partial.ceil_char_boundary(self.partial.len().saturating_sub(PREVIEW_BYTES))..];
        if tail.is_empty() {
            return String::new();
        }
        paint::finish(&self.markdown.clone().line(tail), self.replies.has_colour()) + "\n"
    }

    fn write(&self, stream: Stream, text: &str) {
        let write = || drop(stream.write(text));
        match &self.live {
            _ if text.is_empty() => {}
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.end_reply();
        if let Some(bar) = &self.live {
            bar.finish_and_clear();
        }
    }
}

fn spinner() -> Option<ProgressBar> {
    // The default target has its own idea of which terminals are capable.
    let target = || ProgressDrawTarget::term_like_with_hz(Box::new(console::Term::buffered_stderr()), 30);
    let bar = Stream::Err.is_capable().then(|| ProgressBar::with_draw_target(None, target()))?;
    bar.set_style(ProgressStyle::with_template("{prefix}{spinner} {wide_msg}").ok()?.tick_chars("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏ "));
    bar.enable_steady_tick(Duration::from_millis(80));
    Some(bar)
}
