//! Takes images out of a conversation that could not go on with them. Like any compaction, it starts a new epoch.

use px_proto::{Compacted, Error, Event, Result};

use crate::agent::conversation::Conversation;
use crate::agent::work::Work;
use crate::deepseek;
use crate::prompt::{Message, Transcript};

/// Half of what DeepSeek takes in one request, which leaves room for the images of the next message.
const MAX_BYTES: usize = 24 << 20;
const DROPPED: &str = "[px: an image here was dropped to keep the request acceptable]";

/// Drops the oldest images once they make the request too large.
pub fn limit_images(work: &Work, conversation: &mut Conversation) -> Result<()> {
    if conversation.transcript.stored().map(str::len).sum::<usize>() > MAX_BYTES {
        keep_newest(work, conversation, MAX_BYTES / 3, "the request had grown too large")?;
    }
    Ok(())
}

/// Drops every image if `error` blames one, as it does not say which. False if that leaves nothing to try.
pub fn drop_refused_images(work: &Work, conversation: &mut Conversation, error: &Error) -> Result<bool> {
    let cause = format!("{} ({})", error.message, error.detail.as_deref().unwrap_or_default());
    Ok(deepseek::blames_images(error) && keep_newest(work, conversation, 0, &cause)?)
}

/// Returns whether any image had to go.
fn keep_newest(work: &Work, conversation: &mut Conversation, bytes: usize, cause: &str) -> Result<bool> {
    let mut messages = conversation.transcript.messages()?;
    let dropped = drop_beyond(&mut messages, bytes);
    if dropped == 0 {
        return Ok(false);
    }
    let transcript = Transcript::of(messages)?;
    let before = conversation.size(&work.journal.record()).likely;
    let after = conversation.prefix_size().likely + transcript.size_from(0).likely;
    work.journal.notice(format!("dropped {dropped} of the conversation's images: {cause}"), None)?;
    conversation
        .restart(&work.journal, transcript, |_| Event::Compacted(Compacted { before, after, summarised: false }))?;
    Ok(true)
}

fn drop_beyond(messages: &mut [Message], bytes: usize) -> usize {
    let mut total = 0;
    let mut dropped = 0;
    for message in messages.iter_mut().rev() {
        let (Message::User { text, images } | Message::Tool { text, images, .. }) = message else { continue };
        let before = images.len();
        images.retain(|image| {
            total += image.len();
            total <= bytes
        });
        if images.len() < before {
            *text += &format!("\n{DROPPED}");
            dropped += before - images.len();
        }
    }
    dropped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_images_go_first_and_leave_a_notice() {
        let message = |text: &str, images| Message::User { text: text.into(), images: vec!["data".into(); images] };
        let mut messages = [message("a", 2), message("b", 0), message("c", 1)];
        assert_eq!(drop_beyond(&mut messages, 7), 2);
        assert_eq!(messages, [message(&format!("a\n{DROPPED}"), 0), message("b", 0), message("c", 1)]);
    }
}
