use super::*;

const MARKUP: &str = "<｜DSML｜ calls>\n<｜DSML｜ invoke name=\"bash\">";

fn saying(content: &str) -> Reply {
    Reply { content: content.into(), ..Reply::default() }
}

#[test]
fn markup_as_text_is_a_leak_in_every_spelling() {
    let fenced_alone = format!("```\n{MARKUP}\n```");
    let never_closed = format!("Running:\n```\n{MARKUP}");
    for content in [MARKUP, "Now <||DSML||tool_calls>", "ls</｜｜DSML｜｜parameter>", &fenced_alone, &never_closed]
    {
        assert_eq!(saying(content).flaw(), Some(Flaw::LeakedMarkup), "{content}");
    }
}

#[test]
fn markup_quoted_beside_prose_is_no_leak() {
    let fenced = format!("The parser expects:\n```text\n{MARKUP}\n```\n");
    for content in ["A block opens with `<｜DSML｜tool_calls>`.", &fenced, "| DSML | is a format |"] {
        assert_eq!(saying(content).flaw(), None, "{content}");
    }
}

#[test]
fn markup_in_the_reasoning_matters_only_when_no_call_was_made() {
    let reply = Reply { reasoning: MARKUP.into(), ..saying("Done.") };
    assert_eq!(reply.flaw(), Some(Flaw::LeakedMarkup));
    assert_eq!(Reply { calls: vec![call("a", "bash", "{}")], ..reply }.flaw(), None);
}

#[test]
fn reasoning_alone_is_an_empty_reply() {
    assert_eq!(Reply { reasoning: "Hm.".into(), ..saying(" \n") }.flaw(), Some(Flaw::Empty));
    assert_eq!(Reply { reasoning: "Hm.".into(), truncated: true, ..saying("") }.flaw(), Some(Flaw::EndlessReasoning));
}

#[test]
fn one_broken_call_spoils_the_reply() {
    let with = |second| Reply { calls: vec![call("a", "f", "{}"), second], ..Reply::default() }.flaw();
    assert_eq!(with(call("b", "f", r#"{"path": "a"#)), Some(Flaw::BrokenArguments));
    assert_eq!(with(call("b", "", "{}")), Some(Flaw::BrokenArguments));
    assert_eq!(with(call("b", "f", r#""{\"encoded\": \"twice\"}""#)), None);
}

#[test]
fn repetition_is_a_flaw_only_when_it_did_not_end_by_itself() {
    let repeating = saying(&"Let me check the file again. ".repeat(100));
    assert_eq!(repeating.flaw(), None);
    assert_eq!(Reply { truncated: true, ..repeating }.flaw(), Some(Flaw::Repetition));
    let counting: String = (0..4000).map(|line| format!("line {line}\n")).collect();
    assert_eq!(Reply { truncated: true, ..saying(&counting) }.flaw(), None);
}
