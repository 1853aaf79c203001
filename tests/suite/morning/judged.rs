//! The commit that lands has been judged, on the branch that was meant.

use super::*;

#[test]
fn a_runs_own_apply_goes_to_the_branch_that_it_began_on() {
    let px = night("");
    px.set_clock(PEAK);
    let id = submit(&px, "Run: echo two >> list", &["--apply", "--off-peak", "--verify", "true"]);
    px.repo.git(&["switch", "--quiet", "--create", "release"]);
    px.set_clock(OFF_PEAK);
    assert_eq!(wait(&px, &id).ended(Verdict::Passed).applied_to.as_deref(), Some("main"));
    assert_eq!([px.repo.show("main", "list"), px.repo.read("list"), px.repo.status()], ["one\ntwo\n", "one\n", ""]);
    assert_contains(&px.ctl(&["show", &id]).ok(), "applied to main");
}

#[test]
fn a_moved_job_is_judged_by_the_commands_of_its_new_base_unless_a_flag_gave_its_own() {
    let px = night("true");
    let plain = job(&px, "echo TODO > a.md");
    let flagged = px.run("Run: echo TODO > b.md", &["--verify", "true"]).ended(Verdict::Passed);
    px.repo.commit(&[(".px/verify.toml", "commands = ['true', '! grep -qs TODO a.md b.md']\n")]);
    px.ctl(&["apply", plain.id()]).refused("the change's verdict is failed");
    px.session(&["rebase", plain.id()]).ended(Verdict::Failed);
    px.ctl(&["apply", flagged.id()]).ok();
}

#[test]
fn a_test_that_the_branch_fails_by_itself_is_not_held_against_a_job() {
    let px = night_with_names(KEEP_BOTH);
    let [merged, rebased, repaired] = ["echo > a.md", "echo > b.md", "echo two >> list"].map(|work| job(&px, work));
    px.repo.commit(&[("tests/test_wip.sh", "false\n"), ("list", "one\nmine\n")]);
    px.ctl(&["apply", merged.id()]).ok();
    let moved = px.session(&["rebase", rebased.id()]).ended(Verdict::Passed);
    assert_eq!((moved.turns, moved.tests.still_failing.len()), (rebased.turns, 1));
    assert_eq!(px.session(&["rebase", repaired.id()]).ended(Verdict::Passed).turns, repaired.turns + 2);
}

#[test]
fn a_red_branch_that_hides_the_change_leaves_the_job_and_costs_no_turn() {
    let px = night("");
    let run = job(&px, "echo > a.md");
    px.repo.commit(&[("checks/wip", "false\n")]);
    let queue = px.ctl(&["apply", "--all", "--repair", "--json"]).json();
    assert_contains(queue["left"][0]["why"].as_str().unwrap(), "they fail without it too");
    let job = px.show(run.id());
    assert_eq!((job.turns, job.verdict), (run.turns, Some(Verdict::Passed)));
}

#[test]
fn what_a_hook_stages_is_judged() {
    let px = night("");
    px.repo.commit(&[("checks/name", "grep -q old name\n")]);
    let run = job(&px, "echo 'two  ' >> list");
    let hook = px.repo.root.join(".git/hooks/pre-commit");
    script(&hook, "echo broken > name; git add name");
    assert_contains(&px.ctl(&["apply", run.id()]).refused("what your commit hooks changed"), "name");

    script(&hook, "sed -i 's/ *$//' list; git diff --quiet");
    assert_contains(&px.ctl(&["apply", run.id()]).ok(), "Your commit hooks changed list.");
    assert_eq!([px.repo.read("list"), px.repo.status()], ["one\ntwo\n", ""]);
    px.ctl(&["apply", run.id()]).refused("already applied");
}

