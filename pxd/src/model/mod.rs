//! Paid access to the model: keys, the meter that every request passes, the cache check and the ledger's reports.

pub mod canary;
pub mod credentials;
pub mod ledger;
pub mod meter;
pub mod retry;
