//! Keys and pastes, one at a time.

use std::collections::VecDeque;
use std::io::stdin;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::sys::termios::{SetArg, Termios, cfmakeraw, tcgetattr, tcsetattr};
use nix::unistd::getpgrp;
use px_proto::{Context, ErrorKind, Result};
use terminput::{Event, KeyCode, KeyModifiers};
use tokio::io::{AsyncReadExt, Stdin};
use tokio::time::{Instant, timeout_at};

use super::Stream;

/// A longer paste arrives cut, but still longer than this.
pub const MAX_PASTE_BYTES: usize = 1 << 20;
const ESCAPE: u8 = 0x1b;
/// Esc sends the byte that other keys start with, so it is Esc only if nothing follows within this time.
const ESCAPE_WAIT: Duration = Duration::from_millis(40);

/// While this lives, the terminal passes on each key, Ctrl-C too, and marks what is pasted.
pub struct Keyboard {
    before: Termios,
    stdin: Stdin,
    decoder: Decoder,
    last_read: Instant,
}

#[derive(Debug, PartialEq)]
pub enum Key {
    Plain(KeyCode),
    Control(KeyCode),
    Alt(KeyCode),
    Shift(KeyCode),
    Paste(String),
}

#[derive(Default)]
struct Decoder {
    unfinished: Vec<u8>,
    keys: VecDeque<Key>,
}

impl Keyboard {
    pub fn open() -> Result<Self> {
        let before = tcgetattr(stdin()).context(ErrorKind::Other, "cannot set up the terminal")?;
        let keyboard = Self { before, stdin: tokio::io::stdin(), decoder: <_>::default(), last_read: Instant::now() };
        keyboard.take_over();
        Ok(keyboard)
    }

    /// None when the terminal has gone. Safe to cancel.
    pub async fn next(&mut self) -> Option<Key> {
        let mut bytes = [0; 4096];
        while self.decoder.keys.is_empty() {
            let read = self.stdin.read(&mut bytes);
            let read = match self.decoder.unfinished[..] {
                [ESCAPE] => timeout_at(self.last_read + ESCAPE_WAIT, read).await,
                _ => Ok(read.await),
            };
            match read {
                Ok(Ok(0) | Err(_)) => return None,
                Ok(Ok(count)) => self.decoder.feed(&bytes[..count]),
                Err(_) => self.decoder.parse(),
            }
            self.last_read = Instant::now();
        }
        self.decoder.keys.pop_front()
    }

    /// Whether the next key is there already.
    pub fn has_more(&self) -> bool {
        !self.decoder.keys.is_empty()
    }

    /// Does what Ctrl-Z does in other programs, and returns after `fg`.
    pub fn suspend(&self) {
        self.hand_back();
        let _ = killpg(getpgrp(), Signal::SIGTSTP);
        self.take_over();
    }

    fn take_over(&self) {
        let mut raw = self.before.clone();
        cfmakeraw(&mut raw);
        raw.output_flags = self.before.output_flags;
        let _ = tcsetattr(stdin(), SetArg::TCSANOW, &raw);
        let _ = Stream::Out.write_exact("\x1b[?2004h");
    }

    fn hand_back(&self) {
        let _ = Stream::Out.write_exact("\x1b[?2004l");
        let _ = tcsetattr(stdin(), SetArg::TCSANOW, &self.before);
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        self.hand_back();
    }
}

impl Decoder {
    fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            // A second Esc, or a key such as Up, right after Esc.
            if byte == ESCAPE && self.unfinished == [ESCAPE] {
                self.parse();
            }
            self.unfinished.push(byte);
            if self.unfinished != [ESCAPE] {
                self.parse();
            }
            // The last few bytes may be the start of the mark that ends the paste.
            if self.unfinished.len() > 3 * MAX_PASTE_BYTES {
                self.unfinished.drain(2 * MAX_PASTE_BYTES + 16..self.unfinished.len() - 8);
            }
        }
    }

    fn parse(&mut self) {
        let key = match Event::parse_from(&self.unfinished) {
            Ok(None) => return,
            Ok(Some(Event::Paste(text))) => Some(Key::Paste(text.replace("\r\n", "\n").replace('\r', "\n"))),
            Ok(Some(Event::Key(key))) => Some(match key.code {
                // Enter arrives as Ctrl-J when it was typed before the keyboard was opened.
                KeyCode::Char('j') if key.modifiers == KeyModifiers::CTRL => Key::Plain(KeyCode::Enter),
                code if key.modifiers.contains(KeyModifiers::CTRL) => Key::Control(code),
                code if key.modifiers.contains(KeyModifiers::ALT) => Key::Alt(code),
                code @ (KeyCode::Tab | KeyCode::Enter) if key.modifiers == KeyModifiers::SHIFT => Key::Shift(code),
                code => Key::Plain(code),
            }),
            Ok(Some(_)) | Err(_) => None,
        };
        self.keys.extend(key);
        self.unfinished.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_and_pastes_may_arrive_in_any_pieces() {
        let bytes = "漢\x1b\x1b[A\x1b\r\x03\x1b[Z\x1b[200~a\r\nb\rc\x1b[201~".as_bytes();
        for size in 1..bytes.len() {
            let mut decoder = Decoder::default();
            for piece in bytes.chunks(size) {
                decoder.feed(piece);
            }
            let expected = [
                Key::Plain(KeyCode::Char('漢')),
                Key::Plain(KeyCode::Esc),
                Key::Plain(KeyCode::Up),
                Key::Alt(KeyCode::Enter),
                Key::Control(KeyCode::Char('c')),
                Key::Shift(KeyCode::Tab),
                Key::Paste("a\nb\nc".into()),
            ];
            assert_eq!(decoder.keys, expected);
        }
    }

    #[test]
    fn a_huge_paste_is_cut_and_none_of_it_is_taken_for_keys() {
        let mut decoder = Decoder::default();
        decoder.feed(format!("\x1b[200~{}\x1b[201~", "\r\n".repeat(2 * MAX_PASTE_BYTES)).as_bytes());
        let cut = MAX_PASTE_BYTES + 1..2 * MAX_PASTE_BYTES;
        assert!(matches!(decoder.keys.make_contiguous(), [Key::Paste(text)] if cut.contains(&text.len())));
    }
}
