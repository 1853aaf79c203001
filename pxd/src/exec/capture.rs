//! Keeps a bounded part of a command's output, in memory and in its log.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;

/// The size of the head, and of the tail.
const HALF: usize = 8 << 20;

pub(super) struct Capture {
    log: File,
    head: Vec<u8>,
    tail: Tail,
}

impl Capture {
    pub fn new(log: File) -> Self {
        Self { log, head: Vec::new(), tail: Tail::new(HALF) }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(HALF - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.push(tail);
        // A full disk costs the log, and not the command's result.
        let _ = self.log.write_all(head);
    }

    /// Completes the log, and returns the output.
    pub fn finish(mut self) -> String {
        let truncated = self.tail.dropped > 0;
        let tail = self.tail.take();
        let rest = [if truncated { &b"\n"[..] } else { &[] }, &tail].concat();
        let _ = self.log.write_all(&rest);
        self.head.extend(rest);
        String::from_utf8_lossy(&self.head).into_owned()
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
    fn what_was_dropped_is_said_once() {
        let mut tail = Tail::new(3);
        tail.push(b"12345");
        assert_eq!(tail.take_text(true), "[px: 2 bytes of output left out]\n345");
        assert_eq!(tail.take_text(true), "");
    }
}
