//! How to point other agents at the stand-in, and how their tools are spelled.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::harness::reference::{Action, Dialect, Fault, TASK};
use crate::harness::*;

/// The name that both know flash by.
pub const MODEL: &str = "deepseek-v4-flash";

pub struct Peer {
    pub name: &'static str,
    pub program: PathBuf,
    /// Writes its settings, and gives the command that does the task.
    pub prepare: fn(&Px, &Path) -> Ctl,
    pub dialect: Dialect,
}

pub fn installed() -> Vec<Peer> {
    let pi = find("pi").map(|program| Peer { name: "pi", program, prepare: prepare_pi, dialect: in_pi });
    let reasonix = find("reasonix").map(|launcher| Peer {
        name: "Reasonix",
        program: native_reasonix(&launcher).unwrap_or(launcher),
        prepare: prepare_reasonix,
        dialect: in_reasonix,
    });
    pi.into_iter().chain(reasonix).collect()
}

fn find(name: &str) -> Option<PathBuf> {
    let found = env::split_paths(&env::var_os("PATH")?).find_map(|folder| folder.join(name).canonicalize().ok());
    if found.is_none() {
        println!("{name} is not on PATH, and is left out.");
    }
    found
}

/// npm installs a Node.js launcher in front of the real program. Its start-up would flatter px.
fn native_reasonix(launcher: &Path) -> Option<PathBuf> {
    let scopes = launcher.ancestors().filter_map(|folder| fs::read_dir(folder.join("node_modules/@reasonix")).ok());
    scopes.flatten().flatten().map(|package| package.path().join("bin/reasonix")).find(|program| program.is_file())
}

fn prepare_pi(px: &Px, program: &Path) -> Ctl {
    let provider = json!({"baseUrl": px.api.url(), "compat": {"supportsDeveloperRole": false}});
    write(&px.home.join(".pi/agent/models.json"), json!({"providers": {"deepseek": provider}}).to_string());
    px.program(text(program), &["--provider", "deepseek", "--model", MODEL, "--thinking", "off", "-p", TASK])
        .env("PI_OFFLINE", "1")
        .env("PI_SKIP_VERSION_CHECK", "1")
        .env("PI_TELEMETRY", "0")
}

fn prepare_reasonix(px: &Px, program: &Path) -> Ctl {
    let url = px.api.url();
    let settings = format!(
        r#"
language = "en"
default_model = "standin"

[[providers]]
name = "standin"
base_url = "{url}"
api_key_env = "DEEPSEEK_API_KEY"
kind = "openai"
reasoning_protocol = "deepseek"
model = "{MODEL}"
thinking = "disabled"
context_window = 1000000
"#
    );
    write(&px.home.join(".reasonix/config.toml"), settings);
    write(&px.home.join(".reasonix/.env"), format!("DEEPSEEK_API_KEY={KEY}\n"));
    px.program(text(program), &["run", "--permission-mode", "workspace-write", TASK]).env("REASONIX_TELEMETRY", "0")
}

fn in_pi(action: Action, _: &Request) -> Reply {
    match action {
        Action::Shell(command) => Reply::bash(command),
        Action::Search(pattern) => ripgrep(pattern),
        Action::Read(path, first, lines) => Reply::call("read", json!({"path": path, "offset": first, "limit": lines})),
        Action::Edit(fault) => Reply::call(
            "edit",
            json!({"path": fault.path, "edits": [{"oldText": fault.wrong, "newText": fault.right}]}),
        ),
        Action::Write(path, content) => Reply::call("write", json!({"path": path, "content": content})),
        Action::Finish(summary) => Reply::text(summary),
    }
}

fn in_reasonix(action: Action, _: &Request) -> Reply {
    match action {
        Action::Shell(command) => Reply::bash(command),
        Action::Search(pattern) => ripgrep(pattern),
        Action::Read(path, first, lines) => {
            Reply::call("read_file", json!({"path": path, "offset": first - 1, "limit": lines}))
        }
        Action::Edit(fault) => Reply::replace(fault.path, fault.wrong, fault.right),
        Action::Write(path, content) => Reply::write(path, content),
        Action::Finish(summary) => Reply::text(summary),
    }
}

/// px with `tools = "shell"`.
pub fn in_shell(action: Action, _: &Request) -> Reply {
    match action {
        Action::Shell(command) => Reply::bash(command),
        Action::Search(pattern) => ripgrep(pattern),
        Action::Read(path, first, lines) => Reply::bash(&format!("sed -n '{first},{}p' {path}", first + lines - 1)),
        Action::Edit(Fault { path, wrong, right }) => Reply::bash(&format!(
            "python3 - <<'EOF'\np = {path:?}\ns = open(p).read()\nopen(p, 'w').write(s.replace({wrong:?}, {right:?}))\nEOF"
        )),
        Action::Write(path, content) => Reply::bash(&format!("cat > {path} <<'EOF'\n{content}EOF")),
        Action::Finish(summary) => Reply::call("finish", json!({"summary": summary})),
    }
}

/// None of them offers the model a search tool by default.
fn ripgrep(pattern: &str) -> Reply {
    Reply::bash(&format!("rg -n '{pattern}' ."))
}
