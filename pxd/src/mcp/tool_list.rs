//! A server's tools, kept up to date when it says that they have changed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion, Tool};
use rmcp::service::NotificationContext;
use rmcp::{ClientHandler, Peer, RoleClient, ServiceError};
use tokio::time::error::Elapsed;
use tokio::time::timeout;

pub const LIST_DEADLINE: Duration = Duration::from_secs(30);
const MAX_PAGES: usize = 50;

pub type Tools = BTreeMap<String, Tool>;

#[derive(Default)]
pub struct ToolList {
    tools: Mutex<Arc<Tools>>,
    /// Held while the server is asked, so that an older answer never replaces a newer one.
    fetching: tokio::sync::Mutex<()>,
    /// A fetch is waiting for its turn, so further notifications need none of their own.
    queued: AtomicBool,
    changed: AtomicBool,
}

impl ToolList {
    pub fn current(&self) -> Arc<Tools> {
        self.tools.lock().clone()
    }

    /// Whether the server has ever announced a change.
    pub fn has_changed(&self) -> bool {
        self.changed.load(Ordering::Relaxed)
    }

    pub async fn fetch(&self, server: &Peer<RoleClient>) -> Result<Result<(), ServiceError>, Elapsed> {
        let _fetching = self.fetching.lock().await;
        self.queued.store(false, Ordering::Relaxed);
        let listed = timeout(LIST_DEADLINE, server.list_all_tools_with_max_pages(MAX_PAGES)).await?;
        Ok(listed.map(|listed| {
            *self.tools.lock() = Arc::new(listed.items.into_iter().map(|tool| (tool.name.to_string(), tool)).collect());
        }))
    }
}

impl ClientHandler for ToolList {
    fn get_info(&self) -> ClientConfig {
        let px = Implementation::new("px", env!("CARGO_PKG_VERSION"));
        let mut info = ClientConfig::new(ClientCapabilities::default(), px);
        info.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        info
    }

    async fn on_tool_list_changed(&self, context: NotificationContext<RoleClient>) {
        self.changed.store(true, Ordering::Relaxed);
        if !self.queued.swap(true, Ordering::Relaxed) {
            // If it fails the old list stands, and the next call finds out why.
            _ = self.fetch(&context.peer).await;
        }
    }
}
