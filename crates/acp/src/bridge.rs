//! The sessions that the editor has open.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema as acp;
use futures_util::future::join_all;
use px_chat::slash;
use px_client::Client;
use px_proto::method::{SessionGet, SessionList, SessionStart};
use px_proto::{Error, ErrorKind, IdParams, Kind, ListParams, McpServer, Result, Session, SessionId, StartParams};
use px_ui::terminal::Stream;
use tokio::sync::OnceCell;
use tokio_util::task::TaskTracker;

use super::editor::{Connection, Editor};
use super::thread::Thread;
use super::{options, view};

const MAX_LISTED: u32 = 1_000;
/// How long a daemon that hangs can keep the bridge from exiting.
const FAREWELL: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct Bridge {
    /// Opened by the first request that needs it, so that a failure reaches the editor as an answer.
    client: OnceCell<Client>,
    threads: Mutex<HashMap<acp::SessionId, Arc<Thread>>>,
    requests: TaskTracker,
}

pub fn introduction() -> acp::InitializeResponse {
    let sessions = acp::SessionCapabilities::new()
        .list(acp::SessionListCapabilities::new())
        .close(acp::SessionCloseCapabilities::new());
    let capabilities = acp::AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(acp::PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(acp::McpCapabilities::new().http(true))
        .session_capabilities(sessions);
    let login = acp::AuthMethodAgent::new("login", "Use the key from `pxctl login`")
        .description("Run `pxctl login` in a terminal, or set DEEPSEEK_API_KEY in this agent's settings.");
    acp::InitializeResponse::new(ProtocolVersion::V1)
        .agent_capabilities(capabilities)
        .auth_methods(vec![acp::AuthMethod::Agent(login)])
        .agent_info(acp::Implementation::new("px", env!("CARGO_PKG_VERSION")))
}

impl Bridge {
    pub fn spawn(&self, request: impl Future<Output = ()> + Send + 'static) {
        self.requests.spawn(request);
    }

    /// Also returns what announces the commands, which is to be called after the answer has been sent.
    pub async fn start(
        &self,
        request: acp::NewSessionRequest,
        connection: Connection,
    ) -> Result<(acp::NewSessionResponse, impl FnOnce() + use<>)> {
        let cwd = request.cwd;
        let mcp_servers = servers(request.mcp_servers);
        let client = self.client().await?;
        let params = StartParams { cwd: cwd.clone(), kind: Kind::Chat, ..StartParams::default() };
        let session = client.call::<SessionStart>(params).await?;
        let editor = Editor::new(connection, &session.id);
        let thread = Thread::new(client.clone(), editor.clone(), &session, &cwd, mcp_servers);
        self.threads().insert(editor.session.clone(), Arc::new(thread));
        let response = acp::NewSessionResponse::new(editor.session.clone()).modes(options::modes(session.mode));
        let commands = view::commands(&slash::skills(client, &session).await);
        Ok((response.config_options(options::all(session.mode, session.lane)), move || editor.update(commands)))
    }

    pub async fn load(
        &self,
        request: acp::LoadSessionRequest,
        connection: Connection,
    ) -> Result<acp::LoadSessionResponse> {
        let client = self.client().await?;
        let session = client.call::<SessionGet>(IdParams { id: request.session_id.to_string().into() }).await?;
        check_loadable(&session, &request.cwd)?;
        let editor = Editor::new(connection, &SessionId::from(request.session_id.to_string()));
        let mcp_servers = servers(request.mcp_servers);
        let fresh = || Arc::new(Thread::new(client.clone(), editor.clone(), &session, &request.cwd, BTreeMap::new()));
        let thread = self.threads().entry(request.session_id).or_insert_with(fresh).clone();
        let session = thread.replay(mcp_servers).await?;
        editor.update(view::commands(&slash::skills(client, &session).await));
        let response = acp::LoadSessionResponse::new().modes(options::modes(session.mode));
        Ok(response.config_options(options::all(session.mode, session.lane)))
    }

    pub async fn list(&self, request: acp::ListSessionsRequest) -> Result<acp::ListSessionsResponse> {
        let cwd = request.cwd;
        let params =
            ListParams { cwd: cwd.clone(), kind: Some(Kind::Chat), limit: Some(MAX_LISTED), ..ListParams::default() };
        let mut sessions = match self.client().await?.call::<SessionList>(params).await {
            // A folder outside any repository has no sessions.
            Err(error) if error.kind == ErrorKind::Git => Vec::new(),
            listed => listed?.sessions,
        };
        // Editors open a session with each panel, and most are never spoken to.
        sessions.retain(|session| is_in_place(session) && (session.turns > 0 || !session.state.at_rest()));
        sessions.sort_by_key(|session| std::cmp::Reverse(session.updated_at));
        let describe = |session: Session| {
            let updated = jiff::Timestamp::from_millisecond(session.updated_at).ok().map(|at| at.to_string());
            let info = acp::SessionInfo::new(session.id.to_string(), cwd.clone().unwrap_or(session.repo));
            info.title(session.title).updated_at(updated)
        };
        Ok(acp::ListSessionsResponse::new(sessions.into_iter().map(describe).collect()))
    }

    pub async fn set_mode(&self, request: acp::SetSessionModeRequest) -> Result<acp::SetSessionModeResponse> {
        self.thread(&request.session_id)?.set_option(options::MODE, &request.mode_id.0).await?;
        Ok(acp::SetSessionModeResponse::new())
    }

    pub async fn set_option(
        &self,
        request: acp::SetSessionConfigOptionRequest,
    ) -> Result<acp::SetSessionConfigOptionResponse> {
        let value = request.value.as_value_id().map(ToString::to_string).unwrap_or_default();
        let session = self.thread(&request.session_id)?.set_option(&request.config_id.0, &value).await?;
        Ok(acp::SetSessionConfigOptionResponse::new(options::all(session.mode, session.lane)))
    }

    pub async fn close(&self, request: acp::CloseSessionRequest) -> Result<acp::CloseSessionResponse> {
        let thread = self.thread(&request.session_id)?;
        self.threads().remove(&request.session_id);
        thread.close().await.map(|()| acp::CloseSessionResponse::new())
    }

    pub fn cancel(&self, id: &acp::SessionId) {
        if let Ok(thread) = self.thread(id) {
            thread.cancel();
        }
    }

    /// Closes every session, and lets the requests that are under way end.
    pub async fn leave(&self) {
        let threads = std::mem::take(&mut *self.threads());
        self.requests.close();
        let closing = join_all(threads.values().map(|thread| thread.close()));
        let _ = tokio::time::timeout(FAREWELL, async { tokio::join!(closing, self.requests.wait()) }).await;
    }

    pub fn thread(&self, id: &acp::SessionId) -> Result<Arc<Thread>> {
        self.threads().get(id).cloned().ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("session {id} is not open")).hint("load it, or start a new one")
        })
    }

    fn threads(&self) -> MutexGuard<'_, HashMap<acp::SessionId, Arc<Thread>>> {
        self.threads.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn client(&self) -> Result<&Client> {
        self.client.get_or_try_init(Client::open).await
    }
}

