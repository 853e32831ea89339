//! The dispatcher's side of the store: what has yet to be written, and who waits for it.

use super::{Dispatcher, Link, State, unix_time};
use crate::cluster::RequestView;
use crate::legacy::Errand;
use crate::store::{AbnormalEnd, Group};
use a2z_protocol::{Failure, Letter, RequestNumber, share::Stem};
use bytes::Bytes;
use std::mem;
use std::time::{Duration, Instant};
use tokio::sync::oneshot;

/// A read that is younger than this will most likely be answered before it could be stored.
const WORTH_STORING: Duration = Duration::from_millis(5);

#[derive(Default)]
pub(super) struct Unstored {
    pub ended: Vec<AbnormalEnd>,
    waiters: Waiters,
    /// The cluster's revision when its nodes were last stored.
    revision: Option<u64>,
    /// The start files for old run servers that may be on the share.
    handed: Vec<Stem>,
    handed_changed: bool,
}

/// What may go on once a group is stored.
#[derive(Default)]
pub struct Waiters {
    writes: Vec<(RequestNumber, Link)>,
    start_files: Vec<(Stem, Bytes)>,
    callers: Vec<oneshot::Sender<()>>,
}

impl Unstored {
    pub fn new(handed: Vec<Stem>) -> Self {
        Self { handed, ..Self::default() }
    }

    pub fn hand_over(&mut self, stem: Stem, bytes: Bytes) {
        self.handed.push(stem.clone());
        self.handed_changed = true;
        self.waiters.start_files.push((stem, bytes));
    }

    pub fn take_back(&mut self, number: RequestNumber) {
        self.handed.retain(|stem| stem.number != number);
        self.handed_changed = true;
    }

    /// Keeps a request that may write from its node until it is on record.
    pub fn hold(&mut self, number: RequestNumber, link: Link) {
        self.waiters.writes.push((number, link));
    }

    pub fn is_urgent(&self) -> bool {
        let Waiters { writes, start_files, callers } = &self.waiters;
        writes.len() + start_files.len() + callers.len() > 0
    }
}

impl State {
    /// Ends a request that is not sent after all, as when the store failed or took so long that it timed out.
    pub(super) fn give_up(&mut self, node: Letter, number: RequestNumber) {
        self.cluster.handle_result(node, number);
        self.answer(number, Failure::OutcomeUnknown.into());
    }
}

impl Dispatcher {
    /// Waits until the present state is stored. Returns whether it was.
    pub async fn stored(&self) -> bool {
        let (caller, stored) = oneshot::channel();
        self.update(|state| state.unstored.waiters.callers.push(caller));
        stored.await.is_ok()
    }

    /// Blocks until writes wait to be put on record. `None` once a whole group is `due`, or something waits for one.
    pub fn held_writes(&self, due: Instant) -> Option<(Vec<RequestView>, Waiters)> {
        let mut state = self.state.lock();
        self.urgent.wait_while_until(&mut state, |state| !state.unstored.is_urgent(), due);
        let Waiters { start_files, callers, .. } = &state.unstored.waiters;
        // The members say where a project last saved, which must be stored before the save that changes it.
        let members_changed = state.unstored.revision != Some(state.cluster.revision());
        if Instant::now() >= due || members_changed || !start_files.is_empty() || !callers.is_empty() {
            return None;
        }
        let waiters = mem::take(&mut state.unstored.waiters);
        Some((waiters.writes.iter().filter_map(|(number, _)| state.cluster.request(*number)).collect(), waiters))
    }

    /// The next group to store. Blocks for `patience`, or until something waits for it.
    pub fn unstored(&self, patience: Duration) -> (Group, Waiters) {
        let mut state = self.state.lock();
        self.urgent.wait_while_for(&mut state, |state| !state.unstored.is_urgent(), patience);
        let revision = Some(state.cluster.revision());
        let nodes_changed = mem::replace(&mut state.unstored.revision, revision) != revision;
        let in_flight = state.in_flight(Duration::ZERO).into_iter();
        let group = Group {
            reserve: state.numbers.poll_reservation(unix_time()),
            members: nodes_changed.then(|| state.cluster.members()),
            handed: mem::take(&mut state.unstored.handed_changed).then(|| state.unstored.handed.clone()),
            in_flight: in_flight.filter(|(r, age)| r.may_write || *age >= WORTH_STORING).map(|(r, _)| r).collect(),
            ended: mem::take(&mut state.unstored.ended),
        };
        (group, mem::take(&mut state.unstored.waiters))
    }

    pub fn handle_stored(&self, reserved: Option<u64>, waiters: Waiters, stored: bool) {
        self.update(|state| {
            if let (Some(reserved), true) = (reserved, stored) {
                state.numbers.handle_reserved(reserved);
            }
            for (number, link) in waiters.writes {
                match state.pending.get(&number) {
                    _ if !state.is_current(&link) => {}
                    Some(_) if stored => state.send_write(number, link),
                    _ => state.give_up(link.letter, number),
                }
            }
            for (stem, bytes) in waiters.start_files {
                match stored && state.pending.contains_key(&stem.number) {
                    true => state.post(Errand::Start(stem, bytes)),
                    false => state.give_up(stem.station.letter, stem.number),
                }
            }
        });
        for caller in waiters.callers.into_iter().filter(|_| stored) {
            let _ = caller.send(());
        }
    }
}
