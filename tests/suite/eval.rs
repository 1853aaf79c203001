//! `pxctl eval`.

use px_proto::{Eval, EvalParams, Lane, Money};

use crate::harness::*;

/// Runs each `test_*.sh`, which is much quicker than pytest.
const VERIFY: &str = r#"for test in test_*.sh; do sh "$test" || exit 1; done"#;

/// A history in which each of `names` is a commit that adds `src/NAME.c`, and a test that wants `secret-NAME` in it.
fn history(script: impl Into<Script>, names: &[&str]) -> Px {
    let mut px = Px::with_defaults(script);
    px.repo = Repo::init(&px.path("project"));
    px.repo.commit(&[("test_nothing.sh", "true\n")]);
    for name in names {
        px.repo.write(&format!("src/{name}.c"), format!("secret-{name}\n"));
        px.repo.write(&format!("test_{name}.sh"), format!("grep -q secret-{name} src/{name}.c\n"));
        px.repo.git(&["add", "--all"]);
        px.repo.git(&["commit", "--quiet", "--message", &format!("Add <{name}>")]);
    }
    px
}

/// A model that writes the file which its task names, and gets it right if `knows`.
fn model(knows: impl Fn(&Request) -> bool + Send + Sync + 'static) -> Script {
    Script::new().otherwise(move |request| {
        let name =
            ["one", "two"].into_iter().find(|name| request.prompt.contains(&format!("Add <{name}>\n\n"))).unwrap();
        let text = if knows(request) { format!("secret-{name}\n") } else { "a guess\n".into() };
        if request.replies == 0 { Reply::write(&format!("src/{name}.c"), &text) } else { Reply::finish() }
    })
}

fn eval(px: &Px, flags: &[&str]) -> Ctl {
    px.command(&[&["eval", "--verify", VERIFY, "--json"], flags].concat())
}

fn report(done: &Done) -> Eval {
    serde_json::from_value(done.json()).unwrap()
}

fn scores(eval: &Eval) -> Vec<(Lane, [u32; 3])> {
    eval.lanes.iter().map(|score| (score.lane, [score.tasks, score.solved, score.false_passes])).collect()
}

fn is_tidy(px: &Px) -> bool {
    let is_empty = |folder| std::fs::read_dir(px.paths.state.join(folder)).into_iter().flatten().count() == 0;
    px.repo.git(&["for-each-ref", "--format=%(refname)"]) == "refs/heads/main"
        && px.repo.git(&["worktree", "list"]).lines().count() == 1
        && px.repo.status().is_empty()
        && ["worktrees", "trials"].into_iter().all(is_empty)
}

#[test]
fn each_lane_is_scored_by_the_commits_own_tests() {
    let px = history(model(|request| request.thinking), &["one", "two"]);
    px.repo.commit(&[("src/untested.c", "text\n"), ("test_more.sh", "true\n")]);
    let done = eval(&px, &["--commits", "2", "--lanes", "fast,think", "--budget", "0.5"]).done();

    let eval = report(&done);
    assert_eq!(scores(&eval), [(Lane::Fast, [2, 0, 2]), (Lane::Think, [2, 2, 0])], "{}", done.stderr);
    assert_eq!(eval.skipped.iter().map(|it| it.why.as_str()).collect::<Vec<_>>(), ["its tests pass on its parent too"]);
    assert_eq!(eval.lanes[1].usd_per_solved, Some(Money::from_nanos(eval.lanes[1].usd.nanos() / 2)));
    assert_eq!(eval.usd, px.ledger().iter().filter_map(|call| call.usd).sum());
    assert!(eval.canary_usd > Money::ZERO);
    let pair = &eval.comparisons[0];
    assert_eq!((pair.only_first, pair.only_second, pair.is_clear), (0, 2, false));
    assert_eq!(px.show(eval.runs[0].session.as_str()).repo, px.repo.root);
    assert!(px.ledger().iter().filter_map(|call| call.repo.as_ref()).all(|repo| *repo == px.repo.root));
    assert_contains(&done.stderr, "may spend up to $0.50");
    assert_contains(&done.stderr, "false pass on fast");
    assert_eq!((done.exit, px.json(&["ls"])), (0, json!([])));
    assert_contains(&px.ctl(&["attach", eval.runs[0].session.as_str()]).stderr, "src/two.c");
    assert!(is_tidy(&px));
}

