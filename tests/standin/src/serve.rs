//! Routes requests, records them, and carries out the script's faults. One thread a connection.

use std::io;
use std::net::TcpListener;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::generate::{FLASH, Job, PRO};
use crate::http::{Connection, Incoming};
use crate::reply::{Ending, Instead, error_body};
use crate::{Answer, Reply, Request, Settings, State, lock};

const KEEP_ALIVE_EVERY: Duration = Duration::from_millis(50);

pub fn accept(listener: &TcpListener, state: &Arc<State>) {
    let open = listener.incoming().flatten().take_while(|_| !state.closed.load(Ordering::Relaxed));
    for (number, stream) in open.enumerate() {
        let state = state.clone();
        // Any error ends the connection: a client that was cancelled or killed is nothing unusual.
        spawn(move || -> io::Result<()> {
            let mut connection = Connection::new(number, stream)?;
            loop {
                let incoming = connection.read()?;
                if state.closed.load(Ordering::Relaxed) {
                    return Ok(());
                }
                route(&mut connection, incoming, &state)?;
            }
        });
    }
}

fn route(connection: &mut Connection, incoming: Incoming, state: &State) -> io::Result<()> {
    let settings = lock(&state.settings).clone();
    let is = |method: &str, path: &str| incoming.method == method && incoming.path.ends_with(path);
    if is("POST", "/chat/completions") {
        chat(connection, incoming, &settings, state)
    } else if let Some(message) = key_complaint(&settings, incoming.key.as_deref()) {
        connection.respond(401, None, &error_body(&message))
    } else if is("GET", "/models") {
        let data = [FLASH, PRO].map(|id| json!({"id": id, "object": "model", "owned_by": "deepseek"}));
        connection.respond(200, None, &json!({"object": "list", "data": data}).to_string())
    } else if is("GET", "/user/balance") {
        let (currency, total) = &settings.balance;
        let info = json!({"currency": currency, "total_balance": format!("{total:.2}")});
        connection.respond(200, None, &json!({"is_available": *total > 0.0, "balance_infos": [info]}).to_string())
    } else {
        connection.respond(404, None, &error_body("Not found"))
    }
}

/// It quotes the whole key, as a careless server would, so that tests notice where such a message goes.
fn key_complaint(settings: &Settings, key: Option<&str>) -> Option<String> {
    let wrong = settings.key.as_deref().is_some_and(|right| Some(right) != key);
    wrong.then(|| format!("Authentication failed: the key {} is invalid", key.unwrap_or_default()))
}

fn chat(connection: &mut Connection, incoming: Incoming, settings: &Settings, state: &State) -> io::Result<()> {
    let mut request = Request::new(incoming.body, incoming.key, connection.number);
    let job = Job::read(&mut request, settings, &state.tokenizer);
    let request = Arc::new(request);
    lock(&state.requests).push(request.clone());
    let mut exchange = Exchange { connection, request: &request, state };

    if let Some(message) = key_complaint(settings, request.key.as_deref()) {
        return exchange.refuse(401, &message, None);
    }
    let job = match job {
        Ok(job) => job,
        Err((status, message)) => {
            lock(&state.problems).push(format!("an invalid request: {message}"));
            return exchange.refuse(status, &message, None);
        }
    };
    match job.output_limit(settings.context_window) {
        Ok(limit) => exchange.play(job, limit),
        Err(overflow) => exchange.refuse(400, &overflow, None),
    }
}

struct Exchange<'a> {
    connection: &'a mut Connection,
    request: &'a Request,
    state: &'a State,
}

impl Exchange<'_> {
    fn play(&mut self, job: Job, limit: usize) -> io::Result<()> {
        let reply = self.ask_script();
        match &reply.instead {
            Some(Instead::Status(status, message)) => {
                sleep(reply.delay);
                self.refuse(*status, message, reply.retry_after)
            }
            Some(Instead::Body(body)) => self.stream(vec![body.clone()], Answer::unbilled(200, None), &reply),
            None if job.is_streamed() => {
                let (chunks, answer) = job.run(&reply, limit, self.state);
                self.stream(events(&chunks, reply.ending), answer, &reply)
            }
            None => {
                let (whole, answer) = job.run(&reply, limit, self.state);
                self.record(answer);
                self.connection.respond(200, None, &whole.last().map(Value::to_string).unwrap_or_default())
            }
        }
    }

    fn ask_script(&self) -> Reply {
        let script = lock(&self.state.script).clone();
        catch_unwind(AssertUnwindSafe(|| script.answer(self.request))).unwrap_or_else(|panic| {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            lock(&self.state.problems).push(format!("the script panicked: {}", message.unwrap_or_default()));
            Reply::status(400, "The script panicked")
        })
    }

    fn refuse(&mut self, status: u16, message: &str, retry_after: Option<u32>) -> io::Result<()> {
        self.record(Answer::unbilled(status, Some(message.into())));
        self.connection.respond(status, retry_after, &error_body(message))
    }

    fn stream(&mut self, events: Vec<String>, answer: Answer, reply: &Reply) -> io::Result<()> {
        self.connection.start_stream()?;
        self.keep_alive(reply.delay)?;
        self.record(answer);
        let writes = if reply.pace.is_zero() { vec![events.concat()] } else { events };
        for text in writes {
            self.connection.send(&text)?;
            sleep(reply.pace);
        }
        match reply.ending {
            Ending::Whole => self.connection.end_stream(),
            Ending::Cut(_) => Err(io::ErrorKind::ConnectionAborted.into()),
            Ending::Stall(_) => self.keep_alive(Duration::MAX),
        }
    }

    fn keep_alive(&mut self, duration: Duration) -> io::Result<()> {
        let start = Instant::now();
        while let Some(left) = duration.checked_sub(start.elapsed()).filter(|left| !left.is_zero()) {
            if self.state.closed.load(Ordering::Relaxed) {
                return Err(io::ErrorKind::ConnectionAborted.into());
            }
            self.connection.send(": keep-alive\n\n")?;
            sleep(left.min(KEEP_ALIVE_EVERY));
        }
        Ok(())
    }

    fn record(&self, answer: Answer) {
        self.request.answer.get_or_init(|| Answer { at: Instant::now(), ..answer });
    }
}

fn events(chunks: &[Value], ending: Ending) -> Vec<String> {
    let events = chunks.iter().map(|chunk| format!("data: {chunk}\n\n"));
    match ending {
        Ending::Whole => events.chain(["data: [DONE]\n\n".into()]).collect(),
        Ending::Cut(count) | Ending::Stall(count) => events.take(count.min(chunks.len().saturating_sub(1))).collect(),
    }
}
