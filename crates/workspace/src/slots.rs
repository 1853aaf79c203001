use std::collections::BTreeSet;

use tokio::sync::watch;

/// A semaphore whose waiters go by rank, and whose limit can change while it is in use.
#[derive(Default)]
pub struct Slots(watch::Sender<Line>);

#[derive(Default)]
struct Line {
    limit: usize,
    taken: usize,
    tickets: u64,
    waiting: BTreeSet<Ticket>,
}

/// A waiter's rank and then its number: the lowest goes first.
type Ticket = (i64, u64);

/// A place in the line, and then the slot itself. Dropping it gives up either.
pub struct Slot<'a> {
    slots: &'a Slots,
    ticket: Option<Ticket>,
}

impl Slots {
    /// It holds for those that are waiting already, too.
    pub fn set_limit(&self, limit: usize) {
        self.0.send_if_modified(|line| std::mem::replace(&mut line.limit, limit) != limit);
    }

    pub async fn acquire(&self, rank: i64) -> Slot<'_> {
        let mut changes = self.0.subscribe();
        let mut ticket = Ticket::default();
        self.0.send_modify(|line| {
            line.tickets += 1;
            ticket = (rank, line.tickets);
            line.waiting.insert(ticket);
        });
        let slot = Slot { slots: self, ticket: Some(ticket) };
        while !self.0.send_if_modified(|line| line.admit(ticket)) {
            // The sender is `self`, so the channel cannot close.
            let _ = changes.changed().await;
        }
        slot
    }

    /// Takes a slot at once, even past the limit.
    pub fn seize(&self) -> Slot<'_> {
        self.0.send_modify(|line| line.taken += 1);
        Slot { slots: self, ticket: None }
    }
}

impl Line {
    fn admit(&mut self, ticket: Ticket) -> bool {
        let its_turn = self.taken < self.limit && self.waiting.first() == Some(&ticket);
        if its_turn {
            self.waiting.remove(&ticket);
            self.taken += 1;
        }
        its_turn
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.slots.0.send_modify(|line| {
            let was_waiting = self.ticket.is_some_and(|ticket| line.waiting.remove(&ticket));
            if !was_waiting {
                line.taken -= 1;
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn the_lowest_rank_goes_first_and_a_waiter_that_leaves_blocks_nobody() {
        let slots = Slots::default();
        slots.set_limit(1);
        let first = slots.seize();
        assert!(slots.acquire(0).now_or_never().is_none());
        let (mut patient, mut urgent) = (Box::pin(slots.acquire(1)), Box::pin(slots.acquire(0)));
        assert!((&mut patient).now_or_never().is_none() && (&mut urgent).now_or_never().is_none());
        drop(first);
        assert!((&mut patient).now_or_never().is_none());
        drop(urgent.await);
        assert!(patient.now_or_never().is_some());
    }
}
