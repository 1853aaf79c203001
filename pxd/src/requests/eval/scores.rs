//! Works out an eval's totals from its runs.

use px_proto::{Comparison, Eval, EvalRun, Money, Verdict};

/// The chance below which a difference between two rows counts as clear.
const SIGNIFICANCE: f64 = 0.05;

/// Brings the totals in step with the runs, and with what each row has spent.
pub fn add_up(eval: &mut Eval) {
    eval.usd = eval.lanes.iter().map(|row| row.usd).sum::<Money>() + eval.canary_usd;
    for row in &mut eval.lanes {
        let runs: Vec<&EvalRun> = eval.runs.iter().filter(|run| row.has(run)).collect();
        let count = |counts: fn(&EvalRun) -> bool| runs.iter().filter(|run| counts(run)).count() as u32;
        row.tasks = runs.len() as u32;
        row.solved = count(|run| run.solved);
        row.passed = count(|run| run.verdict == Some(Verdict::Passed));
        row.false_passes = count(EvalRun::is_false_pass);
        row.proven = count(|run| run.proven);
        row.false_proofs = count(|run| run.proven && !run.solved);
        let each = row.usd.nanos().checked_div(row.solved.into());
        row.usd_per_solved = each.filter(|_| eval.unpriced_calls == 0).map(Money::from_nanos);
    }
    let rows = eval.lanes.len();
    let pairs = (0..rows).flat_map(|first| (first + 1..rows).map(move |second| (first, second)));
    eval.comparisons = pairs.map(|(first, second)| compare(eval, first, second)).collect();
}

fn compare(eval: &Eval, first: usize, second: usize) -> Comparison {
    let runs_of = |row: usize| eval.runs.iter().filter(move |run| eval.lanes[row].has(run));
    let solved_only_by = |winner, loser| {
        let loser_failed = |won: &&EvalRun| runs_of(loser).any(|run| run.commit == won.commit && !run.solved);
        runs_of(winner).filter(|run| run.solved).filter(loser_failed).count() as u32
    };
    let only_first = solved_only_by(first, second);
    let only_second = solved_only_by(second, first);
    let is_clear = chance_of_split(only_first, only_second) < SIGNIFICANCE;
    Comparison { first, second, only_first, only_second, is_clear }
}

/// How often tosses of a fair coin fall at least this unevenly.
fn chance_of_split(heads: u32, tails: u32) -> f64 {
    let tosses = heads + tails;
    let mut chance_of_count = 0.5_f64.powf(tosses.into());
    let mut one_side = 0.0;
    for count in 0..=heads.min(tails) {
        one_side += chance_of_count;
        chance_of_count *= f64::from(tosses - count) / f64::from(count + 1);
    }
    (2.0 * one_side).min(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_takes_six_tasks_to_none_or_eight_to_one_to_tell_two_rows_apart() {
        assert_eq!([chance_of_split(0, 0), chance_of_split(3, 3)], [1.0, 1.0]);
        assert_eq!([chance_of_split(5, 0), chance_of_split(0, 6)], [2.0 / 32.0, 2.0 / 64.0]);
        assert_eq!([chance_of_split(7, 1), chance_of_split(8, 1)], [18.0 / 256.0, 20.0 / 512.0]);
    }
}
