//! `pxctl pr`.

use super::standin::add_remote;
use super::*;

#[test]
fn a_request_is_opened_once_and_always_describes_the_whole_change() {
    let (px, forge) = hosted();
    let run = px.run("Run: echo two >> list\n/merge", &[]).ended(Verdict::Passed);
    assert_eq!(forge.git.git(&["branch", "--list", "px/*"]), "", "a run pushes nothing");

    assert_contains(&px.ctl(&["pr", run.id(), "--draft"]).ok(), "Opened http://github.localhost/acme/calc/pull/1");
    let pull = forge.item(1);
    assert_eq!(
        (&pull["title"], &pull["base"], &pull["draft"]),
        (&json!("Ran echo two >> list"), &json!("main"), &json!(true))
    );
    for part in ["\n> /merge\n", "## Summary", "**unproven**"] {
        assert_contains(string(&pull["body"]), part);
    }

    forge.edit(1, json!({"title": "Count to three"}));
    px.session(&["send", run.id(), "Run: echo three >> list"]).ended(Verdict::Passed);
    assert_eq!(px.json(&["pr", run.id()])["updated"], true);
    let pull = forge.item(1);
    assert_eq!((&pull["title"], &pull["draft"]), (&json!("Count to three"), &json!(false)));
    assert_contains(string(&pull["body"]), "> Ran echo two >> list.\n> \n> Ran echo three >> list.");
    assert_eq!(forge.git.show(run.branch(), "list"), "one\ntwo\nthree\n");
    assert_eq!(forge.git.git(&["log", "-1", "--format=%s", run.branch()]), "Ran echo two >> list");

    forge.edit(1, json!({"state": "closed", "merged": true, "merge_commit_sha": "1".repeat(40), "body": "As merged."}));
    px.ctl(&["pr", run.id()]).refused("is merged");
    assert_eq!(forge.item(1)["body"], "As merged.");
}

#[test]
fn the_body_names_the_untested_lines() {
    const CLAMP: &str = "def clamp(n):\n    if n > 9:\n        return 9\n    return n\n";
    const TEST: &str = "from limits import clamp\n\n\ndef test_clamp():\n    assert clamp(3) == 3\n";
    let (px, forge) = hosted();
    px.configure("mutants = 7\n");
    px.api.play([Reply::write("limits.py", CLAMP).and(Reply::write("test_limits.py", TEST))]);
    px.repo.commit(&[("test_old.py", "def test_old():\n    pass\n")]);
    let run = px.run("Add clamp.", &["--verify", "python3 -m pytest --ignore test_calc.py"]).ended(Verdict::Passed);
    px.ctl(&["pr", run.id()]).ok();
    for part in ["## Untested lines", "limits.py:3: "] {
        assert_contains(string(&forge.item(1)["body"]), part);
    }
}

#[test]
fn from_a_fork_the_branch_goes_to_the_fork_and_the_request_to_upstream() {
    let (px, forge) = hosted();
    let fork = Repo { root: px.path("fork.git") };
    px.repo.git(&["clone", "--quiet", "--bare", ".", text(&fork.root)]);
    px.repo.git(&["remote", "rename", "origin", "upstream"]);
    px.repo.git(&["branch", "--set-upstream-to", "upstream/main"]);
    add_remote(&px, "origin", "me/calc", &fork);
    let run = job(&px, "echo two >> list");

    px.ctl(&["pr", run.id()]).ok();

    assert_eq!(forge.item(1)["head"], format!("me:{}", run.branch()));
    assert_eq!(
        (fork.show(run.branch(), "list").as_str(), forge.git.git(&["branch", "--list", "px/*"]).as_str()),
        ("one\ntwo\n", "")
    );
}

