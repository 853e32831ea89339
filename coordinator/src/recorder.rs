//! The one thread that writes the store. It stores the dispatcher's state in groups, off the path of requests.

use crate::dispatcher::Dispatcher;
use crate::store::Store;
use anyhow::Result;
use std::time::{Duration, Instant};
use tokio_util::sync::CancellationToken;

/// With [`Dispatcher::unstored`]'s minimum age, this has a read stored within 20 ms. A write wakes the thread at once.
const PERIOD: Duration = Duration::from_millis(10);

/// Notes each write that comes within `patience`. Then stores one group, and lets go of all that waited for it.
pub fn record(dispatcher: &Dispatcher, store: &mut Store, patience: Duration) -> Result<()> {
    let due = Instant::now() + patience;
    while let Some((writes, waiters)) = dispatcher.held_writes(due) {
        let outcome = store.note(&writes);
        dispatcher.handle_stored(None, waiters, outcome.is_ok());
        outcome?;
    }
    let (group, waiters) = dispatcher.unstored(Duration::ZERO);
    let outcome = store.write(&group);
    dispatcher.handle_stored(group.reserve, waiters, outcome.is_ok());
    outcome
}

/// Runs until `finished`. sled cannot go on after a failed write, so a failure stops the coordinator: reads that are
/// under way finish, and no write is sent.
pub fn run(
    dispatcher: &Dispatcher,
    mut store: Store,
    stop: &CancellationToken,
    finished: &CancellationToken,
) -> Result<()> {
    while !finished.is_cancelled() {
        if let Err(error) = record(dispatcher, &mut store, PERIOD) {
            tracing::error!("{error:#}; stopping");
            stop.cancel();
            while !finished.is_cancelled() {
                dispatcher.handle_stored(None, dispatcher.unstored(PERIOD).1, false);
            }
            return Err(error);
        }
    }
    record(dispatcher, &mut store, Duration::ZERO)
}
