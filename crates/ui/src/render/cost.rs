//! The bill: totals, groups, the audit and CSV.

use px_proto::{Audit, Call, CostGroup, CostSummary, Grouping, Money};

use super::paint::{bold, cyan};
use super::{Table, count, hit_rate, one_line, plural, share, spend, time};

const BAR_CELLS: usize = 24;

pub fn summary(summary: &CostSummary, by: Option<Grouping>) -> String {
    let totals = &summary.totals;
    let [hit, miss, output] = [totals.tokens.hit, totals.tokens.miss, totals.tokens.output].map(count);
    let groups = match by {
        Some(by) if !summary.groups.is_empty() => format!("{}\n", groups(&summary.groups, by)),
        _ => String::new(),
    };
    format!(
        "{groups}{} for {}\ntokens: {hit} hit, {miss} miss, {output} output\nhit rate {}; the cache saved {}",
        bold(spend(totals.usd, totals.unpriced_calls)),
        plural(totals.calls, "call"),
        hit_rate(totals.tokens),
        totals.saved_usd,
    )
}

fn groups(groups: &[CostGroup], by: Grouping) -> Table {
    let dearest = groups.iter().map(|group| group.totals.usd.nanos()).max().unwrap_or(0);
    let mut table = Table::new(&[&by.as_str().to_uppercase(), ">CALLS", ">HIT RATE", ">COST", ""]);
    for CostGroup { key, totals } in groups {
        table.row([
            if key.is_empty() { "(none)".into() } else { key.clone() },
            count(totals.calls),
            hit_rate(totals.tokens),
            spend(totals.usd, totals.unpriced_calls),
            cyan("█".repeat(share(totals.usd.nanos(), dearest, BAR_CELLS))),
        ]);
    }
    table
}

pub fn audit(audit: &Audit) -> String {
    let amount = |amount: Option<f64>| amount.map_or("unknown".into(), |sum| format!("{sum:.4} {}", audit.currency));
    let mut lines = vec![format!("balance       {}", amount(Some(audit.balance)))];
    match audit.since {
        Some(since) => lines.extend([
            format!("since         {}", time(since, "%Y-%m-%d %H:%M")),
            format!("it fell by    {}", amount(audit.balance_spent)),
            format!("px's ledger   {}", amount(audit.ledger_spent)),
            format!("difference    {}", amount(audit.balance_spent.zip(audit.ledger_spent).map(|(a, b)| a - b))),
        ]),
        None => lines.push("This is the first reading. The next audit compares with it.".into()),
    }
    if audit.unpriced_calls > 0 {
        lines.push(format!("The ledger's figure leaves out {}.", plural(audit.unpriced_calls, "unpriced call")));
    }
    lines.extend(audit.notes.iter().cloned());
    lines.join("\n")
}

pub fn groups_csv(groups: &[CostGroup], by: Grouping) -> String {
    let rows = groups.iter().map(|CostGroup { key, totals }| {
        let numbers =
            [totals.calls, totals.unpriced_calls, totals.tokens.hit, totals.tokens.miss, totals.tokens.output];
        let numbers = numbers.map(|number| number.to_string()).join(",");
        let key = if by == Grouping::Day { key.clone() } else { text(key) };
        format!("{key},{numbers},{},{}\n", dollars(totals.usd), dollars(totals.saved_usd))
    });
    format!("{by},calls,unpriced_calls,hit,miss,output,usd,saved_usd\n{}", rows.collect::<String>())
}

/// What is not known is an empty cell, never zero.
pub fn calls_csv(calls: &[Call]) -> String {
    let number = |number: Option<u64>| number.map(|number| number.to_string()).unwrap_or_default();
    let rows = calls.iter().map(|call| {
        let cells = [
            time(call.at, "%Y-%m-%dT%H:%M:%S%:z"),
            text(call.session.as_ref().map_or("", |id| id.as_str())),
            text(&call.repo.as_deref().map(|repo| repo.to_string_lossy()).unwrap_or_default()),
            number(call.turn.map(u64::from)),
            call.purpose.to_string(),
            call.lane.to_string(),
            text(&call.model),
            text(call.served_model.as_deref().unwrap_or_default()),
            text(&call.outcome),
            call.band.to_string(),
            [call.hit, call.miss, call.output, call.reasoning].map(number).join(","),
            call.usd.map(dollars).unwrap_or_default(),
        ];
        cells.join(",") + "\n"
    });
    let headings = "time,session,repo,turn,purpose,lane,model,served_model,outcome,band,hit,miss,output,reasoning,usd";
    format!("{headings}\n{}", rows.collect::<String>())
}

/// A cell that a spreadsheet takes neither for a formula nor, like the id `12e345`, for a number.
fn text(text: &str) -> String {
    let text = one_line(text);
    let guard = if text.starts_with(['=', '+', '-', '@']) || text.parse::<f64>().is_ok() { "'" } else { "" };
    // Some locales split at semicolons.
    if text.contains([',', ';', '"']) {
        format!("\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        format!("{guard}{text}")
    }
}

fn dollars(money: Money) -> String {
    format!("{}.{:09}", money.nanos() / 1_000_000_000, money.nanos() % 1_000_000_000)
}

#[cfg(test)]
mod tests {
    use px_proto::Totals;

    use super::*;
    use crate::render::paint::plain;

    fn group(key: &str, nanos: u64) -> CostGroup {
        CostGroup { key: key.into(), totals: Totals { calls: 1, usd: Money::from_nanos(nanos), ..Totals::default() } }
    }

    #[test]
    fn text_stays_text_in_a_spreadsheet() {
        let cells = ["=1+1", "\t@x", "12e345", "007", "-a,\"b\"", "/src/px", ""].map(text);
        assert_eq!(cells, ["'=1+1", "'@x", "'12e345", "'007", "\"'-a,\"\"b\"\"\"", "/src/px", ""]);
    }

    #[test]
    fn csv_has_exact_money_and_leaves_the_unknown_empty() {
        assert!(groups_csv(&[group("fast", 1_000_000_007)], Grouping::Lane).ends_with("0,1.000000007,0.000000000\n"));
        assert!(calls_csv(&[Call::default()]).ends_with(",off_peak,,,,,\n"));
    }

    #[test]
    fn bars_are_in_proportion_and_no_spend_is_invisible() {
        let table = plain(&groups(&[group("a", 1000), group("b", 500), group("", 1)], Grouping::Repo).to_string());
        assert_eq!(table.lines().map(|line| line.matches('█').count()).collect::<Vec<_>>(), [0, 24, 12, 1]);
    }
}
