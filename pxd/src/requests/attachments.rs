//! What follows the words of a message: the client's attachments, and the skill that the user asks for.

use px_proto::{AttachmentKind, Error, ErrorKind, Result, SendParams};

use super::caller::Caller;
use super::skills;
use crate::model::retry::window;
use crate::prompt::{Tag, tokens};
use crate::state::Record;
use px_base::secrets::Secrets;
use px_ecosystems::condense::cap;

const MAX_ATTACHMENTS: usize = 100;
const MAX_NAME_BYTES: usize = 1_000;
const CUT: &str = "[px: cut to fit the context window; read the rest if you need it]";

/// Together they get a quarter of the context window at most, which they share in proportion.
pub fn of(caller: &Caller, record: &Record, params: &SendParams, secrets: &Secrets) -> Result<Vec<String>> {
    if params.attachments.len() > MAX_ATTACHMENTS {
        let error = Error::usage(format!("a message takes up to {MAX_ATTACHMENTS} attachments"));
        return Err(error.hint("name the rest, and the model reads what it needs"));
    }
    let mut parts =
        Vec::from_iter(params.skill.as_ref().map(|name| skill(caller, record, name, &params.text)).transpose()?);
    parts.extend(params.attachments.iter().map(|attachment| {
        let tag = if attachment.kind == AttachmentKind::Output { Tag::OUTPUT } else { Tag::FILE };
        (tag, attachment.name.clone(), attachment.text.clone())
    }));
    if parts.is_empty() {
        return Ok(Vec::new());
    }
    let room = window(&caller.settings()?, record) / 4;
    let size: u64 = parts.iter().map(|(.., text)| tokens(text)).sum();
    let fit = |(tag, name, text): (Tag, String, String)| {
        // A cut must not leave half of a secret.
        let (name, text) = (secrets.mask(&name), secrets.mask(&text).into_owned());
        let share = (text.len() as u64 * room / size.max(1)) as usize;
        let text = if size > room { format!("{}\n{CUT}", cap(&text, share)) } else { text };
        tag.wrap(&cap(&name, MAX_NAME_BYTES), &text)
    };
    Ok(parts.into_iter().map(fit).collect())
}

fn skill(caller: &Caller, record: &Record, name: &str, words: &str) -> Result<(Tag, String, String)> {
    let missing = || Error::new(ErrorKind::NotFound, format!("there is no skill {name}")).hint("/help lists them");
    let skill = skills::of(caller, record).remove(name).ok_or_else(missing)?;
    let arguments = words.strip_prefix(&format!("/{name}")).unwrap_or(words).trim();
    Ok((Tag::SKILL, skill.file.display().to_string(), skill.body()?.trim().replace("$ARGUMENTS", arguments)))
}
