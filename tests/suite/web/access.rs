//! Who gets in, and where the secrets can be seen.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn a_call_needs_the_token_and_the_pages_own_host_and_origin() {
    let px = Px::unscripted();
    let web = Web::start(px.command(&["web", "--json"]));
    let (host, origin, token) = (web.host(), &web.address, web.log_in());
    let status = |host: &str, origin: &str, token: &str| {
        web.request("POST /session.list", &format!("Host: {host}\r\n{origin}Authorization: Bearer {token}\r\n"), "{}").0
    };
    let own = format!("Origin: {origin}\r\n");
    assert_eq!(status(host, &own, &token), 200);
    for wrong in ["", &token[1..], &"0".repeat(token.len()), &web.code()] {
        assert_eq!(status(host, &own, wrong), 401, "{wrong}");
    }
    for wrong in ["rebound.invalid", "127.0.0.1", &host.replace("127.0.0.1", "localhost")] {
        assert_eq!(status(wrong, &own, &token), 403, "{wrong}");
        let (status, page) = web.request("GET /", &format!("Host: {wrong}\r\n"), "");
        assert_eq!((status, page.contains(&format!("<a href=\"{origin}/\">"))), (403, true), "{wrong}");
    }
    for wrong in ["", "Origin: null\r\n", "Origin: http://127.0.0.1:1\r\n", &format!("Origin: {origin}.invalid\r\n")] {
        assert_eq!(status(host, wrong, &token), 403, "{wrong}");
    }
    assert_eq!(web.post("session.watch", "", "{}").0, 401);
    assert_eq!(web.request("GET /../Cargo.toml", &format!("Host: {host}\r\n"), "").0, 404);
    assert_contains(&web.post("daemon.stop", &token, "{}").1, "the page has no method `daemon.stop`");
    assert_contains(&web.post("session.get", &token, "{").1, "the parameters are wrong");
}

#[test]
fn a_code_works_once_and_its_file_goes_with_the_server() {
    let px = Px::unscripted();
    let web = Web::start(px.command(&["web", "--json"]));
    let code = web.code();
    let status = |code: &str| web.post("login", "", code).0;
    assert_eq!([status(""), status(&code[1..]), status(&"a".repeat(1000))], [401, 401, 413]);
    assert_eq!([status(&code.to_uppercase()), status(&code), status(&web.code())], [200, 401, 200]);

    let port = web.host().rsplit(':').next().unwrap();
    px.ctl(&["web", "--port", port]).refused(&format!("cannot listen on port {port}"));
    web.process.interrupt();
    web.process.wait().ok();
    assert!(!web.file.exists());
}

#[test]
fn the_models_commands_can_learn_neither_the_code_nor_the_token() {
    let px = Px::quick(Script::new());
    let (browser, given) = (px.path("browser"), px.path("given"));
    write(&browser, format!("#!/bin/sh\n(echo \"$@\"; env) > {0}.new && mv {0}.new {0}\n", given.display()));
    fs::set_permissions(&browser, fs::Permissions::from_mode(0o755)).unwrap();
    let web = Web::start(px.command(&["web", "--json"]).env("BROWSER", &browser));
    let first_code = web.code();
    until("the browser is opened", || given.exists());
    let token = web.log_in();

    let (file, pxweb) = (text(&web.file), web.process.id());
    px.api.play([
        Reply::bash(&format!("cat {file}")),
        Reply::read(file),
        Reply::bash(&format!("cd /proc/{pxweb}; cat cmdline environ | tr '\\0' ' '; head -c 1 mem")),
        fix(),
    ]);
    px.run("Fix add.", &[]).ended(Verdict::Passed);
    let results = px.api.turns().last().unwrap().results();
    assert_contains(&results[0], "Permission denied");
    assert_contains(&results[2], "pxweb --json");
    assert_contains(&results[2], "'mem' for reading: Permission denied");

    let given = fs::read_to_string(given).unwrap();
    assert_eq!(given.lines().next(), Some(file));
    let seen = [results.concat(), given, web.process.stdout(), web.process.stderr(), px.log()].concat();
    for secret in [first_code, web.code(), token] {
        assert!(!seen.replace('-', "").contains(&secret), "{seen}");
    }
}

#[test]
fn the_browser_keeps_the_token_across_a_reload_and_writes_it_to_no_file() {
    play(&Px::unscripted(), "login");
}

impl Web {
    fn host(&self) -> &str {
        self.address.strip_prefix("http://").unwrap()
    }

    fn code(&self) -> String {
        fs::read_to_string(&self.file).unwrap().split_once("#code=").unwrap().1.split('"').next().unwrap().into()
    }

    pub fn log_in(&self) -> String {
        let answer: Value = serde_json::from_str(&self.post("login", "", &self.code()).1).unwrap();
        answer["result"].as_str().unwrap().into()
    }

    pub fn post(&self, method: &str, token: &str, body: &str) -> (u16, String) {
        let headers = format!("Host: {}\r\nOrigin: {}\r\nAuthorization: Bearer {token}\r\n", self.host(), self.address);
        self.request(&format!("POST /{method}"), &headers, body)
    }

    /// Returns the status and the body. Whatever the headers say, the request goes to this server.
    fn request(&self, line: &str, headers: &str, body: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(self.host()).unwrap();
        let head = format!("{line} HTTP/1.1\r\n{headers}Connection: close\r\nContent-Length: {}\r\n", body.len());
        stream.write_all(format!("{head}\r\n{body}").as_bytes()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.into())
    }
}
