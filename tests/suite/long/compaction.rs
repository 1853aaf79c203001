use super::*;

const TASK: &str = "Fix add. Never rename PELICAN.";

/// A command that prints about 1,500 tokens.
fn noisy(n: u32) -> Reply {
    Reply::bash(&format!("seq -f 'entry %g of the output' {n}000 {n}220"))
}

/// About 1,500 tokens that eliding cannot free.
fn wordy(n: u32) -> Reply {
    Reply::read("calc.py").and(Reply::call("glob", json!({"pattern": format!("*{n}")}))).saying(prose(n, 1_500))
}

fn prose(seed: u32, words: u32) -> String {
    let letter = |n: u32| char::from(b'a' + (n % 26) as u8);
    let word = |n: u32| format!("{}{}{} ", letter(n), letter(n / 26), letter(n / 676 + seed));
    (0..words).map(word).collect()
}

#[test]
fn eliding_comes_first_is_seldom_and_asks_for_no_summary() {
    let px = Px::new((1..=20).map(noisy).chain([fix()]));
    set_window(&px, 24_000);
    px.run(TASK, &[VERIFY]).ended(Verdict::Passed);
    assert!((1..=4).contains(&px.api.prefix_breaks().len()), "{:?}", px.api.prefix_breaks());
    assert_eq!((summaries(&px).len(), refused(&px)), (0, 0));
    assert_contains(&px.api.turns().last().unwrap().prompt, "old output elided");
}

#[test]
fn a_summary_is_asked_for_warm_and_the_words_the_files_and_the_status_survive_it() {
    let script = Script::from([fix()].into_iter().chain((1..=12).map(wordy)));
    let px = Px::new(script.aside(|_| Reply::text(prose(0, 20_000))));
    px.repo.commit(&[("AGENTS.md", "Never use tabs.\n")]);
    px.api.configure(|api| api.cache = Cache::Documented);
    set_window(&px, 16_000);
    px.run(TASK, &[VERIFY, "--lane", "think"]).ended(Verdict::Passed);

    let turns = px.api.turns();
    let (before, after) = (&turns[px.api.prefix_breaks()[0] - 1], &turns[px.api.prefix_breaks()[0]]);
    assert!(summaries(&px)[0].extends(before));
    for kept in [TASK, "Never use tabs.", "files changed so far: [calc.py]", "mode: edit", "verify: "] {
        assert_contains(&after.prompt, kept);
    }
    assert!(after.prompt_tokens < before.prompt_tokens * 3 / 4, "an overlong summary is cut");
    assert_eq!(refused(&px), 0);
}

#[test]
fn two_unusable_summaries_are_a_clear_stop_that_loses_nothing() {
    let px = Px::new(Script::from((1..=9).map(wordy).chain([fix()])).aside(|request| match request.is_compaction() {
        true => Reply::text(""),
        false => Reply::text("ok"),
    }));
    set_window(&px, 16_000);
    let run = px.run(TASK, &[VERIFY]).stopped("context");
    assert_contains(&run.summary, "twice gave no summary");
    assert_eq!(summaries(&px).len(), 2);

    px.api.play([fix()]);
    px.session(&["send", run.id(), "Mind the HERON."]).ended(Verdict::Passed);
    assert!(summaries(&px)[2].extends(&summaries(&px)[1]));
    assert_contains(&px.api.turns().last().unwrap().prompt, "Mind the HERON.");
}

#[test]
fn a_window_that_no_setting_gives_is_learned_from_the_first_refusal() {
    let px = Px::new((1..=16).map(noisy).chain([fix()]));
    px.api.configure(|api| api.context_window = 20_000);
    let run = px.run(TASK, &[VERIFY]).ended(Verdict::Passed);
    assert_contains(&run.stderr, "context window is 20000 tokens");
    assert_eq!(refused(&px), 1);
}

#[test]
fn an_overflow_of_a_new_message_is_compacted_with_the_instruction_in_a_turn_of_its_own() {
    let overflow = Reply::status(400, "This model's maximum context length is 1048576 tokens.");
    let px = Px::new([wordy(1), wordy(2), Reply::text("Looked."), overflow, Reply::text("Here it is.")]);
    assert_contains(&chat(&px, &["Look round.", "Where is the HERON?"]).ok(), "Here it is.");

    let (turns, summary) = (px.api.turns(), summaries(&px).remove(0));
    assert!(summary.extends(&turns[3]) && summary.new_words.len() == 1);
    assert!(turns[4].prompt_tokens < turns[3].prompt_tokens);
    assert_contains(&turns[4].new_words.concat(), "Where is the HERON?");
}

#[test]
fn an_endpoint_that_refuses_every_size_gets_two_compactions_and_then_a_stop() {
    let overflow = || Reply::status(400, "This model's maximum context length is 1048576 tokens.");
    let px = Px::new(Script::from([noisy(1), noisy(2)]).otherwise(move |_| overflow()));
    let run = px.run(TASK, &[VERIFY]).stopped("context");
    assert_eq!(run.stderr.matches("compacted from").count(), 2);
}

#[test]
fn results_that_together_pass_the_window_are_cut_and_still_seen() {
    let reads = (1..8).map(|n| Reply::read(&format!("{n}.txt"))).fold(Reply::read("0.txt"), Reply::and);
    let px = Px::new([Reply::read("0.txt"), reads, fix()]);
    for n in 0..8 {
        px.repo.write(&format!("{n}.txt"), format!("this is a line of file {n}\n").repeat(5_000));
    }
    px.repo.commit(&[]);
    set_window(&px, 16_000);
    px.run(TASK, &[VERIFY]).ended(Verdict::Passed);

    let turns = px.api.turns();
    assert!(turns[1].extends(&turns[0]) && turns[1].result().contains("go on with offset="));
    assert_contains(turns[2].result(), "a line of file 7");
    assert_eq!(refused(&px), 0);
}

#[test]
fn a_message_larger_than_the_window_is_refused_and_the_next_one_is_not() {
    let px = Px::new([Reply::text("One."), Reply::text("Two.")]);
    set_window(&px, 8_000);
    let done = chat(&px, &["Hello.", &prose(0, 9_000), "Shorter, then."]);
    assert_contains(&done.stderr, "does not fit the model's context window, and was not sent");
    assert_eq!((done.stdout.as_str(), done.exit), ("One.\nTwo.\n", 2));
    assert!(px.api.appends_only() && refused(&px) == 0);
}

#[test]
fn a_task_that_fills_most_of_the_window_is_not_compacted_every_turn() {
    let step = |n| Reply::bash(&format!("seq -f 'entry %g of the output' {n}00 {n}30"));
    let px = Px::new((1..=16).map(step).chain([fix()]));
    set_window(&px, 24_000);
    let task = prose(0, 16_000);
    px.run(&task, &[VERIFY]).ended(Verdict::Passed);
    assert!(px.api.prefix_breaks().len() <= 3, "{:?}", px.api.prefix_breaks());
    assert!(px.api.turns().last().unwrap().prompt.contains(task.trim()) && refused(&px) == 0);
}

#[test]
fn compact_passes_its_focus_on_and_can_be_repeated() {
    let px = Px::new([noisy(1), Reply::text("Looked."), Reply::text("Next."), Reply::text("Last.")]);
    let shown = chat(&px, &["Look round.", "/compact keep the API notes", "/compact", "Go on.", "More."]).ok();
    assert_contains(&shown, "with a summary");
    assert_contains(&summaries(&px)[0].new_words[0], "keep the API notes");
    assert!(summaries(&px)[0].extends(&px.api.turns()[1]));
    assert_eq!(px.api.prefix_breaks(), [2]);
}
