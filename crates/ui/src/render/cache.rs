//! Draws a session's hits and misses.

use px_proto::{CacheReport, Call, ExcessMiss, MissCause, Purpose, Tokens};

use super::paint::{green, red, yellow};
use super::{Table, count, hit_rate, price, share, spend};

const BAR_CELLS: usize = 24;

pub fn report(report: &CacheReport) -> String {
    latest(report, usize::MAX)
}

/// Only the last `rows` requests. The rates are still those of the whole session.
pub fn latest(report: &CacheReport, rows: usize) -> String {
    if report.turns.is_empty() {
        return "No request has been answered yet.".into();
    }
    let longest = report.turns.iter().filter_map(tokens).map(|tokens| tokens.hit + tokens.miss).max().unwrap_or(0);
    let mut table = Table::new(&[">TURN", "█ HIT ░ MISS", ">HIT", ">MISS", ">RATE", ">SO FAR", ">COST", ""]);
    let (earlier, shown) = report.turns.split_at(report.turns.len().saturating_sub(rows));
    let mut so_far = Tokens::default();
    for tokens in earlier.iter().filter_map(tokens) {
        so_far += tokens;
    }
    for call in shown {
        let label = match call.turn {
            Some(turn) if call.purpose == Purpose::Turn => turn.to_string(),
            _ => call.purpose.to_string(),
        };
        let Some(tokens) = tokens(call) else {
            table.row([label, "not reported".into()]);
            continue;
        };
        so_far += tokens;
        let hit = count(tokens.hit);
        let miss = count(tokens.miss);
        let rate = hit_rate(tokens);
        let excess = call.excess_miss.map(|miss| yellow(excess(miss))).unwrap_or_default();
        table.row([label, bar(tokens, longest), hit, miss, rate, hit_rate(so_far), price(call.usd), excess]);
    }
    let totals = &report.totals;
    let rate = hit_rate(totals.tokens);
    let spent = spend(totals.usd, totals.unpriced_calls);
    format!("{table}\nHit rate {rate} over the session. Spent {spent}; the cache saved {}.", totals.saved_usd)
}

pub fn excess(miss: ExcessMiss) -> String {
    let cause = match miss.cause {
        MissCause::Server => "the server lost them",
        MissCause::SystemText => "the system text changed",
        MissCause::Tools => "the tools changed",
        MissCause::Lane => "the lane changed",
        MissCause::Epoch => "a compaction or rewind began a new epoch",
        MissCause::IdleExpiry => "the cache expired while idle",
        MissCause::ModelSwapped => "the model was swapped",
        _ => "for a cause that this pxctl does not know",
    };
    format!("{} tokens paid for again ({}): {cause}", count(miss.tokens), price(miss.usd))
}

fn tokens(call: &Call) -> Option<Tokens> {
    Some(Tokens { hit: call.hit?, miss: call.miss?, output: call.output.unwrap_or(0) })
}

fn bar(tokens: Tokens, longest: u64) -> String {
    let cells = share(tokens.hit + tokens.miss, longest, BAR_CELLS);
    let missed = share(tokens.miss, tokens.hit + tokens.miss, cells);
    green("█".repeat(cells - missed)) + &red("░".repeat(missed))
}

#[cfg(test)]
mod tests {
    use px_proto::Money;

    use super::*;
    use crate::render::paint::plain;

    #[test]
    fn each_turn_has_a_bar_a_running_rate_and_the_cause_of_an_excess() {
        let usd = Some(Money::from_nanos(100_000));
        let call = |turn, hit, miss| Call { turn: Some(turn), hit, miss, usd, ..Call::default() };
        let excess_miss = Some(ExcessMiss { tokens: 900, cause: MissCause::Lane, usd });
        let turns = vec![
            call(1, Some(750), Some(250)),
            Call { excess_miss, ..call(2, Some(0), Some(2000)) },
            call(3, None, None),
        ];
        let text = plain(&report(&CacheReport { turns, ..CacheReport::default() }));
        let lines: Vec<_> = text.lines().map(crate::render::one_line).collect();
        assert_eq!(lines[1], "1 █████████░░░ 750 250 75.0% 75.0% $0.0001");
        assert!(lines[2].ends_with("0.0% 25.0% $0.0001 900 tokens paid for again ($0.0001): the lane changed"));
        assert_eq!(lines[3], "3 not reported");
    }
}
