//! Turns rendered prompts into tokens, with a real vocabulary or by estimate.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::Mutex;

use deepseek_recipe_encoding::{PromptTokenizer, RenderedPrompt, TokenizerEncoder};

use crate::lock;

pub type Token = u32;

pub enum Tokenizer {
    /// Four bytes a token, counted from the last special token, so that appending changes no earlier one.
    Estimate,
    /// Remembers the text between special tokens, since each request repeats nearly all of the last.
    Vocabulary(Box<PromptTokenizer>, Mutex<HashMap<String, Vec<Token>>>),
}

impl Tokenizer {
    pub fn load(file: Option<&Path>) -> io::Result<Self> {
        let Some(file) = file else { return Ok(Self::Estimate) };
        let tokenizer = tokenizers::Tokenizer::from_file(file)
            .map_err(|error| io::Error::other(format!("cannot load the tokenizer {}: {error}", file.display())))?;
        Ok(Self::Vocabulary(Box::new(PromptTokenizer::new(&tokenizer)), Mutex::default()))
    }

    /// The tokens of `rendered` from byte `start` on.
    pub fn encode(&self, rendered: &RenderedPrompt, start: usize) -> Vec<Token> {
        let (mut tokens, mut cursor) = (Vec::new(), start);
        for range in rendered.special_ranges.iter().filter(|range| range.start >= start) {
            self.plain(&rendered.prompt[cursor..range.start], &mut tokens);
            tokens.push(special(&rendered.prompt[range.clone()]));
            cursor = range.end;
        }
        self.plain(&rendered.prompt[cursor..], &mut tokens);
        tokens
    }

    fn plain(&self, text: &str, tokens: &mut Vec<Token>) {
        match self {
            Self::Estimate => {
                let (whole, rest) = text.as_bytes().as_chunks();
                tokens.extend(whole.iter().map(|&bytes| Token::from_le_bytes(bytes)));
                tokens.extend((!rest.is_empty()).then(|| hash(rest)));
            }
            Self::Vocabulary(tokenizer, known) => {
                let encode = || tokenizer.encode_ids(text, &[]).expect("a byte-level vocabulary encodes any text");
                tokens.extend_from_slice(lock(known).entry(text.into()).or_insert_with(encode));
            }
        }
    }
}

/// An id outside every vocabulary: an older one lacks some of today's special tokens.
fn special(spelling: &str) -> Token {
    hash(spelling.as_bytes()) | 0xff00_0000
}

fn hash(bytes: &[u8]) -> Token {
    bytes.iter().fold(0, |hash: Token, &byte| hash.wrapping_mul(257).wrapping_add(byte.into()))
}
