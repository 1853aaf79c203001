use super::*;

fn ids(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| item.as_str().or(item["id"].as_str()).unwrap()).collect()
}

#[test]
fn eight_jobs_land_with_ls_and_one_apply_though_two_conflict_and_two_break_together() {
    let px =
        night("if grep -q '^<' list; then grep -v '^[<=>]' list > kept; mv kept list; else echo 'old new' > name; fi");
    let commands =
        ["echo 'grep -q old name' > checks/name", "echo two >> list", "echo new > name", "echo three >> list"];
    let mut jobs: Vec<_> = commands.iter().map(|command| job(&px, command)).collect();
    jobs.extend(["a", "b", "c", "d"].map(|name| job(&px, &format!("echo {name} > {name}.md"))));
    let before = commits(&px);
    assert!(px.ctl(&["ls"]).ok().ends_with("next: pxctl apply --all\n"));

    let queue = px.json(&["apply", "--all", "--repair"]);
    let order = [0, 1, 4, 5, 6, 7, 2, 3].map(|at| jobs[at].id());
    assert_eq!((ids(&queue["applied"]), &queue["left"]), (order.into(), &json!([])));
    assert_eq!([px.repo.read("list"), px.repo.read("name"), px.repo.status()], ["one\ntwo\nthree\n", "old new\n", ""]);
    assert_eq!(commits(&px), before + 8);
    assert_contains(&px.ctl(&["apply", "--all"]).ok(), "No job here is waiting");
}

#[test]
fn a_job_whose_merge_failed_its_tests_is_no_longer_called_ready() {
    let px = night("echo 'old new' > name");
    let run = job(&px, "echo new > name");
    px.repo.commit(&[("checks/name", "grep -q old name\n")]);
    px.ctl(&["apply", run.id()]).refused("pxctl rebase");
    px.ctl(&["daemon", "stop"]).ok();
    let report = px.ctl(&["ls"]).ok();
    assert!(report.contains("failed the tests when merged") && report.ends_with(" --repair\n"), "{report}");
    px.repo.git(&["switch", "--quiet", "--detach", "HEAD^"]);
    assert_contains(&px.ctl(&["ls"]).ok(), "Ready to apply");
    px.repo.git(&["switch", "--quiet", "main"]);
    assert_eq!(px.session(&["rebase", run.id()]).verdict, Some(Verdict::Passed));
    assert_contains(&px.ctl(&["ls"]).ok(), "Ready to apply");
}

#[test]
fn a_job_that_is_left_holds_back_only_those_that_build_on_it() {
    let px = night(KEEP_BOTH);
    let first = job(&px, "echo two >> list");
    let second = wait(&px, &submit(&px, "Run: cp list copy", &["--after", first.id(), "--verify", "true"]));
    let other = job(&px, "echo a > a.md");
    px.repo.commit(&[("list", "one\nmine\n")]);
    assert_eq!(px.show(first.id()).merge.unwrap().conflicts, ["list"]);
    let report = px.ctl(&["ls", "--verdict", "passed"]).ok();
    assert!(report.contains("conflicts in list") && report.ends_with("--all --repair\n"), "{report}");
    assert_eq!(px.json(&["ls", "--verdict", "failed"]), json!([]));
    assert_eq!(px.json(&["apply", "--all", "--proven"]), json!({"applied": [], "left": []}));

    let done = px.ctl(&["apply", second.id(), other.id(), first.id(), "--json"]);
    let queue = done.json();
    assert_eq!(
        (done.exit, ids(&queue["applied"]), ids(&queue["left"])),
        (1, vec![other.id()], vec![first.id(), second.id()])
    );
    assert_contains(queue["left"][0]["why"].as_str().unwrap(), "conflicts with your branch\nlist");
    assert_contains(queue["left"][1]["why"].as_str().unwrap(), first.id());
    assert_eq!(ids(&px.json(&["apply", "--all", "--repair"])["applied"]), [first.id(), second.id()]);
}

