//! What a tool call comes to, for the model and for the person.

use px_proto::FileChange;

use crate::anchors::Showing;
use px_base::secrets::Secrets;

#[derive(Debug, Default, Clone)]
pub struct ToolResult {
    pub ok: bool,
    /// For the model.
    pub text: String,
    /// For the person.
    pub note: String,
    pub change: Option<FileChange>,
    /// Data URLs.
    pub images: Vec<String>,
    /// What `text` shows of files. A refusal can show lines too.
    pub showings: Vec<Showing>,
}

impl ToolResult {
    pub fn ok(text: impl Into<String>, note: impl Into<String>) -> Self {
        Self { ok: true, text: text.into(), note: note.into(), ..Self::default() }
    }

    pub fn mask(&mut self, secrets: &Secrets) {
        for text in [&mut self.text, &mut self.note] {
            *text = secrets.mask(text).into();
        }
    }

    pub fn error(text: impl Into<String>) -> Self {
        let text = text.into();
        let note = text.lines().next().unwrap_or_default().into();
        Self { text: format!("error: {text}"), note, ..Self::default() }
    }
}
