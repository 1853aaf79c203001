//! A stand-in for DeepSeek's API on a loopback port, for tests, the demo and the benchmark.
//!
//! DeepSeek's own `deepseek-recipe` crates validate each request, render its prompt and turn the model's
//! text into a stream. The model is a [`Script`], and the prefix cache is a simulation.

mod cache;
mod generate;
pub mod http;
mod reply;
mod request;
mod script;
mod serve;
mod tokens;

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use cache::{Cache, Hits};
pub use reply::Reply;
pub use request::{Answer, Request};
pub use script::Script;
pub use serde_json::json;

/// A running server. It stops listening when dropped.
pub struct StandIn {
    address: SocketAddr,
    state: Arc<State>,
}

#[derive(Debug, Clone)]
pub struct Settings {
    pub cache: Cache,
    pub context_window: u32,
    /// The only key that it accepts. With none, it accepts any.
    pub key: Option<String>,
    /// The currency and the amount.
    pub balance: (String, f64),
    /// More ids for flash.
    pub aliases: Vec<String>,
    /// The model that replies name, in place of the one that was asked for.
    pub served_model: Option<String>,
    /// A `tokenizer.json`, read once at the start. Without one, a token is four bytes.
    pub tokenizer: Option<PathBuf>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            cache: Cache::Measured,
            context_window: 1 << 20,
            key: None,
            balance: ("USD".into(), 10.0),
            aliases: Vec::new(),
            served_model: None,
            tokenizer: None,
        }
    }
}

struct State {
    script: Mutex<Arc<Script>>,
    settings: Mutex<Settings>,
    tokenizer: tokens::Tokenizer,
    /// One for flash and one for pro.
    caches: Mutex<HashMap<&'static str, cache::Simulation>>,
    requests: Mutex<Vec<Arc<Request>>>,
    problems: Mutex<Vec<String>>,
    closed: AtomicBool,
}

impl StandIn {
    pub fn start(script: impl Into<Script>, settings: Settings) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let state = Arc::new(State {
            script: Mutex::new(Arc::new(script.into())),
            tokenizer: tokens::Tokenizer::load(settings.tokenizer.as_deref())?,
            settings: Mutex::new(settings),
            caches: Mutex::default(),
            requests: Mutex::default(),
            problems: Mutex::default(),
            closed: AtomicBool::new(false),
        });
        let standin = Self { address: listener.local_addr()?, state: state.clone() };
        std::thread::spawn(move || serve::accept(&listener, &state));
        Ok(standin)
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Replaces the model, from the next request on.
    pub fn play(&self, script: impl Into<Script>) {
        *lock(&self.state.script) = Arc::new(script.into());
    }

    pub fn configure(&self, change: impl FnOnce(&mut Settings)) {
        change(&mut lock(&self.state.settings));
    }

    /// Empties the prefix cache, as a long pause would.
    pub fn expire_cache(&self) {
        lock(&self.state.caches).clear();
    }

    /// Every chat request so far, oldest first, answered or not.
    pub fn requests(&self) -> Vec<Arc<Request>> {
        lock(&self.state.requests).clone()
    }

    /// The requests that ask for a turn of a conversation, retries included.
    pub fn turns(&self) -> Vec<Arc<Request>> {
        self.requests().into_iter().filter(|request| request.is_turn()).collect()
    }

    pub fn canaries(&self) -> Vec<Arc<Request>> {
        self.requests().into_iter().filter(|request| request.is_canary()).collect()
    }

    /// The indexes in [`turns`](Self::turns) of those whose prompt does not start with the one before.
    pub fn prefix_breaks(&self) -> Vec<usize> {
        let turns = self.turns();
        (1..turns.len()).filter(|&index| !turns[index].extends(&turns[index - 1])).collect()
    }

    pub fn appends_only(&self) -> bool {
        self.prefix_breaks().is_empty()
    }

    /// Requests that were invalid, and panics in the script. A wrong key or an overflow is neither.
    pub fn problems(&self) -> Vec<String> {
        lock(&self.state.problems).clone()
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.state.closed.store(true, Ordering::Relaxed);
        // Wakes the thread that is waiting in `accept`.
        let _ = TcpStream::connect(self.address);
    }
}

/// A script that panics must not take the record with it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests;
