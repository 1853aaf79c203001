use std::collections::BTreeSet;

use tokio::sync::watch;

/// A semaphore whose urgent waiters go first, and whose limit can change while it is in use.
#[derive(Default)]
pub struct Slots(watch::Sender<Line>);

#[derive(Default)]
struct Line {
    taken: usize,
    tickets: u64,
    /// Sorts the urgent first, and then by arrival.
    waiting: BTreeSet<Ticket>,
}

type Ticket = (bool, u64);

/// A place in the line, and then the slot itself. Dropping it gives up either.
pub struct Slot<'a> {
    slots: &'a Slots,
    ticket: Ticket,
}

impl Slots {
    pub async fn acquire(&self, limit: usize, urgent: bool) -> Slot<'_> {
        let mut changes = self.0.subscribe();
        let mut ticket = Ticket::default();
        self.0.send_modify(|line| {
            line.tickets += 1;
            ticket = (!urgent, line.tickets);
            line.waiting.insert(ticket);
        });
        let slot = Slot { slots: self, ticket };
        let take = |line: &mut Line| {
            let mine = line.taken < limit && line.waiting.first() == Some(&ticket) && line.waiting.remove(&ticket);
            line.taken += usize::from(mine);
            mine
        };
        while !self.0.send_if_modified(take) {
            // The sender is `self`, so the channel cannot close.
            let _ = changes.changed().await;
        }
        slot
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.slots.0.send_modify(|line| {
            if !line.waiting.remove(&self.ticket) {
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
    async fn the_urgent_go_first_and_a_waiter_that_leaves_blocks_nobody() {
        let slots = Slots::default();
        let first = slots.acquire(1, false).await;
        assert!(slots.acquire(1, true).now_or_never().is_none());
        let (mut patient, mut urgent) = (Box::pin(slots.acquire(1, false)), Box::pin(slots.acquire(1, true)));
        assert!((&mut patient).now_or_never().is_none() && (&mut urgent).now_or_never().is_none());
        drop(first);
        assert!((&mut patient).now_or_never().is_none());
        drop(urgent.await);
        assert!(patient.now_or_never().is_some());
    }
}
