//! Reads what the user hands over: tasks, images and the working directory.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use base64::Engine;
use px_proto::{Context, Error, ErrorKind, Image, MAX_IMAGE_BYTES, Result};

use crate::terminal::{self, Stream};

const MAX_TEXT_BYTES: usize = 4 << 20;

/// The words themselves, or stdin's for `-`.
pub fn words(argument: &str) -> Result<String> {
    if argument != "-" {
        return not_blank(argument, "the text on the command line");
    }
    if terminal::is_interactive() {
        Stream::Err.say("Type the text, then Ctrl-D on a line of its own.");
    }
    not_blank(&text(std::io::stdin(), MAX_TEXT_BYTES, "stdin")?, "stdin")
}

pub fn task_file(path: &Path) -> Result<String> {
    if path == Path::new("-") {
        return words("-");
    }
    not_blank(&text_file(path, MAX_TEXT_BYTES)?, &path.display().to_string())
}

pub fn text_file(path: &Path, limit: usize) -> Result<String> {
    decode(&read_file(path, limit)?, &path.display().to_string())
}

pub fn text(source: impl Read, limit: usize, name: &str) -> Result<String> {
    decode(&read(source, limit, name)?, name)
}

pub fn image(path: &Path) -> Result<Image> {
    Ok(Image { data: base64::engine::general_purpose::STANDARD.encode(read_file(path, MAX_IMAGE_BYTES)?) })
}

pub fn cwd() -> Result<PathBuf> {
    let cwd = std::env::current_dir().context(ErrorKind::Usage, "the current directory is not usable");
    cwd.map_err(|error| error.hint("change to a folder of the repository"))
}

fn read_file(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let name = path.display().to_string();
    let file = File::open(path).context(ErrorKind::Usage, format!("cannot read {name}"));
    read(file.map_err(|error| error.hint("check the path, which starts from the current directory"))?, limit, &name)
}

fn read(source: impl Read, limit: usize, name: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes).context(ErrorKind::Usage, format!("cannot read {name}"))?;
    if bytes.len() > limit {
        let size = if limit >= 1 << 20 { format!("{} MB", limit >> 20) } else { format!("{} KB", limit >> 10) };
        return Err(Error::usage(format!("{name} is too large: the limit is {size}")).hint("give px a smaller one"));
    }
    Ok(bytes)
}

/// Takes UTF-8, or UTF-16 with a byte order mark, with any line endings.
fn decode(bytes: &[u8], name: &str) -> Result<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    match text.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER)) {
        Some(at) => {
            let line = text[..at].matches('\n').count() + 1;
            Err(Error::usage(format!("{name}, line {line}, is not UTF-8 text")).hint("save it as UTF-8"))
        }
        None => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
    }
}

fn not_blank(text: &str, name: &str) -> Result<String> {
    match text.trim() {
        "" => Err(Error::usage(format!("{name} is empty")).hint("px needs some words to go on")),
        text => Ok(text.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_reads_the_same_however_it_was_saved() {
        let saved = "\u{feff}Fix é.\r\nNow.";
        let little: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = saved.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [saved.as_bytes(), &little, &big] {
            assert_eq!(decode(bytes, "task").unwrap(), "Fix é.\nNow.");
        }
    }

    #[test]
    fn what_is_no_task_is_refused_with_the_cause() {
        assert_eq!(decode(b"a\ncaf\xe9", "t.md").unwrap_err().message, "t.md, line 2, is not UTF-8 text");
        assert_eq!(not_blank(" \n", "t.md").unwrap_err().message, "t.md is empty");
        assert_eq!(read(std::io::repeat(b'a'), 2048, "t").unwrap_err().message, "t is too large: the limit is 2 KB");
    }
}
