//! Typing never destroys, and nothing typed is lost. The scenes are in `tests/web/typing.js`.

use super::*;

fn with_a_passed_job() -> (Px, Run) {
    let px = Px::quick([fix()]);
    let run = px.run("Fix add.", &[]).ended(Verdict::Passed);
    (px, run)
}

#[test]
fn no_run_of_typing_confirms_anything() {
    play(&with_a_passed_job().0, "strayKeys");
}

#[test]
fn a_discard_is_undone_and_one_that_is_not_happens_when_pxweb_ends() {
    let (px, run) = with_a_passed_job();
    play(&px, "undoDiscard");
    assert_eq!(px.show(run.id()).verdict, Some(Verdict::Passed));

    let web = Web::start(px.command(&["web", "--json"]));
    web.post("web.discard", &web.log_in(), &json!({"id": run.id()}).to_string());
    web.process.interrupt();
    web.process.wait().ok();
    assert!(px.show(run.id()).discarded);
}

#[test]
fn a_comment_follows_its_line_and_outlives_it() {
    let (px, run) = with_a_passed_job();
    play(&px, "movedLines");
    px.session(&["wait", run.id()]);
    let sent = px.api.turns().iter().map(|turn| turn.new_words.concat()).collect::<String>();
    assert_contains(&sent, "calc.py:4\n> return a + b\nMoves down.");
    assert_contains(&sent, "> def add(a, b):\nGoes away.");
}

#[test]
fn the_whole_form_of_a_new_task_outlives_escape_a_reload_and_a_restart() {
    let px = Px::quick([fix()]);
    let shop = Repo::sample(&px.home.join("shop"));
    play(&px, "draftATask");
    play(&px, "queueTheDraft");
    let job = px.session(&["wait", px.json(&["ls"])[0]["id"].as_str().unwrap()]);
    assert_eq!((&job.repo, job.budget.to_string(), job.applied), (&shop.root, "$0.25".into(), true));
}

#[test]
fn a_goal_is_planned_across_a_reload_edited_and_queued() {
    let px = Px::quick(Script::new().otherwise(|request| {
        match (request.prompt.contains("Your step is"), request.replies) {
            (false, 0) => Reply::bash("until test -e \"$GO\"; do sleep 0.05; done"),
            (false, _) => Reply::text("# Sums\nMend them.\n\n## add\nFlip the sign."),
            (true, 0) => fix(),
            (true, _) => Reply::finish(),
        }
    }));
    play(&px, "planAGoal");
    assert_contains(&px.api.turns().last().unwrap().prompt, "Flip the sign, and nothing else.");
}
