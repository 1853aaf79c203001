//! Recognises the sandbox's doing in a command's output, where it shows only as an errno's text.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Sandbox;
use super::paths::resolve;
use px_base::env::Env;
use px_base::text::{Pattern, pattern};

const SIGNS: [&str; 3] = ["permission denied", "eacces", "operation not permitted"];
const OFFLINE_SIGNS: [&str; 12] = [
    "network is unreachable",
    "enetunreach",
    "connection refused",
    "econnrefused",
    "could not resolve",
    "couldn't resolve",
    "failed to connect",
    "name resolution",
    "name or service not known",
    "eai_again",
    "enotfound",
    "unknownhost",
];
const GIT_FILES: [&str; 5] = [".git/", "index.lock", "HEAD.lock", "cannot lock ref", "repository database"];
/// A denial that matters is among the last things that a command says.
const LINES_READ: usize = 400;

const GIT: &str = "The repository's .git is read-only here. px records and commits your changes itself, so skip \
    `git add` and `git commit`. Use plain `mv` and `rm` for `git mv` and `git rm`, and \
    `git show HEAD:PATH > PATH` for `git restore` and `git checkout`.";
const PRIVATE: &str =
    "The sandbox keeps px's key, settings, database and socket from commands. No setting allows them.";
pub(super) const CREDENTIALS: &str = "The sandbox keeps the user's stores of credentials from commands. The user can open one \
    by adding its path to `readable` under [sandbox] in px's config.toml.";
const NETWORK: &str = "Commands are kept off the network by `network = false` under [sandbox] in px's config.toml. \
    They can only reach servers that this session started on localhost, and only setup can download.";
const CHECKOUT: &str = "The sandbox lets a command write the user's checkout only in a session that edits it in \
    place, outside plan mode. Use paths relative to the working directory.";
const SOCKET: &str = "The sandbox may have denied a connection to a Unix socket. The user can allow it by adding \
    its path to `sockets` under [sandbox] in px's config.toml.";
const WRITE: &str = "The sandbox may have denied this: commands can write only the working directory (not in plan \
    mode), $TMPDIR and package caches. The user can allow another folder by adding it to `writable` (or a \
    Unix socket to `sockets`) under [sandbox] in px's config.toml.";

pub(super) fn explain(sandbox: &Sandbox, env: &Env, output: &str) -> Option<&'static str> {
    let lines: Vec<&str> = output.lines().rev().take(LINES_READ).filter(|line| is_denial(line)).collect();
    let says = |text: &str| lines.iter().any(|line| line.contains(text));
    let names = |path: &PathBuf| says(&path.to_string_lossy()) || says(&resolve(path).to_string_lossy());
    if lines.is_empty() {
        None
    } else if GIT_FILES.into_iter().any(says) {
        Some(GIT)
    } else if sandbox.hidden.iter().chain([&sandbox.socket]).any(names) {
        Some(PRIVATE)
    } else if sandbox.credential_stores(env).iter().any(|store| names(store) || says(&last_name(store))) {
        Some(CREDENTIALS)
    } else if names(&sandbox.checkout.join("")) {
        Some(CHECKOUT)
    } else if ["socket", ".sock", "connect"].into_iter().any(says) {
        Some(SOCKET)
    } else {
        Some(WRITE)
    }
}

/// The paths that were denied only for lying in the home folder, relative to it.
pub(super) fn paths_at_home(sandbox: &Sandbox, env: &Env, output: &str) -> Vec<PathBuf> {
    let Some(home) = env.home().filter(|home| sandbox.settings.enabled && home.parent().is_some()) else {
        return Vec::new();
    };
    let lines = output.lines().filter(|line| is_denial(line)).take(LINES_READ);
    let lines = lines.filter(|line| explain(sandbox, env, line) == Some(WRITE));
    let words = lines.flat_map(|line| line.split(|c: char| c.is_whitespace() || "'\"`‘’:,()".contains(c)));
    let paths = words.map(Path::new).filter(|path| !path.starts_with(&sandbox.state));
    let inside = paths.filter_map(|path| path.strip_prefix(&home).ok());
    inside.filter(|path| path.file_name().is_some()).map(Path::to_owned).collect()
}

/// Words for the `closed` port to which a connection was denied.
pub(super) fn denied_port(closed: &BTreeSet<u16>, output: &str) -> Option<String> {
    static ADDRESS: Pattern = pattern!(r"(?i-u)(?:\bport |[:/])([0-9]{1,5})\b");
    /// Python's own error names no address.
    static UNNAMED: Pattern = pattern!(r"(?im)connect.*\n?.*\[Errno 13\] Permission denied(?:$|[^:])");
    if closed.is_empty() {
        return None;
    }
    let denials = output.lines().filter(|line| is_denial(line)).take(LINES_READ);
    let mut named = denials.flat_map(|line| ADDRESS.captures_iter(line)).filter_map(|found| found[1].parse().ok());
    let ports: Vec<String> = match named.find(|port| closed.contains(port)) {
        Some(port) => vec![port.to_string()],
        None if UNNAMED.is_match(output) => closed.iter().map(u16::to_string).collect(),
        None => return None,
    };
    Some(format!("port {}", ports.join(" or ")))
}

pub(super) fn explain_closed_port(port: &str) -> String {
    format!(
        "The sandbox keeps commands from the user's own database server on {port}. Use the address in the usual \
        variables, or start a server on another port. The user can allow it with kind = \"shared\" under [services] in \
        .px/verify.toml."
    )
}

pub(super) fn explain_offline(output: &str) -> Option<&'static str> {
    let mut lines = output.lines().rev().take(LINES_READ).map(str::to_ascii_lowercase);
    lines.any(|line| OFFLINE_SIGNS.iter().any(|sign| line.contains(sign))).then_some(NETWORK)
}

/// A message may give a relative path, such as `.ssh/config`. A name that is not hidden is too common to go by.
fn last_name(store: &Path) -> String {
    let hidden = store.file_name().filter(|name| name.as_encoded_bytes().starts_with(b"."));
    hidden.unwrap_or(store.as_os_str()).to_string_lossy().into_owned()
}

fn is_denial(line: &str) -> bool {
    let line = line.to_ascii_lowercase();
    // ssh's "Permission denied (publickey)" comes from the server.
    let refused = SIGNS.iter().any(|sign| line.contains(sign)) && !line.contains("(publickey");
    refused || line.contains("insufficient permission for adding an object")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_denied_connection_is_put_down_to_a_closed_port() {
        for (output, port) in [
            ("Error: connect EACCES 127.0.0.1:6379", Some("port 6379")),
            ("connection to server at \"localhost\" (::1), port 5432 failed: Permission denied", Some("port 5432")),
            ("    sock.connect(sa)\nE   PermissionError: [Errno 13] Permission denied", Some("port 5432 or 6379")),
            ("    connect(path)\nE   PermissionError: [Errno 13] Permission denied: '/etc/a'", None),
            ("    connection.execute(query)\nE   permission denied for table stock", None),
            ("dial unix /var/run/docker.sock: connect: permission denied", None),
            ("dial tcp 127.0.0.1:5432: connect: connection refused", None),
        ] {
            assert_eq!(denied_port(&[5432, 6379].into(), output).as_deref(), port, "{output}");
        }
    }
}
