//! A repository's `.mcp.json`, and the variables in any server's settings.

use std::collections::BTreeMap;
use std::path::Path;

use px_proto::{Error, ErrorKind, McpServer, Result};
use serde::Deserialize;

use px_base::env::{Env, fill_in};
use px_base::hash::sha256;
use px_base::userfile;

/// The servers in `root`'s `.mcp.json`, and the SHA-256 of its text, which is what a user trusts.
pub fn project_servers(root: &Path) -> Result<Option<(String, BTreeMap<String, McpServer>)>> {
    let path = root.join(".mcp.json");
    // This is read before it is trusted, and a link to a device would never end.
    if !path.is_file() {
        return Ok(None);
    }
    let Some(text) = userfile::read(&path)? else { return Ok(None) };
    let file: File = serde_json::from_str(if text.trim().is_empty() { "{}" } else { &text }).map_err(|error| {
        Error::new(ErrorKind::Config, format!("{}, line {}, is not valid", path.display(), error.line()))
            .detail(error)
            .hint(r#"write it as {"mcpServers": {"NAME": {"command": "PROGRAM", "args": []}}}"#)
    })?;
    let enabled = file.servers.into_iter().filter(|(_, entry)| !entry.disabled);
    Ok(Some((sha256(&text), enabled.map(|(name, entry)| (name, entry.into())).collect())))
}

#[derive(Deserialize)]
struct File {
    #[serde(default, rename = "mcpServers")]
    servers: BTreeMap<String, ServerEntry>,
}

/// Other programs share the file, so unlike [`McpServer`] this lets unknown keys pass.
#[derive(Deserialize, Default)]
#[serde(default)]
struct ServerEntry {
    command: Option<String>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    disabled: bool,
}

impl From<ServerEntry> for McpServer {
    fn from(ServerEntry { command, args, env, url, headers, disabled: _ }: ServerEntry) -> Self {
        Self { command, args, env, url, headers }
    }
}

/// `config` with each `${NAME}` and `${NAME:-default}` filled in.
pub fn expand(config: &McpServer, env: &Env) -> Result<McpServer, String> {
    let mut config = config.clone();
    let McpServer { command, args, env: variables, url, headers } = &mut config;
    for text in command.iter_mut().chain(args).chain(variables.values_mut()).chain(url).chain(headers.values_mut()) {
        *text = fill_in(text, |name| env.get(name))
            .map_err(|name| format!("its settings use ${{{name}}}, which is not set"))?;
    }
    Ok(config)
}
