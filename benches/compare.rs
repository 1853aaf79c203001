//! The reference session in each agent.

use std::time::Instant;

use crate::harness::reference::{self, Dialect, STEPS, TASK, VERIFY};
use crate::harness::*;
use crate::peers::{self, Peer};
use crate::rig::{Rig, gaps, ms};
use crate::{Options, median};

/// Flash, off-peak, in dollars for a million tokens. Fixed here, so that the hour of a run changes nothing.
const HIT: f64 = 0.003;
const MISS: f64 = 0.15;
const OUTPUT: f64 = 0.6;
const LAUNCHES: usize = 5;

/// Each column's title and decimals.
const COLUMNS: [(&str, usize); 5] = [
    ("USD", 5),
    ("USD, documented cache", 5),
    ("First prompt, tokens", 0),
    ("Launch to first request, ms", 0),
    ("Turn with a file tool, ms", 1),
];
type Figures = [f64; COLUMNS.len()];

pub fn report(options: &Options) {
    match &options.tokenizer {
        Some(file) => println!("Tokens are counted with {}.", file.display()),
        None => println!("Tokens are only ESTIMATED, at four bytes each. --tokenizer FILE counts them."),
    }
    let peers = if options.peers { peers::installed() } else { Vec::new() };
    // The agents take turns, so that a busy spell on the machine falls on them all.
    let (mut own, mut shell) = (Vec::new(), Vec::new());
    let mut theirs = vec![Vec::new(); peers.len()];
    for _ in 0..options.runs {
        own.push(measure_px(options, reference::in_px, ""));
        shell.push(measure_px(options, peers::in_shell, "[lanes.fast]\ntools = 'shell'"));
        for (peer, runs) in peers.iter().zip(&mut theirs) {
            runs.push(measure_peer(options, peer));
        }
    }

    let own = [("px", medians(&own)), ("px shell", medians(&shell))];
    let theirs = theirs.iter().map(|runs| medians(runs));
    let rows: Vec<_> = peers.iter().map(|peer| peer.name).zip(theirs).collect();
    println!("\n| | {} |\n|---|{}", COLUMNS.map(|(title, _)| title).join(" | "), "--:|".repeat(COLUMNS.len()));
    for (name, figures) in own.iter().chain(&rows) {
        print_row(name, |column| format!("{:.*}", COLUMNS[column].1, figures[column]));
    }
    for (peer, theirs) in &rows {
        for (name, ours) in &own {
            print_row(&format!("{name} / {peer}"), |column| format!("{:.2}", ours[column] / theirs[column]));
        }
    }
}

fn measure_px(options: &Options, dialect: Dialect, settings: &str) -> Figures {
    let rig = rig(options, dialect);
    rig.configure(settings);
    rig.ctl(&["run", TASK, "--verify", VERIFY], Verdict::Passed.exit_code());
    let [usd, documented, first_prompt, _, file_turn] = figures(&rig.px.api, Instant::now());
    [usd, documented, first_prompt, median((0..LAUNCHES).map(|_| launch_ms(&rig))), file_turn]
}

/// With the daemon up and a verify command that takes no time. It includes a new worktree and a baseline.
fn launch_ms(rig: &Rig) -> f64 {
    let earlier = rig.px.api.turns().len();
    // A tree that px has seen would have its baseline cached.
    rig.px.repo.commit(&[("VERSION", &earlier.to_string())]);
    let began = Instant::now();
    rig.run(&["--max-turns", "1"], Verdict::Stopped);
    ms(rig.px.api.turns()[earlier].arrived - began)
}

fn measure_peer(options: &Options, peer: &Peer) -> Figures {
    let Rig { px, .. } = &rig(options, peer.dialect);
    let command = (peer.prepare)(px, &peer.program);
    let began = Instant::now();
    command.done().ok();
    px.program("sh", &["-c", VERIFY]).done().ok();
    figures(&px.api, began)
}

fn rig(options: &Options, dialect: Dialect) -> Rig {
    let mut rig = Rig::new(options, Script::new());
    let settings =
        Settings { tokenizer: options.tokenizer.clone(), aliases: vec![peers::MODEL.into()], ..Settings::default() };
    rig.px.api = StandIn::start(reference::script(dialect), settings).unwrap();
    rig.px.env.insert("DEEPSEEK_BASE_URL".into(), rig.px.api.url());
    rig
}

fn figures(api: &StandIn, began: Instant) -> Figures {
    let turns = api.turns();
    assert!(turns.len() >= STEPS.len(), "the agent gave up after {} turns", turns.len());
    assert_eq!(reference::withheld(&turns), [""; 0], "the agent kept these from the model");
    let file_turns = gaps(&turns).zip(STEPS).filter(|(_, (action, _))| action.is_file_tool());
    [
        usd(api, Cache::Measured),
        usd(api, Cache::Documented),
        turns[0].prompt_tokens as f64,
        ms(turns[0].arrived.saturating_duration_since(began)),
        median(file_turns.map(|(gap, _)| ms(gap))),
    ]
}

/// Of every request, px's canary included.
fn usd(api: &StandIn, cache: Cache) -> f64 {
    let cost = |request: &Request| {
        let answer = request.answer().unwrap();
        let hit = answer.hits.under(cache);
        (hit as f64 * HIT + (request.prompt_tokens - hit) as f64 * MISS + answer.output as f64 * OUTPUT) / 1e6
    };
    api.requests().iter().map(|request| cost(request)).sum()
}

fn medians(runs: &[Figures]) -> Figures {
    std::array::from_fn(|column| median(runs.iter().map(|figures| figures[column])))
}

fn print_row(name: &str, cell: impl Fn(usize) -> String) {
    println!("| {name} | {} |", (0..COLUMNS.len()).map(cell).collect::<Vec<_>>().join(" | "));
}
