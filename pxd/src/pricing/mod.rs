//! What tokens cost at a given moment. It reads no clock: every question names its time.

mod setting;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use jiff::civil::{Date, Weekday};
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use px_proto::{Band, Money, Price, Tokens};
use reqwest::Url;
use serde::Deserialize;

pub use setting::{Day, PriceSetting};

const MILLION: u128 = 1_000_000;
const HOUR: i64 = 3600;
const LIST_PRICE_HOSTS: [&str; 4] = ["api.deepseek.com", "localhost", "127.0.0.1", "[::1]"];

/// The user's prices and holidays, on top of the built-in ones.
#[derive(Debug, Clone, Default)]
pub struct Prices {
    overrides: Vec<PriceSetting>,
    holidays: Vec<Date>,
    /// The endpoint is not DeepSeek's, so the list prices say nothing about it.
    resold: bool,
}

impl Prices {
    pub fn new(overrides: &[PriceSetting], holidays: &[Date]) -> Self {
        Self { overrides: overrides.to_vec(), holidays: holidays.to_vec(), resold: false }
    }

    /// Keeps the prices that hold at this URL. A server on this machine that answers under DeepSeek's ids is
    /// taken to pass requests on to DeepSeek.
    pub fn at_endpoint(mut self, url: &str) -> Self {
        let url = Url::parse(url).ok();
        let host = url.as_ref().and_then(Url::host_str).unwrap_or_default();
        self.resold = !LIST_PRICE_HOSTS.contains(&host);
        self.overrides.retain(|setting| url.as_ref().is_some_and(|url| setting.holds_at(url)));
        self
    }

    /// None for a model that no table names.
    pub fn price(&self, model: &str, at: Timestamp) -> Option<Price> {
        let setting = self.overridden(model, at).or_else(|| Some(&self.listed(model, at)?.usd))?;
        Some(setting.price(self.band(at)))
    }

    /// The price of the model that answered. If no table names it, only a price that the user set for the
    /// one asked for will do: the list price of another model would be a guess.
    pub fn charged(&self, asked_for: &str, served: Option<&str>, at: Timestamp) -> Option<Price> {
        let own = || Some(self.overridden(asked_for, at)?.price(self.band(at)));
        self.price(served.unwrap_or(asked_for), at).or_else(own)
    }

    /// The highest known price of each kind of token, to hold budget for a model that has none.
    pub fn dearest(&self, at: Timestamp) -> Price {
        let settings = self.overrides.iter().chain(BUILT_IN.tables.iter().map(|table| &table.usd));
        let listed = |model| Some(BUILT_IN.table(model, at)?.usd.price(self.band(at)));
        settings.filter_map(|setting| self.price(&setting.model, at).or_else(|| listed(&setting.model))).fold(
            Price::default(),
            |a, b| Price { hit: a.hit.max(b.hit), miss: a.miss.max(b.miss), output: a.output.max(b.output) },
        )
    }

    /// The cost in yuan. None also where the user set the price, which is in dollars only.
    pub fn cny(&self, model: &str, at: Timestamp, tokens: Tokens) -> Option<f64> {
        let Table { usd, cny } = self.listed(model, at).filter(|_| self.overridden(model, at).is_none())?;
        let sum = tokens.hit as f64 * cny.hit + tokens.miss as f64 * cny.miss + tokens.output as f64 * cny.output;
        Some(sum * usd.factor(self.band(at)) / MILLION as f64)
    }

    pub fn band(&self, at: Timestamp) -> Band {
        // Every peak hour falls on the same date in UTC as in China.
        let utc = Offset::UTC.to_datetime(at);
        let busy = BUILT_IN.peak_hours.iter().any(|&(start, end)| (start..end).contains(&utc.hour()));
        if busy && self.is_working_day(utc.date()) { Band::Peak } else { Band::OffPeak }
    }

