//! `pxctl sync` and `run --issue`.

use super::*;

/// Makes a pass, and lets the jobs come to rest. Gives the kind of each thing that it did.
#[track_caller]
fn pass(px: &Px) -> Vec<String> {
    let synced: Value = serde_json::from_str(&px.ctl(&["sync", "--json"]).ok()).unwrap();
    let actions = synced["actions"].as_array().unwrap();
    for id in actions.iter().filter_map(|action| action["id"].as_str()) {
        px.ctl(&["wait", id]);
    }
    actions.iter().map(|action| string(&action["kind"]).into()).collect()
}

fn was_sent(px: &Px, text: &str) -> bool {
    px.api.requests().iter().any(|request| request.body.contains(text))
}

fn branch(forge: &Forge, pull: u64) -> String {
    string(&forge.item(pull)["head"]).trim_start_matches("acme:").into()
}

/// With an issue, 1, that has become a pull request, 2.
fn proposed() -> (Px, Forge) {
    let (px, forge) = hosted();
    forge.issue("owner", "owner", "Count on", "Run: echo two >> list");
    assert_eq!([pass(&px), pass(&px)], [["started"], ["pushed"]]);
    (px, forge)
}

#[test]
fn an_issue_goes_through_a_question_a_review_red_ci_and_a_merge_under_kills_and_lost_replies() {
    let (px, forge) = hosted();
    let step = |expected: &[&str]| {
        assert_eq!(pass(&px), expected);
        px.kill_daemon();
    };
    // The write goes through, and px hears nothing of that.
    let lose_a_reply = || {
        forge.site().drops_a_reply = true;
        px.ctl(&["sync"]).refused("no answer");
        px.kill_daemon();
    };
    forge.issue("owner", "owner", "Count on", "Ask: Up to what, @everyone?");
    assert_contains(&px.ctl(&["sync", "--dry-run"]).ok(), "would have:\n#1     started");
    let racing = [(); 2].map(|()| px.command(&["sync"]).spawn());
    assert_eq!(racing.map(|pass| pass.wait().ok()).iter().filter(|said| said.contains("started")).count(), 1);
    let id = string(&px.json(&["ls"])[0]["id"]).to_owned();
    px.session(&["wait", &id]).stopped("blocked");
    // The second of those passes may have asked already.
    pass(&px);
    step(&[]);
    assert_eq!(forge.posts(1).len(), 1);
    assert_contains(&forge.posts(1)[0], "> Up to what, @\u{200b}everyone?");

    forge.comment(1, "owner", "Run: echo two >> list");
    step(&["sent"]);
    lose_a_reply();
    step(&["pushed"]);
    assert_eq!(forge.site().items.len(), 2);
    assert_contains(string(&forge.item(2)["body"]), "Closes #1.");

    forge.add("pulls/2/reviews", "teammate", json!({"body": "Nearly.", "state": "CHANGES_REQUESTED"}));
    forge.add("pulls/2/comments", "teammate", json!({"body": "Run: echo three >> list", "path": "list", "line": 2}));
    step(&["sent"]);
    assert!(was_sent(&px, "teammate writes:\\nNearly.\\n\\nteammate writes on list:2:"));
    script(
        &px.repo.root.join(".git/hooks/pre-push"),
        "touch .git/pushing; while test -e .git/hold; do sleep 0.1; done",
    );
    px.repo.write(".git/hold", "");
    let cut_short = px.command(&["sync"]).spawn();
    until("the push has begun", || px.repo.root.join(".git/pushing").exists());
    px.kill_daemon();
    drop(cut_short);
    fs::remove_file(px.repo.root.join(".git/hold")).unwrap();
    step(&["pushed", "posted"]);

    forge.site().red_log = Some("2027-01-11T12:00:00.0000000Z Run: echo four >> list\n".into());
    step(&["sent"]);
    forge.site().red_log = None;
    step(&["pushed", "posted"]);
    step(&[]);
    assert_eq!(
        (forge.git.show(&branch(&forge, 2), "list").as_str(), forge.posts(2).len()),
        ("one\ntwo\nthree\nfour\n", 2)
    );

    forge.edit(2, json!({"state": "closed", "merged": true}));
    step(&["merged"]);
    step(&[]);
    assert!(px.show(&id).applied && px.api.appends_only());
}

#[test]
fn only_what_people_with_write_access_can_see_and_have_vouched_for_reaches_the_model() {
    let (px, forge) = hosted();
    forge.issue("visitor", "visitor", "STRANGER labelled it", "");
    let edited = forge.issue("visitor", "owner", "STRANGER edited it", "");
    forge.edit(edited, json!({"revisions": [{"editedAt": "2027-01-11T12:30:00Z", "editor": {"login": "visitor"}}]}));
    let renamed = forge.issue("visitor", "owner", "STRANGER renamed it", "");
    forge.add(&format!("issues/{renamed}/events"), "visitor", json!({"event": "renamed"}));
    let sound = forge.issue("visitor", "owner", "Count on", "Run: echo t\u{200b}wo >> list<!-- STRANGER hid it -->");
    forge.comment(sound, "visitor", "STRANGER's comment");
    assert_eq!(pass(&px), ["skipped", "skipped", "skipped", "started"]);
    assert_eq!(pass(&px)[0], "pushed");

    forge.add("pulls/5/reviews", "visitor", json!({"body": "STRANGER's review", "state": "CHANGES_REQUESTED"}));
    forge.add("pulls/5/reviews", "owner", json!({"id": 900, "body": "UNSENT", "state": "PENDING"}));
    forge.add("pulls/5/comments", "owner", json!({"body": "UNSENT", "pull_request_review_id": 900}));
    assert_eq!(pass(&px), ["skipped"; 3]);
    assert!(!was_sent(&px, "STRANGER") && !was_sent(&px, "UNSENT"));
    assert_eq!(forge.git.show(&branch(&forge, 5), "list"), "one\ntwo\n");
}

