//! A verify command from evidence of tests. None is better than one that exits 0 by accident.

use std::collections::BTreeSet;

use px_proto::{Error, ErrorKind, Result};

use px_base::env::Env;
use px_ecosystems::{Inferred, Package};
use px_workspace::git::{CommitId, Repo};

/// The commands for a run that was started in `folder`, which is relative to the root.
pub fn commands(repo: &Repo, start: &CommitId, folder: &str, env: &Env) -> Result<Inferred> {
    let files: BTreeSet<String> = repo.files(start)?.into_iter().collect();
    let read = repo.reader(start);
    px_ecosystems::infer(Package { folder, files: &files, read: &read, env, checkout: repo.root() }).ok_or_else(|| {
        let names: Vec<&str> = px_ecosystems::ALL.iter().map(|ecosystem| ecosystem.name).collect();
        Error::new(ErrorKind::Verify, "no verify command for this repository")
            .detail(format!("px looked for .px/verify.toml, and for tests under {}", names.join(", ")))
            .hint("pass --verify 'make test', or write commands = [\"make test\"] in .px/verify.toml")
    })
}
