//! Checks a message of the user's, and masks the secrets in it.

use base64::Engine;
use px_proto::{Context, Error, ErrorKind, Image, Result};

use crate::agent::MAX_IMAGES;
use crate::image;
use crate::prompt::Model;
use crate::state::Prompt;
use px_base::secrets::Secrets;

pub fn prompt(text: &str, images: &[Image], model: &Model, secrets: &Secrets) -> Result<Prompt> {
    if text.trim().is_empty() && images.is_empty() {
        return Err(Error::usage("the message is empty").hint("say what to do"));
    }
    if !images.is_empty() && !model.images {
        let message = format!("{}, on the {} lane, cannot see images", model.id, model.lane);
        return Err(Error::usage(message).hint("use the fast, think or max lane, or leave the image out"));
    }
    if images.len() > MAX_IMAGES {
        return Err(Error::usage(format!("a message takes up to {MAX_IMAGES} images")).hint("send the rest afterwards"));
    }
    let url = |image: &Image| {
        let bytes = base64::engine::general_purpose::STANDARD.decode(&image.data);
        let bytes = bytes.context(ErrorKind::Usage, "an image is not in base64")?;
        let url = tokio::task::block_in_place(|| image::data_url(&bytes));
        url.map_err(|why| Error::usage(why).hint("give a PNG, JPEG, GIF or WebP file"))
    };
    let images = images.iter().map(url).collect::<Result<_>>()?;
    Ok(Prompt { text: secrets.mask(text).into(), images, ..Prompt::default() })
}
