//! Splits a response body into server-sent events, wherever the network happened to cut it.

use std::mem::take;

/// The most that is held while waiting for the end of an event.
const MAX_BUFFERED: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Decoder {
    line: Vec<u8>,
    data: Vec<u8>,
    stray: Vec<u8>,
    after_cr: bool,
}

impl Decoder {
    /// The data of each event that `bytes` completes.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Vec<u8>> {
        let mut events = Vec::new();
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            let rest_of_crlf = self.after_cr && piece == b"\n";
            self.after_cr = piece.ends_with(b"\r");
            match piece {
                _ if rest_of_crlf => {}
                [text @ .., b'\n' | b'\r'] => {
                    self.line.extend_from_slice(text);
                    events.extend(self.end_line());
                }
                text => self.line.extend_from_slice(text),
            }
        }
        events
    }

    /// The last event, if the body ended without the blank line after it.
    pub fn close(&mut self) -> Option<Vec<u8>> {
        self.end_line().or_else(|| self.end_line())
    }

    /// The lines that belong to no event: a JSON body or a web page in place of a stream.
    pub fn take_stray(&mut self) -> Vec<u8> {
        take(&mut self.stray)
    }

    pub fn is_overfull(&self) -> bool {
        self.line.len() + self.data.len() + self.stray.len() > MAX_BUFFERED
    }

    fn end_line(&mut self) -> Option<Vec<u8>> {
        let line = take(&mut self.line);
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        if line.is_empty() {
            return Some(take(&mut self.data).trim_ascii().to_vec()).filter(|data| !data.is_empty());
        }
        if let Some(data) = line.strip_prefix(b"data:") {
            self.data.extend(data.iter().chain(b"\n"));
        } else if ![":", "event:", "id:", "retry:"].iter().any(|field| line.starts_with(field.as_bytes())) {
            self.stray.extend(line.iter().chain(b"\n"));
        }
        None
    }
}
