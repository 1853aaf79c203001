//! A text file as the tools see it. Its bytes become text here, and text becomes its bytes here, and nowhere else.

use std::borrow::Cow;

use super::disk;
use super::encoding::Encoding;
use super::place::{Files, Place};
use px_base::secrets::Secrets;

pub struct Document {
    /// Secrets are masked in it, so that no tool can show one, not even in part.
    pub text: String,
    /// The text as it is in the file, if that differs.
    unmasked: Option<String>,
    secrets: Secrets,
    encoding: Encoding,
}

impl Document {
    /// Stands for a file that does not exist yet.
    pub fn empty() -> Self {
        Self { text: String::new(), unmasked: None, secrets: Secrets::default(), encoding: Encoding::PLAIN }
    }

    pub fn decode(files: &Files, place: &Place, bytes: &[u8]) -> Result<Self, String> {
        let (text, encoding) = match Encoding::decode(bytes) {
            Some(decoded) => decoded,
            // A command's log is worth reading even if the command printed a NUL.
            None if !place.in_root => (String::from_utf8_lossy(bytes).into(), Encoding::PLAIN),
            None => {
                let name = &place.name;
                return Err(format!(
                    "{name} is binary, or in an encoding that px cannot keep; use bash (file, xxd, iconv)"
                ));
            }
        };
        let (text, unmasked) = match files.secrets.mask(&text) {
            Cow::Owned(masked) => (masked, Some(text)),
            Cow::Borrowed(_) => (text, None),
        };
        Ok(Self { text, unmasked, secrets: files.secrets.clone(), encoding })
    }

    pub fn has_bom(&self) -> bool {
        matches!(self.encoding, Encoding::Utf8 { bom: true, .. } | Encoding::Utf16 { .. })
    }

    /// Replaces the file with `text`, with the secrets and in the encoding that it had.
    pub fn save(&self, place: &Place, text: &str) -> Result<(), String> {
        let text = self.secrets.restore(text, self.unmasked.as_ref().unwrap_or(&self.text))?;
        disk::write(place, &self.encoding.encode(&text)?)
    }
}
