//! `/api/status`. Nothing in it comes from a request's own text.

use super::Admin;
use crate::cluster::{Cause, Kind, NodeView, ProjectView, RequestView};
use crate::group::Member;
use crate::legacy::{Health, HealthView};
use crate::metrics::Second;
use crate::replays::Replayed;
use a2z_protocol::{Letter, ProjectName};
use serde::Serialize;
use std::{collections::HashSet, time::Duration};

/// The abnormal ends that a status call shows.
const RECENT: usize = 1000;
/// The oldest requests in flight that it shows. `projects` counts them all.
const IN_FLIGHT: usize = 5000;

#[derive(Serialize)]
pub struct Status {
    version: &'static str,
    /// In seconds since 1970.
    time: u64,
    #[serde(flatten)]
    present: Present,
    in_flight: Vec<InFlight>,
    abnormal_ends: Vec<Ended>,
    share: Option<HealthView>,
    /// Oldest first.
    trend: Vec<Second>,
}

/// What the metrics show too.
#[derive(Serialize)]
pub struct Present {
    pub nodes: Vec<NodeView>,
    pub projects: Vec<ProjectView>,
    /// `MaxRequest`.
    pub queue_limit: usize,
    /// None without `--etcd`.
    pub coordinators: Vec<Member>,
    pub etcd: Option<EtcdView>,
}

#[derive(Serialize)]
pub struct EtcdView {
    state: &'static str,
    pub error: Option<String>,
    /// Requests that can be served without it.
    pub numbers_left: u64,
}

#[derive(Serialize)]
struct Summary {
    /// As text, the way that people copy it.
    number: String,
    project: ProjectName,
    command: Option<String>,
    node: Option<Letter>,
}

#[derive(Serialize)]
struct InFlight {
    #[serde(flatten)]
    request: Summary,
    age_ms: u128,
}

#[derive(Serialize)]
struct Ended {
    #[serde(flatten)]
    request: Summary,
    cause: Cause,
    may_have_written: bool,
    time: u64,
    replay: Replay,
    replayed: Option<Replayed>,
}

/// Whether it can be run again.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Replay {
    Safe,
    /// It may write twice, so it needs `force`.
    Unsafe,
    NotKept,
}

impl From<RequestView> for Summary {
    fn from(RequestView { number, project, command, node, .. }: RequestView) -> Self {
        Self { number: number.to_string(), project, command: command.map(|command| command.to_string()), node }
    }
}

impl Admin {
    pub(super) fn present(&self) -> Present {
        let (mut nodes, (mut projects, queue_limit)) = (self.dispatcher.nodes(), self.dispatcher.projects());
        // Only the coordinator that works the shared folder knows how the old run servers are.
        if self.share.as_ref().is_some_and(|share| !share.is_worked()) {
            nodes.retain(|node| node.kind == Kind::Agent);
            let known: HashSet<_> = nodes.iter().flat_map(|node| &node.projects).map(|service| &service.name).collect();
            projects.retain(|project| known.contains(&project.name));
        }
        let etcd = self.group.as_ref().map(|group| group.error()).map(|error| EtcdView {
            state: if error.is_some() { "lost" } else { "ok" },
            error,
            numbers_left: self.dispatcher.numbers_left().unwrap_or(0),
        });
        let coordinators = self.group.as_ref().map(|group| group.members()).unwrap_or_default();
        Present { nodes, projects, queue_limit, coordinators, etcd }
    }

    pub(super) fn status(&self) -> Status {
        let (dispatcher, kept) = (&self.dispatcher, self.dispatcher.replays.kept());
        let in_flight = dispatcher.in_flight(Duration::ZERO).into_iter().take(IN_FLIGHT);
        let ended = dispatcher.history(RECENT).into_iter().map(|ended| Ended {
            may_have_written: ended.request.may_write,
            replay: match kept.contains_key(&ended.request.number) {
                true if dispatcher.may_repeat(&ended.request) => Replay::Safe,
                true => Replay::Unsafe,
                false => Replay::NotKept,
            },
            replayed: kept.get(&ended.request.number).cloned().flatten(),
            request: ended.request.into(),
            cause: ended.cause,
            time: ended.time,
        });
        Status {
            version: env!("CARGO_PKG_VERSION"),
            time: crate::dispatcher::unix_time(),
            present: self.present(),
            in_flight: in_flight
                .map(|(request, age)| InFlight { request: request.into(), age_ms: age.as_millis() })
                .collect(),
            abnormal_ends: ended.collect(),
            share: self.share.as_deref().map(Health::view),
            trend: dispatcher.trend(),
        }
    }
}
