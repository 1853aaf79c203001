//! Puts a mask such as `[secret:NPM_TOKEN]` in the place of each secret in a text.

mod recognise;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use aho_corasick::{AhoCorasick, MatchKind};

use crate::base::hash::sha256;

/// What people and tools set when no secret is needed.
const PLACEHOLDERS: [&str; 6] = ["password", "postgres", "changeme", "disabled", "required", "undefined"];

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
    mask: String,
    value: String,
}

impl Secrets {
    pub fn of(variables: &BTreeMap<String, String>) -> Self {
        let public = ["PWD", "HOME", "USER"].map(|name| variables.get(name).map_or("", String::as_str));
        let mut secrets = Self { public: public.join("\n").into(), ..Self::default() };
        for (name, value) in variables {
            if recognise::is_secret(name, value.trim()) {
                secrets.add(name, value);
            } else {
                recognise::embedded(value).for_each(|part| secrets.add(name, part));
            }
        }
        secrets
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
            Arc::make_mut(&mut self.known).push(Secret { mask, value: value.into() });
            self.finder = Arc::default();
        }
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let found = self.find(text);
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

    /// Where the secrets in `text` are, in order and apart, each with its mask.
    fn find(&self, text: &str) -> Vec<(Range<usize>, String)> {
        if text.len() < recognise::SHORTEST {
            return Vec::new();
        }
        let finder = self.finder.get_or_init(|| {
            let values = self.known.iter().map(|secret| &secret.value);
            AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(values).ok()
        });
        let known = finder.iter().filter(|_| !self.known.is_empty()).flat_map(|finder| finder.find_iter(text));
        let mut found: Vec<_> =
            known.map(|at| (at.range(), self.known[at.pattern().as_usize()].mask.clone())).collect();
        let by_hash = |range: Range<usize>| (range.clone(), format!("[secret:{:.8}]", sha256(&text[range])));
        found.extend(recognise::tokens(text).map(by_hash));
        found.sort_by_key(|(range, _)| (range.start, usize::MAX - range.end));
        found.dedup_by(|(later, _), (earlier, _)| later.start < earlier.end);
        found
    }
}
