//! What a `finish` costs when it does not pass.

use crate::harness::*;

#[test]
fn the_same_files_are_not_tested_twice() {
    let px = Px::unscripted();
    let runs = px.home.join(".cache/runs");
    write(&runs, "");
    let verify = format!("test -e notes.txt || exit 0; echo run >> {}; exit 1", text(&runs));
    let count = move || std::fs::read_to_string(&runs).unwrap().lines().count();
    let counts = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
    let seen = counts.clone();
    px.api.play(Script::from([Reply::write("notes.txt", "No fix.\n"), Reply::finish()]).otherwise(move |_| {
        seen.lock().unwrap().push(count());
        Reply::finish()
    }));
    px.run("Fix add.", &["--verify", &verify]).ended(Verdict::Failed);

    let counts = counts.lock().unwrap();
    assert!(matches!(counts[..], [first, second] if first > 0 && second == first), "{counts:?}");
    assert_eq!(px.api.turns()[3].result(), "failed: no file has changed since the last finish\n[px: attempts left: 1]");
}

#[test]
fn proven_work_beside_an_old_failure_hears_of_it_once_and_is_not_retried() {
    let test = "from neg import neg\n\n\ndef test_neg():\n    assert neg(1) == -1\n";
    let px = Px::new([Reply::write("neg.py", "def neg(a):\n    return -a\n").and(Reply::write("test_neg.py", test))]);
    let run = px.run("Add neg.", &["--retries", "2"]).ended(Verdict::Partial);
    assert_contains(&run.notes.concat(), "pxctl init --force --known-failures");
    let turns = px.api.turns();
    assert_eq!((turns.len(), turns[2].result().matches("partial").count()), (3, 1));
}
