//! Issues request numbers. None is issued until the store has reserved it, so none repeats after a crash.

use a2z_protocol::RequestNumber;
use std::ops::Range;

/// A block lasts about this many seconds, and the next is reserved when half of it is left.
const BLOCK_SECONDS: u64 = 20;
/// The last second whose numbers have 13 digits.
const LAST_SECOND: u64 = 9_999_999_999;

/// Positions are places in the sequence of [`RequestNumber::nth`]. Times are seconds since 1970.
pub struct Numbers {
    next: u64,
    reserved: u64,
    block: u64,
    /// When the last block was asked for, and how many numbers have been issued since.
    asked_at: u64,
    issued: u64,
    /// With etcd, the only positions that are ours, in order.
    granted: Option<Vec<Range<u64>>>,
}

impl Numbers {
    /// Starts after all that an earlier run reserved.
    pub fn after(reserved: u64) -> Self {
        Self { next: reserved, reserved, block: 0, asked_at: 0, issued: 0, granted: None }
    }

    /// The same among several coordinators. It has no numbers until it is given blocks.
    pub fn within_blocks(reserved: u64) -> Self {
        Self { granted: Some(Vec::new()), ..Self::after(reserved) }
    }

    pub fn handle_blocks(&mut self, blocks: Vec<Range<u64>>) {
        self.granted = Some(blocks);
    }

    pub fn next(&self) -> u64 {
        self.next
    }

    pub fn left(&self) -> Option<u64> {
        Some(self.granted.as_ref()?.iter().map(|block| block.end.saturating_sub(block.start.max(self.next))).sum())
    }

    /// `None` until more are reserved.
    pub fn issue(&mut self, now: u64) -> Option<RequestNumber> {
        let position = self.position(now).filter(|&position| position < self.reserved)?;
        self.next = position + 1;
        self.issued += 1;
        Some(RequestNumber::nth(position))
    }

    /// The position up to which the store should now reserve, if the block is running out.
    pub fn poll_reservation(&mut self, now: u64) -> Option<u64> {
        let position = self.position(now)?;
        if position + self.block / 2 < self.reserved {
            return None;
        }
        let rate = self.issued / now.saturating_sub(self.asked_at).max(1);
        self.block = rate.max(RequestNumber::PER_SECOND) * BLOCK_SECONDS;
        (self.asked_at, self.issued) = (now, 0);
        Some(self.reserved.max(position + self.block))
    }

    pub fn handle_reserved(&mut self, up_to: u64) {
        self.reserved = up_to;
    }

    /// Numbers follow the clock where they can, and run ahead of it where they must.
    fn position(&self, now: u64) -> Option<u64> {
        match &self.granted {
            None => Some(self.next.max(now.min(LAST_SECOND) * RequestNumber::PER_SECOND)),
            Some(blocks) => blocks.iter().find(|block| block.end > self.next).map(|block| block.start.max(self.next)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_follow_the_clock_and_run_ahead_of_it_under_load() {
        let mut numbers = Numbers::after(0);
        assert_eq!(numbers.issue(1_798_891_200), None);
        let reservation = numbers.poll_reservation(1_798_891_200).unwrap();
        numbers.handle_reserved(reservation);
        let issued: Vec<_> = (0..500).map(|_| numbers.issue(1_798_891_200).unwrap().get()).collect();
        assert_eq!([issued[0], issued[498], issued[499]], [1798891200501, 1798891200999, 1798891201501]);
        assert_eq!(numbers.issue(1_798_891_205).unwrap().get(), 1798891205501);
    }

    #[test]
    fn no_number_repeats_through_crashes_and_clock_steps() {
        let mut rng = fastrand::Rng::with_seed(3);
        let (mut numbers, mut stored, mut now) = (Numbers::after(0), 0, 1_798_891_200);
        let mut issued = Vec::new();
        for _ in 0..200_000 {
            match rng.u16(..1000) {
                0 => numbers = Numbers::after(stored),
                1 => now = now + rng.u64(..600) - 300,
                2..=5 => now += 1,
                6..=40 => {
                    stored = numbers.poll_reservation(now).unwrap_or(stored);
                    numbers.handle_reserved(stored);
                }
                _ => issued.extend(numbers.issue(now)),
            }
        }
        assert!(issued.len() > 100_000 && issued.is_sorted_by(|earlier, later| earlier < later));
    }
}
