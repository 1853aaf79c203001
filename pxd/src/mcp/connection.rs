//! One run of a server, from its handshake until it dies or is dropped.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use px_proto::McpServer;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CallToolResult, JsonObject, ProtocolVersion, ServerResult, Tool,
};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, PeerRequestOptions, RunningService};
use rmcp::{RoleClient, ServiceError};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::tool_list::{LIST_DEADLINE, ToolList, Tools};
use super::{config, http};
use px_base::env::Env;
use px_workspace::exec::{self, ServerProcess};

/// Long enough for `npx` or `uvx` to fetch the server first.
const START_DEADLINE: Duration = Duration::from_secs(60);
const CALL_DEADLINE: Duration = Duration::from_secs(300);
/// For a last notification to get out, or a dead server's last words to come in.
const GRACE: Duration = Duration::from_millis(200);

/// All that it takes to start a server.
#[derive(Clone)]
pub struct Launch {
    pub config: McpServer,
    pub cwd: PathBuf,
    pub env: Env,
    pub registry: PathBuf,
}

pub struct Connection {
    client: RunningService<RoleClient, ToolList>,
    process: Option<ServerProcess>,
    broken: AtomicBool,
}

pub enum Failure {
    /// The server is well, and answered with an error.
    Rejected(String),
    Lost(String),
    TimedOut(Duration),
    Cancelled,
}

/// Why a server did not start.
struct Refusal {
    why: String,
    may_be_stateless: bool,
}

impl From<String> for Refusal {
    fn from(why: String) -> Self {
        Self { why, may_be_stateless: false }
    }
}

impl Connection {
    pub async fn open(launch: &Launch) -> Result<Self, String> {
        let config = config::expand(&launch.config, &launch.env)?;
        // The handshake comes first, as some servers die of any other opening. Since 2026-07-28 a server may have none.
        let connection = match Self::start(launch, &config, ClientLifecycleMode::Initialize).await {
            Err(Refusal { why, may_be_stateless: true }) => {
                let discover =
                    ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
                Self::start(launch, &config, discover).await.map_err(|_| why)?
            }
            started => started.map_err(|refusal| refusal.why)?,
        };
        connection.refresh().await.map_err(|failure| format!("it {failure}"))?;
        Ok(connection)
    }

    async fn start(launch: &Launch, config: &McpServer, lifecycle: ClientLifecycleMode) -> Result<Self, Refusal> {
        let px = ToolList::default();
        let (client, process) = match (&config.command, &config.url) {
            (Some(command), None) => {
                let env = config.env.iter().fold(launch.env.clone(), |env, (name, value)| env.with(name, value));
                let child = exec::server(command, &config.args, &launch.cwd, &env, &launch.registry)
                    .map_err(|error| format!("cannot run {command}: {error}"))?;
                let serving = px.serve_with_lifecycle((child.stdout, child.stdin), lifecycle);
                (timeout(START_DEADLINE, serving).await, Some(child.process))
            }
            (None, Some(url)) => {
                let transport = http::transport(url, &config.headers, &launch.env)?;
                (timeout(START_DEADLINE, px.serve_with_lifecycle(transport, lifecycle)).await, None)
            }
            _ => return Err(String::from("its settings need either `command` or `url`").into()),
        };
        match client {
            Ok(Ok(client)) => Ok(Self { client, process, broken: AtomicBool::new(false) }),
            Ok(Err(error)) => {
                // Over HTTP the refusal can be a bare status.
                let may_be_stateless = process.is_none() || matches!(error, ClientInitializeError::JsonRpcError(_));
                Err(Refusal { why: with_stderr(&error, process.as_ref()).await, may_be_stateless })
            }
            Err(_) => Err(with_stderr(&format!("no answer within {START_DEADLINE:?}"), process.as_ref()).await.into()),
        }
    }

    pub fn is_alive(&self) -> bool {
        !self.broken.load(Ordering::Relaxed) && !self.client.is_transport_closed()
    }

    pub fn tools(&self) -> Arc<Tools> {
        self.client.service().current()
    }

    /// Asks the server which tools it has now.
    pub async fn refresh(&self) -> Result<(), Failure> {
        if self.client.peer_info().is_some_and(|info| info.capabilities.tools.is_none()) {
            return Ok(());
        }
        match self.client.service().fetch(self.client.peer()).await {
            Ok(Ok(())) => Ok(()),
            Ok(Err(error)) => Err(self.failure(error).await),
            Err(_) => Err(self.give_up(Failure::TimedOut(LIST_DEADLINE))),
        }
    }

    /// Makes sure that a change to the list that a call brought about is known before the next request.
    pub async fn catch_up(&self) {
        let may_change = self.client.peer_info().and_then(|info| info.capabilities.tools.as_ref()?.list_changed);
        // The notification travels apart from the result and may be late, so a server that sends any is asked.
        if self.is_alive() && (may_change == Some(true) || self.client.service().has_changed()) {
            _ = self.refresh().await;
        }
    }

    pub async fn call(
        &self,
        tool: &Tool,
        arguments: JsonObject,
        cancel: &CancellationToken,
    ) -> Result<CallToolResult, Failure> {
        let request = CallToolRequest::new(CallToolRequestParams::new(tool.name.clone()).with_arguments(arguments));
        let mut pending =
            match self.client.send_cancellable_request(request.into(), PeerRequestOptions::no_options()).await {
                Ok(pending) => pending,
                Err(error) => return Err(self.failure(error).await),
            };
        let abandoned = tokio::select! {
            answer = &mut pending.rx => return match answer.unwrap_or(Err(ServiceError::TransportClosed)) {
                Ok(ServerResult::CallToolResult(result)) => Ok(result),
                Ok(_) => Err(Failure::Rejected("its answer is not a tool's result".into())),
                Err(error) => Err(self.failure(error).await),
            },
            () = cancel.cancelled() => Failure::Cancelled,
            () = sleep(CALL_DEADLINE) => self.give_up(Failure::TimedOut(CALL_DEADLINE)),
        };
        _ = timeout(GRACE, pending.cancel(None)).await;
        Err(abandoned)
    }

    async fn failure(&self, error: ServiceError) -> Failure {
        match error {
            ServiceError::McpError(error) => Failure::Rejected(error.message.into()),
            error @ ServiceError::ResponseDecode { .. } => Failure::Rejected(error.to_string()),
            error => self.give_up(Failure::Lost(with_stderr(&error, self.process.as_ref()).await)),
        }
    }

    fn give_up(&self, failure: Failure) -> Failure {
        self.broken.store(true, Ordering::Relaxed);
        failure
    }
}

async fn with_stderr(why: &(impl ToString + Sync), process: Option<&ServerProcess>) -> String {
    let Some(process) = process else { return why.to_string() };
    sleep(GRACE).await;
    format!("{}\n{}", why.to_string(), process.stderr()).trim_end().into()
}

/// Reads on from the server's name.
impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNSURE: &str = "The request may have taken effect; the next one connects afresh.";
        match self {
            Self::Rejected(why) => write!(f, "refused the request: {why}"),
            Self::Lost(why) => write!(f, "was lost. {UNSURE}\n{why}"),
            Self::TimedOut(deadline) => write!(f, "did not answer within {deadline:?}. {UNSURE}"),
            Self::Cancelled => f.write_str("had not answered when the call was cancelled"),
        }
    }
}
