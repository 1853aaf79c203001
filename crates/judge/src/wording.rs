//! What verify says to the model and to the user.

use std::path::Path;

use px_proto::{Error, Finding, FindingKind, Proof, Rule, Unproven, Untested};

use super::Recipe;
use px_base::fs::file_name;
use px_ecosystems::{TestStatus, tool_folders};
use px_verdict::{Decision, Run};

const MOST_NAMES: usize = 20;

pub fn status(run: &Run) -> String {
    if run.steps.is_empty() {
        return "nothing is tested, and no test is asked for".into();
    }
    let passed = run.with_outcome(TestStatus::Passed).len();
    let failing = run.with_outcome(TestStatus::Failed);
    let broken: Vec<String> = run.build_errors().into_iter().map(String::from).collect();
    let parts = [
        Some(if run.exit_code_only() { "exit code only".into() } else { format!("{passed} passing") }),
        (!failing.is_empty()).then(|| format!("{} failing ({})", failing.len(), names(&failing, 5))),
        (!broken.is_empty()).then(|| format!("does not build ({})", names(&broken, 5))),
        run.cut_short().then(|| "did not finish".into()),
    ];
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    format!("{}: {}", if run.green() { "green" } else { "red" }, parts.join(", "))
}

/// What limits the trust that a run deserves.
pub fn caveats(run: &Run, recipe: &Recipe, flaky: &[String]) -> Vec<String> {
    let standing = px_verdict::standing(run);
    let known: Vec<String> =
        standing.still_failing.into_iter().filter(|name| recipe.known_failures.contains(name)).collect();
    let timed_out = run.steps.iter().find(|step| step.ending == px_verdict::CommandEnd::TimedOut);
    let notes = [
        standing.exit_code_only.then(|| "px can see only the verify command's exit code, not single tests".into()),
        listed("flaky, as they both failed and passed on the same files", flaky),
        listed("known failures, which do not block", &known),
        run.steps.iter().find(|step| step.broke_chain && step.failing().next().is_some()).map(|step| {
            format!("`{}` stopped at its failing tests; list its parts under `commands` to have all run", step.command)
        }),
        timed_out.map(|step| {
            format!(
                "`{}` timed out after {:?}; `timeout` in .px/verify.toml sets the limit",
                step.command, recipe.timeout
            )
        }),
    ];
    notes.into_iter().flatten().collect()
}

/// The rule that gave the verdict, as a sentence.
pub fn headline(Decision { reason, tests }: &Decision) -> Option<String> {
    Some(match reason {
        Rule::Unchanged => "nothing has changed".into(),
        Rule::Conflict => "conflict markers are left; resolve them".into(),
        Rule::Setup => "setup no longer works".into(),
        Rule::Build => "the build is broken, or a test file no longer imports".into(),
        Rule::Killed => "the test runner was killed, or left before its summary".into(),
        Rule::Timeout => "verify timed out".into(),
        Rule::Regressed => "tests fail that passed before or are new".into(),
        Rule::Red => "a verify command that was green is red".into(),
        Rule::NoTests => "no test ran, so nothing vouches for the change".into(),
        Rule::TestsChanged => "the result depends on changed tests, which a person has to review".into(),
        Rule::StillRed if tests.still_failing.is_empty() && tests.fixed.is_empty() => {
            "red before, and still red".into()
        }
        Rule::StillRed => {
            let (gone, left) = (tests.fixed.len(), tests.still_failing.len());
            format!("still red: {gone} of {} failures went away", gone + left)
        }
        Rule::Suspect => "the code seems to game the tests or to hold a secret, which a person has to review".into(),
        Rule::Unproven => "proof is required, and no test proves the change".into(),
        Rule::Repair => "a repair lost something, which a person has to review".into(),
        Rule::Unchecked => "no verify command tests the changed code, so a person has to review it".into(),
        Rule::Clean => return None,
    })
}

/// `deciding_findings` are those that gave the verdict, if any did.
pub fn feedback(decision: &Decision, deciding_findings: &[Finding], notes: &[String], output: &str) -> String {
    let Decision { reason, tests } = decision;
    let verdict = reason.verdict();
    let mut lines = vec![headline(decision).map_or(verdict.to_string(), |headline| format!("{verdict}: {headline}"))];
    lines.extend(listed("now failing", &tests.regressed));
    if *reason != Rule::Clean {
        lines.extend(listed("still failing", &tests.still_failing));
    }
    // After a red build or lint, the tests were only not reached, and the output says what to mend.
    if !matches!(reason, Rule::Build | Rule::Red) {
        lines.extend(listed("no longer run or checked", &tests.missing));
    }
    if *reason == Rule::TestsChanged {
        lines.extend(listed("changed tests and test settings", &tests.changed));
        lines.push("If the task calls for these changes, keep them and finish again.".into());
    }
    lines.extend(deciding_findings.iter().map(Finding::to_string));
    if *reason == Rule::Suspect {
        lines.push("Fix the real cause, or finish again and say why this is right.".into());
    }
    lines.extend_from_slice(notes);
    if !output.is_empty() {
        lines.push(output.into());
    }
    lines.join("\n")
}

