//! Proof, the advice at `finish`, the honest ways out, questions, and tests that come first.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use px_proto::{Proof, Purpose};

use crate::harness::*;

const HALF_TEST: &str = "import calc\n\n\ndef test_half():\n    assert calc.half(8) == 4\n";
const OBJECTION: &str = r#"{"done":false,"path":"calc.py","line":2,"objection":"Strings are not added."}"#;

/// The sample with its tests green.
fn green(script: impl Into<Script>) -> Px {
    let px = Px::new(script);
    px.repo.commit(&[("calc.py", &CALC.replace("a - b", "a + b"))]);
    px
}

fn half() -> Reply {
    Reply::bash(r"printf '\n\ndef half(n):\n    return n / 2\n' >> calc.py")
}

fn finish_as(status: &str, summary: &str) -> Reply {
    Reply::call("finish", json!({"summary": summary, "status": status}))
}

fn proof(run: &Run) -> &Proof {
    run.proof.as_ref().unwrap()
}

fn opinions(px: &Px) -> usize {
    px.api.requests().iter().filter(|request| request.is_opinion()).count()
}

#[test]
fn the_model_is_asked_once_for_a_test_and_the_prefix_holds() {
    let px = green([half(), Reply::finish(), Reply::write("test_half.py", HALF_TEST)]);
    let run = px.run("Add half.", &[]).ended(Verdict::Passed);
    assert_contains(px.api.turns()[2].result(), "Add a test that fails on the old code");
    assert_eq!((proof(&run).is_proven(), &proof(&run).tests[..]), (true, &["test_half.py::test_half".into()][..]));
    assert_contains(&px.ctl(&["show", run.id()]).ok(), "proven by     test_half.py::test_half");
    assert_contains(&run.stderr, "sent back with a request for a test");
    assert!(px.api.appends_only());
}

#[test]
fn unproven_work_passes_unless_proof_is_required() {
    let px = green(Script::per_session([half()]));
    let run = px.run("Add half.", &[]).ended(Verdict::Passed);
    assert_eq!((proof(&run).why, run.turns, opinions(&px)), (Some(px_proto::Unproven::NoTest), 3, 1));
    px.configure("require_proof = true");
    assert_eq!(px.run("Add half.", &[]).ended(Verdict::Review).reason.as_deref(), Some("unproven"));
}

#[test]
fn a_pass_stands_when_the_advice_on_it_runs_into_a_limit() {
    let px = green([half(), Reply::finish(), Reply::write("test_half.py", "def test_(")]);
    let run = px.run("Add half.", &["--max-turns", "3"]).ended(Verdict::Passed);
    assert!(!px.repo.files(run.branch()).contains(&"test_half.py".into()));
    assert_contains(&run.notes.join("\n"), "were taken back");
}

#[test]
fn neither_a_late_answer_nor_a_badly_mended_finding_costs_a_pass() {
    let px = green([half(), Reply::finish(), finish_as("answered", "No test can show it.")]);
    px.run("Add half.", &[]).ended(Verdict::Passed);

    let scratch = Reply::write("debug_add.py", "print(1)\n");
    let px = Px::quick([fix(), scratch, Reply::finish(), Reply::replace("calc.py", "a + b", "a * b")]);
    let run = px.run("Fix add.", &[]).ended(Verdict::Passed);
    assert_contains(&px.repo.show(run.branch(), "calc.py"), "a + b");
}

#[test]
fn work_on_a_message_that_came_during_a_finish_is_not_taken_back() {
    let px = Px::quick(Script::new());
    let id = Arc::new(OnceLock::<String>::new());
    let (send, known) = (Mutex::new(Some(px.program("sh", &["-c"]).into_command())), id.clone());
    let interrupting = move |_: &Request| {
        if let Some(mut send) = send.lock().unwrap().take() {
            let line = format!("{} send --detach {} 'Also write notes.'", env!("CARGO_BIN_EXE_pxctl"), known.wait());
            assert!(send.arg(line).output().unwrap().status.success());
        }
        Reply::text(OBJECTION)
    };
    px.api.play(Script::from([fix(), Reply::finish(), Reply::write("notes.md", "Notes.\n")]).opinion(interrupting));
    let id = id.get_or_init(|| px.ctl(&["run", "Fix add.", "--detach", "--max-turns", "3"]).ok().trim().into());
    let run = px.session(&["wait", id]).stopped("turns");
    assert_eq!(px.repo.show(run.branch(), "notes.md"), "Notes.\n");
}

