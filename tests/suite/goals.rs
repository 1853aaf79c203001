//! A goal is one job of several steps, and a chain of jobs holds together.

mod followers;

use std::fs;

use crate::harness::*;
use crate::jobs::{submit, wait};

const PLAN: &str = "\
# Shapes
Measure shapes.

## square
Run: echo 4 > square

## circle
after: none
Run: echo 3 > circle

## report
after: square, circle
Run: cat square circle > report
";

/// A model that runs the last `Run:` line that it has just been sent, and asks the last `Ask:` line.
/// After a rebase, it keeps both sides of the conflict in `list`.
fn obedient(request: &Request) -> Reply {
    let words = request.new_words.join("\n");
    let own = words.rsplit("</plan>").next().unwrap_or_default();
    let last = |prefix| own.lines().rev().find_map(|line| line.strip_prefix(prefix));
    if own.contains("These files conflict") {
        Reply::bash("grep -v '^[<=>]' list > kept; mv kept list")
    } else if let Some(question) = last("Ask: ") {
        Reply::call("finish", json!({"summary": question, "status": "blocked"}))
    } else if let Some(command) = last("Run: ") {
        Reply::bash(command)
    } else {
        Reply::call("finish", json!({"summary": "It is written."}))
    }
}

fn with_model(script: Script) -> Px {
    let px = Px::new(script.otherwise(obedient));
    px.repo.commit(&[(".px/verify.toml", "commands = ['test ! -e broken']\n"), ("list", "one\n")]);
    px
}

fn shapes() -> Px {
    with_model(Script::new())
}

fn start(px: &Px, plan: &str, flags: &[&str]) -> Ctl {
    write(&px.path("plan.md"), plan);
    px.command(&[&["run", "--plan", text(&px.path("plan.md"))], flags].concat())
}

fn merged(goal: &px_proto::Session) -> Vec<&str> {
    goal.steps.iter().filter(|step| step.merged).map(|step| step.name.as_str()).collect()
}

/// The subjects of the commits that px has made on the current branch, oldest first.
fn landed(px: &Px) -> Vec<String> {
    px.repo.git(&["log", "--reverse", "--format=%s", "--grep=Px-Session"]).lines().map(Into::into).collect()
}

/// The first request of each session of the step.
fn openings(px: &Px, step: &str) -> Vec<std::sync::Arc<Request>> {
    let mut turns = px.api.turns();
    turns.retain(|turn| turn.replies == 0 && turn.prompt.contains(&format!("Your step is \"{step}\"")));
    turns
}

#[test]
fn a_plan_is_one_job_that_lands_as_one_commit_for_each_step() {
    let px = shapes();
    let goal = start(&px, PLAN, &[]).session().ended(Verdict::Passed);
    assert_eq!((goal.title.as_str(), merged(&goal)), ("Shapes", vec!["square", "circle", "report"]));
    assert_eq!((px.json(&["ls"]).as_array().unwrap().len(), goal.diffstat.files), (1, 3));
    let step = px.show(goal.steps[0].id.as_str());
    assert_eq!((goal.budget.nanos(), goal.usd > step.usd), (step.budget.nanos(), true));
    px.ctl(&["apply", step.id.as_str()]).refused("part of the goal");

    px.repo.commit(&[("mine", "mine")]);
    px.ctl(&["apply", goal.id()]).ok();
    assert_eq!((landed(&px).len(), landed(&px)[2].as_str(), px.repo.read("report")), (3, "report", "4\n3\n".into()));

    let more = px.session(&["send", goal.id(), "Run: echo 5 > square"]).ended(Verdict::Passed);
    px.ctl(&["apply", goal.id()]).ok();
    assert_eq!((more.steps.len(), landed(&px).len(), px.repo.read("square")), (4, 4, "5\n".into()));
    px.ctl(&["gc"]).ok();
    assert_eq!(px.repo.git(&["branch", "--list", "px/*"]), "");
}

#[test]
fn steps_read_what_they_share_before_their_own_text() {
    let px = shapes();
    start(&px, PLAN, &[]).session().ended(Verdict::Passed);
    let [square, report] = ["square", "report"].map(|step| openings(&px, step)[0].prompt.clone());
    let (shared, _) = square.split_once("Your step is").unwrap();
    assert!(shared.contains("Measure shapes.") && report.starts_with(shared), "{square}\n{report}");
    assert_contains(&report, "Step \"circle\" is done, and your files have it. It changed: circle\nIt is written.");
}

#[test]
fn a_question_holds_only_the_steps_that_need_its_answer() {
    let px = shapes();
    let plan = PLAN.replace("Run: echo 4 > square", "Ask: Which unit?");
    let goal = start(&px, &plan, &[]).session().stopped("blocked");
    assert_eq!((goal.summary.as_str(), merged(&goal)), ("Step square asks: Which unit?", vec!["circle"]));
    px.ctl(&["apply", goal.id()]).refused("did not pass");
    px.ctl(&["rebase", goal.id()]).refused("steps that are not done");
    px.ctl(&["gc"]).ok();

    px.session(&["send", goal.id(), "Run: echo 4 m > square"]).ended(Verdict::Passed);
    assert_contains(&openings(&px, "report")[0].prompt, "Which unit?\nThe user says: Run: echo 4 m");
    assert_eq!(px.repo.show(goal.branch(), "report"), "4 m\n3\n");
}

