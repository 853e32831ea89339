//! Steady visitors, each asking again as soon as it is answered, so that a fault meets requests under way.

use crate::Client;
use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// A load ends by itself after this long.
const LONGEST: Duration = Duration::from_secs(120);

#[derive(Debug, Default)]
pub struct Tally {
    /// Good pages, by the node that made them.
    pub served: BTreeMap<String, usize>,
    pub failures: Vec<String>,
    pub slowest: Duration,
}

#[derive(Default)]
pub struct Progress(AtomicUsize);

impl Progress {
    /// Waits until this many more requests have ended.
    pub fn wait_for(&self, more: usize) {
        let target = self.0.load(Relaxed) + more;
        crate::wait_until("more requests to end", || self.0.load(Relaxed) >= target);
    }
}

/// Keeps `visitors` asking for `url` while `during` runs. A page must hold `expected`, under a number of its own.
pub fn under_load(url: &str, expected: &str, visitors: usize, during: impl FnOnce(&Progress)) -> Tally {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }

    let (stop, progress, started) = (AtomicBool::new(false), Progress::default(), Instant::now());
    let shared = std::sync::Mutex::new((Tally::default(), HashSet::new()));
    let visit = || {
        let client = Client::default();
        while !stop.load(Relaxed) && started.elapsed() < LONGEST {
            let asked = Instant::now();
            let reply = client.send("GET", url, &[], b"");
            let (took, (tally, numbers)) = (asked.elapsed(), &mut *shared.lock().unwrap());
            tally.slowest = tally.slowest.max(took);
            match reply {
                Ok(reply) if !reply.number().is_empty() && !numbers.insert(reply.number().to_owned()) => {
                    tally.failures.push(format!("the number {} again", reply.number()));
                }
                Ok(reply) if reply.status == 200 && reply.text().contains(expected) => {
                    *tally.served.entry(reply.by().1.into()).or_default() += 1;
                }
                Ok(reply) => tally.failures.push(format!("status {}", reply.status)),
                Err(error) => tally.failures.push(error.to_string()),
            }
            progress.0.fetch_add(1, Relaxed);
        }
    };
    std::thread::scope(|threads| {
        let _stop = Stop(&stop);
        (0..visitors).for_each(|_| drop(threads.spawn(visit)));
        progress.wait_for(10 * visitors);
        during(&progress);
        progress.wait_for(10 * visitors);
    });
    shared.into_inner().unwrap().0
}
