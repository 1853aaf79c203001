//! What the model is told without asking.

use crate::harness::*;

#[test]
fn the_first_request_has_the_command_the_failures_and_the_starting_folders_instructions() {
    let px = Px::new([fix()]);
    px.repo.commit(&[
        ("AGENTS.md", "ROOT rule.\n"),
        ("apps/CLAUDE.md", "See @../docs/money.md\n"),
        ("apps/till/AGENTS.md", "TILL rule.\n"),
        ("apps/shop/AGENTS.md", "SHOP rule.\n"),
        ("docs/money.md", "MONEY rule.\n"),
    ]);
    let run = px.command(&["run", "Fix add.", "--verify", "python3 -m pytest"]).cwd(&px.repo.root.join("apps/till"));
    run.session().ended(Verdict::Passed);

    let turns = px.api.turns();
    let first = &turns[0].prompt;
    for part in ["verify command: python3 -m pytest", "test_add", "assert 1 == 7", "asked from: apps/till/"] {
        assert_contains(first, part);
    }
    assert_contains(first, "in apps/till/: AGENTS.md");
    assert!(["ROOT", "MONEY", "TILL"].map(|rule| first.find(rule).unwrap()).is_sorted() && !first.contains("SHOP"));
    assert_eq!(turns[1].prompt.matches("before any edit").count(), 1);
}

#[test]
fn a_folders_instructions_come_once_when_a_call_first_touches_it() {
    let px = Px::quick([
        Reply::read("web/ui/a.txt"),
        Reply::bash("mkdir -p node_modules/dep; echo DEP-$((1 + 1)) > node_modules/dep/AGENTS.md; cd api && ls"),
        Reply::read("web/AGENTS.txt").and(Reply::bash("ls node_modules/dep; rm -r node_modules/dep/none")),
        fix(),
        Reply::finish(),
        Reply::read("web/ui/a.txt"),
    ]);
    px.repo.commit(&[
        ("web/AGENTS.md", "WEB rule.\n"),
        ("web/ui/AGENTS.md", "UI rule.\n"),
        ("web/ui/a.txt", "a\n"),
        ("api/AGENTS.md", "API rule.\n"),
        (".gitignore", "node_modules\n"),
    ]);
    let run = px.run("Fix add.", &[]).ended(Verdict::Passed);
    px.session(&["send", run.id(), "Look again."]);

    let turns = px.api.turns();
    let counts =
        |turn: &Request| ["WEB rule", "UI rule", "API rule", "DEP-2"].map(|it| turn.prompt.matches(it).count());
    assert_eq!([0, 1, 2].map(|turn| counts(&turns[turn])), [[0; 4], [1, 1, 0, 0], [1, 1, 1, 0]]);
    assert_eq!(counts(turns.last().unwrap()), [1, 1, 1, 0]);
    assert!(px.api.appends_only() && !turns.last().unwrap().prompt.contains("no longer applies"));
}
