//! Stdout, stderr and the keyboard.

mod ask;
mod echo;
mod keyboard;
mod live;
mod screen;

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

pub use self::ask::{ask, confirm, is_interactive};
pub use self::echo::NoEcho;
pub use self::keyboard::{Key, Keyboard, MAX_PASTE_BYTES};
pub use self::live::{Frame, Live, Size};
pub use self::screen::Screen;
use crate::render::paint;

/// How often a spinner is drawn.
pub const TICK: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Out,
    Err,
}

impl Stream {
    /// Writes a line. Progress that nobody reads any more is no reason to stop the work.
    pub fn say(self, line: impl Display) {
        let _ = self.write(&format!("{line}\n"));
    }

    /// Writes text with its control characters made harmless, in colour where that is wanted.
    pub fn write(self, text: &str) -> io::Result<()> {
        self.write_exact(&paint::finish(text, self.has_colour()))
    }

    pub fn write_exact(self, text: &str) -> io::Result<()> {
        match self {
            Self::Out => io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()),
            Self::Err => io::stderr().write_all(text.as_bytes()),
        }
    }

    pub fn is_terminal(self) -> bool {
        match self {
            Self::Out => io::stdout().is_terminal(),
            Self::Err => io::stderr().is_terminal(),
        }
    }

    /// A terminal that understands escape codes.
    pub fn is_capable(self) -> bool {
        self.is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
    }

    pub fn has_colour(self) -> bool {
        self.is_capable() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
    }
}
