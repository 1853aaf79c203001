//! Prices and dates as people write them in TOML.

use std::path::Path;

use jiff::civil::Date;
use px_proto::{Band, Money, Price};
use reqwest::Url;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

/// One of config.toml's `[[prices]]`: dollars for a million tokens, off-peak.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PriceSetting {
    pub model: String,
    /// The URL of the endpoint that charges this, or its start. Without one the price holds everywhere.
    #[serde(default, deserialize_with = "endpoint")]
    pub endpoint: Option<Url>,
    /// The first day, in UTC, on which it applies.
    pub from: Option<Day>,
    pub hit: Money,
    pub miss: Money,
    pub output: Money,
    #[serde(default = "flat", deserialize_with = "factor")]
    pub peak_factor: f64,
}

impl PriceSetting {
    pub(super) fn holds_at(&self, url: &Url) -> bool {
        self.endpoint
            .as_ref()
            .is_none_or(|own| own.origin() == url.origin() && Path::new(url.path()).starts_with(own.path()))
    }

    pub(super) fn factor(&self, band: Band) -> f64 {
        if band == Band::Peak { self.peak_factor } else { 1.0 }
    }

    pub(super) fn price(&self, band: Band) -> Price {
        let scale = |money: Money| Money::from_nanos((money.nanos() as f64 * self.factor(band)).round() as u64);
        Price { hit: scale(self.hit), miss: scale(self.miss), output: scale(self.output) }
    }
}

fn endpoint<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Url>, D::Error> {
    let url = Url::parse(String::deserialize(deserializer)?.trim()).ok().filter(|url| url.origin().is_tuple());
    url.map(Some).ok_or_else(|| D::Error::custom("`endpoint` must be a URL, such as https://gateway.example/v1"))
}

fn flat() -> f64 {
    1.0
}

fn factor<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    match f64::deserialize(deserializer)? {
        factor if factor.is_finite() && factor > 0.0 => Ok(factor),
        factor => Err(D::Error::custom(format!("{factor} is not a factor above zero, such as 2"))),
    }
}

/// A date in TOML, with or without quotes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Day(pub Date);

impl<'de> Deserialize<'de> for Day {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => text,
            toml::Value::Datetime(date) => date.to_string(),
            other => other.to_string(),
        };
        text.trim().parse().map(Self).map_err(|_| D::Error::custom(format!("{text} is not a date, such as 2027-01-31")))
    }
}
