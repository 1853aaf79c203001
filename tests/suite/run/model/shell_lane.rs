//! A lane with `tools = "shell"`.

use crate::harness::*;

const SED: &str = "sed -i 's/a - b/a + b/' calc.py";

#[test]
fn the_shell_lane_offers_two_tools_and_is_judged_and_rewound_alike() {
    let px = Px::quick([fix(), Reply::bash(SED)]);
    px.repo.commit(&[(".px/skills/release/SKILL.md", "---\ndescription: How to release.\n---\nTag it.\n")]);
    let run = px.run("Fix add.", &["--lane", "shell"]).ended(Verdict::Passed);
    assert!(run.proof.as_ref().unwrap().is_proven());

    let turns = px.api.turns();
    assert_eq!((turns[0].tools.clone(), turns[0].thinking), (vec!["bash".to_owned(), "finish".to_owned()], true));
    assert!(px.api.appends_only() && !turns[0].prompt.contains("anchor") && !turns[0].prompt.contains("with use"));
    assert_contains(&turns[0].prompt, "release/SKILL.md: How to release.");
    assert_contains(turns[1].result(), "there is no tool `edit_file`; the tools are bash, finish");

    px.ctl(&["rewind", run.id(), "2"]).ok();
    assert!(!px.ctl(&["diff", run.id()]).stdout.contains("a + b"));
}

#[test]
fn any_lane_can_have_that_setting_and_shell_follows_the_model_of_think() {
    let px = Px::quick(Script::per_session([Reply::bash(SED)]));
    px.configure("[lanes.fast]\ntools = 'shell'\n[lanes.think]\nmodel = 'deepseek-v4-flash'\n");
    for (lane, model) in [("fast", "deepseek-flash"), ("shell", "deepseek-v4-flash")] {
        px.run("Fix add.", &["--lane", lane]).ended(Verdict::Passed);
        let turn = px.api.turns().pop().unwrap();
        assert_eq!((turn.tools.len(), turn.model.as_str()), (2, model));
    }
    px.configure("[lanes.fast]\ntools = 'none'\n");
    px.ctl(&["run", "Fix add."]).refused("expected `all` or `shell`");
}
