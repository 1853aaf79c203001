//! An editor's prompt, as words and attachments.

use std::path::PathBuf;

use agent_client_protocol::v1::schema::{ContentBlock, EmbeddedResourceResource as Resource};
use px_chat::mentions::{Mentions, Message, Source};
use px_chat::slash;
use px_proto::{Error, Image, Result};
use url::Url;

#[derive(Default)]
pub struct Prompt {
    /// The text blocks alone. Some editors attach the open file to all that is typed, commands too.
    typed: String,
    /// The text, with each attachment named in its place.
    words: String,
    attachments: Vec<Source>,
    images: Vec<Image>,
}

impl Prompt {
    pub fn read(blocks: Vec<ContentBlock>, mentions: &Mentions) -> Result<Self> {
        let mut prompt = Self::default();
        for block in blocks {
            match block {
                ContentBlock::Text(block) => {
                    append(&mut prompt.typed, &block.text);
                    append(&mut prompt.words, &block.text);
                }
                ContentBlock::Image(image) => prompt.images.push(Image { data: image.data }),
                ContentBlock::ResourceLink(link) => prompt.link(&link.uri, mentions),
                ContentBlock::Resource(embedded) => prompt.embed(embedded.resource, mentions)?,
                _ => return Err(unsupported("audio")),
            }
        }
        if prompt.words.trim().is_empty() {
            if prompt.images.is_empty() {
                return Err(Error::usage("the prompt is empty").hint("px needs some words to go on"));
            }
            prompt.words = "[image]".into();
        }
        Ok(prompt)
    }

    /// A slash command's name and arguments.
    pub fn command(&self) -> Option<(&str, &str)> {
        if self.words.trim_start().starts_with('/') { slash::split(self.typed.trim()) } else { None }
    }

    /// What the model gets: all the words, or only the arguments of a command such as `/plan`.
    pub fn into_message(self, mentions: &Mentions, only_arguments: bool) -> Message {
        let words = self.words.trim();
        let words = match slash::split(words) {
            Some((_, arguments)) if only_arguments => arguments,
            _ => words,
        };
        let mut message = mentions.expand_with(words, self.attachments);
        message.images.extend(self.images);
        message
    }

    /// A folder, or an address that is no file, is only named.
    fn link(&mut self, uri: &str, mentions: &Mentions) {
        append(&mut self.words, &name(uri, mentions));
        self.attachments.extend(locate(uri).map(|(path, _)| path).filter(|path| path.is_file()).map(Source::File));
    }

    fn embed(&mut self, resource: Resource, mentions: &Mentions) -> Result<()> {
        match resource {
            Resource::TextResourceContents(contents) => {
                let name = name(&contents.uri, mentions);
                append(&mut self.words, &name);
                self.attachments.push(Source::Text { name, text: contents.text });
            }
            Resource::BlobResourceContents(blob)
                if blob.mime_type.as_ref().is_some_and(|t| t.starts_with("image/")) =>
            {
                self.images.push(Image { data: blob.blob });
            }
            Resource::BlobResourceContents(blob) => return Err(unsupported(&name(&blob.uri, mentions))),
            _ => return Err(unsupported("this kind of attachment")),
        }
        Ok(())
    }
}

/// A file's path, and the fragment in which editors give a selection's lines.
fn locate(uri: &str) -> Option<(PathBuf, Option<String>)> {
    let url = Url::parse(uri).ok().filter(|url| url.scheme() == "file")?;
    Some((url.to_file_path().ok()?, url.fragment().map(str::to_owned)))
}

fn name(uri: &str, mentions: &Mentions) -> String {
    match locate(uri) {
        Some((path, Some(lines))) => format!("{}#{lines}", mentions.name(&path)),
        Some((path, None)) => mentions.name(&path),
        None => uri.to_owned(),
    }
}

/// Keeps two blocks from running into one word.
fn append(text: &mut String, piece: &str) {
    let opens = |c: char| c.is_whitespace() || "([`\"'".contains(c);
    let closes = |c: char| c.is_whitespace() || ")]`\"',;:?!".contains(c);
    if !text.is_empty() && !text.ends_with(opens) && !piece.starts_with(closes) && piece != "." {
        text.push(' ');
    }
    text.push_str(piece);
}

fn unsupported(what: &str) -> Error {
    Error::usage(format!("px cannot read {what}")).hint("attach text, or a PNG, JPEG, GIF or WebP image")
}

#[cfg(test)]
mod tests {
    use px_proto::Session;
    use serde_json::{Value, json};

    use super::*;

    fn read(blocks: Value) -> Result<(Prompt, Mentions)> {
        let mentions = Mentions::new(&Session { repo: "/repo".into(), ..Session::default() }, None);
        Ok((Prompt::read(serde_json::from_value(blocks).unwrap(), &mentions)?, mentions))
    }

    fn text(text: &str) -> Value {
        json!({ "type": "text", "text": text })
    }

    fn embedded(uri: &str, text: &str) -> Value {
        json!({ "type": "resource", "resource": { "uri": uri, "text": text } })
    }

    #[test]
    fn attachments_are_named_in_place_and_follow_the_words() {
        let page = json!({ "type": "resource_link", "name": "page", "uri": "https://example.com/a" });
        let selection = embedded("file:///repo/caf%C3%A9%20x.py#L2:3", "a\r\nb");
        let (prompt, mentions) = read(json!([text("Is"), selection, text(", as in "), page, text("?")])).unwrap();
        let message = prompt.into_message(&mentions, false);
        assert_eq!(message.text, "Is café x.py#L2:3, as in https://example.com/a?");
        assert_eq!([&message.attachments[0].name, &message.attachments[0].text], ["café x.py#L2:3", "a\nb"]);
    }

    #[test]
    fn an_attachment_is_no_argument_of_a_command_but_goes_with_its_text() {
        let (prompt, _) = read(json!([text("/cost"), embedded("file:///repo/a", "1")])).unwrap();
        assert_eq!(prompt.command(), Some(("cost", "")));
        let (prompt, mentions) = read(json!([text("/plan split "), embedded("file:///repo/a", "1")])).unwrap();
        let message = prompt.into_message(&mentions, true);
        assert_eq!((message.text.as_str(), message.attachments.len()), ("split a", 1));
    }

    #[test]
    fn too_large_a_text_is_named_and_said_to_be_left_out() {
        let (prompt, mentions) = read(json!([embedded("file:///repo/big", &"x".repeat(70_000))])).unwrap();
        let message = prompt.into_message(&mentions, false);
        assert_eq!(message.text, "big");
        assert_eq!(Vec::from_iter(message.omissions()), ["not attached: big is too large: the limit is 64 KB"]);
    }

    #[test]
    fn what_the_model_cannot_take_is_refused() {
        let refusal = |block| read(json!([block])).err().unwrap().message;
        assert_eq!(refusal(text(" ")), "the prompt is empty");
        assert_eq!(refusal(json!({ "type": "audio", "data": "", "mimeType": "audio/wav" })), "px cannot read audio");
        let pdf = json!({ "type": "resource", "resource": { "uri": "file:///repo/a.pdf", "blob": "" } });
        assert_eq!(refusal(pdf), "px cannot read a.pdf");
    }
}
