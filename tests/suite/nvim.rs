//! The Neovim plugin, in headless Neovim. What happens in the editor is in `editors/nvim/tests/scenarios.lua`.

use std::path::Path;

use crate::harness::*;

/// Plays a scenario, and gives what it printed.
#[track_caller]
fn play(px: &Px, scenario: &str) -> String {
    let setup = format!("lua vim.opt.rtp:append(vim.env.PLUGIN) vim.g.scenario = '{scenario}'");
    let start = "lua vim.g.px_pxctl = vim.env.PXCTL dofile(vim.env.PLUGIN .. '/tests/scenarios.lua')";
    px.program("nvim", &["--headless", "--clean", "-n", "--cmd", &setup, "-c", start, "-c", "cquit"])
        .env("PLUGIN", Path::new(env!("CARGO_MANIFEST_DIR")).join("editors/nvim"))
        .env("PXCTL", env!("CARGO_BIN_EXE_pxctl"))
        .done()
        .ok()
}

/// Reads a file, and then hangs on every request until `ready` holds for one.
fn held_until(ready: impl Fn(&Request) -> bool + Send + Sync + 'static) -> Script {
    Script::from([Reply::read("calc.py")])
        .otherwise(move |request| if ready(request) { fix().and(Reply::finish()) } else { Reply::hang() })
}

#[test]
fn a_selection_is_run_streamed_priced_diffed_and_applied() {
    let px = Px::quick([fix().saying("Die Größe stimmt nicht.\n加法 is wrong.")]);
    let status_line = play(&px, "run_and_apply");

    let job = px.socket().call::<method::SessionList>(Default::default()).sessions.remove(0);
    assert_eq!(status_line, format!("px passed ${:.4}", f64::from(job.usd)));
    let selection = "Fix add.\n\ncalc.py, lines 1-2:\n```python\ndef add(a, b):\n    return a - b\n```";
    assert_contains(&px.api.turns()[0].prompt, selection);
    assert_contains(&px.repo.show("main", "calc.py"), "a + b");
}

#[test]
fn failing_tests_fill_the_quickfix_list_and_block_apply() {
    let px = Px::new([Reply::replace("calc.py", "n * 2", "n * 3")]);
    play(&px, "failures");
    assert_eq!(px.repo.read("calc.py"), CALC);
}

#[test]
fn the_tests_of_cargo_go_and_node_are_found_by_name() {
    let px = Px::unscripted();
    px.repo.commit(&[
        ("src/lib.rs", "fn adds_up() {}\nfn adds() {}\n"),
        ("a_test.go", "package calc\nfunc TestAdd(t *testing.T) {}\n"),
        ("a.test.js", "describe('calc', () => {\n  it('adds up', () => {});\n});\n"),
    ]);
    play(&px, "names_of_other_runners");
}

#[test]
fn jobs_from_the_terminal_are_listed_and_replayed() {
    let px = Px::quick([fix()]);
    px.run("The older job", &[]).ended(Verdict::Passed);
    px.set_clock("2027-01-11T12:01:00Z");
    px.run("The newer job", &[]).ended(Verdict::Failed);
    play(&px, "jobs");
}

#[test]
fn a_cancelled_job_continues_in_the_same_buffer() {
    play(&Px::quick(held_until(|request| request.prompt.contains("Go on."))), "cancel_and_continue");
}

#[test]
fn a_stream_resumes_after_a_restart_and_repeats_nothing() {
    let px = Px::quick(Script::new());
    let restarted = px.home.join("restarted");
    px.api.play(held_until(move |_| restarted.exists()));
    play(&px, "restart");
}

#[test]
fn a_reply_that_was_cut_leaves_the_buffer() {
    play(&Px::quick([Reply::text("First try").cut(), fix().saying("Second try")]), "retry");
}

#[test]
fn mistakes_are_explained_and_the_plugin_goes_on() {
    play(&Px::unscripted(), "mistakes");
}
