//! From an issue to a merged pull request. The real `gh` talks to a stand-in on loopback.

mod pull_requests;
mod standin;
mod sync;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use self::standin::Forge;
use crate::harness::*;

/// A repository on the stand-in, and a model that runs each `Run: COMMAND` that it is sent, and asks each `Ask: TEXT`.
/// Its title and its summary name that command.
fn hosted() -> (Px, Forge) {
    let mut px = Px::new(Script::new().otherwise(|request| {
        let words = request.new_words.join("\n");
        let after = |word: &str| words.lines().find_map(|line| Some(line.split_once(word)?.1));
        if let Some(question) = after("Ask: ") {
            return Reply::call("finish", json!({"summary": question, "status": "blocked"}));
        }
        let keep_both = words.contains("has been rebased").then_some(r#"sed -i "/^[<|=>]/d" list"#);
        match after("Run: ").or(keep_both) {
            Some(command) => Reply::bash(&format!("{command}; echo 'Ran {command}'")),
            None => {
                let results = request.results().join("\n");
                let said = results.lines().rfind(|line| line.starts_with("Ran ") || line.starts_with("Broke "));
                let said = said.unwrap_or("Done");
                Reply::call("finish", json!({"summary": format!("{said}."), "title": said}))
            }
        }
    }));
    px.repo.commit(&[(".px/verify.toml", "commands = ['! grep -q broken list']\n"), ("list", "one\n")]);
    let forge = Forge::start(&mut px);
    (px, forge)
}

#[track_caller]
fn job(px: &Px, command: &str) -> Run {
    px.run(&format!("Run: {command}"), &[]).ended(Verdict::Passed)
}

fn script(path: &Path, body: &str) {
    write(path, format!("#!/bin/sh\n{body}\n"));
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap()
}
