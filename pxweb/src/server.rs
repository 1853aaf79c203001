//! HTTP: checks where each request comes from, and routes it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, Limited, StreamBody};
use hyper::body::{Bytes, Frame, Incoming};
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use px_proto::{Error, ErrorKind, MAX_MESSAGE_BYTES};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::access::Access;
use crate::api::Api;
use crate::assets;

type Request = hyper::Request<Incoming>;
type Response = hyper::Response<UnsyncBoxBody<Bytes, Infallible>>;
type Refusal = (StatusCode, Error);

const MAX_CONNECTIONS: usize = 128;
const MAX_CODE_BYTES: usize = 256;
/// How long a client gets to send a request's head, and again its body.
const PATIENCE: Duration = Duration::from_secs(30);
const JSON: &str = "application/json";
const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    // A browser's cache is a file, and the answer to `/login` holds the token.
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

pub struct Server {
    pub access: Access,
    pub api: Api,
}

impl Server {
    /// Serves until it is dropped.
    pub async fn serve(self, listener: TcpListener) {
        let server = Arc::new(self);
        let mut connections = JoinSet::new();
        loop {
            let accepted = tokio::select! {
                accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => accepted,
                Some(_) = connections.join_next() => continue,
            };
            let Ok((stream, _)) = accepted else {
                // Too many open files, most likely, which a pause may mend.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let _ = stream.set_nodelay(true);
            let server = server.clone();
            let service = service_fn(move |request| server.clone().respond(request));
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(PATIENCE);
            connections.spawn(http.serve_connection(TokioIo::new(stream), service));
        }
    }

    async fn respond(self: Arc<Self>, request: Request) -> Result<Response, Infallible> {
        let is_call = request.method() == Method::POST;
        let mut response = self.route(request).await.unwrap_or_else(|(status, error)| {
            let mut response =
                if is_call { whole(JSON, json!({ "error": error }).to_string()) } else { self.signpost() };
            *response.status_mut() = status;
            response
        });
        for (name, value) in HEADERS {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        Ok(response)
    }

    /// What a person sees at a wrong address. Nothing of the request is in it.
    fn signpost(&self) -> Response {
        whole(
            "text/html; charset=utf-8",
            include_str!("../page/elsewhere.html").replace("ORIGIN", self.access.origin()),
        )
    }

    async fn route(&self, request: Request) -> Result<Response, Refusal> {
        self.check_origin(&request)?;
        let path = request.uri().path().to_owned();
        if request.method() != Method::POST {
            let asset = assets::find(&path).filter(|_| matches!(*request.method(), Method::GET | Method::HEAD));
            let (kind, text) = asset.ok_or((StatusCode::NOT_FOUND, Error::new(ErrorKind::NotFound, "no such page")))?;
            return Ok(whole(kind, text));
        }
        if path == "/login" {
            let code = body(request, MAX_CODE_BYTES).await?;
            let token = self.access.redeem(&String::from_utf8_lossy(&code));
            let token = token.map_err(|error| (StatusCode::UNAUTHORIZED, error))?;
            return Ok(whole(JSON, json!({ "result": token }).to_string()));
        }

        self.check_token(&request)?;
        let params = body(request, MAX_MESSAGE_BYTES).await?;
        if path == "/session.watch" {
            let lines = self.api.watch(&params).map_err(|error| (StatusCode::BAD_REQUEST, error))?;
            let frames = lines.map(|line| Ok(Frame::data(line.into())));
            return Ok(typed("application/x-ndjson", StreamBody::new(frames).boxed_unsync()));
        }
        // As in JSON-RPC, what pxd refuses is an answer like any other.
        let answer = match self.api.call(path.trim_start_matches('/'), &params).await {
            Ok(result) => format!("{{\"result\":{result}}}"),
            Err(error) => json!({ "error": error }).to_string(),
        };
        Ok(whole(JSON, answer))
    }

    /// `Host` turns away another name that resolves to this machine, and `Origin` a page from elsewhere.
    fn check_origin(&self, request: &Request) -> Result<(), Refusal> {
        let own = self.access.origin();
        let is_own_host = header(request, header::HOST) == own.strip_prefix("http://");
        let is_own_origin = match request.headers().get(header::ORIGIN) {
            Some(origin) => origin == own,
            None => request.method() != Method::POST,
        };
        if is_own_host && is_own_origin {
            return Ok(());
        }
        let error = Error::usage("the request's Host or Origin is not this page's").hint(format!("open {own}"));
        Err((StatusCode::FORBIDDEN, error))
    }

    fn check_token(&self, request: &Request) -> Result<(), Refusal> {
        let token = header(request, header::AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer "));
        if token.is_some_and(|token| self.access.is_token(token)) {
            return Ok(());
        }
        let error = Error::new(ErrorKind::Key, "the token is missing or wrong");
        Err((StatusCode::UNAUTHORIZED, error.hint("enter the code that `pxctl web` printed")))
    }
}

fn header(request: &Request, name: HeaderName) -> Option<&str> {
    request.headers().get(name)?.to_str().ok()
}

async fn body(request: Request, limit: usize) -> Result<Bytes, Refusal> {
    match tokio::time::timeout(PATIENCE, Limited::new(request.into_body(), limit).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(_)) => {
            let error = Error::usage(format!("the request is longer than {limit} bytes")).hint("send less text");
            Err((StatusCode::PAYLOAD_TOO_LARGE, error))
        }
        Err(_) => Err((StatusCode::REQUEST_TIMEOUT, Error::usage("the request did not arrive in time"))),
    }
}

fn whole(kind: &'static str, body: impl Into<Bytes>) -> Response {
    typed(kind, Full::new(body.into()).boxed_unsync())
}

fn typed(kind: &'static str, body: UnsyncBoxBody<Bytes, Infallible>) -> Response {
    let mut response = Response::new(body);
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}