#[test]
fn a_second_apply_leaves_what_the_user_made_of_the_first() {
    let px = night("");
    let run = job(&px, "echo two >> list; echo > extra");
    px.repo.git(&["switch", "--quiet", run.branch()]);
    px.ctl(&["apply", run.id()]).refused("a job's branch");
    px.repo.git(&["switch", "--quiet", "--create", "px/my-own", "main"]);
    px.ctl(&["apply", run.id()]).ok();
    fs::remove_file(px.repo.root.join("extra")).unwrap();
    px.repo.commit(&[("list", "one\nmine\n")]);
    px.session(&["send", run.id(), "Run: echo new > name"]).ended(Verdict::Passed);
    px.ctl(&["apply", run.id()]).ok();
    assert_eq!(px.repo.git(&["show", "--name-only", "--format="]), "name");
}

#[test]
fn a_job_that_was_merged_by_hand_counts_as_applied_and_a_discarded_one_does_not() {
    let px = night("");
    let [merged, dropped] = ["a", "b"].map(|name| job(&px, &format!("echo {name} > {name}.md")));
    let follower = |earlier: &Run| {
        let task = format!("Run: echo > after-{}.md", earlier.id);
        wait(&px, &submit(&px, &task, &["--after", earlier.id(), "--verify", "true"]))
    };
    let followers = [follower(&merged), follower(&dropped)];
    px.repo.commit(&[("a.md", "a\n")]);
    px.ctl(&["discard", dropped.id()]).ok();
    let listed = px.json(&["ls"]);
    let applied: Vec<_> = listed.as_array().unwrap().iter().filter(|job| job["applied"] == true).cloned().collect();
    assert_eq!(ids(&applied.into()), [merged.id()]);

    let queue = px.ctl(&["apply", followers[0].id(), followers[1].id(), "--json"]).json();
    assert_eq!((ids(&queue["applied"]), ids(&queue["left"])), (vec![followers[0].id()], vec![followers[1].id()]));
    px.ctl(&["apply", merged.id()]).refused("already applied");
    assert!(px.show(merged.id()).applied);
}

#[test]
fn the_user_can_give_or_edit_the_message() {
    let px = night("");
    let [given, edited] = ["a", "b"].map(|name| job(&px, &format!("echo > {name}.md")));
    script(&px.repo.root.join(".git/hooks/commit-msg"), r#"head -1 "$1" | grep -q '^docs: '"#);
    px.ctl(&["apply", given.id()]).refused("--message");
    px.ctl(&["apply", "--all", "--message", "docs: all"]).refused("one commit");
    px.ctl(&["apply", given.id(), "--message", "docs: add a\n\nRefs: 7"]).ok();
    assert!(px.repo.git(&["log", "-1", "--format=%B"]).starts_with("docs: add a\n\nRefs: 7\nPx-Session: "));

    let edit =
        |editor| px.command(&["apply", edited.id(), "--edit"]).env("EDITOR", editor).env("TMPDIR", &px.home).done();
    edit("false").refused("your editor");
    edit(": >").refused("empty");
    px.repo.git(&["config", "core.editor", "sed -i.old '1s/^/docs: /'"]);
    edit("false").ok();
    assert_eq!(px.repo.git(&["log", "-1", "--format=%s"]), "docs: Run: echo > b.md");
}

#[test]
fn a_stat_a_detached_send_and_a_dry_run_do_only_what_they_say() {
    let px = night("");
    let run = job(&px, "echo two >> list");
    assert_eq!(px.ctl(&["send", run.id(), "Run: rm name", "--detach"]).ok().trim(), run.id());
    wait(&px, run.id()).ended(Verdict::Passed);
    let stat = px.ctl(&["diff", run.id(), "--stat"]).ok();
    assert_eq!(stat.split_whitespace().skip(3).collect::<Vec<_>>().join(" "), "+1 -0 list +0 -1 name 2 files +1 -1");

    px.ctl(&["apply", run.id()]).ok();
    let elsewhere = Repo::sample(&px.path("elsewhere"));
    assert_eq!(px.command(&["gc", "--here"]).cwd(&elsewhere.root).json()["discarded"], json!([]));
    assert_contains(
        &px.ctl(&["gc", "--here", "--dry-run"]).ok(),
        &format!("Would remove the worktree of {}", run.id()),
    );
    assert!(run.worktree().exists());
    px.ctl(&["gc", "--here"]).ok();
    assert_eq!((run.worktree().exists(), px.repo.git(&["for-each-ref", "refs/px/keep"])), (false, String::new()));
}