#[test]
fn the_second_migration_with_a_number_is_left_and_then_renumbered() {
    let px = night("mv migrations/02_loans.sql migrations/03_loans.sql");
    for table in ["books", "loans"] {
        job(&px, &format!("mkdir migrations; echo {table} > migrations/02_{table}.sql"));
    }
    let done = px.ctl(&["apply", "--all"]);
    assert_contains(&done.stdout, "migrations/02_loans.sql has the same number as migrations/02_books.sql");
    assert_contains(&done.stdout, "1 job applied to main, 1 left");
    px.ctl(&["apply", "--all", "--repair"]).ok();
    assert_eq!(px.repo.read("migrations/03_loans.sql"), "loans\n");
}

#[test]
fn a_bulk_apply_leaves_a_job_that_a_second_opinion_objects_to() {
    let objection = r#"{"done":false,"path":"calc.py","objection":"Anyone can read it."}"#;
    let px = Px::quick(Script::from([fix()]).opinion(move |_| Reply::text(objection)));
    let run = px.run("Fix add.", &[]).ended(Verdict::Passed);
    px.repo.commit(&[("other", "mine")]);
    px.session(&["rebase", run.id()]).ended(Verdict::Passed);
    assert!(!px.show(run.id()).applies_with_all);
    let done = px.ctl(&["apply", "--all"]);
    assert!(done.exit == 1 && done.stdout.contains("Anyone can read it."), "{done:?}");
    px.ctl(&["apply", run.id(), "--repair"]).ok();
}

#[test]
fn neither_an_applied_job_nor_its_forks_conflict_with_it() {
    let px = night("");
    let run = job(&px, "echo two >> list");
    let early = px.session(&["fork", run.id()]);
    assert!(run.applies_with_all);
    px.ctl(&["apply", run.id(), "--message", "Two"]).ok();
    assert!(!px.show(run.id()).applies_with_all);
    let late = px.session(&["fork", run.id()]);
    for fork in [early, late] {
        px.session(&["send", fork.id(), "Run: sed -i s/two/2/ list"]).ended(Verdict::Passed);
        px.ctl(&["apply", fork.id()]).ok();
        assert_eq!(px.repo.read("list"), "one\n2\n");
        px.repo.git(&["reset", "--quiet", "--hard", "HEAD^"]);
    }
    px.repo.commit(&[("list", "one\nmine\n")]);
    px.ctl(&["rebase", run.id()]).refused("nothing to rebase");
    assert!(px.show(run.id()).applied);
}

#[test]
fn green_tests_do_not_pass_a_blocked_job() {
    let blocked = Reply::call("finish", json!({"summary": "Which unit?", "status": "blocked"}));
    let px = Px::quick([fix(), blocked]);
    let run = px.run("Fix add.", &[]).stopped("blocked");
    let params = px_proto::VerifyParams { id: run.id.clone(), command: None };
    let verified = px.client().call::<method::WorktreeVerify>(params);
    assert_eq!((verified.green, verified.verdict), (true, Some(Verdict::Stopped)));
    assert_eq!(px.show(run.id()).summary, "Which unit?");
    px.ctl(&["apply", run.id()]).refused("did not pass");
}

#[test]
fn a_tool_hooks_processes_do_not_outlive_a_crash() {
    let px = Px::quick(Script::per_session([fix()]));
    px.configure(
        "[[hooks.after_tool]]\ncommand = 'test -e ~/pid || { sleep 600 & echo $! > ~/new; mv ~/new ~/pid; wait; }'\n",
    );
    let id = submit(&px, "Fix add.", &[]);
    until("the hook has begun", || px.home.join("pid").exists());
    px.kill_daemon();
    wait(&px, &id);
    let process = Path::new("/proc").join(fs::read_to_string(px.home.join("pid")).unwrap().trim());
    until("its child has gone", || fs::read(process.join("cmdline")).unwrap_or_default().is_empty());
}

#[test]
fn deleting_a_test_does_not_make_a_red_job_applicable() {
    let px = night_with_names("");
    px.repo.commit(&[("tests/test_red.sh", "false\n"), ("tests/test_b.sh", "true\n")]);
    let run = px.run("Run: rm tests/test_b.sh", &[]).ended(Verdict::Review);
    px.ctl(&["apply", run.id()]).refused("tests/test_red.sh");
    px.ctl(&["apply", run.id(), "--force"]).ok();
}
