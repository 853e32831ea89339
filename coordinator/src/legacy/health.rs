//! Whether the shared folder can be reached. The codes in the log lines are ProWeb's own.

use crate::dispatcher::Dispatcher;
use crate::group::Lease;
use parking_lot::Mutex;
use serde::Serialize;
use std::{io, path::PathBuf, sync::Arc, time::Duration};

/// Ticks without a sign from the share's thread that count as a hang: three seconds. Ticks stop when the coordinator
/// is paused, which a clock would not.
const HANG_TICKS: u32 = 60;

pub struct Health {
    pub root: PathBuf,
    /// Among several coordinators.
    lease: Option<Arc<Lease>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Why the share is lost.
    error: Option<String>,
    silent_ticks: u32,
    /// The thread hung in the middle of a pass, so the rest of that pass is overdue.
    hung: bool,
    /// The lease's term that the thread works under.
    term: Option<i64>,
    /// The coordinator is stopping, and none of its requests needs the folder any more.
    wound_up: bool,
}

#[derive(Serialize)]
pub struct HealthView {
    path: String,
    state: &'static str,
    error: Option<String>,
}

impl Health {
    pub fn new(root: PathBuf, lease: Option<Arc<Lease>>) -> Self {
        Self { root, lease, state: Mutex::default() }
    }

    /// Called from outside the share's thread, which cannot report its own hang.
    pub fn tick(&self, dispatcher: &Dispatcher) {
        let mut state = self.state.lock();
        state.silent_ticks = state.silent_ticks.saturating_add(1);
        if state.silent_ticks == HANG_TICKS {
            state.hung = true;
            drop(state);
            self.lose(dispatcher, "it does not answer");
        }
    }

    pub fn view(&self) -> HealthView {
        let error = self.state.lock().error.clone();
        let state = if !self.is_worked() {
            "standby"
        } else if error.is_some() {
            "lost"
        } else {
            "ok"
        };
        HealthView { path: self.root.display().to_string(), state, error }
    }

    /// Whether it is this coordinator that works the folder.
    pub fn is_worked(&self) -> bool {
        self.lease.is_none() || self.state.lock().term.is_some()
    }

    /// Waits a little for the folder to be ours, and returns whether it is.
    pub(super) fn take_over(&self, patience: Duration) -> bool {
        let Some(lease) = self.lease.as_ref().filter(|_| !self.is_worked()) else { return true };
        let term = lease.term(patience);
        term.inspect(|_| tracing::info!(path = %self.root.display(), "taking over the shared folder"));
        *self.state.lock() = State { term, ..State::default() };
        term.is_some()
    }

    /// Returns whether the term is over, and so ends it.
    pub(super) fn stand_down(&self, dispatcher: &Dispatcher) -> bool {
        let is_over = !self.holds_lease();
        if is_over {
            tracing::warn!(path = %self.root.display(), "the lease is gone, so the shared folder is left alone");
            *self.state.lock() = State::default();
            dispatcher.share_left();
        }
        is_over
    }

    fn holds_lease(&self) -> bool {
        let term = self.state.lock().term;
        self.lease
            .as_ref()
            .is_none_or(|lease| term.is_some_and(|term| lease.holds(term, || self.state.lock().silent_ticks = 0)))
    }

    /// Comes before every operation on the share. After a hang it fails, until a new attempt begins.
    pub(super) fn progress(&self) -> io::Result<()> {
        if !self.holds_lease() {
            return Err(io::Error::other("the lease is gone"));
        }
        let mut state = self.state.lock();
        state.silent_ticks = 0;
        if state.hung { Err(io::ErrorKind::TimedOut.into()) } else { Ok(()) }
    }

    pub(super) fn begin_attempt(&self) {
        let mut state = self.state.lock();
        (state.hung, state.silent_ticks) = (false, 0);
    }

    pub(super) fn set_wound_up(&self, wound_up: bool) {
        self.state.lock().wound_up = wound_up;
    }

    pub fn is_wound_up(&self) -> bool {
        self.state.lock().wound_up
    }

    pub fn is_lost(&self) -> bool {
        self.state.lock().error.is_some()
    }

    pub(super) fn lose(&self, dispatcher: &Dispatcher, error: &str) {
        let mut state = self.state.lock();
        if state.error.replace(error.into()).is_none() {
            tracing::error!(path = %self.root.display(), "[3037] the shared folder is lost: {error}");
            dispatcher.share_reachable(false);
        }
    }

    pub(super) fn recover(&self, dispatcher: &Dispatcher) -> io::Result<()> {
        self.progress()?;
        let mut state = self.state.lock();
        if state.error.take().is_some() {
            tracing::warn!(path = %self.root.display(), "[3036] the shared folder has recovered");
            dispatcher.share_reachable(true);
        }
        Ok(())
    }
}
