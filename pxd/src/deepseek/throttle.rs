//! Waiting before another try, alone and together.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(600);

/// How long to wait after failed attempt number `attempt`, from 1. Never less than the server asked, within reason.
pub fn backoff(attempt: u32, retry_after: Option<Duration>) -> Duration {
    let doubled = FIRST_WAIT.saturating_mul(2u32.saturating_pow(attempt.saturating_sub(1)));
    let jittered = doubled.min(LONGEST_WAIT.mul_f64(0.8)).mul_f64(1.0 + fastrand::f64() / 4.0);
    jittered.max(retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER))
}

/// One backoff for all sessions. A 429 holds every request back and halves the number in flight;
/// each success then allows one more.
#[derive(Debug, Clone, Default)]
pub struct Throttle(watch::Sender<Traffic>);

#[derive(Debug, Default)]
struct Traffic {
    in_flight: usize,
    limit: Option<usize>,
    paused_until: Option<Instant>,
}

/// A place among the requests in flight, until it is dropped.
#[derive(Debug)]
#[must_use]
pub struct Permit(watch::Sender<Traffic>);

impl Throttle {
    pub async fn admit(&self) -> Permit {
        let mut changes = self.0.subscribe();
        while !self.0.send_if_modified(Traffic::enter) {
            let pause = changes.borrow().pause();
            match pause {
                Some(until) => sleep_until(until).await,
                None => drop(changes.wait_for(Traffic::has_room).await),
            }
        }
        Permit(self.0.clone())
    }

    pub fn rate_limited(&self, wait: Duration) {
        self.0.send_modify(|traffic| {
            // The requests that were in flight together are refused together, and count as one signal.
            if traffic.pause().is_none() {
                traffic.limit = Some((traffic.in_flight.min(traffic.limit.unwrap_or(usize::MAX)) / 2).max(1));
            }
            traffic.paused_until = traffic.paused_until.max(Some(Instant::now() + wait.min(LONGEST_RETRY_AFTER)));
        });
    }

    pub fn succeeded(&self) {
        self.0.send_modify(|traffic| traffic.limit = traffic.limit.and_then(|limit| limit.checked_add(1)));
    }
}

impl Traffic {
    fn enter(&mut self) -> bool {
        let admitted = self.pause().is_none() && self.has_room();
        self.in_flight += usize::from(admitted);
        admitted
    }

    fn has_room(&self) -> bool {
        self.limit.is_none_or(|limit| self.in_flight < limit)
    }

    fn pause(&self) -> Option<Instant> {
        self.paused_until.filter(|&until| until > Instant::now())
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.send_modify(|traffic| traffic.in_flight -= 1);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn waits_double_up_to_a_cap_and_honour_the_server() {
        let millis = |attempt, asked: Option<u64>| backoff(attempt, asked.map(Duration::from_secs)).as_millis();
        assert!((250..=313).contains(&millis(1, None)));
        assert!((1000..=1250).contains(&millis(3, Some(0))));
        assert!((48_000..=60_000).contains(&millis(u32::MAX, None)));
        assert_eq!([millis(1, Some(7)), millis(1, Some(u64::MAX))], [7000, 600_000]);
    }

    #[tokio::test]
    async fn a_rate_limit_halves_the_requests_in_flight_until_some_succeed() {
        let throttle = Throttle::default();
        let enter = || throttle.admit().now_or_never();
        let mut permits: Vec<_> = (0..4).map(|_| enter().unwrap()).collect();
        throttle.rate_limited(Duration::ZERO);
        permits.truncate(2);
        let mut waiting = Box::pin(throttle.admit());
        assert!((&mut waiting).now_or_never().is_none());
        throttle.succeeded();
        permits.push(waiting.await);
        assert!(enter().is_none());
        permits.pop();
        assert!(enter().is_some());
    }

    #[tokio::test]
    async fn a_rate_limit_holds_everyone_back() {
        let throttle = Throttle::default();
        throttle.rate_limited(Duration::from_secs(300));
        assert!(throttle.admit().now_or_never().is_none());
    }
}
