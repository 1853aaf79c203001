use super::*;

/// Gives the repository a bare remote, and the user a `PATH` with no forge's tool but `tool`.
fn publish(px: &mut Px, tool: Option<&str>) -> Repo {
    let remote = Repo { root: px.path("remote.git") };
    px.repo.git(&["init", "--quiet", "--bare", text(&remote.root)]);
    px.repo.git(&["remote", "add", "origin", text(&remote.root)]);
    px.repo.git(&["push", "--quiet", "origin", "main"]);
    let link = r#"mkdir ~/bin; for name in git sh bash cat grep mv; do ln -s "$(command -v $name)" ~/bin; done"#;
    px.program("sh", &["-c", link]).done().ok();
    if let Some(tool) = tool {
        script(&px.home.join("bin").join(tool), r#"printf '%s\n' "$@" > ~/said; echo https://forge.invalid/7"#);
    }
    px.env.insert("PATH".into(), text(&px.home.join("bin")).into());
    remote
}

#[test]
fn a_pull_request_is_opened_once_and_then_updated() {
    for (tool, create, update) in
        [("gh", "pr\ncreate\n--head", "pr\nedit"), ("glab", "mr\ncreate\n--source-branch", "mr\nupdate")]
    {
        let mut px = night("");
        let remote = publish(&mut px, Some(tool));
        let said = || fs::read_to_string(px.home.join("said")).unwrap();
        let run = px.run("Run: echo two >> list\n/merge", &[]).ended(Verdict::Passed);
        assert_eq!(remote.git(&["branch", "--list", "px/*"]), "", "only `pr` pushes");

        assert_contains(&px.ctl(&["pr", run.id(), "--draft"]).ok(), "Opened https://forge.invalid/7");
        for part in [
            &format!("{create}\n{}\n", run.branch()),
            ">> list\n--",
            "\n> /merge\n",
            "## Summary",
            "**unproven**",
            "\nmain\n--draft",
        ] {
            assert_contains(&said(), part);
        }
        px.session(&["send", run.id(), "Run: echo three >> list"]).ended(Verdict::Passed);
        assert_eq!(px.json(&["pr", run.id()])["updated"], true);
        assert!(said().starts_with(update), "{}", said());
        assert_eq!(remote.show(run.branch(), "list"), "one\ntwo\nthree\n");
        assert_eq!(px.show(run.id()).pull_request.as_deref(), Some("https://forge.invalid/7"));
    }
}

#[test]
fn with_no_tool_it_pushes_and_never_over_the_commits_of_others() {
    let mut px = night("");
    let run = job(&px, "echo two >> list");
    px.ctl(&["pr", run.id()]).refused("no remote");
    let remote = publish(&mut px, None);
    assert_contains(&px.ctl(&["pr", run.id()]).ok(), "Open a pull request from px/");

    px.repo.commit(&[("name", "theirs\n")]);
    px.repo.git(&["push", "--quiet", "--force", "origin", &format!("main:{}", run.branch())]);
    px.ctl(&["pr", run.id()]).refused("was not pushed");
    assert_eq!(remote.show(run.branch(), "name"), "theirs\n");
}

#[test]
fn uncommitted_work_is_never_pushed() {
    let mut px = night("");
    publish(&mut px, Some("gh"));
    px.repo.write("diary", "private");
    let run = px.run("Run: echo two >> list", &["--dirty"]).ended(Verdict::Passed);
    px.ctl(&["pr", run.id()]).refused("uncommitted work");
}

#[test]
fn a_request_goes_to_the_branch_that_the_job_began_on_and_unpushed_commits_are_counted() {
    let mut px = night("");
    publish(&mut px, Some("gh"));
    px.repo.git(&["switch", "--quiet", "--create", "release"]);
    px.repo.commit(&[("name", "release\n")]);
    px.repo.git(&["push", "--quiet", "origin", "release"]);
    let run = job(&px, "echo two >> list");
    px.repo.git(&["switch", "--quiet", "main"]);
    assert_eq!(px.json(&["pr", run.id()])["other_commits"], 0);
    assert_contains(&fs::read_to_string(px.home.join("said")).unwrap(), "--base\nrelease\n");

    px.repo.commit(&[("name", "local\n")]);
    assert_contains(&px.ctl(&["pr", job(&px, "echo two >> list").id()]).ok(), "with 1 earlier commit");
}
