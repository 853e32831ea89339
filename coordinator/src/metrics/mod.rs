//! The Prometheus metrics that count events. Labels are known projects and letters; the empty string stands for none.
//! Series are created as soon as their labels are known, because a rate needs a zero before the first event.

pub mod gauges;
mod trend;

pub use trend::Second;

use crate::cluster::{Cause, Cluster, ProjectId, RequestView};
use a2z_protocol::message::Spent;
use a2z_protocol::{Failure, Letter};
use prometheus::core::Collector;
use prometheus::local::{LocalHistogram, LocalIntCounter};
use prometheus::{CounterVec, HistogramOpts, HistogramVec, IntCounterVec, IntGauge, Opts, Registry};
use std::time::Duration;
use trend::Trend;

/// The last is for a visitor who hung up.
const STATUSES: [&str; 5] = ["2xx", "3xx", "4xx", "5xx", "abandoned"];
/// Why no node was given a request.
const REASONS: [&str; 4] = ["no_node", "overloaded", "diverging", "invalid"];
/// Seconds, from a small page to well past the default `TimeOut`.
const BUCKETS: [f64; 16] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1., 2.5, 5., 10., 30., 60., 300.];
const TIMES: [(&str, &str); 4] = [
    ("a2z_request_duration_seconds", "Time from a request's arrival to its answer."),
    ("a2z_queue_wait_seconds", "Time that a request waited for a worker."),
    ("a2z_sql_duration_seconds", "Time that a page spent in its databases."),
    ("a2z_render_duration_seconds", "The rest of a page's time on its node."),
];
const NODE_TIMES: [(&str, &str); 3] = [
    ("a2z_node_busy_seconds_total", "Time for which the node's workers were busy, added up."),
    ("a2z_node_sql_seconds_total", "Time that the node's pages spent in their databases."),
    ("a2z_node_render_seconds_total", "The rest of those pages' time on the node."),
];

pub struct Metrics {
    registry: Registry,
    requests: IntCounterVec,
    times: [HistogramVec; TIMES.len()],
    node_times: [CounterVec; NODE_TIMES.len()],
    rejections: IntCounterVec,
    timeouts: IntCounterVec,
    abnormal_ends: IntCounterVec,
    failovers: IntCounterVec,
    share_up: IntGauge,
    /// The series of no project, then those of each project by its id, so that a request looks up no label.
    series: Vec<Series>,
    /// Seconds since the last scrape, as in [`NODE_TIMES`].
    node_seconds: [[f64; NODE_TIMES.len()]; Letter::COUNT],
    pub trend: Trend,
}

/// They are counted under the dispatcher's lock, so they need no atomics until a scrape flushes them.
struct Series {
    project: String,
    requests: [LocalIntCounter; STATUSES.len()],
    times: [LocalHistogram; TIMES.len()],
}

impl Metrics {
    pub fn new() -> Self {
        let registry = Registry::new();
        let counter = |name, help, labels| register(&registry, IntCounterVec::new(Opts::new(name, help), labels));
        let histogram =
            |(name, help)| HistogramVec::new(HistogramOpts::new(name, help).buckets(BUCKETS.into()), &["project"]);
        let mut metrics = Self {
            requests: counter("a2z_requests_total", "Requests that have ended.", &["project", "status"]),
            times: TIMES.map(|time| register(&registry, histogram(time))),
            node_times: NODE_TIMES
                .map(|(name, help)| register(&registry, CounterVec::new(Opts::new(name, help), &["node"]))),
            rejections: counter("a2z_rejections_total", "Requests that no node was given.", &["project", "reason"]),
            timeouts: counter("a2z_timeouts_total", "Requests that passed TimeOut.", &["project", "node"]),
            abnormal_ends: counter("a2z_abnormal_ends_total", "Requests that ended abnormally.", &["project", "node"]),
            failovers: counter("a2z_failovers_total", "Requests moved off a lost node.", &["project", "node"]),
            share_up: register(&registry, IntGauge::new("a2z_share_up", "0 while the shared folder is lost.")),
            series: Vec::new(),
            node_seconds: Default::default(),
            trend: Trend::default(),
            registry,
        };
        metrics.add_project("");
        metrics.set_share_up(true);
        metrics
    }

