//! A check's result as Markdown. All that comes from the change is put in code, where it cannot be a link, a mention,
//! an image or HTML.

use px_proto::{Checked, Verdict};
use px_ui::render::session::{mutants, test_lists};
use px_ui::render::{diffstat, paint, plural};

const MOST_ITEMS: usize = 20;
const MAX_ITEM_CHARS: usize = 300;

pub fn describe(checked: &Checked) -> String {
    let Checked { base, head, verdict, tests, proof, .. } = checked;
    let changed = paint::plain(&diffstat(checked.diffstat));
    let ran = plural(proof.ran as u64, "test");
    let mut parts = vec![
        format!("### px check: {verdict}, {}", proof.level),
        format!("`{base:.8}..{head:.8}`: {changed}. {} ran {ran}.", code(&checked.verify)),
    ];
    parts.extend(proof.explanation().map(|why| format!("Unproven: {why}.")));
    parts.extend(list("Proven by", &proof.tests));
    for (label, names) in test_lists(tests) {
        parts.extend(list(&format!("Tests {label}"), names));
    }
    parts.extend(list("Untested lines", &proof.untested));
    parts.extend(mutants(proof.mutants).map(|counts| format!("Mutants: {counts}.")));
    parts.extend(list("Findings", &proof.findings));
    parts.extend(list("Notes", &checked.notes));
    if *verdict != Verdict::Passed && !checked.output.is_empty() {
        let fence = backticks(&checked.output, 3);
        parts.push(format!(
            "<details><summary>Output</summary>\n\n{fence}text\n{}\n{fence}\n\n</details>",
            checked.output
        ));
    }
    parts.join("\n\n")
}

fn list(title: &str, items: &[impl ToString]) -> Option<String> {
    if items.is_empty() {
        return None;
    }
    let mut lines = vec![format!("**{title}**\n")];
    lines.extend(items.iter().take(MOST_ITEMS).map(|item| format!("- {}", code(&item.to_string()))));
    if items.len() > MOST_ITEMS {
        lines.push(format!("- and {} more", items.len() - MOST_ITEMS));
    }
    Some(lines.join("\n"))
}

/// A code span of one line.
fn code(text: &str) -> String {
    let on_one_line = text.chars().map(|character| if character.is_control() { ' ' } else { character });
    let text: String = on_one_line.take(MAX_ITEM_CHARS).collect();
    let delimiter = backticks(&text, 1);
    let padding = if text.contains('`') { " " } else { "" };
    format!("{delimiter}{padding}{text}{padding}{delimiter}")
}

/// More backticks than `text` has in a row, and at least `fewest`.
fn backticks(text: &str, fewest: usize) -> String {
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(fewest.max(longest_run + 1))
}

#[cfg(test)]
mod tests {
    use px_proto::Tests;

    use super::*;

    #[test]
    fn text_from_the_change_cannot_leave_its_code() {
        let name = "a` @team ``\n\n### passed <img src=x>";
        let tests = Tests { regressed: vec![name.into()], ..Tests::default() };
        let output = "x\n````\n</details>\n# passed".into();
        let text = describe(&Checked { verdict: Verdict::Failed, tests, output, ..Checked::default() });
        assert!(text.contains("\n- ``` a` @team ``  ### passed <img src=x> ```\n"), "{text}");
        assert!(text.contains("\n`````text\nx\n````\n</details>\n# passed\n`````\n"), "{text}");
    }
}