fn is_in_place(session: &Session) -> bool {
    session.kind == Kind::Chat && session.branch.is_none()
}

/// The editor must be looking at the files that the session edits.
fn check_loadable(session: &Session, cwd: &Path) -> Result<()> {
    let Session { id, repo, .. } = session;
    if !is_in_place(session) {
        let error = Error::usage(format!("session {id} works in a worktree, and an editor's sessions work in place"));
        return Err(error.hint(format!("go on with `pxctl send {id} TEXT`")));
    }
    if !cwd.canonicalize().is_ok_and(|cwd| cwd.starts_with(repo)) {
        let error = Error::usage(format!("session {id} belongs to {}", repo.display()));
        return Err(error.hint("open that folder, or start a new session here"));
    }
    Ok(())
}

fn servers(given: Vec<acp::McpServer>) -> BTreeMap<String, McpServer> {
    let server = |server| match server {
        acp::McpServer::Stdio(acp::McpServerStdio { name, command, args, env, .. }) => {
            let env = env.into_iter().map(|variable| (variable.name, variable.value)).collect();
            Some((name, McpServer { command: Some(command.display().to_string()), args, env, ..McpServer::default() }))
        }
        acp::McpServer::Http(acp::McpServerHttp { name, url, headers, .. }) => {
            let headers = headers.into_iter().map(|header| (header.name, header.value)).collect();
            Some((name, McpServer { url: Some(url), headers, ..McpServer::default() }))
        }
        _ => {
            Stream::Err.say("note: an MCP server is left out, as px speaks only stdio and streamable HTTP");
            None
        }
    };
    given.into_iter().filter_map(server).collect()
}
