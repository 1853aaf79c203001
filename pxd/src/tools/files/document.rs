//! A text file as the tools see it. Its bytes become text here, and text becomes its bytes here, and nowhere else.

use super::disk;
use super::encoding::Encoding;
use super::place::Place;

pub struct Document {
    pub text: String,
    encoding: Encoding,
}

impl Document {
    /// Stands for a file that does not exist yet.
    pub fn empty() -> Self {
        Self { text: String::new(), encoding: Encoding::PLAIN }
    }

    pub fn decode(place: &Place, bytes: &[u8]) -> Result<Self, String> {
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
        Ok(Self { text, encoding })
    }

    pub fn has_bom(&self) -> bool {
        matches!(self.encoding, Encoding::Utf8 { bom: true, .. } | Encoding::Utf16 { .. })
    }

    /// Replaces the file with `text`, in the encoding that it had.
    pub fn save(&self, place: &Place, text: &str) -> Result<(), String> {
        disk::write(place, &self.encoding.encode(text)?)
    }
}
