//! The only module that makes request bytes.
//!
//! A request is a [`Prefix`] (Zone A), then a [`Transcript`] (Zone B) whose last message holds what is
//! new in the [`Status`] (Zone C), then the sampling options, which the cache does not see.

mod attached;
mod drift;
mod estimate;
mod message;
mod patch;
mod prefix;
mod status;
mod tools;
mod transcript;

use std::fmt::Write;

use bytes::Bytes;
use px_proto::Result;

pub use attached::{Tag, attachments};
pub use drift::{Sent, excess_miss};
pub use estimate::tokens;
pub use message::{Message, Reasoning, Size, ToolCall};
pub use patch::without_repeated_headers;
pub use prefix::{LaneSettings, Model, Prefix};
pub use status::{Project, Status};
pub use tools::ToolSet;
pub use transcript::Transcript;

#[derive(Debug, Clone, Copy)]
pub struct Sampling {
    pub max_tokens: u64,
    pub temperature: f32,
}

/// Concatenates a request from stored bytes, after checking that the prefix still has its hash.
pub fn request(prefix: &Prefix, transcript: &Transcript, sampling: Sampling) -> Result<Bytes> {
    let (opening, messages) = (prefix.checked_text()?, transcript.complete_text()?);
    let mut body = String::with_capacity(opening.len() + messages.len() + 64);
    body.extend([opening, messages]);
    // Writing to a string cannot fail.
    let _ = write!(body, r#"],"max_tokens":{}"#, sampling.max_tokens);
    if !prefix.model.thinks() {
        let _ = write!(body, r#","temperature":{}"#, sampling.temperature);
    }
    body.push('}');
    Ok(body.into())
}

#[cfg(test)]
mod tests {
    use px_proto::Lane;

    use super::*;

    fn conversation(reasoning: Option<&str>) -> Transcript {
        let call = ToolCall { id: "call_1".into(), name: "bash".into(), arguments: r#"{ "command":"ls é" }"#.into() };
        let reply = Message::Assistant { text: String::new(), reasoning: reasoning.map(Into::into), calls: vec![call] };
        let result = Message::Tool { call: "call_1".into(), text: "a\0\n\"b\"".into(), images: vec!["data:,".into()] };
        Transcript::of([Message::user("Fix it."), reply, result]).unwrap()
    }

    /// A change here makes every user's warm prefix cold. Announce it with `PX_BLESS=1 cargo test`
    /// and a `Cache-impact:` line in the commit.
    #[test]
    fn requests_are_the_golden_bytes() {
        for &lane in Lane::ALL {
            let prefix = Prefix::new(lane, &LaneSettings::default());
            let transcript = conversation(prefix.model.replays_reasoning.then_some(""));
            let body = request(&prefix, &transcript, Sampling { max_tokens: 2048, temperature: 0.0 }).unwrap();
            let golden = format!("{}/src/prompt/golden/{lane}.json", env!("CARGO_MANIFEST_DIR"));
            if std::env::var_os("PX_BLESS").is_some() {
                std::fs::write(&golden, &body).unwrap();
            }
            assert_eq!(str::from_utf8(&body).unwrap(), std::fs::read_to_string(golden).unwrap(), "lane {lane}");
            serde_json::from_slice::<serde_json::Value>(&body).unwrap();
        }
    }

    #[test]
    fn a_damaged_snapshot_is_never_sent() {
        let good = Prefix::new(Lane::Fast, &LaneSettings::default());
        let damaged = Prefix::stored(good.model.clone(), good.hash.clone(), good.text().replace("px", "qx"));
        let sampling = Sampling { max_tokens: 1, temperature: 0.0 };
        assert!(request(&damaged, &conversation(None), sampling).unwrap_err().message.contains("damaged"));
    }
}