/// Asks the model for a test, unless a test could prove nothing.
pub fn test_request(proof: &Proof) -> Option<String> {
    let why = proof.why.filter(|why| {
        matches!(why, Unproven::NoTest | Unproven::PassesOnOldCode | Unproven::NotRun | Unproven::WeakTests)
    });
    why.and(proof.explanation()).map(|why| {
        format!(
            "unproven: {why}. Add a test that fails on the old code and passes now, then finish again. \
             If no test can show it, as for a refactoring, finish again and say so."
        )
    })
}

/// Tells the model of the lines that no test would miss, if there are any.
pub fn about_untested(lines: &[Untested]) -> Option<String> {
    let lines: Vec<String> = lines.iter().map(Untested::to_string).collect();
    let advice = "No test would miss these lines. Add tests for those that matter, then finish again.";
    (!lines.is_empty()).then(|| format!("{advice}\n{}", lines.join("\n")))
}

pub fn not_compiled(lines: &[Untested]) -> Option<String> {
    let places: Vec<String> = lines.iter().map(|line| format!("{}:{}", line.path, line.line)).collect();
    listed("not compiled by the verify command, as for another platform or feature", &places)
}

pub fn rewritten(path: &str) -> Finding {
    let message = "this changed while the tests ran, and the branch lacks that; if it is generated, generate it again";
    Finding { kind: FindingKind::RewrittenFile, path: path.into(), line: None, message: message.into() }
}

pub fn overwritten(paths: &[String], saved_as: &str) -> Option<String> {
    listed(&format!("written while the tests ran, taken back, and saved as {saved_as}"), paths)
}

/// Tells the model of findings that it has not heard of yet.
pub fn about_findings(findings: &[Finding]) -> String {
    let lines: Vec<String> = findings.iter().take(MOST_NAMES).map(Finding::to_string).collect();
    format!("A reviewer will see these. Mend what the task does not call for, then finish again.\n{}", lines.join("\n"))
}

/// Why tests that were written before the code will not do.
pub fn objection(code: &[String], broken: Option<String>) -> String {
    listed("only tests may change for now, so undo the changes to", code)
        .or(broken.map(|place| format!("{place}: this test has a syntax error")))
        .unwrap_or("no new test fails. Write a test that fails until the task is done".into())
}

pub fn set_aside(paths: &[String]) -> Option<String> {
    let is_cache = |path: &String| tool_folders::is_cache(file_name(Path::new(path)));
    let paths: Vec<String> = paths.iter().filter(|path| !is_cache(path)).cloned().collect();
    listed(
        "verify ran without these files, which are ignored or in a submodule, as the branch will not have them",
        &paths,
    )
}

pub fn resupplied(paths: &[String]) -> Option<String> {
    listed("set up afresh before verify, as changes to them are not on the branch", paths)
}

pub fn submodule_edits(paths: &[String]) -> Option<String> {
    listed("edited in a submodule, so the branch will not have the change", paths)
}

/// Loaders of `.env` say nothing when the file is missing, so the output gives no clue.
pub fn dotenv_left_out(checkout: &Path, worktree: &Path) -> Option<String> {
    (checkout.join(".env").is_file() && !worktree.join(".env").exists()).then(|| {
        "the checkout's .env is not in the worktree; if the tests need it, add copy = [\".env\"] to .px/verify.toml"
            .into()
    })
}

/// Without its hint, which is for the user.
pub fn failure(error: Error) -> String {
    Error { hint: None, ..error }.to_string()
}

pub fn unchecked(paths: &[String]) -> Option<String> {
    let files = listed("in a language or a package whose tests px does not run", paths)?;
    Some(format!("{files}; `commands` and `junit` in .px/verify.toml can name them"))
}

pub fn too_large(paths: &[String]) -> Option<String> {
    listed("left off the branch and out of verify", paths)
}

pub fn accepted(decision: &Decision) -> Option<String> {
    listed("accepted under --allow-test-changes", &decision.tests.changed)
}

fn listed(label: &str, items: &[String]) -> Option<String> {
    (!items.is_empty()).then(|| format!("{label}: {}", names(items, MOST_NAMES)))
}

fn names(items: &[String], most: usize) -> String {
    const LONGEST: usize = 200;
    let shown: Vec<&str> = items.iter().take(most).map(|name| &name[..name.floor_char_boundary(LONGEST)]).collect();
    match items.len().saturating_sub(most) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
