//! Requests that are about a repository and no session.

use px_proto::{Error, ErrorKind, InitParams, Initialised, McpServer, Result, TrustParams, Trusted};

use crate::base::task::blocking;
use crate::config::settings::Settings;
use crate::model::credentials::Client;
use crate::session::{Hub, Trial, trusted_name};
use crate::workspace::Repo;
use crate::{mcp, verify};

pub async fn init(hub: &Hub, client: &Client, params: InitParams) -> Result<Initialised> {
    let (settings, cwd, env) = (Settings::load(&hub.services.home)?, params.cwd.clone(), client.env.clone());
    let (repo, head) =
        blocking(move || Repo::discover(&cwd, &env).and_then(|repo| Ok((repo.clone(), repo.resolve("HEAD")?)))).await?;
    let _slot = hub.services.verify_slot(&settings, true, &hub.shutdown).await?;
    let trial = Trial::new(hub, &settings, &client.env, &repo, &head).await?;
    let initialised = verify::init(&repo, &trial.workdir, &params).await;
    trial.remove().await;
    initialised
}

pub fn trust(hub: &Hub, client: &Client, params: &TrustParams) -> Result<Trusted> {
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