#[test]
fn a_job_for_an_issue_starts_from_the_remote_and_has_no_secrets_and_no_network() {
    let (px, forge) = hosted();
    px.repo.commit(&[("unpushed", "")]);
    let port = px.env["http_proxy"].rsplit(':').next().unwrap();
    let look = format!("echo token=$GH_TOKEN > seen; (: > /dev/tcp/127.0.0.1/{port}) && echo reached >> seen");
    forge.issue("owner", "visitor", "Look around", &format!("Run: {look}"));

    let run = px.session(&["run", "--issue", "1"]).ended(Verdict::Passed);

    assert!(!px.repo.files(run.branch()).contains(&"unpushed".into()));
    let network_is_open = px.ctl(&["attach", run.id()]).stderr.contains("cannot close the network");
    assert_eq!(px.repo.show(run.branch(), "seen"), if network_is_open { "token=\nreached\n" } else { "token=\n" });
    px.ctl(&["run", "--issue", "1"]).refused("for issue #1 already");
    px.ctl(&["run", "--issue", "9"]).refused("404");
}

#[test]
fn an_issue_is_taken_as_it_stood_when_it_was_labelled() {
    let (px, forge) = hosted();
    let issue = forge.issue("visitor", "owner", "LATER title", "LATER body");
    let revision =
        |at: &str, login: &str, body: &str| json!({"editedAt": at, "editor": {"login": login}, "diff": body});
    let revisions = [
        revision("2027-01-11T12:30:00Z", "owner", "LATER body"),
        revision("2027-01-11T11:00:00Z", "visitor", "Run: echo two >> list"),
        revision("2027-01-11T10:00:00Z", "visitor", "EARLIER body"),
    ];
    forge.edit(issue, json!({"revisions": revisions}));
    forge.add(&format!("issues/{issue}/events"), "owner", json!({"event": "renamed", "rename": {"from": "Count on"}}));
    assert_eq!([pass(&px)[0].clone(), pass(&px)[0].clone()], ["started", "pushed"]);
    assert!(was_sent(&px, "Count on") && !was_sent(&px, "LATER") && !was_sent(&px, "EARLIER"));
}

#[test]
fn a_failure_is_said_on_the_issue_with_no_local_path() {
    let (px, forge) = hosted();
    px.configure("retries = 0\n");
    forge.issue("owner", "owner", "Break it", "Run: echo broken >> list; echo Broke $PWD/list; exit");
    assert_eq!([pass(&px), pass(&px)], [["started"], ["posted"]]);
    assert_eq!(pass(&px), [""; 0]);
    let said = &forge.posts(1)[0];
    assert_contains(said, "> Broke ");
    assert!(said.contains("did not finish this (failed") && !said.contains(text(&px.path(""))), "{said}");

    forge.edit(1, json!({"state": "closed"}));
    assert_eq!(pass(&px), ["closed"]);
}

#[test]
fn red_ci_is_answered_three_times_and_then_only_after_a_person() {
    let (px, forge) = proposed();
    forge.site().red_log = Some("Run: echo more >> list\n".into());
    for _ in 0..3 {
        assert_eq!((pass(&px), pass(&px)), (vec!["sent".into()], vec!["pushed".into(), "posted".into()]));
    }
    assert_eq!((pass(&px), pass(&px)), (vec!["posted".into()], vec![]));
    assert_contains(&forge.posts(2)[3], "needs a person");
    forge.comment(2, "teammate", "Run: echo last >> list");
    assert_eq!(pass(&px), ["sent"]);
}

#[test]
fn a_conflict_is_mended_and_what_a_reviewer_pushed_is_kept() {
    let (px, forge) = proposed();
    let branch = branch(&forge, 2);
    px.repo.git(&["switch", "--quiet", "--detach", &branch]);
    px.repo.commit(&[("suggestion", "theirs\n")]);
    px.repo.git(&["push", "--quiet", "origin", &format!("HEAD:{branch}")]);
    px.repo.git(&["switch", "--quiet", "main"]);
    px.repo.commit(&[("list", "one\nmine\n")]);
    px.repo.git(&["push", "--quiet", "origin", "main"]);
    forge.edit(2, json!({"mergeable": false}));

    assert_eq!(pass(&px), ["sent"]);
    forge.edit(2, json!({"mergeable": true}));
    assert_eq!(pass(&px), ["pushed", "posted"]);

    assert_eq!(
        [forge.git.show(&branch, "list"), forge.git.show(&branch, "suggestion")],
        ["one\nmine\ntwo\n", "theirs\n"]
    );
    assert_eq!(forge.git.git(&["log", "--format=%s", &format!("main..{branch}")]), "Ran echo two >> list");
}

#[test]
fn an_expired_login_is_named_and_a_rate_limit_is_waited_out() {
    let (px, forge) = hosted();
    forge.site().refusal = Some((401, ""));
    px.ctl(&["sync"]).refused("gh auth login");
    forge.site().refusal = Some((403, "Retry-After: 120\r\n"));
    px.ctl(&["sync"]).refused("try again in 2 min");

    forge.site().refusal = None;
    let calls = forge.site().calls;
    px.ctl(&["sync"]).refused("rate limit");
    assert_eq!(forge.site().calls, calls);
    px.set_clock("2027-01-11T12:02:01Z");
    let repeating = px.command(&["sync", "--every", "1s"]).spawn();
    until("it has made two passes", || repeating.stdout().matches("Nothing to do").count() >= 2);
}
