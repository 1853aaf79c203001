use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::results;

/// US dollars, counted in whole billionths so that sums are exact. On the wire, a number of dollars.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64", into = "f64")]
pub struct Money(u64);

impl Money {
    pub const ZERO: Self = Self(0);

    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    pub const fn nanos(self) -> u64 {
        self.0
    }

    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl TryFrom<f64> for Money {
    type Error = String;

    fn try_from(usd: f64) -> Result<Self, String> {
        if (0.0..=1e9).contains(&usd) {
            Ok(Self((usd * 1e9).round() as u64))
        } else {
            Err(format!("{usd} is not an amount of dollars, such as 0.50"))
        }
    }
}

impl From<Money> for f64 {
    fn from(money: Money) -> f64 {
        money.0 as f64 / 1e9
    }
}

impl std::str::FromStr for Money {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let usd = text.trim().trim_start_matches('$').parse::<f64>();
        usd.map_err(|_| format!("`{text}` is not an amount of dollars, such as 0.50"))?.try_into()
    }
}

impl fmt::Display for Money {
    /// Enough places that an amount which is not zero never looks like zero.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = match self.0 {
            nanos if nanos >= 1_000_000_000 || nanos.is_multiple_of(10_000_000) => 2,
            100_000.. => 4,
            1_000.. => 6,
            _ => 9,
        };
        f.pad(&format!("${:.places$}", f64::from(*self)))
    }
}

impl Add for Money {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Money {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Money {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

results! {
    /// Prompt tokens that the cache had and lacked, and the tokens generated (reasoning included).
    #[derive(Copy, Eq)]
    pub struct Tokens {
        pub hit: u64,
        pub miss: u64,
        pub output: u64,
    }
}

impl Tokens {
    /// The cached share of the prompt, from 0 to 1. None when there was no prompt.
    pub fn hit_rate(self) -> Option<f64> {
        let prompt = self.hit + self.miss;
        (prompt > 0).then(|| self.hit as f64 / prompt as f64)
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        self.hit += other.hit;
        self.miss += other.miss;
        self.output += other.output;
    }
}
