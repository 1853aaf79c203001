//! A session's MCP servers.
//!
//! Their tools are never added to the request's tool list. The model is given an index once, and
//! calls them through `use`, so nothing that a server does can move the cached prefix.

mod config;
mod connection;
mod http;
mod output;
mod render;
mod server;
#[cfg(test)]
mod tests;
mod tool_list;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use px_proto::McpServer;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

pub use config::project_servers;
use connection::Launch;
pub use output::Output;
use server::Server;

use px_base::env::Env;

/// Dropping this ends the servers that it started.
#[derive(Default)]
pub struct Servers(BTreeMap<String, Server>);

impl Servers {
    /// Connects in the background. Call it inside the runtime.
    pub fn start(configs: BTreeMap<String, McpServer>, cwd: &Path, env: &Env, registry: &Path) -> Self {
        let start = |(name, config): (String, McpServer)| {
            let launch = Launch { config, cwd: cwd.into(), env: env.clone(), registry: registry.into() };
            (name.clone(), Server::start(name, launch))
        };
        Self(configs.into_iter().map(start).collect())
    }

    /// Waits up to `patience` for every server to start or fail to.
    pub async fn ready(&self, patience: Duration) {
        _ = tokio::time::timeout(patience, join_all(self.0.values().map(Server::started))).await;
    }

    /// One line a tool, in order.
    pub fn index(&self) -> String {
        let room = render::INDEX_BYTES / self.0.len().max(1);
        let sections = self.0.iter().map(|(name, server)| match server.started().now_or_never() {
            Some(Ok(connection)) => render::index(name, &connection.tools(), room),
            Some(Err(_)) => format!("{name}: failed to start; describe it to try again"),
            None => format!("{name}: still starting; describe it to list its tools"),
        });
        sections.collect::<Vec<_>>().join("\n")
    }

    /// Why servers did not start, for the user. Each server is reported once.
    pub fn take_failures(&self) -> Vec<String> {
        self.0.values().filter_map(Server::take_failure).collect()
    }

    /// The tools that a server has now, or the description and schema of `server.tool`.
    pub async fn describe(&self, name: &str) -> Result<String, String> {
        let (server, tool) = self.find(name)?;
        server.describe(tool).await
    }

    /// Calls `server.tool`. A call that was sent is never repeated, as it may have taken effect.
    pub async fn call(
        &self,
        name: &str,
        arguments: Value,
        sees_images: bool,
        cancel: &CancellationToken,
    ) -> Result<Output, String> {
        let (server, tool) = self.find(name)?;
        let tool = tool.ok_or_else(|| format!("{name} is a server; name one of its tools, as {name}.TOOL"))?;
        server.call(tool, arguments, sees_images, cancel).await
    }

    /// Names of servers and of tools can hold dots too, so the longest server name that fits wins.
    fn find<'a>(&self, name: &'a str) -> Result<(&Server, Option<&'a str>), String> {
        let found = self.0.iter().rev().find_map(|(known, server)| match name.strip_prefix(known.as_str())? {
            "" => Some((server, None)),
            rest => Some((server, Some(rest.strip_prefix('.')?))),
        });
        found.ok_or_else(|| match self.0.keys().map(String::as_str).collect::<Vec<_>>().join(", ").as_str() {
            "" => "no MCP servers are configured".into(),
            names => format!("no MCP server matches {name}; the servers are {names}"),
        })
    }
}
