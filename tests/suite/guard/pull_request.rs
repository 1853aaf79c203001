//! `scripts/check-cache-lines`.

use crate::harness::*;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/check-cache-lines");
const TEMPLATE: &str = include_str!("../../../.github/pull_request_template.md");
const IMPACT: &str = "Cache-impact: Zone A grows by 12 tokens";
const GUARD: &str = "Cache-guard: bytes_are_golden";

/// A repository with one test, on a branch that has changed `path`.
fn branch_changing(path: &str) -> Px {
    let px = Px::unscripted();
    px.repo.commit(&[("tests/a.rs", "#[test]\nfn bytes_are_golden() {}\nfn helper() {}\n"), (path, "old\n")]);
    px.repo.git(&["switch", "--quiet", "--create", "topic"]);
    px.repo.commit(&[(path, "new\n")]);
    px
}

fn check(px: &Px, description: &str) -> Done {
    px.program(SCRIPT, &["main", "-"]).stdin(description).done()
}

#[test]
fn other_files_need_no_lines() {
    let px = branch_changing("pxctl/src/cli.rs");
    px.repo.commit(&[("pxd/src/tools/files/tests/reading.rs", "")]);
    check(&px, TEMPLATE).ok();
}

#[test]
fn a_sensitive_file_needs_two_real_lines() {
    let px = branch_changing("pxd/src/prompt/system.md");
    check(&px, &format!("Shorten the prompt.\r\n\r\n{IMPACT}\r\nCache-guard: `guard::bytes_are_golden`\r\n")).ok();

    let evasions =
        ["", "n/a", "N/A.", "none", "TBD", "not applicable at all", "n/a, see above", "<!-- say how it is -->"];
    let impacts = evasions.map(|words| (format!("Cache-impact: {words}\n{GUARD}"), "Cache-impact:"));
    let guards =
        ["n/a", "no_such_test", "helper"].map(|name| (format!("{IMPACT}\nCache-guard: {name}"), "Cache-guard:"));
    let hidden = [TEMPLATE.into(), format!("<!--\n{IMPACT}\n{GUARD}\n-->")].map(|text| (text, "Cache-impact:"));
    for (description, lacking) in impacts.into_iter().chain(guards).chain(hidden) {
        let done = check(&px, &description);
        assert_eq!(done.exit, 1, "{description}");
        assert_contains(&done.stderr, &format!("error: no real {lacking}"));
        assert_contains(&done.stderr, "pxd/src/prompt/system.md");
    }
}

#[test]
fn without_a_description_the_commits_must_have_the_lines() {
    let px = branch_changing("crates/ecosystems/src/condense/mod.rs");
    assert_eq!(px.program(SCRIPT, &["main"]).done().exit, 1);
    px.repo.git(&["commit", "--quiet", "--amend", "--message", &format!("Condense more\n\n{IMPACT}\n{GUARD}")]);
    px.program(SCRIPT, &["main"]).done().ok();
}

#[test]
fn moving_a_sensitive_file_away_counts_and_an_unknown_base_is_no_pass() {
    let px = branch_changing("README.md");
    px.repo.commit(&[("pxd/src/prompt/tools.rs", "tools\n")]);
    px.repo.git(&["branch", "--force", "main"]);
    px.repo.git(&["mv", "pxd/src/prompt/tools.rs", "tools.rs"]);
    px.repo.commit(&[]);
    assert_eq!(check(&px, "").exit, 1);
    px.program(SCRIPT, &["nowhere"]).done().refused("nowhere");
}
