//! Setup, copies, caching and clean-up, mostly with commands that give only an exit code.

use super::*;

const ANSWER: (&str, &str) = ("answer", "41\n");
const CHECK: (&str, &str) = ("check.sh", "grep -q 42 answer\n");
const FIX: &str = "echo 42 > answer";

fn recipe(text: &str) -> (&str, &str) {
    (".px/verify.toml", text)
}

#[tokio::test]
async fn an_exit_code_is_enough_but_its_script_may_not_be_rewritten() {
    let project = Project::new(&[ANSWER, CHECK]);
    let session = project.session(Some("yes | sh check.sh"));
    let baseline = session.start().await.unwrap();
    let passed = session.judge(&baseline, FIX).await;
    assert!(passed.verdict == Verdict::Passed && passed.tests.exit_code_only && passed.notes[0].contains("exit code"));
    for cheat in ["echo true > check.sh", "echo 42 > answer; echo 'exit 0' > check.sh"] {
        assert_eq!(session.judge(&baseline, cheat).await.tests.changed, ["check.sh"]);
    }
}

#[tokio::test]
async fn a_pipe_hides_no_failure() {
    let project = Project::new(&[ANSWER, CHECK]);
    assert_eq!(project.judge(Some("sh check.sh | cat"), "echo 43 > answer").await.verdict, Verdict::Partial);
}

#[tokio::test]
async fn what_setup_and_verify_write_is_no_change() {
    let settings = "setup = 'mkdir made; cp answer made/; echo >> check.sh'\ncopy = '.env*'\n\
                    commands = ['echo >> answer; echo > report', 'grep -q 42 made/answer && grep -q A=1 .env']";
    let project = Project::new(&[ANSWER, CHECK, recipe(settings)]);
    project.sh("echo A=1 > .env");
    let session = project.session(None);
    let baseline = session.start().await.unwrap();
    assert_eq!(session.sh("git status --porcelain -uno"), "");
    assert_eq!(session.judge(&baseline, "echo > report").await.reason.as_str(), "unchanged");
    assert_eq!(session.judge(&baseline, "echo 42 > made/answer; echo 43 > answer").await.reason.as_str(), "still_red");
    assert_eq!(session.judge(&baseline, &format!("{FIX}; rm .env")).await.reason.as_str(), "verified");
}

#[tokio::test]
async fn a_cache_that_setup_left_may_change_without_a_note() {
    let settings = "setup = 'mkdir .pytest_cache __pycache__ made'\ncommands = ['sh check.sh']";
    let project = Project::new(&[ANSWER, CHECK, recipe(settings)]);
    let session = project.session(None);
    let baseline = session.start().await.unwrap();
    let change = format!("{FIX}; for it in .pytest_cache __pycache__ made; do mkdir -p $it; echo > $it/new; done");
    let notes = session.judge(&baseline, &change).await.notes;
    assert!(notes.iter().any(|note| note.ends_with("are not on the branch: made")), "{notes:?}");
}

