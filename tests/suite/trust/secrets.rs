//! Secrets reach neither the model nor px's files, and stay in the user's.

use std::fs;
use std::path::{Path, PathBuf};

use crate::harness::*;
use crate::long::chat;

pub const PASSWORD: &str = "tr0ub4dor-and-more";
/// Random enough to be known by its shape alone.
const TOKEN: &str = "q7ZpL2vXk9RwT4mBc8Ys";

fn with_secrets(script: impl Into<Script>) -> Px {
    let mut px = Px::quick(script);
    px.env.extend([("DB_PASSWORD".into(), PASSWORD.into()), ("COLOUR".into(), TOKEN.into())]);
    px
}

fn env_file() -> String {
    format!("DEEPSEEK_API_KEY={KEY}\r\nDB_PASSWORD={PASSWORD} # old\r\nDEBUG=0\r\n")
}

fn leaks(text: &str) -> bool {
    [KEY, PASSWORD, TOKEN].iter().any(|secret| text.contains(secret))
}

fn leaking_files(folder: &Path) -> Vec<PathBuf> {
    let look = |path: PathBuf| match path.is_file() {
        true => Vec::from_iter(leaks(&String::from_utf8_lossy(&fs::read(&path).unwrap())).then_some(path)),
        false => leaking_files(&path),
    };
    fs::read_dir(folder).into_iter().flatten().flat_map(|entry| look(entry.unwrap().path())).collect()
}

#[track_caller]
pub fn assert_nothing_leaked(px: &Px) {
    assert!(!px.api.requests().iter().any(|request| leaks(&request.body)));
    assert_eq!(leaking_files(&px.paths.state), Vec::<PathBuf>::new());
    assert!(px.api.appends_only());
}

#[test]
fn a_chat_sends_stores_and_shows_no_secret_by_any_route() {
    let px = with_secrets([
        Reply::read(".env"),
        Reply::call("grep", json!({"pattern": "PASSWORD", "path": ".env"})),
        Reply::bash("cat .env; printenv"),
        Reply::text(format!("I worked out {TOKEN}.")),
    ]);
    px.repo.write(".git/info/exclude", ".env\nAGENTS.md\n");
    px.repo.write(".env", env_file());
    px.repo.write("AGENTS.md", format!("Log in with {PASSWORD}.\n"));
    let lines = [format!("Is {KEY} in @.env ?"), format!("/remember Use {PASSWORD}."), format!("/goal Try {TOKEN}.")];
    px.repo.commit(&[("calc.py", &CALC.replace("a - b", "a + b"))]);
    let shown = chat(&px, &lines.each_ref().map(String::as_str)).ok();
    assert!(!leaks(&shown), "{shown}");
    assert_contains(px.api.turns()[1].result(), "DB_PASSWORD=[secret:DB_PASSWORD] # old");
    assert_contains(px.api.turns()[3].result(), "COLOUR=[secret:COLOUR]");
    assert_nothing_leaked(&px);
}

#[test]
fn a_run_keeps_no_secret_from_its_task_its_environment_or_a_failing_test() {
    let px = with_secrets([Reply::finish(), fix()]);
    let test =
        "import os\nfrom calc import add\n\ndef test_login():\n    assert add(1, 1) == 2, os.environ['COLOUR']\n";
    px.repo.commit(&[("test_login.py", test)]);
    let run =
        px.run(&format!("{TOKEN} logs in. Fix add."), &["--verify", "python3 -m pytest -q"]).ended(Verdict::Passed);
    assert!(run.branch().starts_with("px/secret-colour-"), "{}", run.branch());
    assert_contains(px.api.turns()[1].result(), "[secret:COLOUR]");
    assert_nothing_leaked(&px);
}

#[test]
fn an_edit_leaves_the_real_value_and_no_tool_writes_a_mask() {
    let rewritten = "DEEPSEEK_API_KEY=[secret:DEEPSEEK_API_KEY]\nDB_PASSWORD=[secret:DB_PASSWORD] # new\nDEBUG=1\n";
    let px = with_secrets(
        Script::from([Reply::read(".env")])
            .then(|request| {
                request.edit(
                    ".env",
                    "DB_PASSWORD=[secret:DB_PASSWORD] # old",
                    "DB_PASSWORD=[secret:DB_PASSWORD] # older",
                )
            })
            .reply(Reply::replace(".env", "[secret:DB_PASSWORD] # older", "[secret:DB_PASSWORD] # new"))
            .reply(Reply::write(".env", rewritten))
            .reply(Reply::write("copy.env", rewritten).and(Reply::bash("echo '[secret:COLOUR]' >> .env")))
            .reply(Reply::text("Done.")),
    );
    px.repo.write(".git/info/exclude", ".env\n");
    px.repo.write(".env", env_file());
    chat(&px, &["Turn on DEBUG."]).ok();
    let expected = env_file().replace("# old", "# new").replace("DEBUG=0", "DEBUG=1");
    assert_eq!(fs::read_to_string(px.repo.root.join(".env")).unwrap(), expected);
    let refusals: Vec<_> = px.api.turns()[5].results().iter().map(|result| result.contains("is px's mask")).collect();
    assert_eq!((refusals, px.repo.status().as_str()), (vec![false, false, false, false, true, true], ""));
    assert_nothing_leaked(&px);
}

#[test]
fn a_header_comes_from_the_environment_and_its_value_is_a_secret() {
    let mut px = Px::quick([Reply::bash("echo $TEAM my-project"), fix()]);
    // The stand-in checks this header, so the run works only if it was sent.
    px.configure("headers = { Authorization = 'Bearer ${GATE}', X-Team = '${TEAM}', X-Title = 'my-project' }");
    px.env.extend([("GATE".into(), KEY.into()), ("DEEPSEEK_API_KEY".into(), "none".into())]);
    px.ctl(&["run", "Fix add."]).refused("${TEAM}, which is not set");
    px.env.insert("TEAM".into(), PASSWORD.into());
    px.run("Fix add.", &[]).ended(Verdict::Passed);
    assert_eq!(px.api.turns()[1].result(), "[secret:TEAM] my-project");
    assert_nothing_leaked(&px);
}

#[test]
fn a_store_of_credentials_is_closed_to_commands_and_file_tools_until_it_is_readable() {
    let px = Px::unscripted();
    let file = px.home.join(".ssh/id");
    write(&file, "hush\n");
    let results = || {
        px.api.play([Reply::read(text(&file)).and(Reply::bash("cat ~/.ssh/id; true")), Reply::text("Seen.")]);
        chat(&px, &["Look."]).ok();
        px.api.turns().last().unwrap().results()
    };
    assert_eq!(results().iter().filter(|result| result.contains("`readable`") && !result.contains("hush")).count(), 2);
    px.configure("[sandbox]\nreadable = ['~/.ssh/id']");
    assert_eq!(results().iter().filter(|result| result.contains("hush")).count(), 2);
}
