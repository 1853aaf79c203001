//! Keeps a bounded part of a command's output, in memory and in its log, with secrets masked.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;

use crate::base::secrets::Secrets;

/// The size of the head, and of the tail.
const HALF: usize = 8 << 20;

pub(super) struct Capture {
    log: File,
    secrets: Secrets,
    /// What has been masked and logged.
    text: String,
    /// The end of the head, from the start of its last line. A secret there may not have arrived whole.
    pending: Vec<u8>,
    head_room: usize,
    tail: Tail,
}

impl Capture {
    pub fn new(log: File, secrets: Secrets) -> Self {
        Self { log, secrets, text: String::new(), pending: Vec::new(), head_room: HALF, tail: Tail::new(HALF) }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(self.head_room));
        self.head_room -= head.len();
        let (lines, rest) = head.split_at(head.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1));
        if !lines.is_empty() {
            self.pending.extend_from_slice(lines);
            self.flush();
        }
        self.pending.extend_from_slice(rest);
        self.tail.push(tail);
    }

    /// Completes the log, and returns the output.
    pub fn finish(mut self) -> String {
        if self.tail.dropped > 0 {
            self.pending.push(b'\n');
        }
        self.pending.append(&mut self.tail.take());
        self.flush();
        self.text
    }

    fn flush(&mut self) {
        let masked = self.secrets.mask_bytes(&self.pending);
        // A full disk costs the log, and not the command's result.
        let _ = self.log.write_all(&masked);
        self.text.push_str(&String::from_utf8_lossy(&masked));
        self.pending.clear();
    }
}

/// The last bytes of a stream.
pub(super) struct Tail {
    bytes: VecDeque<u8>,
    capacity: usize,
    dropped: u64,
}

impl Tail {
    pub fn new(capacity: usize) -> Self {
        Self { bytes: VecDeque::new(), capacity, dropped: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        let excess = self.bytes.len().saturating_sub(self.capacity);
        self.bytes.drain(..excess);
        self.dropped += excess as u64;
    }

    /// Empties it. A first line says how much was dropped, if anything was.
    pub fn take(&mut self) -> Vec<u8> {
        let mut taken = match std::mem::take(&mut self.dropped) {
            0 => Vec::new(),
            dropped => format!("[px: {dropped} bytes of output left out]\n").into_bytes(),
        };
        taken.append(&mut std::mem::take(&mut self.bytes).into());
        taken
    }

    /// As `take`, but while `more` may come, a character that has only partly arrived stays behind.
    pub fn take_text(&mut self, more: bool) -> String {
        let mut taken = self.take();
        let last = taken.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
        if more && std::str::from_utf8(last).is_err_and(|error| error.error_len().is_none()) {
            self.bytes = taken.split_off(taken.len() - last.len()).into();
        }
        String::from_utf8_lossy(&taken).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_split_between_reads_arrives_whole() {
        let mut tail = Tail::new(8);
        tail.push(b"a\xc3");
        assert_eq!(tail.take_text(true), "a");
        tail.push(b"\xa9");
        assert_eq!(tail.take_text(true), "é");
    }

    #[test]
    fn a_secret_split_between_reads_reaches_neither_the_output_nor_the_log() {
        let log = tempfile::NamedTempFile::new().unwrap();
        let mut secrets = Secrets::default();
        secrets.add("PIN", "0000-1111");
        let mut capture = Capture::new(log.reopen().unwrap(), secrets);
        b"a 0000-1111\nb 0000-1111".chunks(5).for_each(|chunk| capture.push(chunk));
        assert_eq!(capture.finish(), "a [secret:PIN]\nb [secret:PIN]");
        assert_eq!(std::fs::read_to_string(log).unwrap(), "a [secret:PIN]\nb [secret:PIN]");
    }

    #[test]
    fn what_was_dropped_is_said_once() {
        let mut tail = Tail::new(3);
        tail.push(b"12345");
        assert_eq!(tail.take_text(true), "[px: 2 bytes of output left out]\n345");
        assert_eq!(tail.take_text(true), "");
    }
}
