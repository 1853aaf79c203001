//! `@path` in a message attaches that file.

use std::path::{Path, PathBuf};

use px_proto::{Attachment, AttachmentKind, Image, Result, Session};
use px_ui::input;
use px_ui::render::plural;

/// A larger file is left for the model to read in parts.
const MAX_FILE_BYTES: usize = 64 << 10;
const LEFT_OUT: &str = "not attached: ";
const IMAGE_EXTENSIONS: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];

pub struct Mentions {
    /// The folder that the session works in.
    root: PathBuf,
    /// The user's current directory, or the same folder in the worktree.
    here: PathBuf,
}

#[derive(Default)]
pub struct Message {
    pub text: String,
    pub attachments: Vec<Attachment>,
    pub images: Vec<Image>,
    /// What became of each mention, for the user.
    pub notes: Vec<String>,
    /// Of the attachments so far, as none goes twice.
    names: Vec<String>,
}

pub enum Source {
    File(PathBuf),
    /// Text that need not be on disk: a selection, or a buffer that is not saved.
    Text {
        name: String,
        text: String,
    },
}

impl Mentions {
    pub fn new(session: &Session, cwd: Option<&Path>) -> Self {
        let root = session.worktree.as_ref().unwrap_or(&session.repo).clone();
        let below = cwd.and_then(|cwd| cwd.strip_prefix(&session.repo).ok()).unwrap_or(Path::new(""));
        Self { here: root.join(below), root }
    }

    /// Where the user is, in the session's files.
    pub fn folder(&self) -> &Path {
        if self.here.is_dir() { &self.here } else { &self.root }
    }

    /// The words stay as they were typed, and the files follow them.
    pub fn expand(&self, words: &str) -> Message {
        self.expand_with(words, Vec::new())
    }

    /// As [`expand`](Self::expand), with what an editor attached before what the words mention.
    pub fn expand_with(&self, words: &str, sources: Vec<Source>) -> Message {
        let mut message = Message { text: words.to_owned(), ..Message::default() };
        for source in sources {
            self.attach(source, &mut message);
        }
        for mention in mentions(words) {
            match self.find(mention) {
                Some(file) => self.attach(Source::File(file), &mut message),
                // Decorators and people's names are not worth a remark.
                None if !mention.trim_end_matches('.').contains(['.', '/']) => {}
                None => message.notes.push(format!("{LEFT_OUT}{mention} is no file")),
            }
        }
        message
    }

    /// What the model calls a file.
    pub fn name(&self, file: &Path) -> String {
        // An editor may have opened the folder through a symbolic link.
        let real = file.canonicalize().unwrap_or_default();
        file.strip_prefix(&self.root).or(real.strip_prefix(&self.root)).unwrap_or(file).display().to_string()
    }

    /// The paths that start with `typed`. A folder's ends in a slash.
    pub fn complete(&self, typed: &str) -> Vec<String> {
        let (folder, start) = typed.split_at(typed.rfind('/').map_or(0, |slash| slash + 1));
        let entries = self.here.join(folder).read_dir().into_iter().flatten().flatten();
        let candidates = entries.filter_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            let hidden = name.starts_with('.') && start.is_empty();
            if !name.starts_with(start) || hidden || name.contains(char::is_control) {
                return None;
            }
            let path = format!("{folder}{name}{}", if entry.path().is_dir() { "/" } else { "" });
            Some(if path.contains(' ') { format!("\"{path}\"") } else { path })
        });
        let mut candidates: Vec<_> = candidates.collect();
        candidates.sort();
        candidates
    }

    fn find(&self, mention: &str) -> Option<PathBuf> {
        let names = [mention, mention.trim_end_matches(|c: char| c.is_ascii_punctuation())];
        names.into_iter().flat_map(|name| [self.here.join(name), self.root.join(name)]).find(|path| path.is_file())
    }

    fn attach(&self, source: Source, message: &mut Message) {
        let name = match &source {
            Source::File(file) => self.name(file),
            Source::Text { name, .. } => name.clone(),
        };
        if message.names.contains(&name) {
            return;
        }
        let attached = match source {
            Source::File(file) => message.add_file(&name, &file),
            Source::Text { text, .. } => {
                input::text(text.as_bytes(), MAX_FILE_BYTES, &name).map(|text| message.add_text(&name, &text))
            }
        };
        message.notes.push(attached.unwrap_or_else(|error| format!("{LEFT_OUT}{}", error.message)));
        message.names.push(name);
    }
}

