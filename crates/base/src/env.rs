//! The environment that a client offered, on its way to commands.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::secrets::Secrets;

pub const KEY_VARIABLE: &str = "DEEPSEEK_API_KEY";
const FALLBACK_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// Variables for a child process. It never holds the API key, under any name.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Env {
    variables: Arc<BTreeMap<String, String>>,
    /// They stay when a variable is dropped, and are never stored.
    #[serde(skip)]
    secrets: Secrets,
}

impl Env {
    pub fn new(mut variables: BTreeMap<String, String>) -> Self {
        let key = variables.remove(KEY_VARIABLE).unwrap_or_default();
        variables.retain(|name, value| !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0'));
        variables.entry("PATH".into()).or_insert_with(|| FALLBACK_PATH.into());
        let mut env = Self { variables: Arc::new(variables), secrets: Secrets::default() }.without_secret(key.trim());
        env.secrets = Secrets::of(&env.variables);
        env.with_secret(KEY_VARIABLE, &key)
    }

    /// This process's own environment.
    pub fn inherited() -> Self {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        Self::new(std::env::vars_os().filter_map(text).collect())
    }

    /// The value of a variable that is set and not empty.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn home(&self) -> Option<PathBuf> {
        self.get("HOME").map(PathBuf::from)
    }

    /// Finds a program on this environment's `PATH`. A relative folder there is skipped, as it could be a worktree's.
    pub fn which(&self, program: &str) -> Option<PathBuf> {
        let folders = std::env::split_paths(self.get("PATH")?).filter(|folder| folder.is_absolute());
        which::which_in_global(program, std::env::join_paths(folders).ok()).ok()?.next()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.variables.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn with(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.variables).insert(name.into(), value.into());
        self
    }

    /// What to mask in all that comes of this environment.
    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// Has a value masked, and sets no variable.
    pub fn with_secret(mut self, name: &str, value: &str) -> Self {
        self.secrets.add(name, value);
        self
    }

    pub fn with_secrets(self, others: &Secrets) -> Self {
        Self { secrets: self.secrets.and(others), ..self }
    }

    /// Has the secrets masked that are in these files of settings. It reads them now.
    pub fn with_secrets_in(mut self, files: &[PathBuf]) -> Self {
        files.iter().for_each(|file| self.secrets.add_from_file(file));
        self
    }

    pub fn retaining(mut self, keep: impl Fn(&str, &str) -> bool) -> Self {
        Arc::make_mut(&mut self.variables).retain(|name, value| keep(name, value));
        self
    }

    /// Drops every variable that contains `secret`. A placeholder such as `x` or `none`, which
    /// local servers are given for a key, is too short to count as one.
    pub fn without_secret(self, secret: &str) -> Self {
        if secret.len() < 12 { self } else { self.retaining(|_, value| !value.contains(secret)) }
    }
}

/// `text` with each `${NAME}` and `${NAME:-default}` filled in. The error is the name that has no value.
pub fn fill_in<'a>(mut text: &'a str, mut look_up: impl FnMut(&'a str) -> Option<&'a str>) -> Result<String, &'a str> {
    let mut filled = String::new();
    while let Some((before, (inside, after))) =
        text.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    {
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        filled.extend([before, look_up(name).or(default).ok_or(name)?]);
        text = after;
    }
    Ok(filled + text)
}

impl PartialEq for Env {
    fn eq(&self, other: &Self) -> bool {
        self.variables == other.variables
    }
}

impl std::fmt::Debug for Env {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.variables.keys()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_key_is_dropped_under_every_name() {
        let key = "sk-0123456789abcdef";
        let offered =
            [(KEY_VARIABLE, key), ("OPENAI_API_KEY", key), ("AUTH", "Bearer sk-0123456789abcdef"), ("A", "1")];
        let env = Env::new(offered.map(|(name, value)| (name.into(), value.into())).into());
        assert_eq!(env.iter().collect::<Vec<_>>(), [("A", "1"), ("PATH", FALLBACK_PATH)]);
    }
}