#[test]
fn on_gitlab_a_draft_stays_one_until_px_is_told_otherwise() {
    let (mut px, forge) = hosted();
    // `glab api` takes the options of `gh api`, and prints the same.
    script(&px.path("bin/glab"), r#"shift 3; exec gh api --hostname github.localhost "$@""#);
    px.env.insert("PATH".into(), format!("{}:{}", text(&px.path("bin")), px.env["PATH"]));
    px.env.insert("GITLAB_HOST".into(), "gitlab.localhost".into());
    let url = "http://gitlab.localhost/acme/calc.git";
    px.repo.git(&["remote", "set-url", "origin", url]);
    px.repo.git(&["config", "--add", &format!("url.{}.insteadOf", text(&forge.git.root)), url]);
    let run = job(&px, "echo two >> list");

    for (flags, title) in [(&["--draft"][..], "Draft: Ran"), (&["--draft"], "Draft: Ran"), (&[], "Ran")] {
        px.ctl(&[&["pr", run.id()], flags].concat()).ok();
        assert_eq!(forge.item(1)["title"], format!("{title} echo two >> list"));
    }
    assert_eq!(forge.site().items.len(), 1);
    assert_eq!(forge.item(1)["target_branch"], "main");
}

#[test]
fn with_no_forge_it_pushes_and_never_over_the_commits_of_others() {
    let (px, forge) = hosted();
    let run = job(&px, "echo two >> list");
    px.repo.git(&["remote", "remove", "origin"]);
    px.ctl(&["pr", run.id()]).refused("no remote");
    px.repo.git(&["remote", "add", "origin", text(&forge.git.root)]);
    assert_contains(&px.ctl(&["pr", run.id()]).ok(), "Open a pull request from px/");

    px.repo.commit(&[("name", "theirs\n")]);
    px.repo.git(&["push", "--quiet", "--force", "origin", &format!("main:{}", run.branch())]);
    px.ctl(&["pr", run.id()]).refused("was not pushed");
    assert_eq!(forge.git.show(run.branch(), "name"), "theirs\n");
}

#[test]
fn a_push_that_went_through_during_a_crash_is_known_as_pxs_own() {
    let (px, forge) = hosted();
    let run = job(&px, "echo two >> list");
    script(&forge.git.root.join("hooks/post-receive"), "touch pushed; until test -e go; do sleep 0.1; done");
    let _pushing = px.command(&["pr", run.id()]).spawn();
    until("the push has gone through", || forge.git.root.join("pushed").exists());
    px.kill_daemon();
    write(&forge.git.root.join("go"), "");

    px.session(&["send", run.id(), "Run: echo three >> list"]).ended(Verdict::Passed);
    px.ctl(&["pr", run.id()]).ok();
    assert_eq!(forge.git.show(run.branch(), "list"), "one\ntwo\nthree\n");
}

#[test]
fn uncommitted_work_and_secrets_are_never_pushed() {
    let (px, forge) = hosted();
    px.repo.write("diary", "private");
    let dirty = px.run("Run: echo two >> list", &["--dirty"]).ended(Verdict::Passed);
    px.ctl(&["pr", dirty.id()]).refused("uncommitted work");

    let leaky = px.run("Run: printenv GH_TOKEN > settings", &[]);
    assert_contains(&px.ctl(&["pr", leaky.id(), "--draft"]).refused("holds a secret"), "settings");
    assert_eq!(forge.git.git(&["branch", "--list", "px/*"]), "");
    px.ctl(&["pr", leaky.id(), "--allow-secrets"]).ok();
}

#[test]
fn a_request_goes_to_the_branch_that_the_job_began_on_and_unpushed_commits_are_counted() {
    let (px, forge) = hosted();
    px.repo.git(&["switch", "--quiet", "--create", "release"]);
    px.repo.commit(&[("name", "release\n")]);
    px.repo.git(&["push", "--quiet", "origin", "release"]);
    let run = job(&px, "echo two >> list");
    px.repo.git(&["switch", "--quiet", "main"]);
    assert_eq!(px.json(&["pr", run.id()])["other_commits"], 0);
    assert_eq!(forge.item(1)["base"], "release");

    px.repo.commit(&[("name", "local\n")]);
    assert_contains(&px.ctl(&["pr", job(&px, "echo two >> list").id()]).ok(), "with 1 earlier commit");
}

#[test]
fn a_test_change_that_was_allowed_once_is_not_asked_about_again() {
    let first = Reply::write("test_more.py", "import calc\n\n\ndef test_more():\n    assert calc.add(1, 1) == 2\n");
    let px = Px::new([first, Reply::finish(), fix(), Reply::replace("test_more.py", "(1, 1) == 2", "(2, 1) == 3")]);
    let run = px.run("Fix add.", &["--test-first"]).ended(Verdict::Review);
    px.session(&["send", run.id(), "That test was wrong.", "--allow-test-changes"]).ended(Verdict::Passed);
    px.api.play([Reply::write("NOTES.md", "n\n")]);
    px.session(&["send", run.id(), "Take notes."]).ended(Verdict::Passed);
}