    /// The first moment after `at` that is in the other band.
    pub fn next_change(&self, at: Timestamp) -> Timestamp {
        let band = self.band(at);
        let on_the_hour = Timestamp::from_second(at.as_second().div_euclid(HOUR) * HOUR).ok();
        std::iter::successors(on_the_hour, |hour| hour.checked_add(SignedDuration::from_secs(HOUR)).ok())
            .find(|&hour| self.band(hour) != band)
            .unwrap_or(Timestamp::MAX)
    }

    fn is_working_day(&self, date: Date) -> bool {
        !matches!(date.weekday(), Weekday::Saturday | Weekday::Sunday)
            && !self.holidays.contains(&date)
            && !BUILT_IN.holidays.iter().any(|(first, last)| (first.0..=last.0).contains(&date))
    }

    fn listed(&self, model: &str, at: Timestamp) -> Option<&'static Table> {
        BUILT_IN.table(model, at).filter(|_| !self.resold)
    }

    /// A price for this very endpoint comes before one for any.
    fn overridden(&self, model: &str, at: Timestamp) -> Option<&PriceSetting> {
        self.overrides
            .iter()
            .filter(|setting| applies(setting, model, at))
            .max_by_key(|setting| (setting.endpoint.is_some(), setting.from))
    }
}

/// The cost of `tokens`, to the nearest billionth of a dollar.
pub fn cost(price: Price, tokens: Tokens) -> Money {
    let parts = [(price.hit, tokens.hit), (price.miss, tokens.miss), (price.output, tokens.output)];
    let amounts = parts.map(|(price, count)| u128::from(price.nanos()) * u128::from(count));
    let nanos = amounts.into_iter().fold(MILLION / 2, u128::saturating_add) / MILLION;
    Money::from_nanos(u64::try_from(nanos).unwrap_or(u64::MAX))
}

/// What a server counted for one request. What it did not say is None, never zero.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    pub prompt: u64,
    /// The part of `prompt` that the cache had.
    pub hit: Option<u64>,
    pub output: u64,
    /// The part of `output` that was reasoning.
    pub reasoning: Option<u64>,
    /// What the server says that it charged.
    pub charge: Option<Money>,
}

impl Usage {
    /// The tokens to bill. With no count of hits, the whole prompt is a miss.
    pub fn tokens(self) -> Tokens {
        let hit = self.hit.unwrap_or(0);
        Tokens { hit, miss: self.prompt.saturating_sub(hit), output: self.output }
    }
}

/// Whether two ids name one model, as an alias and its target do.
pub fn same_model(a: &str, b: &str) -> bool {
    BUILT_IN.canonical(a) == BUILT_IN.canonical(b)
}

fn applies(setting: &PriceSetting, model: &str, at: Timestamp) -> bool {
    same_model(&setting.model, model) && setting.from.is_none_or(|from| from.0 <= Offset::UTC.to_datetime(at).date())
}

static BUILT_IN: LazyLock<BuiltIn> = LazyLock::new(|| {
    toml::from_str(include_str!("prices.toml")).expect("prices.toml is checked by this module's tests")
});

#[derive(Deserialize)]
struct BuiltIn {
    holidays: Vec<(Day, Day)>,
    peak_hours: Vec<(i8, i8)>,
    aliases: BTreeMap<String, String>,
    tables: Vec<Table>,
}

#[derive(Deserialize)]
struct Table {
    usd: PriceSetting,
    cny: Yuan,
}

#[derive(Deserialize)]
struct Yuan {
    hit: f64,
    miss: f64,
    output: f64,
}

impl BuiltIn {
    fn canonical<'a>(&'a self, model: &'a str) -> &'a str {
        self.aliases.get(model).map_or(model, String::as_str)
    }

    fn table(&self, model: &str, at: Timestamp) -> Option<&Table> {
        self.tables.iter().filter(|table| applies(&table.usd, model, at)).max_by_key(|table| table.usd.from)
    }
}

#[cfg(test)]
mod tests;
