//! What the model is given of a tool's result. Whatever it is not given is named.

use base64::Engine;
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::{Value, json};

use super::render::capped;
use crate::image;

const MAX_IMAGES: usize = 8;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Output {
    pub text: String,
    /// Data URLs.
    pub images: Vec<String>,
}

impl Output {
    /// It blocks while it decodes images.
    pub(super) fn new(result: &CallToolResult, sees_images: bool) -> Self {
        let mut output = Self::default();
        let mut texts = Vec::new();
        let mut notices = Vec::new();
        for block in &result.content {
            match block {
                ContentBlock::Text(text) => texts.push(text.text.clone()),
                ContentBlock::Image(image) => notices.push(output.attach(&image.data, sees_images)),
                ContentBlock::ResourceLink(link) => texts.push(format!("{}: {}", link.name, link.uri)),
                ContentBlock::Resource(embedded) => match &embedded.resource {
                    ResourceContents::TextResourceContents { text, .. } => texts.push(text.clone()),
                    ResourceContents::BlobResourceContents { uri, mime_type, blob, .. } => {
                        notices.push(match mime_type.as_deref().unwrap_or("binary") {
                            kind if kind.starts_with("image/") => output.attach(blob, sees_images),
                            kind => format!("the resource {uri} ({kind}) was left out"),
                        });
                    }
                    _ => notices.push("a resource of an unknown kind was left out".into()),
                },
                ContentBlock::Audio(audio) => notices.push(format!("audio ({}) was left out", audio.mime_type)),
                _ => notices.push("content of an unknown kind was left out".into()),
            }
        }
        let structured = result.structured_content.as_ref().filter(|structured| !is_repeated(structured, &texts));
        let notices: Vec<_> = notices.iter().map(|notice| format!("[px: {notice}]")).collect();
        let parts = [texts.join("\n"), structured.map(Value::to_string).unwrap_or_default(), notices.join("\n")];
        let parts: Vec<_> = parts.iter().filter(|part| !part.trim().is_empty()).map(|part| capped(part)).collect();
        output.text = if parts.is_empty() { "[px: the tool returned nothing]".into() } else { parts.join("\n") };
        output
    }

    /// Attaches an image if it can, and returns what to tell the model.
    fn attach(&mut self, encoded: &str, sees_images: bool) -> String {
        let url = if !sees_images {
            Err("it cannot be shown to this model, or with an error".into())
        } else if self.images.len() == MAX_IMAGES {
            Err(format!("a result takes up to {MAX_IMAGES}"))
        } else {
            let bytes = base64::engine::general_purpose::STANDARD.decode(encoded.replace(char::is_whitespace, ""));
            bytes.map_err(|_| "it is not in base64".into()).and_then(|bytes| image::data_url(&bytes))
        };
        match url.map(|url| self.images.push(url)) {
            Ok(()) => "image attached".into(),
            Err(why) => format!("an image was left out: {why}"),
        }
    }
}

/// Servers are told to repeat a structured result as text. The Python SDK wraps what is not an object as
/// `result`, and gives a list as one text for each item.
fn is_repeated(structured: &Value, texts: &[String]) -> bool {
    let says = |value: &Value, text: &String| {
        value == text || serde_json::from_str::<Value>(text).is_ok_and(|said| said == *value)
    };
    let is_said = |value| texts.iter().any(|text| says(value, text));
    let inner = &structured["result"];
    let is_listed = |items: &Vec<Value>| {
        !items.is_empty() && items.len() == texts.len() && items.iter().zip(texts).all(|(item, text)| says(item, text))
    };
    is_said(structured)
        || (*structured == json!({"result": inner}) && (is_said(inner) || inner.as_array().is_some_and(is_listed)))
}
