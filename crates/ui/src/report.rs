//! What a command comes to. Commands return it and never print it, so `--json` yields one value.

use std::io::ErrorKind::BrokenPipe;

use px_proto::{Context, Error, ErrorKind, Result, Session};
use serde::Serialize;

use crate::render::paint;
use crate::terminal::Stream;
use crate::{exit, render};

#[derive(Default)]
pub struct Report {
    json: String,
    text: String,
    /// What a pipe or a file gets in place of `text`.
    exact: Option<String>,
    /// Goes to stderr.
    error: Option<Error>,
    code: u8,
}

impl Report {
    pub fn new(value: impl Serialize, text: impl Into<String>) -> Result<Self> {
        let json = serde_json::to_string(&value).context(ErrorKind::Other, "the result cannot be written as JSON")?;
        Ok(Self { json, text: text.into(), ..Self::default() })
    }

    /// The end of a session that was followed, with its verdict as the exit code.
    pub fn outcome(session: &Session) -> Result<Self> {
        let text = if session.is_refused() { String::new() } else { render::session::outcome(session) };
        Ok(Self { error: session.error.clone(), code: exit::of(session), ..Self::new(session, text)? })
    }

    pub fn failure(error: Error) -> Self {
        let json = serde_json::json!({ "error": error }).to_string();
        Self { json, error: Some(error), code: exit::ERROR, ..Self::default() }
    }

    /// For output that another program reads, such as a patch, where every byte counts.
    pub fn when_piped(self, exact: String) -> Self {
        Self { exact: Some(exact), ..self }
    }

    pub fn exit(self, code: u8) -> Self {
        Self { code, ..self }
    }

    /// Adds the error that cut the work short, if any. The result so far is still printed.
    pub fn with_error(self, error: Option<Error>) -> Self {
        Self { code: if error.is_some() { exit::ERROR } else { self.code }, error, ..self }
    }

    /// Returns the exit code.
    pub fn print(self, json: bool) -> u8 {
        let written = match &self.exact {
            _ if json => Stream::Out.write_exact(&(paint::harmless_json(&self.json) + "\n")),
            Some(exact) if !Stream::Out.is_terminal() => Stream::Out.write_exact(exact),
            _ if self.text.is_empty() => Ok(()),
            _ => Stream::Out.write(&format!("{}\n", self.text.trim_end_matches('\n'))),
        };
        if let Some(error) = &self.error {
            Stream::Err.say(render::error(error));
        }
        match written {
            Err(cause) if cause.kind() != BrokenPipe => {
                Stream::Err.say(render::error(&Error::new(ErrorKind::Other, "cannot write the result").detail(cause)));
                exit::ERROR
            }
            // A reader such as `head` may leave early.
            _ => self.code,
        }
    }
}
