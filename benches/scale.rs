//! Whether time and memory grow faster than the job.

use std::time::Duration;

use crate::harness::*;
use crate::rig::{Rig, gaps, ms};
use crate::{Options, median};

/// Does a job of some size in a new daemon, and gives px's time.
type Job = fn(&Rig, usize) -> Duration;

const JOBS: [(&str, usize, Job); 4] = [
    ("turns", 300, turns),
    ("kB of transcript", 1_000, transcript),
    ("files", 20_000, files),
    ("ledger rows", 100_000, ledger),
];

pub fn report(options: &Options) {
    println!("| Job | A tenth, ms | Whole, ms | Growth | A tenth, MB | Whole, MB | Growth |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    for (unit, size, job) in JOBS {
        let [(small_ms, small_mb), (ms, mb)] = [size / 10, size].map(|size| measure(options, job, size));
        let (slower, larger) = (ms / small_ms, mb / small_mb);
        println!("| {size} {unit} | {small_ms:.0} | {ms:.0} | {slower:.1} | {small_mb:.1} | {mb:.1} | {larger:.1} |");
    }
}

/// The time, and the daemon's peak memory.
fn measure(options: &Options, job: Job, size: usize) -> (f64, f64) {
    let once = |_| {
        let rig = Rig::new(options, Script::new());
        rig.warm_up();
        (ms(job(&rig, size)), rig.peak_mb())
    };
    let (times, peaks): (Vec<_>, Vec<_>) = (0..options.runs).map(once).unzip();
    (median(times), median(peaks))
}

/// Writes and reads in turn, so that every other turn takes a checkpoint.
fn turns(rig: &Rig, count: usize) -> Duration {
    rig.px.api.play((0..count).map(|turn| match turn % 2 {
        0 => Reply::write("count.txt", &format!("{turn}\n")),
        _ => Reply::read("count.txt"),
    }));
    rig.run(&["--max-turns", &(count + 1).to_string()], Verdict::Passed);
    gaps(&rig.px.api.turns()).sum()
}

/// Always 50 reads, of files that are as long as it takes.
fn transcript(rig: &Rig, kilobytes: usize) -> Duration {
    const READS: usize = 50;
    const LINE_BYTES: usize = 100;
    let path = |number| format!("notes/{number}.txt");
    for number in 0..READS {
        let lines = (0..kilobytes * 1000 / READS / LINE_BYTES).map(|line| format!("{:.<93}\n", number * 1000 + line));
        rig.px.repo.write(&path(number), lines.collect::<String>());
    }
    rig.px.repo.commit(&[]);
    rig.px.api.play((0..READS).map(|number| Reply::read(&path(number))).chain([Reply::write("done.txt", "")]));
    rig.run(&[], Verdict::Passed);
    let turns = rig.px.api.turns();
    assert!(turns.last().unwrap().body.len() >= kilobytes * 1000, "the transcript was cut or compacted");
    gaps(&turns).sum()
}

/// A whole run, from the new worktree to the commit.
fn files(rig: &Rig, count: usize) -> Duration {
    for number in 0..count {
        rig.px.repo.write(&format!("data/{}/{number}.txt", number / 100), format!("record {number}\n"));
    }
    // Packing in the background would compete with the run.
    rig.px.repo.git(&["config", "gc.auto", "0"]);
    rig.px.repo.commit(&[]);
    rig.px.api.play([
        Reply::call("grep", json!({"pattern": "record 77$"})),
        Reply::call("glob", json!({"pattern": "**/77.txt"})),
        Reply::replace("data/0/77.txt", "record", "entry"),
        Reply::write("data/new.txt", "new\n"),
    ]);
    rig.run(&[], Verdict::Passed)
}

/// Starting the daemon, a run under a daily budget, and a report on every row.
fn ledger(rig: &Rig, rows: usize) -> Duration {
    rig.ctl(&["daemon", "stop"], 0);
    fill_ledger(&rig.px, rows).unwrap();
    rig.configure("daily_budget = 1000\n");
    rig.px.api.play([Reply::write("done.txt", "")]);
    rig.run(&[], Verdict::Passed) + rig.ctl(&["cost", "--by", "day", "--since", "2000-01-01"], 0)
}

/// Adds copies of the first row, one a minute going back in time.
fn fill_ledger(px: &Px, rows: usize) -> rusqlite::Result<usize> {
    let db = rusqlite::Connection::open(px.paths.state.join("private/px.db"))?;
    let others = "SELECT group_concat(name) FROM pragma_table_info('ledger') WHERE name NOT IN ('row', 'at')";
    let others: String = db.query_row(others, [], |row| row.get(0))?;
    let copies = format!(
        "WITH RECURSIVE ago (minutes) AS (SELECT {rows} UNION ALL SELECT minutes - 1 FROM ago WHERE minutes > 1)
         INSERT INTO ledger (at, {others}) SELECT at - minutes * 60000, {others} FROM ago, ledger WHERE row = 1"
    );
    db.execute(&copies, [])
}
