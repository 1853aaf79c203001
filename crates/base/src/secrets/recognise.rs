//! Tells a secret by its shape, or by the name of its variable.

use std::ops::Range;
use std::path::Path;

use crate::text::{Pattern, pattern};

/// A shorter value would turn up in ordinary text by chance.
pub const SHORTEST: usize = 8;

/// Tokens that announce themselves with a prefix.
static TOKEN: Pattern = pattern!(
    r"(?x-u) \b(
            sk-[\w-]{20,} | [sr]k_(live|test)_[[:alnum:]]{20,} | gh[pousr]_[[:alnum:]]{30,} | github_pat_\w{30,}
            | glpat-[\w-]{20,} | xox[abprs]-[\w-]{20,} | (AKIA|ASIA)[A-Z0-9]{16}\b | AIza[\w-]{35,}
            | (npm|hf)_[[:alnum:]]{34,} | pypi-AgE[\w-]{50,}
        )"
);
/// Class names in style sheets start with `sk-` too.
static CLASS_NAME: Pattern = pattern!(r"^sk(?:[-_]+(?:[a-z]+[0-9]{0,2}|[0-9]{1,3}))+-?$");
/// What documentation and test accounts use.
static EXAMPLE: Pattern = pattern!(r"EXAMPLE|(?i-u:x{8})|^[sr]k_test_");
static SECRET_NAME: Pattern = pattern!(
    r"(?xi-u) (secret|passw(or)?d|passphrase|token|credentials?|(api|access|private)_?key)(_|$)
            | (key|auth|authorization|cookie|dsn|webhook(_url)?|_pwd|_pass|_pat)$"
);
/// Names such as `TOKEN_URL` only say something about a secret.
static SETTING_NAME: Pattern = pattern!(
    r"(?i-u)_(file|path|dir|url|endpoint|host|name|user|username|type|store|backend|limit|ttl|expiry|header)$"
);
/// A number, a word such as `development`, or the name of a key's file. Masking one would garble ordinary code.
static PLAIN_VALUE: Pattern = pattern!(r"(?-u)^([0-9]{1,15}|[a-z_]{1,15}|[\w./~-]+\.(json|pem|key|p12|ya?ml))$");
static PASSWORD_NAME: Pattern = pattern!(r"(?i-u)pass|pwd");
static PRIVATE_KEY: Pattern = pattern!(r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----(?<body>.*?)(-----END|$)");
static KEY_LINE: Pattern = pattern!(r"[A-Za-z0-9+/=]{40,}");
/// Commits and checksums look as random as tokens do.
static HASH_NAME: Pattern =
    pattern!(r"(?i-u)(id|sha\d*|commit|hash|rev|revision|sum|digest|ref|version|name|branch|tag)$");
/// A secret inside a longer value, such as a database's URL.
static EMBEDDED: Pattern =
    pattern!(r"://([^/@: ]*:([^/@ ]+))@|(?i-u:password=|token=|bearer |basic )([^ ;&]+)|(eyJ[!-~]{30,})");

/// Where `text` has a token with a well-known prefix, or a line of a private key.
pub fn tokens(text: &str) -> impl Iterator<Item = Range<usize>> {
    let key_lines = PRIVATE_KEY.find_iter(text).flat_map(|key| {
        KEY_LINE.find_iter(key.as_str()).map(move |line| key.start() + line.start()..key.start() + line.end())
    });
    prefixed_tokens(text).chain(key_lines)
}

/// The tokens and private keys in `text` that may be real ones. A key is given by its header and first line.
pub fn credentials(text: &str) -> impl Iterator<Item = Range<usize>> {
    let keys = PRIVATE_KEY.captures_iter(text).filter_map(|key| {
        let body = key.name("body")?;
        let line = KEY_LINE.find(body.as_str())?;
        // Code that handles keys has the header too, with no key after it.
        let gap = body.as_str()[..line.start()].replace("\\n", "").replace("\\r", "");
        matches!(gap.trim(), "" | "\\").then(|| key.get_match().start()..body.start() + line.end())
    });
    prefixed_tokens(text).chain(keys).filter(|found| !EXAMPLE.is_match(&text[found.clone()]))
}

fn prefixed_tokens(text: &str) -> impl Iterator<Item = Range<usize>> {
    TOKEN.find_iter(text).filter(|token| !CLASS_NAME.is_match(token.as_str())).map(|token| token.range())
}

/// Whether the whole value of a variable is a secret.
pub fn is_secret(name: &str, value: &str) -> bool {
    if value.len() < SHORTEST || (value.starts_with('/') && Path::new(value).exists()) {
        return false;
    }
    let is_hash = HASH_NAME.is_match(name) && !value.contains(char::is_uppercase);
    let is_plain = PLAIN_VALUE.is_match(value) && !PASSWORD_NAME.is_match(name);
    (has_secret_name(name) && !is_plain)
        || tokens(value).next() == Some(0..value.len())
        || value.contains("PRIVATE KEY-----")
        || (is_random(value) && !is_hash)
}

pub fn has_secret_name(name: &str) -> bool {
    SECRET_NAME.is_match(name) && (!SETTING_NAME.is_match(name) || name.contains("WEBHOOK"))
}

/// The secrets within a value. A password that is too short to mask alone comes with its user's name.
pub fn embedded(value: &str) -> impl Iterator<Item = &str> {
    EMBEDDED.captures_iter(value).filter_map(|found| {
        let mut parts = [2, 1, 3, 4].into_iter().filter_map(|group| found.get(group));
        parts.find(|part| part.len() >= SHORTEST).map(|part| part.as_str())
    })
}

/// Whether it is long hex, or switches between digits, small letters and capitals more often than a name does.
fn is_random(value: &str) -> bool {
    let bytes = value.as_bytes();
    let fits = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=_-.".contains(byte);
    if bytes.len() < 20 || value.starts_with('/') || !bytes.iter().all(fits) {
        return false;
    }
    let classes = bytes.iter().filter(|byte| byte.is_ascii_alphanumeric());
    let classes: Vec<_> = classes.map(|byte| (byte.is_ascii_digit(), byte.is_ascii_uppercase())).collect();
    let switches = classes.windows(2).filter(|pair| pair[0] != pair[1]).count();
    (bytes.iter().any(u8::is_ascii_digit) && switches * 3 >= bytes.len())
        || (bytes.len() >= 32 && bytes.iter().all(u8::is_ascii_hexdigit))
}
