//! A client of the daemon's socket that shares no code with `pxctl`.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;

use px_proto::method::Method;
use serde_json::{Value, json};

pub struct Socket {
    stream: BufReader<UnixStream>,
    last_id: u64,
    /// The notifications that came while an answer was awaited.
    notifications: VecDeque<Value>,
}

impl Socket {
    #[track_caller]
    pub fn connect(path: &Path) -> Self {
        let stream = UnixStream::connect(path).expect("the daemon is listening");
        stream.set_read_timeout(Some(super::PATIENCE)).unwrap();
        stream.set_write_timeout(Some(super::PATIENCE)).unwrap();
        Self { stream: BufReader::new(stream), last_id: 0, notifications: VecDeque::new() }
    }

    /// Asserts that the call succeeds.
    #[track_caller]
    pub fn call<M: Method>(&mut self, params: M::Params) -> M::Output {
        let mut response = self.request(M::NAME, json!(params));
        assert!(response["error"].is_null(), "{} failed: {:#}", M::NAME, response["error"]);
        serde_json::from_value(response["result"].take()).unwrap()
    }

    /// The whole response, with its `result` or its `error`.
    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        self.send(json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}).to_string());
        loop {
            let message = self.receive().expect("the daemon answers before it hangs up");
            if message.get("method").is_none() {
                return message;
            }
            self.notifications.push_back(message);
        }
    }

    /// The `params` of the next notification.
    #[track_caller]
    pub fn notification(&mut self) -> Value {
        let message = self.notifications.pop_front().or_else(|| self.receive());
        message.expect("the daemon notifies before it hangs up")["params"].take()
    }

    /// Sends any bytes as a line. If the daemon hangs up halfway, `receive` shows why.
    pub fn send(&mut self, line: impl AsRef<[u8]>) {
        let _ = self.stream.get_mut().write_all(&[line.as_ref(), b"\n"].concat());
    }

    /// The next line. None once the daemon has hung up.
    #[track_caller]
    pub fn receive(&mut self) -> Option<Value> {
        let mut line = String::new();
        match self.stream.read_line(&mut line) {
            Ok(0) => None,
            Ok(_) => Some(serde_json::from_str(&line).expect("every line is JSON")),
            Err(error) if error.kind() == ErrorKind::ConnectionReset => None,
            Err(error) => panic!("nothing came from the daemon: {error}"),
        }
    }

    pub fn stream(&self) -> &UnixStream {
        self.stream.get_ref()
    }
}
