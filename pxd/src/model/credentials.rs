//! Keys and environments. Both come from clients and are held in memory; only `login` writes a key down.

use std::collections::{BTreeMap, VecDeque};

use px_proto::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::config::home::Home;
use crate::config::settings::Settings;
use crate::deepseek::{DEFAULT_URL, Endpoint};
use px_base::env::{Env, KEY_VARIABLE, fill_in};
use px_base::fs::write_durably;
use px_base::secrets::is_secret;
use px_base::text::{Pattern, pattern};
use px_base::userfile;

const MAX_OFFERS: usize = 64;

/// What a connection offered.
#[derive(Clone)]
pub struct Client {
    pub env: Env,
    key: Option<String>,
    /// Whether the sessions that it continues stay on their own endpoints.
    pub keeps_endpoints: bool,
}

/// All that a session needs from a client in order to work.
#[derive(Clone)]
pub struct Credentials {
    pub endpoint: Endpoint,
    pub env: Env,
}

#[derive(Serialize, Deserialize)]
struct Login {
    base_url: String,
    key: String,
}

impl Client {
    pub fn new(mut variables: BTreeMap<String, String>) -> Self {
        let key = variables.get(KEY_VARIABLE).map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        if let Ok(home) = std::env::var("HOME") {
            variables.entry("HOME".into()).or_insert(home);
        }
        Self { env: Env::new(variables), key, keeps_endpoints: false }
    }

    pub fn base_url<'a>(&'a self, settings: &'a Settings) -> &'a str {
        self.env.get("DEEPSEEK_BASE_URL").or(settings.base_url.as_deref()).unwrap_or(DEFAULT_URL)
    }

    /// The client's own key, or else the saved one if that was saved for the same endpoint.
    pub fn credentials(&self, home: &Home, settings: &Settings) -> Result<Credentials> {
        let base_url = self.base_url(settings);
        if let Some(key) = &self.key {
            return Credentials::new(base_url, key, &self.env, settings);
        }
        let wanted = Endpoint::new(base_url, "", &self.env)?;
        let missing = Error::new(ErrorKind::Key, format!("no API key for {}", wanted.url()))
            .hint(format!("run `pxctl login`, or set {KEY_VARIABLE}"));
        match saved(home, &self.env)? {
            Some(saved) if saved.endpoint.url() == wanted.url() => Ok(saved),
            Some(saved) => {
                Err(missing.detail(format!("the saved key is for {}, and goes nowhere else", saved.endpoint.url())))
            }
            None => Err(missing),
        }
    }
}

impl Credentials {
    /// Fills in the headers of the settings. The variables that they use and the key are secrets.
    pub fn new(base_url: &str, key: &str, offered: &Env, settings: &Settings) -> Result<Self> {
        let mut env = offered.clone().without_secret(key).with_secret(KEY_VARIABLE, key);
        let mut headers = BTreeMap::new();
        for (header, template) in &settings.headers {
            let filled = fill_in(template, |name| {
                let value = if name == KEY_VARIABLE { key } else { offered.get(name)? };
                env = env.clone().with_secret(name, value);
                Some(value)
            });
            let value = filled.map_err(|name| {
                Error::new(ErrorKind::Config, format!("the header `{header}` needs ${{{name}}}, which is not set"))
                    .hint(format!("export {name}, or change `headers` in config.toml"))
            })?;
            // Masking a value such as `application/json` would garble every file that has it.
            if MAYBE_SECRET.is_match(&format!("{header}=")) || is_secret(&header.replace('-', "_"), &value) {
                env = env.with_secret(header, &value);
            }
            headers.insert(header.clone(), value);
        }
        Ok(Self { endpoint: Endpoint::new(base_url, key, &env)?.with_headers(&headers)?, env })
    }
}

/// The key from `pxctl login`, with the proxies and headers that `env` gives.
pub fn saved(home: &Home, env: &Env) -> Result<Option<Credentials>> {
    let Some(text) = userfile::read(&home.key_file())? else { return Ok(None) };
    // The parser's own message could quote the key.
    let damaged = |_| Error::new(ErrorKind::Key, "the saved key is damaged").hint("run `pxctl login` again");
    let Login { base_url, key } = serde_json::from_str(&text).map_err(damaged)?;
    Credentials::new(&base_url, &key, env, &Settings::load(home)?).map(Some)
}

