//! Each mistake gets its cause and a hint, and the daemon lives on.

use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crate::harness::*;

const RUN: &[&str] = &["run", "Fix add."];

/// Asserts that `command` is refused for `cause` before any turn, by a daemon that is still there afterwards.
#[track_caller]
fn refuses(px: &Px, command: Ctl, cause: &str) -> String {
    px.ctl(&["daemon", "start"]).ok();
    let pid = px.status().pid;
    let message = command.done().refused(cause);
    assert_eq!((px.status().pid, px.api.turns().len()), (pid, 0));
    message
}

#[test]
fn no_key() {
    let mut px = Px::unscripted();
    px.env.remove("DEEPSEEK_API_KEY");
    refuses(&px, px.command(RUN), "pxctl login");
}

#[test]
fn a_wrong_key_is_never_shown() {
    let (mut px, wrong) = (Px::quick(Script::new()), "sk-wrong-0123456789abcdef");
    px.env.insert("DEEPSEEK_API_KEY".into(), wrong.into());
    let message = px.ctl(RUN).refused("key was rejected");
    assert!(!message.contains(wrong) && !px.log().contains(wrong));

    px.api.play([fix()]);
    px.command(RUN).env("DEEPSEEK_API_KEY", KEY).session().ended(Verdict::Passed);
}

#[test]
fn a_refusal_keeps_a_worktree_that_the_user_has_edited() {
    let px = Px::quick([fix()]);
    let run = px.command(RUN).session().ended(Verdict::Passed);
    px.ctl(&["rewind", run.id(), "1"]).ok();
    let mine = run.worktree().join("mine.txt");
    std::fs::write(&mine, "kept").unwrap();
    let wrong_key = px.command(&["send", run.id(), "Again."]).env("DEEPSEEK_API_KEY", "sk-wrong-0123456789abcdef");
    wrong_key.done().refused("key was rejected");
    assert_eq!(std::fs::read_to_string(mine).unwrap(), "kept");
}

#[test]
fn no_balance() {
    let broke = |_: &Request| Reply::status(402, "Insufficient Balance");
    let px = Px::quick(Script::new().aside(broke).otherwise(broke));
    px.ctl(RUN).refused("balance");
}

#[test]
fn no_network() {
    let mut px = Px::quick(Script::new());
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    px.env.insert("DEEPSEEK_BASE_URL".into(), format!("http://{closed}"));
    let done = px.ctl(RUN);
    assert!(matches!(done.exit, 2 | 4), "{done:#?}");
    let output = done.stdout + &done.stderr;
    assert_contains(&output, &format!("cannot connect to http://{closed}"));
    assert_contains(&output, "hint: ");
}

#[test]
fn a_base_url_that_is_no_url() {
    let px = Px::unscripted();
    refuses(&px, px.command(RUN).env("DEEPSEEK_BASE_URL", "127.0.0.1"), "DEEPSEEK_BASE_URL");
}

#[test]
fn not_a_repository() {
    let px = Px::unscripted();
    refuses(&px, px.command(RUN).cwd(&px.home), "repository");
}

#[test]
fn no_commits() {
    let px = Px::unscripted();
    refuses(&px, px.command(RUN).cwd(&Repo::init(&px.path("empty")).root), "commit");
}

#[test]
fn no_verify_command() {
    let px = Px::unscripted();
    let repo = Repo::init(&px.path("prose"));
    repo.commit(&[("README.md", "Words.\n"), ("Makefile", "all:\n\ttrue\n")]);
    refuses(&px, px.command(RUN).cwd(&repo.root), "no verify command");
}

#[test]
fn a_misspelt_setting_is_named_with_its_file_and_line() {
    let px = Px::quick([fix()]);
    px.configure("canary = \"warn\"\ncontext_windoe = 1000\n");
    assert_contains(&refuses(&px, px.command(RUN), "config.toml, line 2"), "context_windoe");

    px.configure("");
    px.repo.commit(&[(".px/verify.toml", "\n\ncomands = []\n")]);
    assert_contains(&refuses(&px, px.command(RUN), "verify.toml, line 3"), "comands");
}

#[test]
fn a_task_file_is_read_however_it_was_saved_or_is_named_in_the_error() {
    let px = Px::quick([fix()]);
    let run = || px.command(&["run", "--file", "task.md"]);
    px.repo.write("task.md", "\u{feff} \r\n");
    refuses(&px, run(), "task.md is empty");
    px.repo.write("task.md", b"Fix\r\ncaf\xe9");
    refuses(&px, run(), "task.md, line 2, is not UTF-8");

    px.repo.write("task.md", "\u{feff}Fix é.\r\nNow.".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    run().session().ended(Verdict::Passed);
    assert_contains(&px.api.turns()[0].prompt, "Fix é.\nNow.");
}

#[test]
fn a_negative_budget_is_a_wrong_amount_and_not_an_unknown_option() {
    let done = Px::unscripted().ctl(&["run", "Fix add.", "--budget", "-1"]);
    assert_eq!(done.exit, 2);
    assert_contains(&done.stderr, "-1 is not an amount of dollars");
}

#[test]
fn an_unknown_session() {
    let px = Px::unscripted();
    refuses(&px, px.command(&["show", "nonesuch"]), "nonesuch");
}

#[test]
fn a_key_from_login_is_private_and_goes_only_to_its_endpoint() {
    let mut px = Px::quick([fix()]);
    px.env.remove("DEEPSEEK_API_KEY");
    px.command(&["login"]).stdin("sk-wrong-0123456789abcdef\n").done().refused("rejected");
    let file = PathBuf::from(px.command(&["login"]).stdin(format!("{KEY}\n")).json()["file"].as_str().unwrap());
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    px.run("Fix add.", &[]).ended(Verdict::Passed);

    let other = StandIn::start(Script::new(), Settings::default()).unwrap();
    px.command(RUN).env("DEEPSEEK_BASE_URL", other.url()).done().refused("key");
    assert!(other.requests().is_empty());
}
