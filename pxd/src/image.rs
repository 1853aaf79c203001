//! Makes an image fit to send. One that the service refuses would be refused again with every later request.

use std::io::Cursor;

use base64::Engine;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, ImageResult, Limits};

/// The service takes twice this until a request has 15 images, and an image cannot change once it is sent.
const MAX_SIDE: u32 = 4096;
const MAX_BYTES: usize = 2 << 20;
const MAX_PIXELS: u64 = 64_000_000;

/// Whether the bytes start as a PNG, JPEG, GIF or WebP file does.
pub fn is_image(bytes: &[u8]) -> bool {
    format(bytes).is_some()
}

/// A data URL for the image, scaled down if it is too large. It blocks while it decodes.
pub fn data_url(bytes: &[u8]) -> Result<String, String> {
    let format = format(bytes).ok_or("it is not a PNG, JPEG, GIF or WebP image")?;
    let explain = |error| match error {
        ImageError::Limits(_) => format!("the image has more than {} million pixels", MAX_PIXELS / 1_000_000),
        error => format!("the image is damaged: {error}"),
    };
    let image = decode(bytes, format).map_err(explain)?;
    if bytes.len() <= MAX_BYTES && image.width().max(image.height()) <= MAX_SIDE {
        return Ok(url(format, bytes));
    }
    shrink(image, format == ImageFormat::Jpeg).map_err(explain)
}

fn format(bytes: &[u8]) -> Option<ImageFormat> {
    use ImageFormat::*;
    image::guess_format(bytes).ok().filter(|format| matches!(format, Png | Jpeg | Gif | WebP))
}

fn decode(bytes: &[u8], format: ImageFormat) -> ImageResult<DynamicImage> {
    let mut decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder()?;
    // A small file can claim any size.
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_PIXELS * u64::from(decoder.color_type().bytes_per_pixel()));
    limits.reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok(image)
}

/// PNG keeps a screenshot's text sharp, so it is tried first for all but a photograph.
fn shrink(mut image: DynamicImage, photograph: bool) -> ImageResult<String> {
    let mut side = MAX_SIDE;
    loop {
        if image.width().max(image.height()) > side {
            image = image.thumbnail(side, side);
        }
        for format in [ImageFormat::Png, ImageFormat::Jpeg].into_iter().skip(photograph.into()) {
            let mut bytes = Cursor::new(Vec::new());
            image.write_to(&mut bytes, format)?;
            if bytes.get_ref().len() <= MAX_BYTES {
                return Ok(url(format, bytes.get_ref()));
            }
        }
        side = image.width().max(image.height()) * 2 / 3;
    }
}

fn url(format: ImageFormat, bytes: &[u8]) -> String {
    format!("data:{};base64,{}", format.to_mime_type(), base64::engine::general_purpose::STANDARD.encode(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn png(image: impl Into<DynamicImage>) -> Vec<u8> {
        let mut bytes = Cursor::new(Vec::new());
        image.into().write_to(&mut bytes, ImageFormat::Png).unwrap();
        bytes.into_inner()
    }

    fn sent(bytes: &[u8]) -> Vec<u8> {
        base64::engine::general_purpose::STANDARD.decode(data_url(bytes).unwrap().split_once(',').unwrap().1).unwrap()
    }

    #[test]
    fn a_small_image_goes_as_it_is_and_a_tall_one_keeps_its_shape() {
        let small = png(image::GrayImage::new(3, 2));
        assert_eq!(sent(&small), small);
        for (width, scaled) in [(30, 10), (1, 1)] {
            let image = image::load_from_memory(&sent(&png(image::GrayImage::new(width, 3 * MAX_SIDE)))).unwrap();
            assert_eq!((image.width(), image.height()), (scaled, MAX_SIDE));
        }
    }

    #[test]
    fn an_image_of_too_many_bytes_is_made_smaller() {
        let mut random = fastrand::Rng::with_seed(1);
        let noise = png(image::ImageBuffer::from_fn(520, 520, |_, _| image::Rgba([(); 4].map(|()| random.u16(..)))));
        assert!(noise.len() > MAX_BYTES && sent(&noise).len() <= MAX_BYTES);
    }

    #[test]
    fn what_cannot_be_read_is_refused_with_the_cause() {
        let whole = png(image::GrayImage::new(300, 200));
        let vast = b"GIF89a\xff\xff\xff\xff\x80\0\0\x80\x80\x80\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";
        for (bytes, cause) in
            [(&whole[..whole.len() / 2], "damaged"), (b"BM text", "not a PNG"), (vast, "million pixels")]
        {
            assert!(data_url(bytes).unwrap_err().contains(cause), "{cause}");
        }
    }
}
