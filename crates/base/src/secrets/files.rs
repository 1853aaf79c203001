//! Reads the secrets in a file of settings.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::Secrets;
use crate::fs::file_name;
use crate::text::{Pattern, pattern};

const MAX_FILE_BYTES: u64 = 1 << 20;

/// `NAME=value` or `name: value`. A registry's address may stand before the name.
static ASSIGNMENT: Pattern =
    pattern!(r#"(?m)^[ \t#]*(?:export[ \t]+)?(?://\S*/:)?([A-Za-z0-9_.-]+)[ \t]*[=:][ \t]*("[^"]*"|'[^']*'|.*)"#);
static ELEMENT: Pattern = pattern!(r"<([A-Za-z0-9_.-]+)>\s*(?:<!\[CDATA\[(.*?)\]\]>|([^<]*?))\s*</");

impl Secrets {
    /// A file that is missing has none.
    pub fn add_from_file(&mut self, path: &Path) {
        if let Some(text) = read(path) {
            self.add_settings(file_name(path), &text);
        }
    }

    pub(super) fn add_settings(&mut self, file: &str, text: &str) {
        let syntax = if file.ends_with(".xml") { &ELEMENT } else { &ASSIGNMENT };
        for setting in syntax.captures_iter(text) {
            let name = setting[1].replace(['.', '-'], "_");
            let value = setting.get(2).or(setting.get(3)).map_or("", |value| unquoted(value.as_str()));
            let is_reference = value.starts_with("${") || value.starts_with("$(");
            if !is_reference {
                self.add_variable(&name, value);
            }
        }
    }
}

fn unquoted(value: &str) -> &str {
    let inside = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
    inside.unwrap_or_else(|| value.split(" #").next().unwrap_or(value).trim())
}

/// A byte that is not text must not hide the rest of the file. A pipe is not opened, as it might never end.
fn read(path: &Path) -> Option<String> {
    if !path.is_file() {
        return None;
    }
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(encoding_rs::UTF_8.decode(&bytes).0.replace('\r', "\n"))
}
