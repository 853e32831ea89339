//! The metrics, and the dashboards, alerts and runbook that are built on them.

#[cfg(unix)]
mod prometheus;

use a2z_harness::scripted::{READ, ScriptedNode};
use a2z_harness::xcute::ProWeb;
use a2z_harness::{Process, Site, wait_until};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, process::Command};

const OVERVIEW: &str = include_str!("../../../dashboards/grafana/dashboards/a2z-overview.json");
const DETAIL: &str = include_str!("../../../dashboards/grafana/dashboards/a2z-detail.json");
const RULES: &str = include_str!("../../../dashboards/prometheus/a2z-alerts.yml");

/// Users' own dashboards rely on these names and types.
const METRICS: &str = "
    abnormal_ends_total counter, build_info gauge, failovers_total counter, in_flight_requests gauge,
    node_abnormal_projects gauge, node_broken_projects gauge, node_busy_seconds_total counter, node_busy_workers gauge,
    node_drained gauge, node_render_seconds_total counter, node_requests_total counter, node_sql_seconds_total counter,
    node_up gauge, node_workers gauge, project_diverging gauge, project_nodes gauge, queue_limit gauge,
    queue_wait_seconds histogram, queued_requests gauge, recent_abnormal_ends gauge, rejections_total counter,
    render_duration_seconds histogram, request_duration_seconds histogram, requests_total counter, share_up gauge,
    sql_duration_seconds histogram, store_size_bytes gauge, timeouts_total counter,
    coordinators_down gauge, etcd_up gauge, request_numbers_left gauge, share_configured gauge, share_held gauge";

fn metrics_in(text: &str) -> BTreeSet<&str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| word.starts_with("a2z_")).collect()
}

/// What follows `key` on each line that starts with it.
fn values<'a>(text: &'a str, key: &str) -> Vec<&'a str> {
    text.lines().filter_map(|line| line.trim_start().strip_prefix(key)).collect()
}

#[test]
fn every_metric_is_exported_in_every_mode_and_counters_start_at_0() {
    let (shared, old, mut alone) = (Site::start(&[]), Site::start(&[]), Site::start(&[]));
    alone.coordinator.kill();
    alone.coordinator = Process::start(alone.coordinator_command().env_remove("A2Z_CGI_PATH"));
    alone.coordinator.wait_for_line(&["coordinator ready"]);
    assert!(alone.status()["share"].is_null());
    let _nodes = (shared.node("Z", 2), alone.node("Z", 2), ProWeb::start(&old.path("share"), 'z', &["Lab", "Old"]));
    wait_until("both old projects", || old.node_status("Z")["projects"][1].is_object());

    let expected: BTreeSet<_> = METRICS.split(',').map(str::trim).collect();
    for site in [&shared, &alone, &old] {
        let text = site.admin_get("/metrics").text();
        assert_eq!(BTreeSet::from_iter(values(&text, "# TYPE a2z_")), expected);
        for used in [OVERVIEW, DETAIL, RULES].map(metrics_in) {
            assert!(!used.is_empty());
            assert_eq!(used.difference(&metrics_in(&text)).next(), None);
        }
        for counter in expected.iter().filter_map(|metric| metric.strip_suffix(" counter")) {
            assert_eq!(site.metric(&format!("a2z_{counter}")), 0., "{counter}");
        }
        for counter in ["timeouts", "abnormal_ends", "failovers"] {
            assert_eq!(site.metric(&format!(r#"a2z_{counter}_total{{node="Z",project="Lab"}}"#)), 0.);
        }
        assert_eq!(site.metric(r#"a2z_rejections_total{project="Lab",reason="overloaded"}"#), 0.);
        let calm = ["share_up", "etcd_up", "coordinators_down", "request_numbers_left"];
        assert_eq!(calm.map(|name| site.metric(&format!("a2z_{name}"))), [1., 1., 0., f64::INFINITY]);
        assert_eq!(site.metric("a2z_node_workers"), site.node_status("Z")["workers"]);
    }
    let documented = metrics_in(include_str!("../../../docs/monitoring.md"));
    for (name, _) in expected.iter().filter_map(|metric| metric.split_once(' ')) {
        assert!(documented.contains(&*format!("a2z_{name}")), "{name} is not documented");
    }
}

#[test]
fn a_timeout_is_still_recent_after_a_restart() {
    let mut site = Site::start(&["--timeout", "0.3"]);
    let _z = ScriptedNode::join(&site, "Z");
    assert_eq!(site.get(READ).status, 504);
    // An order is answered once all before it is stored.
    site.order(&["resume", "Z"]);
    site.restart();
    assert_eq!(site.metric("a2z_timeouts_total"), 0.);
    assert_eq!(site.metric(r#"a2z_recent_abnormal_ends{cause="timeout",node="Z",project="Play"}"#), 1.);
}

#[test]
fn each_alert_has_its_section_of_the_runbook() {
    let headings = values(include_str!("../../../docs/runbook.md"), "## ");
    let anchors: Vec<_> = headings.iter().map(|heading| heading.to_lowercase().replace(' ', "-")).collect();
    assert_eq!(values(RULES, "runbook: docs/runbook.md#"), anchors);
    assert_eq!(values(RULES, "- alert: ").len(), anchors.len());
}

#[track_caller]
fn promtool(arguments: &[&str], folder: &Path, input: Option<PathBuf>) {
    let mut command = Command::new("promtool");
    input.into_iter().for_each(|input| _ = command.stdin(fs::File::open(input).unwrap()));
    let output = command.args(arguments).current_dir(folder).output().expect("promtool runs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}

#[test]
#[ignore = "needs prometheus"]
fn the_alerts_pass_their_rule_tests() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("dashboards/prometheus");
    promtool(&["check", "rules", "--lint-fatal", "a2z-alerts.yml"], &folder, None);
    promtool(&["test", "rules", "a2z-alerts.test.yml"], &folder, None);
}