    /// Creates the series of projects and nodes that are new to the cluster.
    pub fn add_series(&mut self, cluster: &Cluster) {
        for name in cluster.project_names().skip(self.series.len() - 1) {
            self.add_project(name.as_str());
        }
        cluster.services().for_each(|(project, node)| self.add_service(project.as_str(), node.as_str()));
    }

    fn add_project(&mut self, project: &str) {
        self.add_service(project, "");
        REASONS.iter().for_each(|reason| drop(self.rejections.with_label_values(&[project, reason])));
        self.series.push(Series {
            project: project.into(),
            requests: STATUSES.map(|status| self.requests.with_label_values(&[project, status]).local()),
            times: self.times.each_ref().map(|times| times.with_label_values(&[project]).local()),
        });
    }

    fn add_service(&self, project: &str, node: &str) {
        for counter in [&self.timeouts, &self.abnormal_ends, &self.failovers] {
            counter.with_label_values(&[project, node]);
        }
    }

    /// `status` is `None` for a visitor who hung up.
    pub fn count(&mut self, project: ProjectId, status: Option<u16>, elapsed: Duration, waited: Duration) {
        let series = &self.series[project.0 + 1];
        series.count(status);
        series.times[0].observe(elapsed.as_secs_f64());
        series.times[1].observe(waited.as_secs_f64());
        self.trend.count(status, elapsed);
    }

    pub fn count_spent(&mut self, project: ProjectId, node: Letter, spent: Spent) {
        for (index, microseconds) in [spent.sql_microseconds, spent.render_microseconds].into_iter().enumerate() {
            self.series[project.0 + 1].times[2 + index].observe(f64::from(microseconds) / 1e6);
            self.node_seconds[node.index()][1 + index] += f64::from(microseconds) / 1e6;
        }
    }

    /// Busy workers are sampled at each tick.
    pub fn tick(&mut self, cluster: &Cluster, period: Duration, time: u64) {
        for (node, running) in cluster.busy_workers() {
            self.node_seconds[node.index()][0] += f64::from(running) * period.as_secs_f64();
        }
        self.trend.tick(time);
    }

    /// A request that reached no project.
    pub fn count_refusal(&mut self, failure: Failure) {
        self.series[0].count(Some(failure.status()));
        self.trend.count(Some(failure.status()), Duration::ZERO);
        self.count_rejection(None, failure);
    }

    pub fn count_rejection(&self, project: Option<ProjectId>, failure: Failure) {
        let reason = match failure {
            Failure::NoNode => REASONS[0],
            Failure::Overloaded => REASONS[1],
            Failure::Diverging => REASONS[2],
            _ if project.is_none() => REASONS[3],
            _ => return,
        };
        self.rejections.with_label_values(&[&self.series[project.map_or(0, |id| id.0 + 1)].project, reason]).inc();
    }

    pub fn count_failover(&self, project: ProjectId, node: Letter) {
        self.failovers.with_label_values(&[&self.series[project.0 + 1].project, node.as_str()]).inc();
    }

    pub fn count_abnormal_end(&self, request: &RequestView, cause: Cause) {
        let labels = [request.project.as_str(), request.node.map_or("", Letter::as_str)];
        self.abnormal_ends.with_label_values(&labels).inc();
        if cause == Cause::Timeout {
            self.timeouts.with_label_values(&labels).inc();
        }
    }

    pub fn set_share_up(&self, up: bool) {
        self.share_up.set(up.into());
    }

    /// The registry, with all that has been counted.
    pub fn flushed(&mut self, cluster: &Cluster) -> Registry {
        for series in &self.series {
            series.requests.iter().for_each(LocalIntCounter::flush);
            series.times.iter().for_each(LocalHistogram::flush);
        }
        for (node, _) in cluster.busy_workers() {
            for (counter, seconds) in self.node_times.iter().zip(std::mem::take(&mut self.node_seconds[node.index()])) {
                counter.with_label_values(&[node.as_str()]).inc_by(seconds);
            }
        }
        self.registry.clone()
    }
}

impl Series {
    fn count(&self, status: Option<u16>) {
        self.requests[status.map_or(4, |status| usize::from(status / 100).clamp(2, 5) - 2)].inc();
    }
}

fn register<C: Collector + Clone + 'static>(registry: &Registry, metric: prometheus::Result<C>) -> C {
    let metric = metric.expect("a valid name and labels");
    registry.register(Box::new(metric.clone())).expect("a name used once");
    metric
}
