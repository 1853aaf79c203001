//! `pxctl web`. The model's side of each test is here, and the user's is a scene in `tests/web/`,
//! which is played in Chromium.

mod access;
mod truth;
mod typing;

use std::fs;
use std::path::{Path, PathBuf};

use px_proto::{Kind, StartParams};

use crate::harness::*;

const HOSTILE: &str = "<img src=x onerror=document.title='pwned'><script>document.title='pwned'</script>";

#[test]
fn a_job_is_queued_followed_commented_on_and_applied() {
    let finish = Reply::call("finish", json!({ "summary": "Flipped the sign in `add`." }));
    let px = Px::new([
        Reply::read("calc.py").saying("Looking first."),
        Reply::bash("until test -e \"$GO\"; do sleep 0.05; done"),
        Reply::replace("calc.py", "    return a - b", "    # TODO: check the sign\n    return a + b"),
        // The model is told of the finding once, and lets it stand.
        finish.clone(),
        finish,
        Reply::replace("calc.py", "    # TODO: check the sign\n", ""),
    ]);
    play(&px, "review");
    let sent = px.api.turns()[5].new_words.concat();
    assert_contains(&sent, "calc.py:2\n> # TODO: check the sign\nTake this out.");
    assert_contains(&sent, "calc.py:2 (a line that you removed)\n> return a - b\nGood riddance.");
    assert_eq!(px.repo.show("main", "calc.py"), CALC.replace("a - b", "a + b"));
    assert_eq!(px.repo.git(&["log", "-1", "--format=%s"]), "Add, and do not subtract");
    assert!(px.api.appends_only());
}

/// Jobs 2 and 3 write the same file, and the tests allow either of files 4 and 5 but not both.
#[test]
fn eight_jobs_land_from_the_page_though_two_conflict_and_two_break_only_together() {
    let px = Px::new(Script::new().otherwise(|request| {
        let job = (1..=8).find(|job| request.prompt.contains(&format!("Task {job}."))).unwrap();
        match (job, request.replies) {
            (2 | 3, 0) => Reply::write("shared", &format!("{job}\n")),
            (_, 0) => Reply::write(&format!("file-{job}"), "new\n"),
            _ if request.new_words.is_empty() => Reply::finish(),
            (3, _) => Reply::bash("printf '2\\n3\\n' > shared"),
            _ => Reply::bash("mv file-5 file-five"),
        }
    }));
    px.repo.commit(&[(".px/verify.toml", "commands = [\"! test -e file-4 -a -e file-5\"]\n")]);
    let before = px.repo.git(&["rev-parse", "HEAD"]);
    for job in 1..=8 {
        px.run(&format!("Task {job}."), &[]).ended(Verdict::Passed);
    }
    play(&px, "landing");
    assert_eq!(px.repo.git(&["rev-list", "--count", &format!("{before}..HEAD")]), "8");
    let changed = px.repo.git(&["diff", "--name-only", &before]).replace('\n', " ");
    assert_eq!(changed, "file-1 file-4 file-6 file-7 file-8 file-five shared");
    assert_eq!((px.repo.read("shared"), px.repo.status()), ("2\n3\n".into(), String::new()));
}

#[test]
fn a_question_is_answered_and_a_job_is_cancelled_and_discarded_across_restarts() {
    let px = Px::quick(Script::new().otherwise(|request| match request.replies {
        0 if request.prompt.contains("Tidy up.") => Reply::bash("git stash"),
        _ if request.prompt.contains("Tidy up.") => Reply::text("I left it alone."),
        0 => fix().saying("One edit."),
        _ => Reply::hang(),
    }));
    let elsewhere = Repo::sample(&px.path("elsewhere"));
    let chat =
        StartParams { cwd: elsewhere.root, kind: Kind::Chat, task: Some("Tidy up.".into()), ..Default::default() };
    px.client().call::<method::SessionStart>(chat);
    px.run("Fix add.", &["--detach"]);
    play(&px, "control");
    assert_contains(&px.repo.git(&["for-each-ref"]), "refs/px/saved/");
}

#[test]
fn hostile_text_stays_text() {
    let name = "<img src=x onerror=alert(1)> \"é\".js";
    let px = Px::quick([
        Reply::bash(&format!("echo \"{HOSTILE}\"")).saying(HOSTILE),
        Reply::write(name, &format!("{HOSTILE}\nlet admin = false; // \u{202e}eurt\ndiff --git a/x b/x\n")),
        fix(),
        Reply::call("finish", json!({ "summary": format!("{HOSTILE} [link](javascript:alert(1)) ![](http://x/y)") })),
    ]);
    px.run(HOSTILE, &[]).ended(Verdict::Passed);
    play(&px, "hostile");
}

#[test]
fn a_thousand_jobs_and_a_long_diff_draw_only_what_is_in_sight() {
    let px = Px::quick([Reply::bash("seq 10000 | sed 's/.*/value_& = str(&)  # a row/' > table.py"), fix()]);
    px.run("Add the table.", &[]).ended(Verdict::Passed);
    // Running a thousand jobs would take minutes, so the others are copies of this one's row.
    px.ctl(&["daemon", "stop"]).ok();
    let copy = "WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 999)
        INSERT INTO sessions (id, repo, kind, state, prefix, record)
        SELECT printf('%08x', n), repo, kind, state, prefix,
               json_set(record, '$.id', printf('%08x', n), '$.title', 'Chore number ' || n)
        FROM copies, sessions";
    assert_eq!(rusqlite::Connection::open(px.paths.private().join("px.db")).unwrap().execute(copy, []), Ok(999));
    play(&px, "large");
}

/// A running `pxctl web`.
struct Web {
    process: Running,
    address: String,
    /// The page that leads a browser in.
    file: PathBuf,
}

impl Web {
    fn start(command: Ctl) -> Self {
        let process = command.spawn();
        until("pxweb listens", || process.stdout().ends_with('\n'));
        let said: Value = serde_json::from_str(&process.stdout()).unwrap();
        let field = |name: &str| said[name].as_str().unwrap_or_else(|| panic!("{said}")).to_owned();
        Self { address: field("address"), file: field("file").into(), process }
    }
}

#[track_caller]
fn play(px: &Px, scene: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/web");
    assert!(fs::exists(folder.join("node_modules")).unwrap(), "scripts/test installs what these tests need");
    let go = px.path("go");
    let web = Web::start(px.command(&["web", "--json"]).env("GO", &go));
    let node = px.program("node", &[text(&folder.join("play.js")), scene, text(&web.file)]);
    print!("{}", node.env("PXCTL", env!("CARGO_BIN_EXE_pxctl")).env("GO", &go).done().ok());
}
