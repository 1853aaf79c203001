//! Checks each turn's miss against what was appended, and names the cause of an excess.

use px_proto::{Lane, MissCause, UnixMillis};
use serde::{Deserialize, Serialize};

use super::Prefix;

/// Hits come in steps of 128 tokens, and a prompt may lose one more step at its end.
const SLACK: u64 = 256;
/// The cache is said to last for hours, so a shorter pause explains nothing.
const IDLE_MILLIS: i64 = 60 * 60 * 1000;

/// What matters to the cache about a request that was answered.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sent {
    lane: Lane,
    system: String,
    tools: String,
    pub epoch: u32,
    pub at: UnixMillis,
    /// The model and fingerprint that the server named.
    pub served_by: (Option<String>, Option<String>),
    /// How many messages it had, and how many tokens the server counted.
    pub messages: usize,
    pub prompt_tokens: u64,
}

impl Sent {
    pub fn new(prefix: &Prefix, epoch: u32, messages: usize, at: UnixMillis) -> Self {
        let (system, tools) = prefix.part_hashes();
        Self { lane: prefix.model.lane, system, tools, epoch, at, served_by: (None, None), messages, prompt_tokens: 0 }
    }
}

/// The tokens of `now` that missed although `before` had sent as many, and why.
pub fn excess_miss(before: &Sent, now: &Sent, hit: u64) -> Option<(u64, MissCause)> {
    let excess = before.prompt_tokens.min(now.prompt_tokens).saturating_sub(hit);
    let causes = [
        (before.lane != now.lane, MissCause::Lane),
        (before.system != now.system, MissCause::SystemText),
        (before.tools != now.tools, MissCause::Tools),
        (before.epoch != now.epoch, MissCause::Epoch),
        (before.served_by != now.served_by, MissCause::ModelSwapped),
        (now.at - before.at > IDLE_MILLIS, MissCause::IdleExpiry),
    ];
    let cause = causes.into_iter().find_map(|(applies, cause)| applies.then_some(cause));
    (excess > SLACK).then(|| (excess, cause.unwrap_or(MissCause::Server)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::prompt::LaneSettings;

    #[test]
    fn an_excess_miss_is_put_down_to_what_changed() {
        let prefix = Prefix::new(Lane::Fast, &LaneSettings::default());
        let sent = |prefix: &Prefix| Sent { prompt_tokens: 5000, ..Sent::new(prefix, 0, 2, 0) };
        let edited =
            |old, new| sent(&Prefix::stored(prefix.model.clone(), String::new(), prefix.text().replace(old, new)));
        let before = sent(&prefix);
        assert_eq!(excess_miss(&before, &Sent { prompt_tokens: 9000, ..before.clone() }, 4864), None);
        for (now, cause) in [
            (before.clone(), MissCause::Server),
            (edited("You are px", "It is 12:00. You are px"), MissCause::SystemText),
            (edited("read_file", "view_file"), MissCause::Tools),
            (sent(&Prefix::new(Lane::Max, &LaneSettings::default())), MissCause::Lane),
            (Sent { epoch: 1, ..before.clone() }, MissCause::Epoch),
            (Sent { at: 2 * IDLE_MILLIS, ..before.clone() }, MissCause::IdleExpiry),
            (Sent { served_by: (None, Some("fp_2".into())), ..before.clone() }, MissCause::ModelSwapped),
        ] {
            assert_eq!(excess_miss(&before, &now, 1024), Some((3976, cause)));
        }
    }
}