#[test]
fn the_model_hears_of_a_finding_once() {
    let px = Px::new([fix(), Reply::write("debug_add.py", "import calc\n\nprint(calc.add(1, 2))\n")]);
    let run = px.run("Fix add.", &[]).ended(Verdict::Passed);
    assert_contains(px.api.turns()[3].result(), "debug_add.py");
    assert_eq!((run.turns, proof(&run).findings[0].path.as_str()), (4, "debug_add.py"));
}

#[test]
fn blocked_work_is_saved_never_applied_and_goes_on_with_an_answer() {
    let px = Px::quick([fix(), finish_as("blocked", "Should it add strings?")]);
    let run = px.run("Fix add.", &["--apply", "--retries", "2"]).stopped("blocked");
    assert_eq!((run.summary.as_str(), run.proof.is_none(), run.attempts.len()), ("Should it add strings?", true, 0));
    assert_contains(&px.repo.show(run.branch(), "calc.py"), "a + b");
    assert_eq!((px.repo.read("calc.py").as_str(), px.ctl(&["apply", run.id()]).exit), (CALC, 2));
    px.repo.commit(&[("notes.md", "Notes.\n")]);
    assert!(!px.session(&["rebase", run.id()]).stopped("blocked").applied);
    px.session(&["send", run.id(), "No."]).ended(Verdict::Passed);

    px.api.play([finish_as("answered", "It adds.")]);
    px.run("What does add do?", &[]).stopped("answered");
}

#[test]
fn the_models_title_is_the_subject_and_it_has_seen_the_projects_own() {
    let px = Px::quick([fix(), Reply::call("finish", json!({"summary": "Done.", "title": "fix(calc): add\nmore"}))]);
    px.run("Fix add.", &["--apply"]).ended(Verdict::Passed);
    assert_eq!(px.repo.git(&["log", "-1", "--format=%s"]), "fix(calc): add");
    assert_contains(&px.api.turns()[0].prompt, "recent commits: Work by the user");
}

#[test]
fn a_later_finish_is_asked_to_describe_the_whole_commit() {
    let px = Px::quick([fix()]);
    let run = px.run("Fix add.", &[]).ended(Verdict::Passed);
    let last_prompt = || px.api.turns().last().unwrap().prompt.clone();
    assert!(last_prompt().contains("of the whole change") && !last_prompt().contains("only what is new"));

    px.ctl(&["apply", run.id()]).ok();
    px.api.play([Reply::write("NOTES.md", "It adds.\n")]);
    px.session(&["send", run.id(), "Add a note."]).ended(Verdict::Passed);
    assert_eq!(last_prompt().matches("finish describes only what is new").count(), 1);
}

