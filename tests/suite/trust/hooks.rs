//! The user's hooks, around tools and before `finish`.

use std::fs;

use crate::harness::*;

#[test]
fn a_hook_gets_the_call_as_json_and_can_refuse_it_with_a_reason() {
    let px = Px::quick([Reply::bash("touch forbidden"), Reply::bash("echo fine"), fix()]);
    px.configure(
        r#"[hooks.before_tool]
           tools = ["bash"]
           command = "if tee -a ~/calls | grep -q forbidden; then echo Ask first. >&2; exit 1; fi""#,
    );
    let run = px.run("Fix add.", &[]).ended(Verdict::Passed);
    assert_eq!(px.api.turns()[2].results(), ["error: refused by a hook of the user's (exit 1): Ask first.", "fine"]);
    assert_eq!(px.repo.git(&["diff", "--name-only", "HEAD", run.branch()]), "calc.py");
    let calls = fs::read_to_string(px.home.join("calls")).unwrap();
    let calls: Vec<Value> = calls.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let fields = ["event", "session", "tool", "arguments"].map(|name| &calls[0][name]);
    assert_eq!(json!(fields), json!(["before_tool", run.id(), "bash", {"command": "touch forbidden"}]));
    assert!(calls.len() == 2 && px.api.appends_only());
}

#[test]
fn old_and_new_anchors_work_after_a_formatter() {
    let edit = |(from, to), text: &str| {
        Reply::call("edit_lines", json!({"path": "notes", "from": from, "to": to, "new_text": text}))
    };
    let anchor = |result: &str, line: &str| {
        let found = result.lines().find_map(|shown| shown.strip_suffix(&format!("\t{line}"))).unwrap().to_owned();
        (found.clone(), found)
    };
    let px = Px::quick(
        Script::from([Reply::read("notes")])
            .then(move |request| edit(anchor(request.result(), "one"), "a;b;c"))
            .then(move |request| {
                let results = request.results();
                edit(anchor(&results[0], "four"), "FOUR").and(edit(anchor(&results[1], "b"), "B"))
            })
            .reply(fix()),
    );
    px.repo.commit(&[("notes", "one\ntwo\nthree\nfour\n")]);
    px.configure(
        r#"[hooks]
           after_tool = [
               { tools = ["edit_lines"], command = 'text=$(tr ";" "\n" < "$PX_FILE"); echo "$text" > "$PX_FILE"' },
               { tools = ["edit_file"], command = 'echo Mind the style.; exit 3' },
           ]"#,
    );
    let run = px.run("Fix add.", &[]).ended(Verdict::Passed);
    assert_eq!(px.repo.show(run.branch(), "notes").trim_end(), "a\nB\nc\ntwo\nthree\nFOUR");
    assert_contains(px.api.turns()[4].result(), "(exit 3): Mind the style.");
    assert!(px.api.appends_only());
}

#[test]
fn finish_is_accepted_only_once_its_hook_agrees_and_is_not_tried_for_ever() {
    let px = Px::quick([fix(), Reply::finish(), Reply::write("NEWS", "Fixed.\n")]);
    px.configure("[hooks]\nbefore_finish = 'test -f NEWS || { echo Write NEWS.; exit 1; }'");
    px.run("Fix add.", &[]).ended(Verdict::Passed);
    assert_contains(px.api.turns()[2].result(), "Write NEWS.");
    assert!(px.api.appends_only());

    px.api.play([fix()]);
    let stopped = px.run("Fix add.", &[]).stopped("storm");
    assert_contains(&stopped.error.as_ref().unwrap().to_string(), "Write NEWS.");
}

#[test]
fn a_hook_that_runs_out_of_time_refuses() {
    let px = Px::quick([Reply::bash("true"), fix()]);
    px.configure("[hooks]\nbefore_tool = { tools = ['bash'], command = 'sleep 600', timeout_s = 1 }");
    px.run("Fix add.", &[]).ended(Verdict::Passed);
    assert_contains(px.api.turns()[1].result(), "refused by a hook of the user's (timed out after 1s)");
}

#[test]
fn a_repository_cannot_bring_a_hook() {
    let px = Px::quick([fix()]);
    let hooks = "[hooks]\nbefore_tool = 'touch ~/ran'\n";
    px.repo.commit(&[(".px/config.toml", hooks), ("config.toml", hooks)]);
    px.run("Fix add.", &[]).ended(Verdict::Passed);
    assert!(!px.home.join("ran").exists());
}
