//! Puts a mask such as `[secret:NPM_TOKEN]` in the place of each secret in a text.

mod command;
mod files;
mod recognise;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use aho_corasick::{AhoCorasick, MatchKind};
pub use command::without_values;
pub use recognise::{credentials, is_secret};

use crate::hash::sha256;
use crate::text::{Pattern, pattern};

/// What people and tools set when no secret is needed.
const PLACEHOLDERS: [&str; 6] = ["password", "postgres", "changeme", "disabled", "required", "undefined"];

static MASK: Pattern = pattern!(r"(?-u)\[secret:[\w.-]+\]");

/// The secret values of one environment. Tokens with a well-known prefix are masked even when it has none.
#[derive(Clone, Default)]
pub struct Secrets {
    known: Arc<Vec<Secret>>,
    finder: Arc<OnceLock<Option<AhoCorasick>>>,
    /// The user's name and folders. A password that is part of them, such as the project's name, cannot be kept.
    public: Arc<str>,
}

#[derive(Clone)]
struct Secret {
    name: String,
    mask: String,
    value: String,
}

impl Secrets {
    pub fn of(variables: &BTreeMap<String, String>) -> Self {
        let public = ["PWD", "HOME", "USER"].map(|name| variables.get(name).map_or("", String::as_str));
        let mut secrets = Self { public: public.join("\n").into(), ..Self::default() };
        for (name, value) in variables {
            secrets.add_variable(name, value);
        }
        secrets
    }

    /// Adds the value if it is a secret, or else the secrets within it.
    fn add_variable(&mut self, name: &str, value: &str) {
        if recognise::is_secret(name, value.trim()) {
            self.add(name, value);
        } else {
            recognise::embedded(value).for_each(|part| self.add(name, part));
        }
    }

    /// Adds a value that is a secret whatever it looks like. Each line counts alone, as tools show text by the line.
    pub fn add(&mut self, name: &str, value: &str) {
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        for value in value.lines().map(str::trim).chain(recognise::embedded(value)) {
            let ordinary = value.len() < recognise::SHORTEST
                || (value.starts_with("-----") && value.ends_with("-----") && value.len() < 50)
                || PLACEHOLDERS.contains(&value)
                || self.public.contains(value)
                || name.to_lowercase().contains(&value.to_lowercase());
            if ordinary || self.known.iter().any(|secret| secret.value == value) {
                continue;
            }
            let mut mask = format!("[secret:{name}]");
            if self.known.iter().any(|secret| secret.mask == mask) {
                mask = format!("[secret:{name}.{}]", self.known.len());
            }
            Arc::make_mut(&mut self.known).push(Secret { name: name.clone(), mask, value: value.into() });
            self.finder = Arc::default();
        }
    }

    pub fn and(mut self, others: &Self) -> Self {
        others.known.iter().for_each(|secret| self.add(&secret.name, &secret.value));
        self
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        Self::replace(text, self.find(text))
    }

    /// Masks only this environment's values. It is for the model's own words, in which a token is a made-up one.
    pub fn mask_known<'a>(&self, text: &'a str) -> Cow<'a, str> {
        Self::replace(text, self.find_known(text))
    }

    /// Does the same for the next piece of a stream. An end that may be the start of a secret waits in `held`.
    pub fn mask_piece(&self, held: &mut String, piece: &str) -> String {
        held.push_str(piece);
        let mut masked = self.mask_known(held).into_owned();
        let starts_secret = |&at: &usize| self.known.iter().any(|secret| secret.value.starts_with(&masked[at..]));
        let unsure = masked.char_indices().map(|(at, _)| at).find(starts_secret);
        *held = masked.split_off(unsure.unwrap_or(masked.len()));
        masked
    }

    fn replace(text: &str, found: Vec<(Range<usize>, String)>) -> Cow<'_, str> {
        if found.is_empty() {
            return text.into();
        }
        let mut masked = String::with_capacity(text.len());
        let mut copied = 0;
        for (range, mask) in found {
            masked.extend([&text[copied..range.start], &mask]);
            copied = range.end;
        }
        (masked + &text[copied..]).into()
    }

    /// Does the same for output that may not all be UTF-8.
    pub fn mask_bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let mut masked = Vec::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            masked.extend_from_slice(self.mask(chunk.valid()).as_bytes());
            masked.extend_from_slice(chunk.invalid());
        }
        masked
    }

    /// Undoes the masks in `edited`, which was made from the masked text of `original`. It refuses a mask that
    /// stands for nothing there, so that no mask is written and no secret moves to another file.
    pub fn restore(&self, edited: &str, original: &str) -> Result<String, String> {
        let held: HashMap<_, _> =
            self.find(original).into_iter().map(|(range, mask)| (mask, &original[range])).collect();
        let mut restored = String::with_capacity(edited.len());
        let mut copied = 0;
        for found in MASK.find_iter(edited) {
            let mask = found.as_str();
            let real = match (held.get(mask), original.contains(mask)) {
                (Some(value), false) => value,
                (None, true) => mask,
                (Some(_), true) => {
                    return Err(format!("the file has both a secret and the text {mask}; change it with bash"));
                }
                (None, false) => return Err(misplaced(mask)),
            };
            restored.extend([&edited[copied..found.start()], real]);
            copied = found.end();
        }
        Ok(restored + &edited[copied..])
    }

    /// Where `text` has one of these values, each with the name that it is known by.
    pub fn values_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (Range<usize>, &'a str)> {
        self.matches(text).map(|(range, secret)| (range, secret.name.as_str()))
    }

    /// Where the secrets in `text` are, in order and apart, each with its mask.
    fn find(&self, text: &str) -> Vec<(Range<usize>, String)> {
        if text.len() < recognise::SHORTEST {
            return Vec::new();
        }
        let mut found = self.find_known(text);
        let by_hash = |range: Range<usize>| (range.clone(), format!("[secret:{:.8}]", sha256(&text[range])));
        found.extend(recognise::tokens(text).map(by_hash));
        found.sort_by_key(|(range, _)| (range.start, Reverse(range.end)));
        found.dedup_by(|(later, _), (earlier, _)| later.start < earlier.end);
        found
    }

    fn find_known(&self, text: &str) -> Vec<(Range<usize>, String)> {
        self.matches(text).map(|(range, secret)| (range, secret.mask.clone())).collect()
    }

    fn matches<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (Range<usize>, &'a Secret)> {
        let finder = self.finder.get_or_init(|| {
            if self.known.is_empty() {
                return None;
            }
            let values = self.known.iter().map(|secret| &secret.value);
            AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(values).ok()
        });
        let found = finder.iter().flat_map(move |finder| finder.find_iter(text));
        found.map(|at| (at.range(), &self.known[at.pattern().as_usize()]))
    }
}

/// Refuses a command that has a mask in it, as it would write or send the mask.
pub fn refuse_masks(script: &str) -> Result<(), String> {
    MASK.find(script).map_or(Ok(()), |mask| Err(misplaced(mask.as_str())))
}

fn misplaced(mask: &str) -> String {
    format!(
        "refused: {mask} is px's mask for a secret, and only works in an edit to a file that holds that secret. \
         Elsewhere, read the value from its variable or its file"
    )
}
