//! A goal on the night's crate: a plan, three steps of which one asks a question, and one apply.

use px_standin::{Reply, Script, json};

use super::{Px, Result, night};

const GOAL: &str = "Describe a month by its quarter and season";
const ANSWER: &str = "The northern one.";
const PLAN: &str = "\
# Describe a month
Say which quarter a month is in, and whether it is in winter.

## quarter
Add `quarter::of`. A test shows that April is in the second.

## season
after: none
Add `season::is_winter`. A test shows that December is.

## label
after: quarter, season
Add `format::month`, which gives a text such as `Q4, winter`.";

const QUARTER: &str = r#"echo 'pub fn of(month: u32) -> u32 { month.div_ceil(3) }' > src/quarter.rs
echo 'pub mod quarter;' >> src/lib.rs
echo '#[test] fn april() { assert_eq!(calendar::quarter::of(4), 2); }' > tests/quarter.rs"#;
const SEASON: &str = r#"echo 'pub fn is_winter(month: u32) -> bool { matches!(month, 12 | 1 | 2) }' > src/season.rs
sed -i 's/^pub mod format;/&\npub mod season;/' src/lib.rs
echo '#[test] fn december() { assert!(calendar::season::is_winter(12)); }' > tests/season.rs"#;
const LABEL: &str = r#"cat >> src/format.rs <<'END'

pub fn month(month: u32) -> String {
    let season = if crate::season::is_winter(month) { ", winter" } else { "" };
    format!("Q{}{season}", crate::quarter::of(month))
}
END
echo '#[test] fn label() { assert_eq!(calendar::format::month(12), "Q4, winter"); }' > tests/label.rs"#;

pub fn play(px: &Px) -> Result<()> {
    night::create(&px.repo())?;
    println!("\n$ pxctl plan {GOAL:?} | tee ../plan.md");
    let plan = px.command(&["plan", GOAL]).output()?.stdout;
    print!("{}", String::from_utf8_lossy(&plan));
    std::fs::write(px.folder.join("plan.md"), plan)?;

    // It ends with the question, and so not with exit code 0.
    println!("\n$ pxctl run --plan ../plan.md");
    px.command(&["run", "--plan", "../plan.md"]).status()?;
    let id = px.only_session()?;
    px.show(&["send", &id, ANSWER])?;
    px.show(&["apply", &id])?;
    println!("\n$ git log --oneline");
    px.in_sample("git").args(["--no-pager", "log", "--oneline"]).status()?;
    Ok(())
}

/// Plays each step by how far its conversation has got.
pub fn script() -> Script {
    let finish =
        |title: &str| Reply::call("finish", json!({"summary": format!("{title}, with a test."), "title": title}));
    let question = Reply::call("finish", json!({"summary": "Winter in which hemisphere?", "status": "blocked"}));
    let steps = [
        ("quarter", vec![Reply::bash(QUARTER), finish("Add quarter::of")]),
        ("season", vec![question, Reply::bash(SEASON), finish("Add season::is_winter")]),
        ("label", vec![Reply::bash(LABEL), finish("Add format::month")]),
    ];
    Script::new().otherwise(move |request| {
        let step = steps.iter().find(|(name, _)| request.prompt.contains(&format!("Your step is \"{name}\"")));
        let reply = step.and_then(|(_, replies)| replies.get(request.replies).or(replies.last()));
        reply.cloned().unwrap_or_else(|| Reply::text(PLAN))
    })
}
