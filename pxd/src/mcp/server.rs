//! One configured server, which is started again when it is needed and has died.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use rmcp::model::{JsonObject, Tool};
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::connection::{Connection, Failure, Launch};
use super::output::Output;
use super::render;

type Started = Result<Arc<Connection>, String>;
/// Any number of callers can wait for it, and dropping the last copy ends the server.
type Starting = Shared<BoxFuture<'static, Started>>;

pub struct Server {
    name: String,
    launch: Launch,
    attempt: Mutex<Starting>,
    failure_reported: AtomicBool,
}

impl Server {
    pub fn start(name: String, launch: Launch) -> Self {
        Self { attempt: Mutex::new(attempt(&name, &launch)), name, launch, failure_reported: AtomicBool::new(false) }
    }

    /// How the latest start turns out.
    pub fn started(&self) -> Starting {
        self.attempt.lock().clone()
    }

    /// The first line alone: the rest is the server's stderr, which can hold secrets.
    pub fn take_failure(&self) -> Option<String> {
        let why = self.started().now_or_never()?.err()?;
        let first = !self.failure_reported.swap(true, Ordering::Relaxed);
        why.lines().next().filter(|_| first).map(Into::into)
    }

    pub async fn describe(&self, tool: Option<&str>) -> Result<String, String> {
        let connection = self.connection().await?;
        connection.refresh().await.map_err(|failure| self.explain(failure))?;
        match tool {
            Some(tool) => Ok(render::tool(&self.tool(&connection, tool)?)),
            None => Ok(render::index(&self.name, &connection.tools(), render::RESULT_BYTES)),
        }
    }

    pub async fn call(
        &self,
        tool: &str,
        arguments: Value,
        sees_images: bool,
        cancel: &CancellationToken,
    ) -> Result<Output, String> {
        let arguments = object(arguments)?;
        let prepared = cancel.run_until_cancelled(self.offering(tool)).await;
        let (connection, tool) = prepared.ok_or_else(|| self.explain(Failure::Cancelled))??;
        let with_schema = |why: String| format!("{why}\n{}", render::schema(&tool));
        let answer = connection.call(&tool, arguments, cancel).await;
        cancel.run_until_cancelled(connection.catch_up()).await;
        match answer {
            Ok(result) if result.is_error != Some(true) => {
                let output = tokio::task::spawn_blocking(move || Output::new(&result, sees_images)).await;
                output.map_err(|error| format!("cannot read the result: {error}"))
            }
            // Servers report bad arguments as ordinary failures, each in its own words.
            Ok(failed) => Err(with_schema(Output::new(&failed, false).text)),
            Err(failure @ Failure::Rejected(_)) => Err(with_schema(self.explain(failure))),
            Err(failure) => Err(self.explain(failure)),
        }
    }

    async fn offering(&self, tool: &str) -> Result<(Arc<Connection>, Tool), String> {
        let connection = self.connection().await?;
        if !connection.tools().contains_key(tool) {
            connection.refresh().await.map_err(|failure| self.explain(failure))?;
        }
        self.tool(&connection, tool).map(|tool| (connection, tool))
    }

    fn connection(&self) -> Starting {
        let mut current = self.attempt.lock();
        if current.clone().now_or_never().is_some_and(|started| !started.is_ok_and(|connection| connection.is_alive()))
        {
            *current = attempt(&self.name, &self.launch);
        }
        current.clone()
    }

    fn tool(&self, connection: &Connection, name: &str) -> Result<Tool, String> {
        let tools = connection.tools();
        let missing = || {
            format!(
                "{} has no tool {name}; it has:\n{}",
                self.name,
                render::index(&self.name, &tools, render::INDEX_BYTES)
            )
        };
        tools.get(name).cloned().ok_or_else(missing)
    }

    fn explain(&self, failure: Failure) -> String {
        render::capped(&format!("MCP server {} {failure}", self.name))
    }
}

fn attempt(name: &str, launch: &Launch) -> Starting {
    let (name, launch) = (name.to_owned(), launch.clone());
    let task = AbortOnDropHandle::new(tokio::spawn(async move {
        Connection::open(&launch).await.map(Arc::new).map_err(|why| {
            // The reason stays out of the log: a server's stderr can hold the user's secrets.
            tracing::warn!(server = name, "an MCP server did not start");
            render::capped(&format!("MCP server {name} did not start: {why}"))
        })
    }));
    task.map(|joined| joined.unwrap_or_else(|error| Err(error.to_string()))).boxed().shared()
}

/// Tools take an object, which a model may send as JSON text or leave out.
fn object(arguments: Value) -> Result<JsonObject, String> {
    match arguments {
        Value::Object(object) => Ok(object),
        Value::Null => Ok(JsonObject::new()),
        Value::String(text) if text.trim().is_empty() => Ok(JsonObject::new()),
        Value::String(text) => {
            serde_json::from_str(&text).map_err(|error| format!("the tool's arguments must be a JSON object: {error}"))
        }
        _ => Err("the tool's arguments must be a JSON object".into()),
    }
}
