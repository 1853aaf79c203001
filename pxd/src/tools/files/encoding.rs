//! Turns a file's bytes into text, and text back into bytes of the same kind.

use encoding_rs::WINDOWS_1252;

const BOM: char = '\u{feff}';
/// An invalid byte in a UTF-8 file is carried as this private-use character plus its value.
const INVALID_BYTE: u32 = 0x10_ff00;
const SNIFFED_BYTES: usize = 8192;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Encoding {
    Utf8 { bom: bool, invalid_bytes: bool },
    Utf16 { big_endian: bool },
    Legacy(&'static encoding_rs::Encoding),
}

impl Encoding {
    pub const PLAIN: Self = Self::Utf8 { bom: false, invalid_bytes: false };

    /// The text, which `encode` turns back into exactly `bytes`. None for a binary file.
    pub fn decode(bytes: &[u8]) -> Option<(String, Self)> {
        match bytes {
            [0xff, 0xfe, rest @ ..] => utf16(rest, false),
            [0xfe, 0xff, rest @ ..] => utf16(rest, true),
            _ if bytes[..bytes.len().min(SNIFFED_BYTES)].contains(&0) => None,
            [0xef, 0xbb, 0xbf, rest @ ..] => utf8(rest, true),
            _ if is_mostly_utf8(bytes) => utf8(bytes, false),
            _ => legacy(bytes),
        }
    }

    pub fn encode(self, text: &str) -> Result<Vec<u8>, String> {
        match self {
            Self::Utf8 { bom, invalid_bytes } => {
                let mut bytes = if bom { BOM.to_string().into_bytes() } else { Vec::new() };
                if invalid_bytes {
                    text.chars().for_each(|c| match u32::from(c).checked_sub(INVALID_BYTE) {
                        Some(byte) => bytes.push(byte as u8),
                        None => bytes.extend(c.encode_utf8(&mut [0; 4]).bytes()),
                    });
                } else {
                    bytes.extend(text.as_bytes());
                }
                Ok(bytes)
            }
            Self::Utf16 { big_endian } => {
                let units = [BOM as u16].into_iter().chain(text.encode_utf16());
                Ok(units.flat_map(if big_endian { u16::to_be_bytes } else { u16::to_le_bytes }).collect())
            }
            Self::Legacy(encoding) => match encoding.encode(text) {
                (bytes, _, false) => Ok(bytes.into()),
                _ => {
                    let lacking =
                        text.chars().find(|c| encoding.encode(c.encode_utf8(&mut [0; 4])).2).unwrap_or_default();
                    Err(format!(
                        "the file is in {}, which has no {lacking:?}; use an escape, or convert the file with iconv",
                        encoding.name()
                    ))
                }
            },
        }
    }
}

fn is_mostly_utf8(bytes: &[u8]) -> bool {
    if str::from_utf8(bytes).is_ok() {
        return true;
    }
    let wide: usize = bytes.utf8_chunks().map(|chunk| chunk.valid().chars().filter(|c| !c.is_ascii()).count()).sum();
    wide >= 2 * bytes.utf8_chunks().filter(|chunk| !chunk.invalid().is_empty()).count()
}

fn utf8(bytes: &[u8], bom: bool) -> Option<(String, Encoding)> {
    if let Ok(text) = str::from_utf8(bytes) {
        return Some((text.into(), Encoding::Utf8 { bom, invalid_bytes: false }));
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        if chunk.valid().chars().any(|c| u32::from(c) >= INVALID_BYTE) {
            return None;
        }
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().filter_map(|&byte| char::from_u32(INVALID_BYTE + u32::from(byte))));
    }
    Some((text, Encoding::Utf8 { bom, invalid_bytes: true }))
}

fn utf16(bytes: &[u8], big_endian: bool) -> Option<(String, Encoding)> {
    let (pairs, []) = bytes.as_chunks() else { return None };
    let units = pairs.iter().copied().map(if big_endian { u16::from_be_bytes } else { u16::from_le_bytes });
    let text: String = char::decode_utf16(units).collect::<Result<_, _>>().ok()?;
    (!text.contains('\0')).then_some((text, Encoding::Utf16 { big_endian }))
}

/// A guess counts only if it gives the same bytes back. Windows-1252 always does.
fn legacy(bytes: &[u8]) -> Option<(String, Encoding)> {
    let mut detector = chardetng::EncodingDetector::new();
    let first_wide = bytes.iter().position(|byte| !byte.is_ascii()).unwrap_or(0);
    let sample = &bytes[..bytes.len().min(first_wide + SNIFFED_BYTES)];
    detector.feed(sample, sample.len() == bytes.len());
    [detector.guess(None, false), WINDOWS_1252].into_iter().find_map(|encoding| {
        let text = encoding.decode_without_bom_handling_and_without_replacement(bytes)?;
        (encoding.encode(&text).0 == bytes).then(|| (text.into_owned(), Encoding::Legacy(encoding)))
    })
}