#[test]
fn a_step_that_fails_is_retried_and_holds_back_those_after_it() {
    let px = shapes();
    let plan = PLAN.replace("echo 3 > circle", "touch broken");
    let goal = start(&px, &plan, &["--apply", "--retries", "1"]).session().ended(Verdict::Failed);
    assert_eq!((merged(&goal), goal.steps[2].state, landed(&px).len()), (vec!["square"], State::Queued, 0));
    assert_eq!(openings(&px, "circle").len(), 2);
    assert!(px.session(&["send", goal.id(), "Run: mv broken circle"]).ended(Verdict::Passed).applied);
    assert_eq!(landed(&px).len(), 3);
}

#[test]
fn steps_that_conflict_are_repaired_and_a_rebase_keeps_their_commits() {
    let px = shapes();
    let plan = "Grow the list.\n## two\nRun: echo two >> list\n## three\nafter: none\nRun: echo three >> list\n";
    let goal = start(&px, plan, &[]).session().ended(Verdict::Passed);
    assert_contains(&goal.notes.join("\n"), "was repaired: it had a conflict in list");
    px.repo.commit(&[("mine", "mine")]);
    assert_eq!(px.session(&["rebase", goal.id()]).ended(Verdict::Passed).diffstat, goal.diffstat);
    assert_eq!(px.repo.git(&["rev-list", "--count", &format!("HEAD..{}", goal.branch())]), "2");

    px.repo.commit(&[("list", "one\nmine\n")]);
    px.ctl(&["apply", "--all", "--repair"]).ok();
    assert_eq!(px.repo.read("list").lines().count(), 4);
}

#[test]
fn a_goal_goes_on_after_a_kill_or_a_cancel_and_repeats_no_step() {
    for kill in [true, false] {
        let px = shapes();
        let plan = PLAN.replace("circle > report", "circle > report; touch ~/.cache/began; sleep 600");
        fs::create_dir(px.home.join(".cache")).unwrap();
        let id = start(&px, &plan, &["--detach"]).done().ok().trim().to_owned();
        until("the last step has begun", || px.home.join(".cache/began").exists());
        if kill {
            px.kill_daemon();
        } else {
            let goal = px.session(&["cancel", &id]);
            assert_eq!((merged(&goal).len(), goal.steps[2].reason.as_deref()), (2, Some("cancelled")));
            px.ctl(&["send", &id, "Go on.", "--detach"]).ok();
        }
        assert_eq!(wait(&px, &id).ended(Verdict::Passed).steps.len(), 3);
        assert_eq!(["square", "circle", "report"].map(|step| openings(&px, step).len()), [1; 3]);
        px.ctl(&["discard", &id]).ok();
        assert_eq!(px.repo.git(&["branch", "--list", "px/*"]), "");
    }
}

#[test]
fn a_goal_waits_for_off_peak_prices_and_gives_each_step_a_test_writer() {
    let px = shapes();
    px.set_clock(PEAK);
    let id = start(&px, "Goal\n## a\nRun: echo > a", &["--detach", "--off-peak", "--test-first"]).done().ok();
    until("it waits", || px.show(id.trim()).waiting.is_some());
    assert_eq!((px.show(id.trim()).steps.len(), px.api.turns().len()), (1, 0));
    px.set_clock(OFF_PEAK);
    wait(&px, id.trim()).ended(Verdict::Passed);
    assert_contains(&openings(&px, "a")[0].prompt, "tests only");
}

#[test]
fn a_plan_that_cannot_run_is_refused_before_any_turn() {
    let px = shapes();
    start(&px, &format!("\n{}", PLAN.replace("square, circle", "oval")), &[]).done().refused("line 13");
    start(&px, PLAN, &["--best-of", "2"]).done().refused("a goal");
    assert_eq!((px.api.turns().len(), px.json(&["ls"])), (0, json!([])));
}

#[test]
fn a_plan_that_does_not_parse_goes_back_to_the_planner() {
    let planner = || {
        Script::from([Reply::text(PLAN.replace("square, circle", "oval"))]).then(|request| {
            assert_contains(&request.prompt, "there is no step `oval`");
            Reply::text(PLAN)
        })
    };
    let px = with_model(planner());
    assert_eq!((px.ctl(&["plan", "Measure shapes."]).ok().as_str(), px.repo.status().as_str()), (PLAN, ""));

    let px = with_model(planner());
    let goal = px.session(&["run", "--split", "Measure shapes."]).ended(Verdict::Passed);
    assert_eq!(merged(&goal).len(), 3);
}
