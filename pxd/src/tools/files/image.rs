//! Images, as the model's API takes them.

use base64::Engine;
use px_proto::MAX_IMAGE_BYTES;

/// A data URL for a PNG, JPEG, GIF or WebP image.
pub fn image_url(bytes: &[u8]) -> Result<String, String> {
    let media_type = media_type(bytes).ok_or("it is not a PNG, JPEG, GIF or WebP image")?;
    if bytes.len() > MAX_IMAGE_BYTES {
        let size = bytes.len() as f64 / f64::from(1 << 20);
        return Err(format!("the image is too large: {size:.1} MB, and the limit is {} MB", MAX_IMAGE_BYTES >> 20));
    }
    Ok(format!("data:{media_type};base64,{}", base64::engine::general_purpose::STANDARD.encode(bytes)))
}

pub fn media_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}