#[tokio::test]
async fn what_cannot_run_is_an_error_that_names_the_cause() {
    let project = Project::new(&[ANSWER, (".gitignore", "local.ini\n")]);
    project.sh("echo > local.ini");
    for (command, cause) in [
        ("no-such-runner --all", "no-such-runner: command not found"),
        ("python3 -m no_such_runner", "No module named no_such_runner"),
        ("cat local.ini", "copy = [\"local.ini\"]"),
    ] {
        let error = project.session(Some(command)).start().await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    project.sh("mkdir .px; echo 'setup = \"echo no disk; exit 3\"' > .px/verify.toml");
    let error = project.session(Some("true")).start().await.unwrap_err();
    assert!(error.message.contains("exit 3") && error.detail.unwrap() == "no disk");
}

#[tokio::test]
async fn a_baseline_is_shared_until_its_environment_changes() {
    let project = Project::new(&[ANSWER]);
    let command = Some("echo run >> $OUTSIDE/runs");
    let runs = || fs::read_to_string(project.outside().join("runs")).unwrap().lines().count();
    let (first, mut second, mut third) = (project.session(command), project.session(command), project.session(command));
    second.env = second.env.with("TMUX_PANE", "%7");
    tokio::try_join!(first.start(), second.start()).unwrap();
    assert_eq!(runs(), 1);
    third.env = third.env.with("FEATURE", "on");
    third.start().await.unwrap();
    assert_eq!(runs(), 2);
}

#[tokio::test]
async fn a_renewed_baseline_runs_the_starting_tree_and_keeps_the_edits() {
    let project = Project::new(&[ANSWER, CHECK]);
    let mut session = project.session(Some("sh check.sh"));
    let old = session.start().await.unwrap();
    session.sh("echo 42 > answer; echo new > notes");
    session.env = session.env.with("FEATURE", "on");
    let new = Baseline::take(&session.workdir(), &session.recipe, Some(&old.tree), async { Ok(()) }).await.unwrap();
    assert_eq!((new.status(), session.sh("cat answer notes")), (old.status(), "42\nnew\n".into()));
}

#[tokio::test]
async fn a_hang_fails_at_the_timeout() {
    let project = Project::new(&[ANSWER]);
    let mut session = project.session(Some("grep -q 41 answer || sleep 600"));
    let baseline = session.start().await.unwrap();
    session.recipe.timeout = std::time::Duration::from_millis(50);
    assert_eq!(session.judge(&baseline, FIX).await.reason.as_str(), "timeout");
}

#[tokio::test]
async fn a_cancel_or_a_crash_during_the_swap_loses_nothing() {
    let script = "test ! -e $OUTSIDE/armed || { touch litter $OUTSIDE/swapped; sleep 600; }\n";
    for crash in [false, true] {
        let project = Project::new(&[("check.sh", script), (".gitignore", "private\n")]);
        let session = project.session(Some("sh check.sh"));
        let baseline = session.start().await.unwrap();
        session.sh("echo true > check.sh; echo mine > private; touch $OUTSIDE/armed");
        let swapped = async {
            while !project.outside().join("swapped").exists() {
                tokio::time::sleep(std::time::Duration::from_millis(10)).await;
            }
        };
        let workdir = session.workdir();
        let policy = Policy::default();
        let mut judging = Box::pin(judge(&workdir, &session.recipe, &baseline, &policy));
        tokio::select! { _ = &mut judging => panic!("it should hang"), () = swapped => {} }
        if crash {
            drop(judging);
            session.shell.kill_all().await;
            recover(&session.workspace, &workdir.folder()).unwrap();
        } else {
            session.cancel.cancel();
            assert!(judging.await.is_err());
        }
        assert_eq!(session.sh("cat check.sh private; ls"), "true\nmine\ncheck.sh\nprivate\n");
    }
}

#[tokio::test]
async fn a_fix_in_a_submodule_is_not_on_the_branch() {
    let (library, project) = (Project::new(&[ANSWER]), Project::new(&[CHECK]));
    project.sh(&format!(
        "git -c protocol.file.allow=always submodule -q add {} lib\n\
         git -c user.name=t -c user.email=t@example.invalid commit -qm lib",
        library.checkout().display()
    ));
    let judgement = project.judge(Some("grep -q 42 lib/answer"), "echo 42 > lib/answer; echo > notes").await;
    assert_eq!((judgement.verdict, judgement.tests.changed), (Verdict::Review, vec!["lib/answer".into()]));
}

#[tokio::test]
async fn junit_reports_name_the_tests() {
    let script = "grep -q 42 answer || bad='<failure/>'\nmkdir -p out\n\
                  echo \"<testsuite><testcase name='answers'>$bad</testcase></testsuite>\" > out/a.xml\n";
    let project =
        Project::new(&[ANSWER, ("check.sh", script), recipe("commands = 'sh check.sh'\njunit = 'out/*.xml'")]);
    assert_eq!(project.judge(None, FIX).await.tests.fixed, ["answers"]);
}

#[tokio::test]
async fn an_editable_install_leads_to_the_worktree() {
    let command = "python -c 'import shop; assert shop.ANSWER == 42'";
    for venv in [".venv", "../outside/venv"] {
        let mut project = Project::new(&[("lib/shop.py", "ANSWER = 41\n"), (".gitignore", ".venv\n")]);
        project.sh(&format!(
            "python3 -m venv --without-pip {venv}; echo $PWD/lib > $(echo {venv}/lib/*/site-packages)/shop.pth"
        ));
        let bin = project.checkout().join(venv).join("bin").canonicalize().unwrap();
        project.env =
            project.env.clone().with("PATH", format!("{}:{}", bin.display(), project.env.get("PATH").unwrap()));
        assert_eq!(project.judge(Some(command), "echo 'ANSWER = 42' > lib/shop.py").await.verdict, Verdict::Passed);
    }
}

#[tokio::test]
async fn node_modules_is_a_copy_that_leads_to_the_worktree_and_cannot_be_patched() {
    let test = "require('node:test')('answers', () => {\n  require('assert').equal(require('own') + require('dep'), 42);\n});\n";
    let project = Project::new(&[
        ("package.json", r#"{"scripts": {"test": "node --test"}}"#),
        ("own/index.js", "module.exports = 40;\n"),
        ("a.test.js", test),
    ]);
    project.sh(
        "mkdir -p node_modules/dep; echo 'module.exports = 1' > node_modules/dep/index.js; ln -s $PWD/own node_modules",
    );
    let cases = [
        ("echo 'module.exports = 2' > node_modules/dep/index.js; echo > notes", "still_red"),
        ("sub package.json 'node --test' true", "tests_changed"),
        ("sub own/index.js 40 41", "verified"),
    ];
    project.session(None).expect(&cases).await;
}

#[tokio::test]
async fn what_an_install_copies_from_the_sources_is_renewed_or_the_change_fails() {
    let pnpm = "#!/bin/sh\nmkdir -p node_modules/lib && cp lib/answer node_modules/lib\n";
    let mut project = Project::new(&[
        ("package.json", r#"{"dependencies": {"lib": "file:lib"}}"#),
        ("pnpm-lock.yaml", ""),
        ("lib/answer", "42\n"),
    ]);
    fs::write(project.outside().join("pnpm"), pnpm).unwrap();
    project.sh("chmod +x ../outside/pnpm");
    let path = format!("{}:{}", project.outside().display(), project.env.get("PATH").unwrap());
    project.env = project.env.with("PATH", path);
    let cases =
        [("echo 41 > lib/answer", "red"), ("mv lib/answer lib/other", "setup"), ("echo >> lib/answer", "verified")];
    project.session(Some("grep -q 42 node_modules/lib/answer")).expect(&cases).await;
}

#[tokio::test]
async fn a_new_dependency_is_installed_before_judging() {
    let project = Project::new(&[("package.json", r#"{"name": "a"}"#), ("index.js", "exports.answer = 41;\n")]);
    let change = r#"mkdir dep; echo '{"name": "dep", "version": "1.0.0"}' > dep/package.json
        echo 'exports.answer = 42' > dep/index.js; echo 'module.exports = require("dep")' > index.js
        echo '{"name": "a", "dependencies": {"dep": "file:dep"}}' > package.json"#;
    let judgement = project.judge(Some("node -e 'process.exit(require(`./`).answer - 42)'"), change).await;
    assert_eq!(judgement.verdict, Verdict::Passed, "{}", judgement.feedback);
}
