//! Keeps a bounded part of a command's output, in memory and in its log, with secrets masked.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;

use px_base::secrets::Secrets;

/// How much of the start of the output goes to the log.
const LOG_HEAD: usize = 8 << 20;
/// A line that grows longer than this is logged in pieces.
const MAX_PENDING: usize = 256 << 10;

pub(super) struct Capture {
    log: File,
    secrets: Secrets,
    /// The last line so far, which waits to be logged because a secret in it may not have arrived whole.
    pending: Vec<u8>,
    total: usize,
    head: Vec<u8>,
    tail: Tail,
}

impl Capture {
    /// It keeps `each_end` bytes of the head, and as many of the tail.
    pub fn new(log: File, secrets: Secrets, each_end: usize) -> Self {
        Self { log, secrets, pending: Vec::new(), total: 0, head: Vec::new(), tail: Tail::new(each_end) }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.log_lines(&bytes[..bytes.len().min(LOG_HEAD.saturating_sub(self.total))]);
        self.total = self.total.saturating_add(bytes.len());
        let (head, tail) = bytes.split_at(bytes.len().min(self.tail.capacity - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.push(tail);
    }

    /// Completes the log, and returns the output.
    pub fn finish(mut self) -> String {
        let unlogged = self.total.saturating_sub(LOG_HEAD);
        let tail = self.tail.bytes.make_contiguous();
        if unlogged > tail.len() {
            self.pending.extend(format!("\n{}", left_out((unlogged - tail.len()) as u64)).bytes());
        }
        self.pending.extend_from_slice(&tail[tail.len().saturating_sub(unlogged)..]);
        self.flush(self.pending.len());

        if self.tail.dropped > 0 {
            self.head.push(b'\n');
        }
        self.head.append(&mut self.tail.take());
        self.secrets.mask(&String::from_utf8_lossy(&self.head)).into()
    }

    fn log_lines(&mut self, bytes: &[u8]) {
        let before = self.pending.len();
        self.pending.extend_from_slice(bytes);
        let after = |ends: &[u8]| bytes.iter().rposition(|byte| ends.contains(byte)).map(|at| before + at + 1);
        let forced = || (self.pending.len() > MAX_PENDING).then(|| after(b"\r \",").unwrap_or(self.pending.len()));
        if let Some(length) = after(b"\n").or_else(forced) {
            self.flush(length);
        }
    }

    fn flush(&mut self, length: usize) {
        // A full disk costs the log, and not the command's result.
        let _ = self.log.write_all(&self.secrets.mask_bytes(&self.pending[..length]));
        self.pending.drain(..length);
    }
}

fn left_out(bytes: u64) -> String {
    format!("[px: {bytes} bytes of output left out]\n")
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
            dropped => left_out(dropped).into_bytes(),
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
        let mut capture = Capture::new(log.reopen().unwrap(), secrets, 20);
        b"a 0000-1111\nb 0000-1111".chunks(5).for_each(|chunk| capture.push(chunk));
        assert_eq!(capture.finish(), "a [secret:PIN]\nb [secret:PIN]");
        assert_eq!(std::fs::read_to_string(log).unwrap(), "a [secret:PIN]\nb [secret:PIN]");
    }

    #[test]
    fn the_log_has_the_middle_that_memory_does_not() {
        let log = tempfile::NamedTempFile::new().unwrap();
        let mut capture = Capture::new(log.reopen().unwrap(), Secrets::default(), 2);
        capture.push(b"12345\n6789");
        assert_eq!(capture.finish(), "12\n[px: 6 bytes of output left out]\n89");
        assert_eq!(std::fs::read_to_string(log).unwrap(), "12345\n6789");
    }

    #[test]
    fn what_was_dropped_is_said_once() {
        let mut tail = Tail::new(3);
        tail.push(b"12345");
        assert_eq!(tail.take_text(true), "[px: 2 bytes of output left out]\n345");
        assert_eq!(tail.take_text(true), "");
    }
}
