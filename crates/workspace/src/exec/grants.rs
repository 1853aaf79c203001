//! Decides which paths a command may read, write and connect to.
//!
//! Landlock can only allow, and a rule covers all that lies beneath it. To allow a folder less
//! something inside it, the rules name every sibling along the way down to that thing.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::paths::expand;
pub(super) use super::paths::resolve;
use super::{Access, Sandbox, caches};
use px_base::env::Env;

const DEVICES: [&str; 8] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts"];
const SYSTEM_TEMP: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];
/// The C library looks up users, and logs, through these.
const SYSTEM_SOCKETS: [&str; 3] = ["/run/systemd/userdb", "/var/lib/sss/pipes", "/dev/log"];
/// It looks up hosts through these, which ask the network.
const RESOLVER_SOCKETS: [&str; 2] = ["/run/systemd/resolve", "/run/nscd"];
/// SQLite keeps recent rows beside the database.
const COMPANIONS: [&str; 4] = ["", "-wal", "-shm", "-journal"];

/// Paths with no symlinks in them, each with all that lies beneath it.
#[derive(Debug, Default)]
pub(super) struct Grants {
    pub read: Vec<PathBuf>,
    /// Reading and connecting are included.
    pub write: Vec<PathBuf>,
    pub connect: Vec<PathBuf>,
    /// The TCP ports to which it may not connect, on any host.
    pub closed_ports: BTreeSet<u16>,
}

impl Grants {
    /// `own` are the shell's temporary folders.
    pub fn new(sandbox: &Sandbox, access: &Access, env: &Env, own: &[PathBuf]) -> Self {
        let checkout = resolve(&sandbox.checkout);
        let mut secret = hidden(sandbox);
        secret.push(resolve(&sandbox.socket));
        let mut grants = Self::default();
        let installs = matches!(access, Access::Install(_));
        if !installs {
            // A readable path may lie inside a store, as `~/.ssh/known_hosts` does.
            let mut readable = sandbox.readable(env);
            readable.retain(|path| !secret.iter().any(|secret| path.starts_with(secret)));
            readable.iter().for_each(|path| carve(path, &secret, &mut grants.read));
            secret.extend(sandbox.credential_stores(env));
        }
        let state = resolve(&sandbox.state);
        let px = [&secret[..], std::slice::from_ref(&state)].concat();
        let closed: Vec<PathBuf> = sandbox.seal.closed.iter().map(|path| resolve(path)).collect();
        let guarded = [&px[..], &closed, std::slice::from_ref(&checkout)].concat();
        let (folders, added) = match access {
            Access::Write(folders) | Access::Install(folders) => {
                (&folders[..], expand(&sandbox.settings.writable, env))
            }
            Access::ReadOnly | Access::Unconfined => (&[][..], Vec::new()),
        };

        carve(Path::new("/"), &[&secret[..], &closed].concat(), &mut grants.read);
        sandbox.seal.open.iter().for_each(|path| carve(&resolve(path), &secret, &mut grants.read));
        let resolvers = RESOLVER_SOCKETS.into_iter().filter(|_| sandbox.settings.network || installs);
        let system = resolvers.chain(SYSTEM_SOCKETS).map(PathBuf::from);
        for socket in expand(&sandbox.settings.sockets, env).into_iter().chain(system) {
            carve(&resolve(&socket), &secret, &mut grants.connect);
        }
        let holds_nothing = |temp: &PathBuf| !guarded.iter().any(|path| path.starts_with(temp));
        let temp = SYSTEM_TEMP.into_iter().map(|temp| resolve(Path::new(temp))).filter(holds_nothing);
        let added = added.into_iter().filter(|path| !resolve(path).starts_with(&state));
        let mut shared: Vec<_> = temp.chain(caches::prepare(env, &checkout)).chain(added).collect();
        shared.retain(|path| !closed.iter().chain([&checkout]).any(|folder| resolve(path).starts_with(folder)));
        shared.sort();
        for path in shared.iter().map(PathBuf::as_path).chain(DEVICES.map(Path::new)) {
            grants.allow_writing(path, &guarded, &secret);
        }
        for folder in own.iter().chain(folders) {
            grants.allow_writing(&resolve(folder), &px, &secret);
        }
        grants
    }

    /// Allows `path`, less whatever of `except` lies in it.
    fn allow_writing(&mut self, path: &Path, except: &[PathBuf], secret: &[PathBuf]) {
        let Ok(real) = path.canonicalize() else { return };
        // Inside a writable folder a command could have swapped the path for a link to anywhere.
        let writable = |above: PathBuf| self.write.iter().any(|granted| above.starts_with(granted));
        let planted = real != path && path.ancestors().skip(1).map(resolve).any(writable);
        if !planted && !secret.iter().any(|secret| real.starts_with(secret)) {
            carve(&real, except, &mut self.write);
        }
    }
}

/// Adds the fewest paths that cover `path` and none of `except`.
fn carve(path: &Path, except: &[PathBuf], into: &mut Vec<PathBuf>) {
    let inside = except.iter().filter_map(|excepted| excepted.strip_prefix(path).ok());
    // The entries that lead to an exception, or none if `path` is one itself.
    let Some(leading) = inside.map(|rest| rest.iter().next()).collect::<Option<BTreeSet<_>>>() else { return };
    if leading.is_empty() {
        return into.push(path.to_owned());
    }
    // What a link leads to is allowed, or not, where it really is.
    let is_sibling = |entry: &fs::DirEntry| {
        entry.file_type().is_ok_and(|kind| !kind.is_symlink()) && !leading.contains(entry.file_name().as_os_str())
    };
    into.extend(fs::read_dir(path).into_iter().flatten().flatten().filter(is_sibling).map(|entry| entry.path()));
    leading.iter().for_each(|name| carve(&path.join(name), except, into));
}

fn hidden(sandbox: &Sandbox) -> Vec<PathBuf> {
    let with_companions = |path: PathBuf| {
        COMPANIONS.map(|suffix| {
            let mut name = path.clone().into_os_string();
            name.push(suffix);
            PathBuf::from(name)
        })
    };
    sandbox.hidden.iter().map(|path| resolve(path)).flat_map(with_companions).collect()
}
