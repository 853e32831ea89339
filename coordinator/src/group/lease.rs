//! The right to touch the shared folder. It is good only until a moment that comes before etcd could give it to another.

use parking_lot::{Condvar, Mutex};
use std::time::{Duration, Instant, SystemTime};

/// How long the share's thread waits for a lease that has run out to be confirmed, as it is after etcd's own election.
const DOUBT: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Lease {
    term: Mutex<Option<Term>>,
    changed: Condvar,
}

#[derive(Clone, Copy)]
pub struct Term {
    /// etcd's revision of the key. While it is the same, nobody else has held the folder.
    pub id: i64,
    /// By both clocks: the steady one stands still while a machine is suspended, and the other can be set back.
    pub until: (Instant, SystemTime),
}

impl Term {
    fn is_valid(&self) -> bool {
        Instant::now() < self.until.0 && SystemTime::now() < self.until.1
    }
}

impl Lease {
    pub fn set(&self, term: Option<Term>) {
        *self.term.lock() = term;
        self.changed.notify_all();
    }

    /// The term that is valid now, or becomes so within `patience`.
    pub fn term(&self, patience: Duration) -> Option<i64> {
        let mut term = self.term.lock();
        self.changed.wait_while_for(&mut term, |term| !term.is_some_and(|term| term.is_valid()), patience);
        term.filter(Term::is_valid).map(|term| term.id)
    }

    /// Whether the term `id` is valid. It blocks while that is in doubt, calling `waiting` now and then.
    pub fn holds(&self, id: i64, waiting: impl Fn()) -> bool {
        let mut term = self.term.lock();
        while let Some(held) = term.filter(|term| term.id == id && term.until.0.elapsed() < DOUBT) {
            if held.is_valid() {
                return true;
            }
            parking_lot::MutexGuard::unlocked(&mut term, &waiting);
            self.changed.wait_for(&mut term, Duration::from_millis(50));
        }
        false
    }
}
