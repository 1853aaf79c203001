//! Untested lines, with a real runner.

use px_proto::{MutantCounts, Unproven};

use super::*;

const FILES: [(&str, &str); 2] = [("shop.py", "LIMIT = 1\n"), ("test_old.py", "def test_old():\n    pass\n")];
const PYTEST: Option<&str> = Some("python3 -m pytest");
const CLAMP: &str = "def clamp(x):\n    if x < 1:\n        return 1\n    if x > 5:\n        return 5\n    return x\n";
const POLICY: Policy = Policy { allow_test_changes: false, require_proof: false, mutants: 12 };

/// Judges a change that makes `code` the module, and adds a test with this `body`.
async fn judged(files: &[(&str, &str)], code: &str, body: &str) -> Judgement {
    let project = Project::new(files);
    let session = project.session(PYTEST);
    let baseline = session.start().await.unwrap();
    let change =
        format!("echo '{code}' > shop.py; echo 'from shop import *\ndef test_new():\n    {body}' > test_new.py");
    session.judge_with(&POLICY, &baseline, &change).await
}

fn lines(judgement: &Judgement) -> Vec<usize> {
    judgement.proof.untested.iter().map(|untested| untested.line).collect()
}

#[tokio::test]
async fn a_branch_that_no_test_needs_is_reported_and_the_pass_stands() {
    let judgement = judged(&FILES, CLAMP, "assert [clamp(0), clamp(3)] == [1, 3]").await;
    assert_eq!((judgement.verdict, judgement.proof.is_proven(), lines(&judgement)), (Verdict::Passed, true, vec![5]));
    assert_eq!(judgement.proof.mutants, MutantCounts { tried: 3, caught: 2, skipped: 0 });
}

#[tokio::test]
async fn a_short_cut_to_the_same_result_is_tested_by_taking_it() {
    let code = "def total(rows):\n    if not rows:\n        return 0\n    return sum(rows)\n";
    assert_eq!(lines(&judged(&FILES, code, "assert [total([]), total([2])] == [0, 2]").await), [0; 0]);
    assert_eq!(lines(&judged(&FILES, code, "assert total([2]) == 2").await), [3]);
}

#[tokio::test]
async fn code_that_is_not_compiled_is_a_note_and_no_line_to_test() {
    let manifest = "[package]\nname = \"shop\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";
    let project = Project::new(&[("Cargo.toml", manifest), ("src/lib.rs", "#[test]\nfn old() {}\n")]);
    let session = project.session(Some("cargo test --lib"));
    let baseline = session.start().await.unwrap();
    let change = "cat >> src/lib.rs <<END
pub fn one() -> u8 { 1 }
pub fn two() -> u8 { 2 }
#[cfg(windows)]
pub fn three() -> u8 { 3 }
#[test]
fn new() { assert_eq!(one(), 1) }
END";
    let judgement = session.judge_with(&POLICY, &baseline, change).await;
    assert_eq!((lines(&judgement), judgement.proof.mutants.tried), (vec![4], 2));
    assert!(judgement.notes.iter().any(|note| note.ends_with("feature: src/lib.rs:6")), "{:?}", judgement.notes);
}

#[tokio::test]
async fn a_line_that_only_an_old_test_needs_is_told_from_one_that_none_does() {
    let old_test = "import shop\ndef test_high():\n    assert shop.clamp(9) == 5\n";
    let files = [("shop.py", "def clamp(x):\n    return min(x, 5)\n"), ("test_old.py", old_test)];
    let judgement = judged(&files, &CLAMP.replace("return x", "return +x"), "assert clamp(0) == 1").await;
    assert_eq!(lines(&judgement), [6]);
}

#[tokio::test]
async fn a_test_that_only_calls_new_code_is_no_proof() {
    let judgement = judged(&FILES, CLAMP, "clamp(3)").await;
    assert_eq!((judgement.verdict, judgement.proof.why), (Verdict::Passed, Some(Unproven::WeakTests)));
    assert!(judgement.test_request.is_some() && judgement.proof.tests.is_empty());
}

#[tokio::test]
async fn a_mutant_that_hangs_is_caught() {
    let code = "def digits(n):\n    count = 0\n    while n:\n        n //= 10\n        count += 1\n    return count\n";
    let judgement = judged(&FILES, code, "assert digits(120) == 3").await;
    assert_eq!(judgement.proof.mutants, MutantCounts { tried: 4, caught: 4, skipped: 0 });
}

#[tokio::test]
async fn no_mutant_stays_in_what_setup_builds() {
    let settings = (".px/verify.toml", "setup = 'mkdir -p built; cp shop.py built/'");
    let project = Project::new(&[FILES[0], FILES[1], settings]);
    let session = project.session(PYTEST);
    let baseline = session.start().await.unwrap();
    let change = "echo 'def two(x):\n    return 2 * x' > shop.py
                  echo 'from built.shop import two\ndef test_two():\n    assert two(1) == 2' > test_new.py";
    assert_eq!(session.judge_with(&POLICY, &baseline, change).await.proof.mutants.caught, 1);
    assert_eq!(session.sh("cat built/shop.py"), session.sh("cat shop.py"));
}
