//! As much of HTTP/1.1 as the stand-in needs. A server library would not let it break a response halfway.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

pub struct Connection {
    pub number: usize,
    stream: BufReader<TcpStream>,
}

pub struct Incoming {
    pub method: String,
    /// Without the query. From a client that takes the stand-in for a proxy, a whole URL.
    pub path: String,
    pub query: String,
    pub key: Option<String>,
    pub body: String,
}

impl Connection {
    pub fn new(number: usize, stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self { number, stream: BufReader::new(stream) })
    }

    pub fn read(&mut self) -> io::Result<Incoming> {
        let first = self.line()?;
        let mut words = first.split(' ');
        let method = words.next().unwrap_or_default().to_owned();
        let target = words.next().unwrap_or_default();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let mut headers = HashMap::new();
        while let Some((name, value)) = self.line()?.split_once(':') {
            headers.insert(name.to_ascii_lowercase(), value.trim().to_owned());
        }
        let mut body = Vec::new();
        if let Some(length) = headers.get("content-length") {
            self.read_into(&mut body, length.parse().map_err(io::Error::other)?)?;
        } else if headers.contains_key("transfer-encoding") {
            while self.read_chunk(&mut body)? > 0 {}
        }
        let key = headers.get("authorization").and_then(|value| value.strip_prefix("Bearer ")).map(str::to_owned);
        Ok(Incoming {
            method,
            path: path.into(),
            query: query.into(),
            key,
            body: String::from_utf8(body).map_err(io::Error::other)?,
        })
    }

    pub fn respond(&mut self, status: u16, retry_after: Option<u32>, body: &str) -> io::Result<()> {
        let retry_after = retry_after.map(|seconds| format!("Retry-After: {seconds}\r\n")).unwrap_or_default();
        let headers = format!("Content-Type: application/json\r\nContent-Length: {}\r\n{retry_after}", body.len());
        self.write(&format!("HTTP/1.1 {status} Scripted\r\n{headers}\r\n{body}"))
    }

    pub fn start_stream(&mut self) -> io::Result<()> {
        self.write("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
    }

    pub fn send(&mut self, text: &str) -> io::Result<()> {
        if text.is_empty() { Ok(()) } else { self.write(&format!("{:x}\r\n{text}\r\n", text.len())) }
    }

    pub fn end_stream(&mut self) -> io::Result<()> {
        self.write("0\r\n\r\n")
    }

    pub fn write(&mut self, text: &str) -> io::Result<()> {
        self.stream.get_mut().write_all(text.as_bytes())
    }

    fn line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        match self.stream.read_line(&mut line)? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(line.trim_end().into()),
        }
    }

    fn read_chunk(&mut self, body: &mut Vec<u8>) -> io::Result<usize> {
        let size = usize::from_str_radix(&self.line()?, 16).map_err(io::Error::other)?;
        self.read_into(body, size)?;
        self.line().map(|_| size)
    }

    fn read_into(&mut self, body: &mut Vec<u8>, size: usize) -> io::Result<()> {
        let mut bytes = vec![0; size];
        self.stream.read_exact(&mut bytes).map(|()| body.append(&mut bytes))
    }
}
