//! `repo.trust`.

use px_proto::{Error, ErrorKind, McpServer, Result, TrustParams, Trusted};

use super::caller::{Caller, require_absolute};
use crate::mcp;
use crate::session::trusted_name;
use px_workspace::git::Repo;

pub fn trust(Caller { hub, client, .. }: Caller, params: TrustParams) -> Result<Trusted> {
    require_absolute(&params.cwd)?;
    let repo = Repo::discover(&params.cwd, &client.env)?.root().to_owned();
    let (hash, servers) = if params.revoke {
        Default::default()
    } else {
        let missing = Error::new(ErrorKind::NotFound, format!("{} has no .mcp.json", repo.display()));
        mcp::project_servers(&repo)?
            .ok_or(missing.hint("trust is only needed for the MCP servers that it would list"))?
    };
    hub.services.store.set_fact(&trusted_name(&repo), &hash)?;
    let line = |(name, server): (String, McpServer)| {
        let words: Vec<_> = server.command.into_iter().chain(server.args).chain(server.url).collect();
        format!("{name}: {}", words.join(" "))
    };
    Ok(Trusted { repo, servers: servers.into_iter().map(line).collect() })
}