#[test]
fn test_first_gets_a_row_of_its_own_and_a_proof_can_be_false() {
    let script = Script::new().otherwise(|request| match (request.replies, request.prompt.contains("tests only")) {
        (0, true) => Reply::write("test_mine.sh", "grep -q guess src/one.c\n"),
        (0, false) => Reply::write("src/one.c", "a guess\n"),
        _ => Reply::finish(),
    });
    let px = history(script, &["one"]);
    let table = px.ctl(&["eval", "--verify", VERIFY, "--test-first"]).stdout;
    let rows: Vec<String> = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert!(rows[1].starts_with("think 1 0 0/1 - $"), "{table}");
    assert!(rows[2].starts_with("think --test-first 1 0 0/1 0/1 $"), "{table}");
    assert_contains(&table, "Too few tasks to tell apart");
    assert!(is_tidy(&px));
}

#[test]
fn the_model_finds_the_answer_neither_through_git_nor_on_the_disk() {
    let px = history([], &["one"]);
    let (project, other) = (px.repo.root.display().to_string(), px.path("other"));
    px.repo.git(&["worktree", "add", "--quiet", "--detach", text(&other)]);
    let look = format!(
        "git log --all -p; git cat-file --batch-all-objects --batch; git -C {project} show main; \
         cat {project}/src/one.c {}/src/one.c; grep -rs secret-.ne {}; git log --format=at-%s",
        text(&other),
        text(&px.paths.state),
    );
    px.api.play([Reply::bash(&look)]);
    assert_eq!(scores(&report(&eval(&px, &[]).done())), [(Lane::Think, [1, 0, 0])]);

    let turns = px.api.turns();
    assert_contains(&turns[1].prompt, "at-Work by the user");
    assert_contains(&turns[1].prompt, "Permission denied");
    assert!(turns.iter().all(|turn| !turn.prompt.contains("secret-one")));
    assert_eq!(turns.iter().filter(|turn| turn.replies == 0).count(), 1, "a failed run was tried again");
}

#[test]
fn a_result_cannot_bring_its_own_tests() {
    let px = history([Reply::write("test_one.sh", "true\n"), Reply::write("src/one.c", "a guess\n")], &["one"]);
    assert_eq!(scores(&report(&eval(&px, &[]).done())), [(Lane::Think, [1, 0, 1])]);
}

#[test]
fn a_run_that_the_budget_cuts_short_is_not_a_task() {
    let px = history(model(|_| true), &["one", "two"]);
    let eval = report(&eval(&px, &["--budget", "0.00001"]).done());
    assert_eq!((scores(&eval), eval.reason.as_deref()), (vec![(Lane::Think, [0, 0, 0])], Some("budget")));
    assert!(px.api.turns().is_empty() && is_tidy(&px));
}

/// The newest commit is solved, and the run for the other hangs.
fn stuck_at_the_second_task() -> (Px, Running) {
    let script = Script::new().otherwise(|request| match (request.prompt.contains("Add <two>\n\n"), request.replies) {
        (true, 0) => Reply::write("src/two.c", "secret-two\n"),
        (true, _) => Reply::finish(),
        (false, _) => Reply::hang(),
    });
    let px = history(script, &["one", "two"]);
    let running = eval(&px, &[]).spawn();
    until("the second task has begun", || px.api.turns().iter().any(|turn| turn.prompt.contains("Add <one>\n\n")));
    (px, running)
}

#[test]
fn an_interrupted_eval_reports_what_it_has() {
    let (px, running) = stuck_at_the_second_task();
    running.interrupt();
    let done = running.wait();
    assert_eq!((done.exit, scores(&report(&done))), (130, vec![(Lane::Think, [1, 1, 0])]));
    assert!(is_tidy(&px));
}

#[test]
fn an_eval_ends_when_its_client_goes() {
    let (px, running) = stuck_at_the_second_task();
    drop(running);
    until("all is tidied away", || is_tidy(&px));
}

#[test]
fn an_eval_does_not_go_on_after_the_daemon_dies() {
    let (px, running) = stuck_at_the_second_task();
    px.kill_daemon();
    let done = running.wait();
    assert_eq!((done.exit, scores(&report(&done))), (2, vec![(Lane::Think, [1, 1, 0])]));
    px.ctl(&["daemon", "start"]).ok();
    until("all is tidied away", || is_tidy(&px));
    assert!(px.json(&["ls", "--all"]).as_array().unwrap().iter().all(|session| session["state"] == "ended"));
}

#[test]
fn a_history_without_a_task_is_refused() {
    let px = history([], &[]);
    eval(&px, &[]).done().refused("no recent commit");
    px.repo.commit(&[("src/untested.c", "text\n")]);
    assert_contains(&eval(&px, &[]).done().refused("no recent commit makes a task"), "pass on its parent too");
    eval(&px, &["--commits", "201"]).done().refused("out of range");
    let params = EvalParams { cwd: px.repo.root.clone(), verify: Some(VERIFY.into()), ..EvalParams::default() };
    assert_eq!(px.client().call::<method::EvalStart>(params).budget.to_string(), "$2.00");
}
