//! The secrets in the files that programs keep their settings in, and that commands have to be able to read.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::Secrets;
use crate::env::Env;
use crate::fs::file_name;
use crate::text::{Pattern, pattern};

/// Under the home folder.
const USER_FILES: [&str; 5] = [".npmrc", ".yarnrc.yml", ".m2/settings.xml", ".gradle/gradle.properties", ".env"];
/// Each variable that moves one of those, with the rest of the path.
const MOVED_FILES: [(&str, &str); 3] =
    [("NPM_CONFIG_USERCONFIG", ""), ("npm_config_userconfig", ""), ("GRADLE_USER_HOME", "gradle.properties")];
/// How far the search of a checkout goes. The folders nearest to its root come first.
const MAX_DEPTH: usize = 4;
const MAX_FOLDERS: usize = 1_000;
const MAX_FILE_BYTES: u64 = 1 << 20;

static PROJECT_FILE: Pattern = pattern!(
    r"^(?:\.env(?:rc|[._-].*)?|.+\.env|\.npmrc|\.yarnrc\.yml|(?:gradle|local|keystore)\.properties|settings\.xml)$"
);
static SAMPLE_FILE: Pattern = pattern!(r"example|sample|template|\.dist$");
/// `NAME=value` or `name: value`. In `.npmrc`, a registry's address may stand before the name.
static ASSIGNMENT: Pattern =
    pattern!(r#"(?m)^[ \t#]*(?:export[ \t]+)?(?://\S*/:)?([A-Za-z0-9_.-]+)[ \t]*[=:][ \t]*("[^"]*"|'[^']*'|.*)"#);
static ELEMENT: Pattern = pattern!(r"<([A-Za-z0-9_.-]+)>\s*(?:<!\[CDATA\[(.*?)\]\]>|([^<]*?))\s*</");

impl Secrets {
    /// The secrets in the user's own settings for npm, Maven and Gradle, and in a checkout's `.env` files and the like.
    pub fn add_from_files(&mut self, checkout: &Path, env: &Env) {
        for path in user_files(env).into_iter().chain(project_files(checkout)) {
            if let Some(text) = read(&path) {
                self.add_settings(file_name(&path), &text);
            }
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

fn user_files(env: &Env) -> Vec<PathBuf> {
    let usual = env.home().into_iter().flat_map(|home| USER_FILES.map(|name| home.join(name)));
    let moved = MOVED_FILES.into_iter().filter_map(|(variable, rest)| {
        Some(Path::new(env.get(variable)?).iter().chain(Path::new(rest)).collect::<PathBuf>())
    });
    usual.chain(moved).collect()
}

fn project_files(checkout: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let mut folders = VecDeque::from([(checkout.to_owned(), 0)]);
    for _ in 0..MAX_FOLDERS {
        let Some((folder, depth)) = folders.pop_front() else { break };
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let name = name.to_string_lossy();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                if depth < MAX_DEPTH && !matches!(&*name, ".git" | "node_modules" | "target" | ".venv") {
                    folders.push_back((entry.path(), depth + 1));
                }
            } else if PROJECT_FILE.is_match(&name) && !SAMPLE_FILE.is_match(&name) {
                files.push(entry.path());
            }
        }
    }
    // A mask's name depends on the order, and should be the same in every request.
    files.sort();
    files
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
