use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::{Span, Timestamp, ZonedDateTime, civil};
use px_client::Client;
use px_proto::method::{LedgerAudit, LedgerCalls, LedgerSummary};
use px_proto::{Call, CallsParams, Grouping, Nothing, Result, SummaryParams, UnixMillis};
use px_ui::render::cost;
use px_ui::report::Report;

/// Show the bill
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pxctl cost --since today
  pxctl cost --since 7d --by repo
  pxctl cost --since 2026-01-01 --csv > calls.csv
  pxctl cost --audit")]
pub struct Cost {
    /// today, yesterday, a span back from now (30m, 12h, 7d, 2w), a local date or a time
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| since(text, &ZonedDateTime::now()))]
    since: Option<UnixMillis>,
    /// Group the calls, and draw a bar for each group
    #[arg(long, value_parser = groupings())]
    by: Option<Grouping>,
    /// Write CSV: a row for each call or, with --by, for each group
    #[arg(long)]
    csv: bool,
    /// Compare the ledger with how the account's balance moved since the last audit
    #[arg(long, conflicts_with_all = ["since", "by", "csv"])]
    audit: bool,
}

impl Cost {
    pub async fn run(self) -> Result<Report> {
        let client = Client::open().await?;
        if self.audit {
            let audit = client.call::<LedgerAudit>(Nothing {}).await?;
            return Report::new(&audit, cost::audit(&audit));
        }
        let summary = client.call::<LedgerSummary>(SummaryParams { since: self.since, by: self.by }).await?;
        let text = match (self.csv, self.by) {
            (true, Some(by)) => cost::groups_csv(&summary.groups, by),
            (true, None) => cost::calls_csv(&every_call(&client, self.since).await?),
            (false, by) => cost::summary(&summary, by),
        };
        Report::new(summary, text)
    }
}

async fn every_call(client: &Client, since: Option<UnixMillis>) -> Result<Vec<Call>> {
    let mut calls: Vec<Call> = Vec::new();
    loop {
        let after_row = calls.last().map_or(0, |call| call.row);
        let page = client.call::<LedgerCalls>(CallsParams { since, after_row, ..CallsParams::default() }).await?;
        if page.calls.is_empty() {
            return Ok(calls);
        }
        calls.extend(page.calls);
    }
}

fn groupings() -> impl TypedValueParser<Value = Grouping> {
    PossibleValuesParser::new(Grouping::ALL.iter().map(|by| by.as_str())).try_map(|word| word.parse::<Grouping>())
}

fn since(text: &str, now: &ZonedDateTime) -> Result<UnixMillis, &'static str> {
    let text = text.trim();
    let moment = match text.to_lowercase().as_str() {
        "today" => now.start_of_day(),
        "yesterday" => now.yesterday().and_then(|day| day.start_of_day()),
        _ => (text.parse::<Span>().and_then(|span| now.checked_sub(span.abs())))
            .or_else(|_| text.parse::<Timestamp>().map(|moment| moment.to_zoned_datetime(now.time_zone().clone())))
            .or_else(|_| text.parse::<civil::DateTime>()?.to_zoned_datetime(now.time_zone().clone())),
    };
    let advice = "give today, yesterday, a span such as 12h or 7d, or a date such as 2026-01-31";
    moment.map(|moment| moment.timestamp().as_millisecond()).map_err(|_| advice)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn since_is_read_in_the_local_time_zone() {
        let now: ZonedDateTime = "2026-03-10T01:30+08:00[+08:00]".parse().unwrap();
        for (text, expected) in [
            ("today", "2026-03-09T16:00:00Z"),
            ("yesterday", "2026-03-08T16:00:00Z"),
            ("7d", "2026-03-02T17:30:00Z"),
            ("30m", "2026-03-09T17:00:00Z"),
            ("2026-03-01", "2026-02-28T16:00:00Z"),
            ("2026-03-01 09:00", "2026-03-01T01:00:00Z"),
            ("2026-03-01T09:00Z", "2026-03-01T09:00:00Z"),
        ] {
            assert_eq!(Timestamp::from_millisecond(since(text, &now).unwrap()).unwrap().to_string(), expected);
        }
        for text in ["", "7", "soon", "2026-02-30", "99999999999d"] {
            assert!(since(text, &now).is_err(), "{text}");
        }
    }
}
