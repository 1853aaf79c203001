//! What the sandbox is asked to keep commands from.

use std::path::{Path, PathBuf};

use super::paths::{expand, resolve};
use px_base::env::Env;
use px_base::seal::Seal;
use serde::Deserialize;

/// Where programs usually keep credentials, under the home folder. `.npmrc` and the settings of Maven and Gradle
/// are not here, because every build reads them.
const CREDENTIAL_STORES: [&str; 24] = [
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".netrc",
    ".git-credentials",
    ".pgpass",
    ".pypirc",
    ".vault-token",
    ".password-store",
    ".docker/config.json",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".terraform.d/credentials.tfrc.json",
    ".local/share/keyrings",
    ".config/gh",
    ".config/hub",
    ".config/glab-cli",
    ".config/gcloud",
    ".config/git/credentials",
    ".config/op",
    ".config/rclone",
];
/// Each variable that moves some of those, with the path that it stands for.
const MOVED_STORES: [(&str, &str); 11] = [
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
    ("GH_CONFIG_DIR", ".config/gh"),
    ("CLOUDSDK_CONFIG", ".config/gcloud"),
    ("GNUPGHOME", ".gnupg"),
    ("CARGO_HOME", ".cargo"),
    ("DOCKER_CONFIG", ".docker"),
    ("NETRC", ".netrc"),
    ("KUBECONFIG", ".kube"),
    ("AWS_SHARED_CREDENTIALS_FILE", ".aws"),
    ("AZURE_CONFIG_DIR", ".azure"),
];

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
    pub seal: Seal,
}

/// `[sandbox]` in `config.toml`. A path is absolute or starts with `~`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings {
    pub enabled: bool,
    pub network: bool,
    #[serde(deserialize_with = "rooted")]
    pub readable: Vec<PathBuf>,
    #[serde(deserialize_with = "rooted")]
    pub writable: Vec<PathBuf>,
    #[serde(deserialize_with = "rooted")]
    pub sockets: Vec<PathBuf>,
}

impl Sandbox {
    /// The paths that the `readable` setting opens.
    pub fn readable(&self, env: &Env) -> Vec<PathBuf> {
        expand(&self.settings.readable, env).iter().map(|path| resolve(path)).collect()
    }

    /// The user's stores of credentials that exist, and that neither `readable` nor the checkout's place opens.
    pub fn credential_stores(&self, env: &Env) -> Vec<PathBuf> {
        let places = |store: &'static str| {
            let moved = MOVED_STORES.into_iter().filter_map(move |(variable, usual)| {
                let rest = Path::new(store).strip_prefix(usual).ok()?;
                Some(Path::new(env.get(variable)?).iter().chain(rest).collect::<PathBuf>())
            });
            moved.chain(env.home().map(|home| home.join(store))).filter(|path| path.is_absolute())
        };
        let readable = self.readable(env);
        let checkout = resolve(&self.checkout);
        // People point these variables at /dev/null to have no store.
        let is_closed = |store: &PathBuf| {
            self.settings.enabled
                && store != "/dev/null"
                && !checkout.starts_with(store)
                && !readable.iter().any(|path| store.starts_with(path))
        };
        let stores = CREDENTIAL_STORES.into_iter().flat_map(places).filter_map(|path| path.canonicalize().ok());
        stores.filter(is_closed).collect()
    }
}

impl Default for SandboxSettings {
    fn default() -> Self {
        Self { enabled: true, network: true, readable: Vec::new(), writable: Vec::new(), sockets: Vec::new() }
    }
}

fn rooted<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<PathBuf>, D::Error> {
    let paths = Vec::<PathBuf>::deserialize(deserializer)?;
    match paths.iter().find(|path| !path.is_absolute() && !path.starts_with("~")) {
        Some(path) => Err(serde::de::Error::custom(format!("`{}` must start with / or ~/", path.display()))),
        None => Ok(paths),
    }
}
