//! Instructions, memory, style and skills.

use super::*;

#[test]
fn what_changes_in_a_session_rides_at_the_end_and_opens_the_next_one() {
    let px = Px::new([action("remember", "Tests need no network."), Reply::read("calc.py")]);
    px.repo.commit(&[("AGENTS.md", "Never use tabs.\n")]);
    let run = px.run("Fix add.", &[VERIFY, "--max-turns", "2"]).stopped("turns");

    px.repo.write("AGENTS.md", "Always use tabs.\n");
    px.configure("language = \"French\"\noutput_style = \"terse\"\n");
    px.ctl(&["daemon", "stop"]).ok();
    px.set_clock("2027-01-12T02:00:00Z");
    px.api.play([fix()]);
    px.session(&["send", run.id(), "Go on."]).ended(Verdict::Passed);
    let turns = px.api.turns();
    assert!(px.api.appends_only());
    assert_contains(&turns[1].new_words[0], "Tests need no network.");
    for news in ["Always use tabs.", "French", "terse", "2027-01-12", "prices: peak"] {
        assert_contains(&turns[2].new_words[0], news);
    }
    assert!(turns[3].new_words.is_empty(), "nothing is said twice: {:?}", turns[3].new_words);

    px.run("Fix add.", &[VERIFY, "--max-turns", "1"]);
    let opening = px.api.turns()[4].new_words[0].clone();
    let (project, _) = opening.split_once("</project>").unwrap();
    assert!(["Always use tabs.", "no network", "French", "terse"].iter().all(|part| project.contains(part)));
}

#[test]
fn a_note_for_everywhere_reaches_other_projects_and_one_for_this_project_does_not() {
    let px = Px::new(Script::new().otherwise(|_| Reply::text("Noted.")));
    chat(&px, &["/remember The HERON lives here.", "/remember --everywhere I like PELICANS."]).ok();
    let other = Repo::sample(&px.path("other"));
    px.command(&["chat"]).cwd(&other.root).stdin("Hello.").done().ok();
    let prompt = &px.api.turns()[0].prompt;
    assert!(prompt.contains("I like PELICANS.") && !prompt.contains("HERON"));
    assert_eq!(px.repo.status(), "");
}

#[test]
fn a_skill_is_only_indexed_until_it_is_asked_for() {
    let px = Px::new([action("skill", "release"), action("skill", "nothing"), fix()]);
    let skill = "\u{feff}---\r\nname: release\r\ndescription: Cuts a release.\r\n---\r\nTag it with a HERON.\r\n";
    px.repo.commit(&[(".claude/skills/release/SKILL.md", skill)]);
    px.run("Fix add.", &[VERIFY]).ended(Verdict::Passed);

    let turns = px.api.turns();
    assert!(turns[0].prompt.contains("release: Cuts a release.") && !turns[0].prompt.contains("HERON"));
    assert_contains(turns[1].result(), "Tag it with a HERON.");
    assert_contains(turns[2].result(), "the skills are [release]");
    assert!(px.api.appends_only());
}
