//! What an endpoint says of itself and of the account. Neither question costs anything.

use std::time::Duration;

use serde_json::Value;
use tokio::time::timeout;

use super::endpoint::read_body;
use super::{Endpoint, Failure};

const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_BYTES: usize = 8 << 20;

/// What is left on the whole account, in one currency.
#[derive(Debug, Clone, PartialEq)]
pub struct Balance {
    pub currency: String,
    pub total: f64,
}

/// The ids of the models that the endpoint serves.
pub async fn models(endpoint: &Endpoint) -> Result<Vec<String>, Failure> {
    list(endpoint, "models", "data", |model| Some(model["id"].as_str()?.to_owned())).await
}

pub async fn balance(endpoint: &Endpoint) -> Result<Vec<Balance>, Failure> {
    list(endpoint, "user/balance", "balance_infos", |info| {
        let total = &info["total_balance"];
        let total = total.as_f64().or_else(|| total.as_str()?.trim().parse().ok()).filter(|total| total.is_finite())?;
        Some(Balance { currency: info["currency"].as_str()?.to_owned(), total })
    })
    .await
}

/// Gets `path`, and reads each item of the array in its `field`.
async fn list<T>(
    endpoint: &Endpoint,
    path: &str,
    field: &str,
    read: fn(&Value) -> Option<T>,
) -> Result<Vec<T>, Failure> {
    let fetch = async {
        let body = read_body(endpoint.get(path).await?, MAX_BYTES).await;
        let body = body.map_err(|error| Failure::interrupted("the endpoint's answer was cut off").because(&error))?;
        let json = serde_json::from_slice(&body).unwrap_or(Value::Null);
        if !json["error"].is_null() {
            return Err(Failure::answered(None, &body));
        }
        json[field].as_array().and_then(|items| items.iter().map(read).collect()).ok_or_else(|| Failure::foreign(&body))
    };
    let fetched = timeout(TIMEOUT, fetch).await.unwrap_or_else(|_| Err(Failure::silent(TIMEOUT)));
    fetched.map_err(|failure| endpoint.redact(failure.billed(false)))
}
