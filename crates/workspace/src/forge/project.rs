//! Reads a remote's address.

use std::fmt;

use px_base::text::{Pattern, pattern};

use super::api::run;
use crate::git::Remote;

/// A URL, or the `user@host:path` of SSH.
static ADDRESS: Pattern = pattern!(
    r"^(?:(?<scheme>[a-z+]+)://)?(?:[^/]*@)?(?<host>[A-Za-z0-9][A-Za-z0-9._-]*)(?<gap>(?::[0-9]+)?/|:/?)",
    r"(?<path>[A-Za-z0-9._-]+(?:/[A-Za-z0-9._-]+?)+?)(?:\.git)?/?$"
);

/// A repository on a forge.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Project {
    pub host: String,
    /// Such as `owner/name`.
    pub path: String,
}

impl Project {
    /// None for a folder. A host that is an alias in the user's settings for SSH becomes the real one.
    pub(super) fn at(url: &str, remote: &Remote) -> Option<Self> {
        let (mut project, by_ssh) = Self::parse(url)?;
        if by_ssh && let Ok(settings) = run("ssh", &["-G", &project.host], b"", remote) {
            let settings = String::from_utf8_lossy(&settings.stdout);
            if let Some(host) = settings.lines().find_map(|line| line.strip_prefix("hostname ")) {
                // Both forges take SSH on port 443 under such a name.
                project.host = host.trim_start_matches("ssh.").trim_start_matches("altssh.").into();
            }
        }
        Some(project)
    }

    /// Also says whether the address is one of SSH.
    fn parse(url: &str) -> Option<(Self, bool)> {
        let found = ADDRESS.captures(url)?;
        let by_ssh = match found.name("scheme") {
            Some(scheme) => scheme.as_str().contains("ssh"),
            None if found["gap"].starts_with(':') => true,
            None => return None,
        };
        // Without a scheme there is no port, so a number after the colon is the owner's name.
        let owner = if found.name("scheme").is_none() { found["gap"].trim_start_matches([':', '/']) } else { "" };
        Some((Self { host: found["host"].to_lowercase(), path: format!("{owner}{}", &found["path"]) }, by_ssh))
    }

    pub(super) fn owner(&self) -> &str {
        self.path.split('/').next().unwrap_or_default()
    }
}

impl fmt::Display for Project {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.host, self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_address_names_its_project() {
        for (url, project) in [
            ("https://github.com/acme/calc.git", Some("github.com/acme/calc")),
            ("https://me:word@GitHub.com/acme/calc.js/", Some("github.com/acme/calc.js")),
            ("git@github.com:acme/calc.git", Some("github.com/acme/calc")),
            ("git@github.com:1234/calc.git", Some("github.com/1234/calc")),
            ("ssh://git@gitlab.example:2222/group/team/calc.git", Some("gitlab.example/group/team/calc")),
            ("/srv/git/acme/calc.git", None),
            ("mirrors/acme/calc", None),
            ("file:///srv/acme/calc", None),
        ] {
            assert_eq!(Project::parse(url).map(|(found, _)| found.to_string()).as_deref(), project, "{url}");
        }
    }
}
