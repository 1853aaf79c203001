//! The files that tools keep passwords in, and that commands have to be able to read. Each ecosystem lists its own.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use super::{ALL, tool_folders};
use px_base::env::Env;
use px_base::text::{Pattern, pattern};

/// How far the search of a checkout goes. The folders nearest to its root come first.
const MAX_DEPTH: usize = 4;
const MAX_FOLDERS: usize = 1_000;

static DOTENV: Pattern = pattern!(r"^(?:\.env(?:rc|[._-].*)?|.+\.env)$");
static SAMPLE: Pattern = pattern!(r"example|sample|template|\.dist$");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SecretFile<'a> {
    /// A path under the home folder.
    Home(&'a str),
    /// A variable that moves such a file, and the rest of the path.
    Moved(&'a str, &'a str),
    /// A name in any folder of a checkout.
    Project(&'a str),
}

/// Has the secrets masked that are in the user's files of settings and in those of `checkout`. It reads them now.
pub fn with_secrets_of(env: Env, checkout: &Path) -> Env {
    let files = [user_files(&env), project_files(checkout)].concat();
    env.with_secrets_in(&files)
}

fn all<'a>() -> impl Iterator<Item = SecretFile<'a>> {
    ALL.iter().flat_map(|ecosystem| ecosystem.secret_files).copied().chain([SecretFile::Home(".env")])
}

fn user_files(env: &Env) -> Vec<PathBuf> {
    let place = |file| match file {
        SecretFile::Home(path) => Some(env.home()?.join(path)),
        SecretFile::Moved(variable, rest) => {
            Some(Path::new(env.get(variable)?).iter().chain(Path::new(rest)).collect())
        }
        SecretFile::Project(_) => None,
    };
    all().filter_map(place).collect()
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
                if depth < MAX_DEPTH && is_searched(&name) {
                    folders.push_back((entry.path(), depth + 1));
                }
            } else if holds_secrets(&name) {
                files.push(entry.path());
            }
        }
    }
    // A mask's name depends on the order, and should be the same in every request.
    files.sort();
    files
}

fn is_searched(folder: &str) -> bool {
    let is_a_build = ALL.iter().filter_map(|ecosystem| ecosystem.build).any(|build| build.folder == folder);
    folder != ".git" && !is_a_build && !tool_folders::holds_libraries(folder)
}

fn holds_secrets(name: &str) -> bool {
    (DOTENV.is_match(name) && !SAMPLE.is_match(name)) || all().any(|file| file == SecretFile::Project(name))
}

#[test]
fn settings_files_are_found_in_the_home_folder_and_the_checkout_however_they_were_saved() {
    let folder = tempfile::tempdir().unwrap();
    let utf16 = "\u{feff}A_TOKEN=first-value\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (path, content) in [
        ("repo/apps/api/.env.local", utf16),
        ("repo/.env", b"# caf\xe9\r\nB_TOKEN=second-value\r\n".to_vec()),
        (".m2/settings.xml", b"<password>third-value</password>".to_vec()),
        ("repo/.env.example", b"C_TOKEN=fill-this-in".to_vec()),
    ] {
        px_base::fs::write_atomically(&folder.path().join(path), content).unwrap();
    }
    let env = Env::new([("HOME".into(), folder.path().display().to_string())].into());
    let env = with_secrets_of(env, &folder.path().join("repo"));
    let masked = env.secrets().mask("first-value second-value third-value fill-this-in");
    assert_eq!(masked, "[secret:A_TOKEN] [secret:B_TOKEN] [secret:password] fill-this-in");
}
