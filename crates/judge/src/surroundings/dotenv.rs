//! Reads and rewrites `.env` files. They stay bytes, so that all but the rewritten values is kept as it was.

use std::sync::LazyLock;

use px_base::env::fill_in;
use regex::bytes::{Captures, Regex};

use super::addresses::Settings;

/// Those that tests may load by themselves, each going over the ones before it.
pub const LOADED: [&str; 5] = [".env", ".env.development", ".env.local", ".env.test", ".env.testing"];
pub const SAMPLES: [&str; 5] = [".env.example", ".env.sample", ".env.template", ".env.dist", "env.example"];

static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    let start = r"(?mR-u)^(?<start>(?:\xEF\xBB\xBF)?[ \t]*(?:export[ \t]+)?(?<name>[A-Za-z_]\w*)[ \t]*=[ \t]*)";
    let value = r#"(?:"(?<double>(?:\\.|[^"\\])*)"|'(?<single>[^']*)'|(?<bare>.*))"#;
    Regex::new(&format!("{start}{value}")).expect("a pattern in the source is valid")
});

pub fn is_dotenv(path: &str) -> bool {
    let name = px_ecosystems::source::file_name(path);
    name.starts_with(".env") || name.ends_with(".env")
}

/// `${NAME}` stands for an earlier setting of the file.
pub fn parse(bytes: &[u8]) -> Settings {
    let mut settings = Settings::new();
    for assignment in ASSIGNMENT.captures_iter(bytes) {
        let part = |name: &str| assignment.name(name).map(|part| String::from_utf8_lossy(part.as_bytes()).into_owned());
        let bare =
            part("bare").map(|value| format!(" {value}").split(" #").next().unwrap_or_default().trim().to_owned());
        let value = part("double").or(part("single")).or(bare).unwrap_or_default();
        let filled = fill_in(&value, |name| settings.get(name).map(String::as_str)).ok();
        settings.extend(part("name").map(|name| (name, filled.unwrap_or(value))));
    }
    settings
}

/// The file with these values for those of the settings that it has.
pub fn with_values(bytes: &[u8], values: &Settings) -> Vec<u8> {
    let replace = |assignment: &Captures| match values.get(&*String::from_utf8_lossy(&assignment["name"])) {
        Some(value) => [&assignment["start"], written(value).as_bytes()].concat(),
        None => assignment[0].to_vec(),
    };
    ASSIGNMENT.replace_all(bytes, replace).into_owned()
}

/// Some projects have a shell read the file, and some loaders keep quotes, so they are used only where needed.
fn written(value: &str) -> String {
    let is_plain = value.chars().all(|c| c.is_ascii_alphanumeric() || "_-.:/@+=?".contains(c));
    if is_plain { value.into() } else { px_ecosystems::quoted(value) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAVED: &[u8] = b"\xEF\xBB\xBFA=1 # one\r\n# B=0\r\nexport B = \"${A}\r\nC=3\"\r\nD='caf\xE9'\r\nE= # none";

    #[test]
    fn a_file_is_read_as_people_save_it() {
        let settings = Vec::from_iter(parse(SAVED));
        let expected = [("A", "1"), ("B", "1\r\nC=3"), ("D", "caf\u{fffd}"), ("E", "")];
        assert_eq!(settings, expected.map(|(name, value)| (name.to_owned(), value.to_owned())));
    }

    #[test]
    fn only_the_given_values_change() {
        let values = [("A", "2"), ("B", "x&y"), ("F", "6")].map(|(name, value)| (name.into(), value.into()));
        let expected = b"\xEF\xBB\xBFA=2\r\n# B=0\r\nexport B = 'x&y'\r\nD='caf\xE9'\r\nE= # none";
        assert_eq!(with_values(SAVED, &values.into()), expected);
    }
}
