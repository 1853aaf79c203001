//! `[services]` in `.px/verify.toml`.

use std::collections::BTreeMap;

use px_base::env::fill_in;
use px_base::text::{Pattern, pattern};
use serde::{Deserialize, Serialize};

use super::addresses::Engine;
use crate::recipe::list;

const MOST_SERVICES: usize = 16;
/// What px tells a service's scripts, and fills in under its `env`.
pub const PORT: &str = "PX_PORT";
pub const DATA: &str = "PX_DATA";
pub const PASSWORD: &str = "PX_PASSWORD";

static NAME: Pattern = pattern!(r"^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$");
static VARIABLE: Pattern = pattern!(r"^[A-Za-z_][A-Za-z0-9_]*$");

/// By name.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "BTreeMap<String, Declared>")]
pub struct Services(BTreeMap<String, Declared>);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Declared {
    /// None for one with its own `start`.
    pub kind: Option<Kind>,
    /// The variables that hold its URL.
    #[serde(deserialize_with = "list")]
    pub url: Vec<String>,
    pub start: Option<String>,
    pub ready: Option<String>,
    pub env: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Postgres,
    Redis,
    /// The user's own server, used as it is.
    Shared,
}

impl Services {
    /// Those that px starts.
    pub fn private(&self) -> impl Iterator<Item = (&String, &Declared)> {
        self.0.iter().filter(|(_, service)| service.kind != Some(Kind::Shared))
    }

    fn shared(&self) -> impl Iterator<Item = &Declared> {
        self.0.values().filter(|service| service.kind == Some(Kind::Shared))
    }

    pub fn has_shared(&self) -> bool {
        self.shared().next().is_some()
    }

    /// Whether the server that `variable` names is to be used as it is. A shared service with no `url` stands for all.
    pub fn shares(&self, variable: &str) -> bool {
        self.shared().any(|service| service.url.is_empty() || service.url.iter().any(|name| name == variable))
    }

    /// Whether the project has said which servers its tests use, and each job gets its own of those.
    pub fn keep_runs_apart(&self) -> bool {
        !self.0.is_empty() && !self.has_shared()
    }
}

impl TryFrom<BTreeMap<String, Declared>> for Services {
    type Error = String;

    fn try_from(services: BTreeMap<String, Declared>) -> Result<Self, String> {
        if services.len() > MOST_SERVICES {
            return Err(format!("there can be at most {MOST_SERVICES} services"));
        }
        for (name, service) in &services {
            service.check(name).map_err(|fault| format!("[services.{name}]: {fault}"))?;
        }
        Ok(Self(services))
    }
}

impl Declared {
    pub fn engine(&self) -> Option<Engine> {
        match self.kind? {
            Kind::Postgres => Some(Engine::Postgres),
            Kind::Redis => Some(Engine::Redis),
            Kind::Shared => None,
        }
    }

    fn check(&self, name: &str) -> Result<(), String> {
        let has_start = self.start.as_ref().is_some_and(|start| !px_ecosystems::shell::is_empty(start));
        let is_shared = self.kind == Some(Kind::Shared);
        let faults = [
            (!NAME.is_match(name), "a name has up to 40 letters, digits, `-` and `_`"),
            (self.kind.is_none() && !has_start, "it needs `kind` or `start`"),
            (
                self.kind.is_some() && (self.start.is_some() || self.ready.is_some()),
                "`kind` takes no `start` or `ready`",
            ),
            (
                self.kind.is_none() && !self.url.is_empty(),
                "`url` needs `kind`; with `start`, write the URL under `env`",
            ),
            (is_shared && !self.env.is_empty(), "a shared service takes only `url`"),
        ];
        if let Some((_, fault)) = faults.into_iter().find(|(is_wrong, _)| *is_wrong) {
            return Err(fault.into());
        }
        if !self.url.iter().chain(self.env.keys()).all(|variable| VARIABLE.is_match(variable)) {
            return Err("`url` and `env` take the names of variables, such as DATABASE_URL".into());
        }
        let placeholders = [PORT, DATA, PASSWORD].map(|name| (name, String::new()));
        self.env.values().try_for_each(|value| filled(value, &placeholders).map(drop))
    }
}

/// A value under `env`, with `$PX_PORT` and the like filled in, with or without braces.
pub fn filled(value: &str, own: &[(&str, String)]) -> Result<String, String> {
    let value = own.iter().fold(value.to_owned(), |value, (name, own)| value.replace(&format!("${name}"), own));
    let look_up = |wanted: &str| own.iter().find(|(name, _)| *name == wanted).map(|(_, own)| own.as_str());
    fill_in(&value, look_up)
        .map_err(|name| format!("`env` can name only {PORT}, {DATA} and {PASSWORD}, and not {name}"))
}
