//! A coordinator that was frozen wakes with writes that the shim has since sent to another. Their visitors may have been
//! told that they were refused, so they must not run now. They are known by their closed connections.

use super::{Link, State};
use crate::cluster::Cause;
use a2z_protocol::RequestNumber;
use std::time::{Duration, Instant, SystemTime};

/// The shim leaves a coordinator that is silent this long.
const FROZEN: Duration = Duration::from_secs(1);
/// Time to read all that has waited in the sockets, and to see which of them are closed.
const CATCHING_UP: Duration = Duration::from_millis(250);

pub(super) struct Waking {
    /// By the clock that goes on while a machine is suspended.
    ticked: SystemTime,
    /// What arrived before this may have waited through a freeze.
    awake_at: Instant,
    held: Vec<(RequestNumber, Link)>,
}

impl Waking {
    pub fn new() -> Self {
        Self { ticked: SystemTime::now(), awake_at: Instant::now(), held: Vec::new() }
    }

    /// Returns the writes that need be held no longer.
    pub fn tick(&mut self) -> Vec<(RequestNumber, Link)> {
        let is_catching_up = self.is_catching_up();
        self.ticked = SystemTime::now();
        if is_catching_up { Vec::new() } else { std::mem::take(&mut self.held) }
    }

    fn is_catching_up(&mut self) -> bool {
        if self.ticked.elapsed().is_ok_and(|silence| silence > FROZEN) {
            self.awake_at = Instant::now() + CATCHING_UP;
        }
        Instant::now() < self.awake_at
    }
}

impl State {
    /// Sends a write that is on record, unless it has been left behind. That one is kept for an operator to replay.
    pub(super) fn send_write(&mut self, number: RequestNumber, link: Link) {
        let Some(pending) = self.pending.get(&number) else { return };
        let Some(waking) = &mut self.waking else { return pending.job.send(&link.outbox) };
        if waking.is_catching_up() {
            waking.held.push((number, link));
        } else if pending.arrived < waking.awake_at && pending.visitor.is_closed() {
            self.cluster.request(number).into_iter().for_each(|it| self.end_abnormally(it, Cause::CoordinatorStopped));
            self.give_up(link.letter, number);
        } else {
            pending.job.send(&link.outbox);
        }
    }
}
