//! Turns results and events into text. Nothing here prints.

pub mod cache;
pub mod cost;
pub mod diff;
pub mod eval;
mod highlight;
pub mod markdown;
pub mod paint;
pub mod progress;
pub mod session;
mod table;
mod wrap;

use px_proto::{Band, Diffstat, Error, Money, Tokens, UnixMillis};

pub use self::table::Table;
pub use self::wrap::wrap;

pub fn error(error: &Error) -> String {
    format!("{} {error}", paint::red("error:"))
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// One line of at most `columns`.
pub fn clip(text: &str, columns: usize) -> String {
    console::truncate_str(&paint::plain(&one_line(text)), columns, "…").into_owned()
}

pub fn indent(text: &str) -> String {
    text.lines().map(|line| format!("  {line}")).collect::<Vec<_>>().join("\n")
}

/// `1 file`, `2 files`.
pub fn plural(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// `12,345`.
pub fn count(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

pub fn hit_rate(tokens: Tokens) -> String {
    // Rounded down, so that only a perfect cache shows 100%.
    tokens.hit_rate().map_or("-".into(), |rate| format!("{:.1}%", (rate * 1000.0).floor() / 10.0))
}

pub fn price(usd: Option<Money>) -> String {
    usd.map_or("unpriced".into(), |usd| usd.to_string())
}

/// What is known to be spent, and how much of the bill is not known.
pub fn spend(usd: Money, unpriced_calls: u64) -> String {
    match unpriced_calls {
        0 => usd.to_string(),
        calls => format!("{usd} + {} unpriced", count(calls)),
    }
}

pub fn band(band: Band) -> &'static str {
    match band {
        Band::OffPeak => "off-peak",
        Band::Peak => "peak",
    }
}

pub fn diffstat(stat: Diffstat) -> String {
    let added = format!("+{}", stat.insertions);
    let removed = format!("-{}", stat.deletions);
    format!("{} {} {}", plural(stat.files, "file"), paint::green(added), paint::red(removed))
}

/// A moment in the local time zone, by a `strftime` format.
pub fn time(at: UnixMillis, format: &str) -> String {
    let local = |at: jiff::Timestamp| at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime(format).to_string();
    jiff::Timestamp::from_millisecond(at).map(local).unwrap_or_default()
}

/// The cells that `part` gets when `whole` gets `cells`. Anything above zero gets at least one.
fn share(part: u64, whole: u64, cells: usize) -> usize {
    let exact = part as f64 / whole.max(1) as f64 * cells as f64;
    (exact.round() as usize).max(usize::from(part > 0)).min(cells)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_easily_and_never_flatter() {
        assert_eq!([count(999), count(1_002_030), plural(1, "file")], ["999", "1,002,030", "1 file"]);
        assert_eq!(hit_rate(Tokens { hit: 99_999, miss: 1, output: 0 }), "99.9%");
        assert_eq!(spend(Money::ZERO, 2), "$0.00 + 2 unpriced");
    }
}