#[test]
fn an_objection_is_heard_once_and_stays_as_a_finding_unless_it_is_met() {
    let px = Px::quick(Script::from([Reply::bash("echo PRIVATE-$((1+1))"), fix()]).opinion(|_| Reply::text(OBJECTION)));
    let run = px.run("Fix add, pelican.", &[]).ended(Verdict::Passed);
    assert_contains(px.api.turns()[3].result(), "calc.py:2: Strings are not added.");
    assert_eq!((proof(&run).findings[0].kind.as_str(), opinions(&px)), ("second_opinion", 1));
    let asked = px.api.requests().into_iter().find(|request| request.is_opinion()).unwrap();
    assert!(["pelican", "+    return a + b"].iter().all(|part| asked.prompt.contains(part)));
    assert!(!asked.prompt.contains("PRIVATE"));
    let calls = px.ledger().into_iter().filter(|call| call.purpose != Purpose::Canary);
    assert_eq!(run.usd, calls.filter_map(|call| call.usd).sum());

    let asked = AtomicUsize::new(0);
    let once = move |_: &Request| Reply::text([OBJECTION, r#"{"done":true}"#][asked.fetch_add(1, Ordering::Relaxed)]);
    px.api.play(Script::from([fix(), Reply::finish(), half()]).opinion(once));
    assert_eq!(proof(&px.run("Fix add.", &[]).ended(Verdict::Passed)).findings, []);
}

#[test]
fn an_opinion_never_removes_a_pass() {
    let spoil = Reply::replace("calc.py", "a + b", "a * b");
    let px = Px::quick(Script::from([fix(), Reply::finish(), spoil]).opinion(|_| Reply::text(OBJECTION)));
    let run = px.run("Fix add.", &[]).ended(Verdict::Passed);
    assert_contains(&px.repo.show(run.branch(), "calc.py"), "a + b");
    assert_eq!(proof(&run).findings.len(), 1);

    for answer in [Reply::text("Hard to say."), Reply::status(503, "Busy.")] {
        px.api.play(Script::from([fix()]).opinion(move |_| answer.clone()));
        let id = px.ctl(&["run", "Fix add.", "--detach"]).ok();
        let run = px.session(&["wait", id.trim()]).ended(Verdict::Passed);
        assert_contains(&run.notes.join("\n"), "there is no second opinion");
    }

    px.configure("second_opinion = false");
    px.api.play([fix()]);
    let before = opinions(&px);
    px.run("Fix add.", &[]).ended(Verdict::Passed);
    assert_eq!(opinions(&px), before);
}

#[test]
fn a_question_is_answered_on_stdout_and_can_change_nothing() {
    let unlock = Reply::call("use", json!({"name": "mode", "input": "edit"}));
    let px = Px::new([unlock, Reply::bash("touch made"), fix(), Reply::text("It subtracts.")]);
    let empty = Repo::init(&px.path("untested"));
    empty.commit(&[("calc.py", CALC)]);
    let done = px.command(&["ask", "Why is add wrong?"]).cwd(&empty.root).done();
    assert!(!done.stderr.contains("It subtracts."), "{}", done.stderr);
    assert_eq!((done.ok().as_str(), empty.status().as_str()), ("It subtracts.\n", ""));
    assert_eq!(empty.git(&["branch", "--format=%(refname:short)"]), "main");

    px.configure("[sandbox]\nenabled = false");
    px.ctl(&["ask", "Why?"]).refused("without the sandbox");
}

/// Plays one list of replies to the test writer, and another to the session that does the task.
fn writer_then_worker(writer: Vec<Reply>, worker: Vec<Reply>) -> Script {
    Script::new().otherwise(move |request| {
        let replies = if request.prompt.contains("tests only") { &writer } else { &worker };
        replies.get(request.replies).cloned().unwrap_or_else(Reply::finish)
    })
}

#[test]
fn tests_that_were_written_first_prove_the_change_and_may_not_be_bent() {
    let tests = vec![Reply::write("test_half.py", HALF_TEST).saying("WRITER-ONLY")];
    let px = green(writer_then_worker(tests.clone(), vec![half()]));
    let run = px.run("Add half.", &["--test-first"]).ended(Verdict::Passed);
    assert_eq!(proof(&run).tests, ["test_half.py::test_half"]);
    assert_eq!((px.repo.show(run.branch(), "test_half.py").as_str(), run.diffstat.files), (HALF_TEST, 2));
    assert!(!px.api.turns().last().unwrap().prompt.contains("WRITER-ONLY"));

    px.api.play(writer_then_worker(tests, vec![half(), Reply::replace("test_half.py", "== 4", "> 0")]));
    px.run("Add half.", &["--test-first", "--allow-test-changes"]).ended(Verdict::Review);
    px.ctl(&["apply", run.id()]).ok();
    assert_eq!(px.repo.read("test_half.py"), HALF_TEST);
}

#[test]
fn a_test_writer_that_was_cancelled_goes_on_with_its_job() {
    let px = green([Reply::hang()]);
    let id = px.ctl(&["run", "Add half.", "--test-first", "--detach"]).ok();
    until("the writer is at work", || !px.api.turns().is_empty());
    px.ctl(&["cancel", id.trim()]).ok();
    px.api.play(writer_then_worker(vec![Reply::write("test_half.py", HALF_TEST)], vec![half()]));
    assert!(proof(&px.session(&["send", id.trim(), "Go on."]).ended(Verdict::Passed)).is_proven());
}

#[test]
fn a_run_goes_on_without_tests_if_none_fails() {
    let passing = vec![Reply::write("test_more.py", "def test_more():\n    assert 1 + 1 == 2\n")];
    let px = Px::new(writer_then_worker(passing, vec![fix()]));
    let run = px.run("Fix add.", &["--test-first"]).ended(Verdict::Passed);
    assert_contains(&run.notes.join("\n"), "no failing test could be written first");
    assert_eq!(run.diffstat.files, 1);
    px.ctl(&["discard", run.id()]).ok();
    assert_eq!(px.repo.git(&["branch", "--format=%(refname:short)"]), "main");
}

#[test]
fn best_of_waits_for_a_proven_attempt() {
    let px = green(Script::new().otherwise(|request| {
        let first = request.json()["temperature"].as_f64() == Some(0.0);
        match request.replies {
            0 => half(),
            // The proven attempt is also the larger and the later.
            2 if !first => Reply::write("test_half.py", HALF_TEST),
            _ => Reply::finish(),
        }
    }));
    assert!(proof(&px.run("Add half.", &["--best-of", "2", "--lane", "fast"]).ended(Verdict::Passed)).is_proven());
}
