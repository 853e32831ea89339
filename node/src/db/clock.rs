//! Adds up the time that a worker's thread spends in databases.

use std::cell::Cell;
use std::time::{Duration, Instant};

thread_local!(static SPENT: Cell<Duration> = const { Cell::new(Duration::ZERO) });

pub(super) fn timed<T>(work: impl FnOnce() -> T) -> T {
    let (before, started) = (SPENT.get(), Instant::now());
    let done = work();
    SPENT.set(before + started.elapsed());
    done
}

/// Since it was last taken.
pub fn take_time_spent() -> Duration {
    SPENT.take()
}
