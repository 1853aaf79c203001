//! Reads the files that people write by hand, however their editor saved them.

use std::io;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::Path;

use px_proto::{Error, ErrorKind, Result};
use serde::de::DeserializeOwned;

const MAX_BYTES: u64 = 16 << 20;

/// The text of a file, with `\n` line endings. None when there is no such file.
pub fn read(path: &Path) -> Result<Option<String>> {
    match read_bytes(path) {
        Ok(bytes) => decode(path, &bytes).map(Some),
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        Err(error) => Err(Error::new(ErrorKind::Config, format!("cannot read {}", path.display()))
            .detail(error)
            .hint("make it a text file that you can read, or remove it")),
    }
}

/// A pipe or a device might never end. A link to `/dev/null` is a usual way to have an empty file.
fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let metadata = path.metadata()?;
    if metadata.len() > MAX_BYTES {
        Err(io::Error::other(format!("it is larger than {} MB", MAX_BYTES >> 20)))
    } else if metadata.is_file() || path.canonicalize()? == Path::new("/dev/null") {
        std::fs::read(path)
    } else {
        Err(io::Error::other("it is not a regular file"))
    }
}

/// Takes UTF-8, or UTF-16 with a byte order mark. `path` only names the file in an error.
pub fn decode(path: &Path, bytes: &[u8]) -> Result<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let bad = text.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER));
    match bad {
        Some(at) => Err(invalid(path, &text, at, "is not UTF-8 text").hint("save it as UTF-8")),
        None => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
    }
}

/// `manual` is the page that an error points to.
pub fn parse_toml<T: DeserializeOwned>(path: &Path, text: &str, manual: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let at = error.span().map_or(0, |span| span.start);
        let invisible =
            text[text.floor_char_boundary(at)..].chars().next().filter(|c| !c.is_ascii() && !c.is_alphabetic());
        let hint = match invisible {
            Some(c) => format!("that line has U+{:04X} where TOML needs a plain space or quote", u32::from(c)),
            None => format!("correct that line; {manual} lists every setting"),
        };
        invalid(path, text, at, "is not valid").detail(error.message()).hint(hint)
    })
}

fn invalid(path: &Path, text: &str, at: usize, complaint: &str) -> Error {
    let line = text.bytes().take(at).filter(|&byte| byte == b'\n').count() + 1;
    Error::new(ErrorKind::Config, format!("{}, line {line}, {complaint}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Settings {
        name: String,
    }

    fn load(bytes: &[u8]) -> Result<String> {
        let path = Path::new("config.toml");
        parse_toml::<Settings>(path, &decode(path, bytes)?, "the manual").map(|settings| settings.name)
    }

    #[test]
    fn windows_files_read_like_any_other() {
        let text = "\u{feff}# é\r\n  name = 'é'  \r\n";
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!([load(text.as_bytes()), load(&utf16)], [Ok("é".into()), Ok("é".into())]);
    }

    #[test]
    fn what_could_block_or_fill_the_memory_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let [pipe, huge] = ["pipe", "huge"].map(|name| folder.path().join(name));
        nix::unistd::mkfifo(&pipe, nix::sys::stat::Mode::S_IRWXU).unwrap();
        std::fs::File::create(&huge).unwrap().set_len(MAX_BYTES + 1).unwrap();
        let causes = [pipe, huge].map(|path| read(&path).unwrap_err().detail.unwrap());
        assert_eq!(causes, ["it is not a regular file", "it is larger than 16 MB"]);
        assert_eq!([read(Path::new("/dev/null")), read(&folder.path().join("none"))], [Ok(Some("".into())), Ok(None)]);
    }

    #[test]
    fn an_error_names_the_file_the_line_and_the_cause() {
        for (bytes, cause) in [
            (&b"name = 'a'\nnmae = 1"[..], "unknown field `nmae`"),
            (b"\nname = '\xe9'", "not UTF-8"),
            ("\nname = \u{201c}a\u{201d}".as_bytes(), "U+201C"),
        ] {
            let error = load(bytes).unwrap_err().to_string();
            assert!(error.starts_with("config.toml, line 2") && error.contains(cause), "{error}");
        }
    }
}