impl Message {
    /// The notes on what could not be attached.
    pub fn omissions(&self) -> impl Iterator<Item = &String> {
        self.notes.iter().filter(|note| note.starts_with(LEFT_OUT))
    }

    fn add_file(&mut self, name: &str, file: &Path) -> Result<String> {
        if file.extension().is_some_and(|found| IMAGE_EXTENSIONS.iter().any(|known| found.eq_ignore_ascii_case(known)))
        {
            self.images.push(input::image(file)?);
            return Ok(format!("attached the image {name}"));
        }
        Ok(self.add_text(name, &input::text_file(file, MAX_FILE_BYTES)?))
    }

    fn add_text(&mut self, name: &str, text: &str) -> String {
        self.attachments.push(Attachment { kind: AttachmentKind::File, name: name.into(), text: text.into() });
        format!("attached {name} ({})", plural(text.lines().count() as u64, "line"))
    }
}

/// What follows each `@` that starts a word: up to a space, or in double quotes.
fn mentions(words: &str) -> impl Iterator<Item = &str> {
    words.match_indices('@').filter_map(|(at, _)| {
        let starts_word = words[..at].chars().next_back().is_none_or(|c| c.is_whitespace() || c == '(');
        if !starts_word {
            return None;
        }
        let rest = &words[at + 1..];
        match rest.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => rest.split(char::is_whitespace).next(),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A session in a worktree, seen from `src` of the user's checkout.
    fn scene() -> (tempfile::TempDir, Mentions) {
        let worktree = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(worktree.path().join("src/art")).unwrap();
        let large = "x".repeat(MAX_FILE_BYTES + 1);
        for (path, text) in [("src/a.rs", "a\r\n"), ("src/a b.md", "b"), ("top", "t"), ("big", &large), ("p.PNG", "p")]
        {
            std::fs::write(worktree.path().join(path), text).unwrap();
        }
        let session = Session { repo: "/repo".into(), worktree: Some(worktree.path().into()), ..Session::default() };
        let mentions = Mentions::new(&session, Some(Path::new("/repo/src")));
        (worktree, mentions)
    }

    #[test]
    fn each_mentioned_file_follows_the_words_once() {
        let (_worktree, mentions) = scene();
        let words = "see @a.rs, (@src/a.rs) and @\"a b.md\"; mail me@top or @someone.";
        let message = mentions.expand(words);
        let files: Vec<_> = message.attachments.iter().map(|file| [file.name.as_str(), &file.text]).collect();
        assert_eq!((message.text.as_str(), files), (words, vec![["src/a.rs", "a\n"], ["src/a b.md", "b"]]));
        assert_eq!(message.notes, ["attached src/a.rs (1 line)", "attached src/a b.md (1 line)"]);
    }

    #[test]
    fn images_go_as_images_and_what_is_left_out_is_said() {
        let (_worktree, mentions) = scene();
        let message = mentions.expand("@p.PNG @big @gone.rs");
        assert_eq!((message.text.as_str(), message.images.len()), ("@p.PNG @big @gone.rs", 1));
        assert!(message.notes[1].ends_with("big is too large: the limit is 64 KB"));
        assert_eq!(message.notes[2], "not attached: gone.rs is no file");
    }

    #[test]
    fn paths_complete_from_the_current_directory() {
        let (_worktree, mentions) = scene();
        assert_eq!(mentions.complete("a"), ["\"a b.md\"", "a.rs", "art/"]);
        assert_eq!(mentions.complete("../t"), ["../top"]);
    }
}
