//! What a session may do once it has read text from a forge, and what it may say there.

use px_base::env::Env;
use px_base::text::{Pattern, pattern};
use px_workspace::exec::{PrivateNetwork, SandboxSettings};
use px_workspace::forge::text::inert;

use super::handle::Handle;
use crate::config::settings::Settings;
use crate::model::credentials::StoredEnv;
use crate::state::Record;

pub const NETWORK_IS_OPEN: &str =
    "px cannot close the network on this system, so the commands of a job that reads text from a forge can use it.";

/// The folders of a path in someone's home or among temporary files.
static LOCAL_FOLDERS: Pattern = pattern!(r"(?m)(^|[^A-Za-z0-9._/-])/(?:home|root|tmp|var/tmp)/(?:[^\s/]+/)*");

impl Handle {
    /// `env`, less its secret variables if the session is restricted. Their values are still masked.
    pub fn permitted_env(&self, env: &Env) -> Env {
        if self.is_restricted() { StoredEnv::new(env).plain } else { env.clone() }
    }

    /// `settings`, with the network closed if the session is restricted and the system can do that.
    pub fn permitted_settings(&self, settings: &Settings) -> Settings {
        let mut settings = settings.clone();
        if self.is_restricted() && settings.sandbox.network && can_close_network(&settings) {
            settings.sandbox.network = false;
        }
        settings
    }

    pub fn is_restricted(&self) -> bool {
        self.journal.read(|record| record.options().restricted)
    }
}

pub fn can_close_network(settings: &Settings) -> bool {
    PrivateNetwork::if_wanted(&SandboxSettings { network: false, ..settings.sandbox.clone() }).is_ok()
}

/// `text` with no secret, no local path, and nothing that the forge would act on.
pub fn for_forge(text: &str, record: &Record, env: &Env) -> String {
    let mut text = env.secrets().mask(text).replace('\0', "");
    let worktree = record.files().plan().map(|plan| plan.path.as_path());
    let px_folder = worktree.and_then(|worktree| worktree.ancestors().nth(2));
    let home = env.home();
    // The deepest come first, as the home folder may hold them all.
    for (folder, short) in [(worktree, "."), (Some(record.repo()), "."), (px_folder, "…"), (home.as_deref(), "~")] {
        if let Some(folder) = folder.filter(|folder| folder.components().count() > 2) {
            text = text.replace(&*folder.to_string_lossy(), short);
        }
    }
    inert(&LOCAL_FOLDERS.replace_all(&text, "${1}…/"))
}
