use std::path::PathBuf;

use serde::Deserialize;

/// What a session's commands are kept away from.
#[derive(Debug, Clone)]
pub struct Sandbox {
    pub settings: SandboxSettings,
    /// The user's checkout. Only [`Access::Write`](super::Access::Write) can open it.
    pub checkout: PathBuf,
    /// px's own state, with every session's worktree.
    pub state: PathBuf,
    pub socket: PathBuf,
    /// Files and folders that cannot even be read.
    pub hidden: Vec<PathBuf>,
}

/// `[sandbox]` in `config.toml`. A path is absolute or starts with `~`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings {
    pub enabled: bool,
    #[serde(deserialize_with = "rooted")]
    pub writable: Vec<PathBuf>,
    #[serde(deserialize_with = "rooted")]
    pub sockets: Vec<PathBuf>,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        Self { enabled: true, writable: Vec::new(), sockets: Vec::new() }
    }
}

fn rooted<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<PathBuf>, D::Error> {
    let paths = Vec::<PathBuf>::deserialize(deserializer)?;
    match paths.iter().find(|path| !path.is_absolute() && !path.starts_with("~")) {
        Some(path) => Err(serde::de::Error::custom(format!("`{}` must start with / or ~/", path.display()))),
        None => Ok(paths),
    }
}