pub fn save(home: &Home, base_url: &str, key: &str) -> Result<()> {
    write_durably(&home.key_file(), serde_json::json!(Login { base_url: base_url.into(), key: key.into() }).to_string())
}

/// The keys that clients have offered lately, for jobs that outlived the daemon that had theirs.
#[derive(Default)]
pub struct Keyring(watch::Sender<VecDeque<(String, Credentials)>>);

impl Keyring {
    pub fn offer(&self, credentials: &Credentials) {
        let fingerprint = credentials.endpoint.fingerprint();
        self.0.send_modify(|offers| {
            offers.retain(|(known, _)| *known != fingerprint);
            offers.truncate(MAX_OFFERS);
            offers.push_front((fingerprint, credentials.clone()));
        });
    }

    pub fn find(&self, fingerprint: &str) -> Option<Credentials> {
        self.0.borrow().iter().find(|(known, _)| known == fingerprint).map(|(_, found)| found.clone())
    }

    pub async fn offered(&self, fingerprint: &str) -> Credentials {
        let mut offers = self.0.subscribe();
        loop {
            if let Some(found) = self.find(fingerprint) {
                return found;
            }
            // The sender is `self`, so the channel cannot close.
            let _ = offers.changed().await;
        }
    }
}

/// A job's environment as it is stored until the job ends: of secrets, only the names.
#[derive(Serialize, Deserialize)]
pub struct StoredEnv {
    pub plain: Env,
    secrets: Vec<String>,
}

/// It takes in more than is masked, as leaving a value out of the store costs little.
static MAYBE_SECRET: Pattern = pattern!(
    "(?i)^[^=]*(key|token|secret|passw|passphrase|credential|auth([^o]|oriz)|cookie|private|dsn|webhook|_(pwd|pass|pat)=)",
    "|://[^/@ ]+@|password="
);

impl Default for StoredEnv {
    fn default() -> Self {
        Self::new(&Env::new(BTreeMap::new()))
    }
}

impl StoredEnv {
    pub fn new(env: &Env) -> Self {
        let is_secret = |name: &str, value: &str| {
            MAYBE_SECRET.is_match(&format!("{name}={value}")) || env.secrets().mask(value) != value
        };
        let secrets = env.iter().filter(|(name, value)| is_secret(name, value)).map(|(name, _)| name.into()).collect();
        Self { plain: env.clone().retaining(|name, value| !is_secret(name, value)), secrets }
    }

    /// The environment again, with the secrets that `offered` has, and the names of those that it lacks.
    pub fn restore(self, offered: &Env) -> (Env, Vec<String>) {
        // Starting from `offered` keeps its secrets masked.
        let emptied = offered.clone().retaining(|_, _| false);
        let mut env = self.plain.iter().fold(emptied, |env, (name, value)| env.with(name, value));
        let mut lost = Vec::new();
        for name in self.secrets {
            match offered.iter().find(|(offered, _)| *offered == name) {
                Some((_, value)) => env = env.with(name, value),
                None => lost.push(name),
            }
        }
        (env, lost)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn env(variables: &[(&str, &str)]) -> Env {
        Env::new(variables.iter().map(|&(name, value)| (name.into(), value.into())).collect())
    }

    #[test]
    fn secrets_are_stored_by_name_and_come_back_from_a_client() {
        let plain = [("GIT_AUTHOR_NAME", "A"), ("PWD", "/src")];
        let secrets = [("DATABASE_URL", "postgres://u:hush@db/x"), ("GH", "Bearer hush-hush"), ("NPM_TOKEN", "hush")];
        let stored = StoredEnv::new(&env(&[&plain[..], &secrets].concat()));
        assert!(!serde_json::to_string(&stored).unwrap().contains("hush"));
        let (restored, lost) = stored.restore(&env(&[("NPM_TOKEN", "hush"), ("PWD", "/elsewhere")]));
        assert_eq!(restored, env(&[&plain[..], &secrets[2..]].concat()));
        assert_eq!(lost, ["DATABASE_URL", "GH"]);
    }
}
