//! Events that come from a node's link.

use super::{Dispatcher, State};
use crate::cluster::{Arrival, Cause, RequestView};
use crate::reply::{Answer, Outcome};
use a2z_link::Outbox;
use a2z_protocol::message::{Offer, Spent, ToNode};
use a2z_protocol::{Letter, RequestNumber};
use std::sync::Arc;

/// One connection of one node. Once the node is declared down, whatever still comes from this link is ignored.
pub struct Link {
    pub letter: Letter,
    pub outbox: Arc<Outbox>,
}

impl State {
    fn note_offers(&mut self, node: Letter) {
        self.metrics.add_series(&self.cluster);
        let offered =
            self.cluster.nodes().into_iter().filter(|view| view.letter == node).flat_map(|view| view.projects);
        for service in offered.filter(|service| service.differs) {
            tracing::warn!(%node, project = %service.name, "the nodes' copies of the project differ");
        }
    }

    /// A failure is replaced by the one that the visitor is to see. The node's own text stays, for the log.
    fn arrive(&mut self, node: Letter, number: RequestNumber, outcome: &mut Outcome) -> Arrival {
        let Err((failure, _)) = outcome else { return self.cluster.handle_result(node, number) };
        let arrival;
        (arrival, *failure) = self.cluster.handle_failure(node, number, *failure);
        arrival
    }

    pub(super) fn is_current(&self, link: &Link) -> bool {
        self.links[link.letter.index()].as_ref().is_some_and(|outbox| Arc::ptr_eq(outbox, &link.outbox))
    }
}

impl Dispatcher {
    /// `None` if the link is no longer the node's.
    fn on_link<T>(&self, link: &Link, event: impl FnOnce(&mut State, Letter) -> T) -> Option<T> {
        self.update(|state| state.is_current(link).then(|| event(state, link.letter)))
    }

    /// Welcomes the node, or says why not.
    pub fn join(
        &self,
        link: &Link,
        workers: u16,
        offers: Vec<Offer>,
        differing: Vec<&'static str>,
    ) -> Result<(), String> {
        self.update(|state| {
            state.cluster.handle_join(link.letter, workers, offers)?;
            state.cluster.handle_differing_settings(link.letter, differing);
            link.outbox.send(&ToNode::Welcome { shared: self.is_shared });
            state.links[link.letter.index()] = Some(link.outbox.clone());
            state.note_offers(link.letter);
            Ok(())
        })
    }

    pub fn offers(&self, link: &Link, offers: Vec<Offer>) -> Result<(), String> {
        let changed = self.on_link(link, |state, node| {
            state.cluster.handle_offers(node, offers)?;
            state.note_offers(link.letter);
            Ok(())
        });
        changed.unwrap_or(Ok(()))
    }

    /// Notes a sign of life. Returns whether the node is leaving and has nothing left to run.
    pub fn heard(&self, link: &Link) -> bool {
        let left = self.on_link(link, |state, node| {
            state.cluster.handle_heard(node);
            state.cluster.has_left(node)
        });
        left == Some(true)
    }

    pub fn heartbeat(&self, link: &Link) {
        self.on_link(link, |state, node| state.cluster.handle_heartbeat(node));
    }

    pub fn elsewhere(&self, link: &Link, running: u16) {
        self.on_link(link, |state, node| state.cluster.handle_elsewhere(node, running));
    }

    pub fn leaving(&self, link: &Link) {
        self.on_link(link, |state, node| state.cluster.handle_leaving(node));
    }

    pub fn busy(&self, link: &Link, number: RequestNumber) {
        link.outbox.drop_body(number);
        self.on_link(link, |state, node| state.cluster.handle_busy(node, number));
    }

    pub fn result(&self, link: &Link, number: RequestNumber, mut outcome: Outcome, spent: Option<Spent>) {
        self.on_link(link, |state, node| match state.arrive(node, number, &mut outcome) {
            Arrival::InTime => {
                if let Some((spent, pending)) = spent.zip(state.pending.get(&number)) {
                    state.metrics.count_spent(pending.project, node, spent);
                }
                state.answer(number, Answer { node: Some(node), outcome });
            }
            Arrival::Late => tracing::info!(request = %number, %node, "a late result ends the Abnormal End"),
            Arrival::Stray => {}
        });
    }

    pub fn request(&self, number: RequestNumber) -> Option<RequestView> {
        self.state.lock().cluster.request(number)
    }

    /// `broken` are the requests whose replies had only partly arrived.
    pub fn link_lost(&self, link: &Link, broken: impl Iterator<Item = RequestView>) {
        self.on_link(link, |state, node| state.cluster.handle_link_lost(node));
        self.update(|state| broken.for_each(|request| state.end_abnormally(request, Cause::ReplyBroken)));
    }
}
