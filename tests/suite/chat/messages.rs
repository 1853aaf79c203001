//! What goes to the model beside the user's words: attachments, skills and what verify found.

use crate::harness::*;
use crate::long::chat;

#[test]
fn attached_text_is_given_up_like_tool_output_and_the_words_are_not() {
    let px = Px::new(Script::new().otherwise(|_| Reply::text("Seen.")).aside(|_| Reply::text("Summed up.")));
    px.repo.commit(&[("notes.txt", &"a line about PELICANS\n".repeat(400))]);
    let quoted = format!("Why this?\\\n\\\n<file path=\"a\">\\\n{}\\\n</file>", "WALRUS ".repeat(100));
    chat(&px, &["!seq -f 'HERON %g' 600", "Read @notes.txt", &quoted, "/compact", "Next.", "/compact all", "Last."])
        .ok();
    let turns = px.api.turns();
    assert_contains(&turns[0].prompt, "<output command=\"seq -f 'HERON %g' 600\">\nHERON 1\n");
    assert_contains(&turns[0].prompt, "<file path=\"notes.txt\">\na line about PELICANS\n");
    assert_contains(&turns[2].prompt, "<file path=\"notes.txt\">\n[px: old attachment elided");
    for turn in &turns[2..] {
        assert!(!turn.prompt.contains("PELICANS") && !turn.prompt.contains("HERON 1"));
        assert!(turn.prompt.contains("Read @notes.txt") && turn.prompt.matches("WALRUS").count() == 100);
    }
}

#[test]
fn a_file_too_large_for_the_window_is_cut_and_its_message_is_sent() {
    let px = Px::new([Reply::text("Seen.")]);
    px.repo.commit(&[("big.txt", &(0..6_000).map(|line| format!("row {line}\n")).collect::<String>())]);
    px.configure("context_window = 12000\n");
    assert_eq!(chat(&px, &["Read @big.txt"]).ok(), "Seen.\n");
    assert_contains(&px.api.turns()[0].prompt, "row 5999\n");
    assert_contains(&px.api.turns()[0].prompt, "cut to fit the context window");
}

#[test]
fn a_skill_is_a_slash_command_that_takes_arguments() {
    let px = Px::new(Script::new().otherwise(|_| Reply::text("Done.")));
    let skill = "---\ndescription: Cuts a release\n---\nTag it v$ARGUMENTS.\n";
    px.repo.commit(&[(".px/skills/cut-release/SKILL.md", skill), (".px/skills/cost/SKILL.md", "Shadowed.")]);
    let shown = chat(&px, &["/help", "/cut-release 1.2", "/cost", "/v2 is broken"]).ok();
    assert!(shown.contains("Cuts a release") && !shown.contains("Shadowed"), "{shown}");
    let turns = px.api.turns();
    assert_contains(&turns[0].prompt, "/cut-release 1.2\n\n<skill path=");
    assert_contains(&turns[0].prompt, "SKILL.md\">\nTag it v1.2.\n</skill>");
    assert_eq!(turns[1].new_words, ["/v2 is broken"]);
    assert!(px.api.appends_only());
    chat(&px, &["/cut-relaese 1.2"]).refused("no command /cut-relaese");
}

#[test]
fn a_skill_that_cannot_be_read_says_why() {
    let px = Px::unscripted();
    px.repo.commit(&[(".px/skills/menu/SKILL.md", "")]);
    std::fs::write(px.repo.root.join(".px/skills/menu/SKILL.md"), b"Caf\xe9").unwrap();
    assert_contains(&chat(&px, &["/help"]).ok(), "unusable: ");
    chat(&px, &["/menu"]).refused("SKILL.md, line 1, is not UTF-8");
}

#[test]
fn the_model_is_told_once_what_verify_found() {
    let px = Px::new(Script::new().otherwise(|_| Reply::text("Yes.")));
    assert_eq!(chat(&px, &["Hello.", "/verify", "Why?", "Sure?"]).exit, 1);
    let turns = px.api.turns();
    for part in ["The user ran", "red", "test_add"] {
        assert_contains(&turns[1].new_words[0], part);
    }
    assert!(turns[2].new_words == ["Sure?"] && px.api.appends_only());
}

#[test]
fn a_goal_is_met_only_when_verify_agrees() {
    let px = Px::quick([Reply::finish(), fix(), Reply::finish()]);
    let session = px.command(&["chat"]).stdin("/goal Fix add.").session();
    assert_contains(px.api.turns()[1].result(), "The goal is not met");
    assert_eq!((px.api.turns().len(), &session.goal, &session.reason), (3, &None, &None));
}

#[test]
fn a_goal_that_verify_keeps_refusing_is_blocked_and_stays() {
    let px = Px::quick(Script::new());
    let session = px.command(&["chat"]).stdin("/goal Fix add.").session();
    assert_eq!((session.goal.as_deref(), session.reason.as_deref()), (Some("Fix add."), Some("blocked")));
    assert_eq!(px.api.turns().len(), 3);
}

#[test]
fn without_a_verify_command_the_model_has_the_last_word_on_a_goal() {
    let mut px = Px::new([Reply::finish()]);
    px.repo = Repo::init(&px.path("prose"));
    px.repo.commit(&[("README.md", "Hello.\n")]);
    let session = px.command(&["chat"]).stdin("/goal Say hello.").session();
    assert_eq!((px.api.turns().len(), &session.goal, &session.reason), (1, &None, &None));
}
