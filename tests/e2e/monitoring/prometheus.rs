//! A real Prometheus scrapes two coordinators on one etcd, and is asked what the dashboards and alerts ask.

use super::{DETAIL, OVERVIEW, RULES, promtool, values};
use a2z_harness::etcd::Etcd;
use a2z_harness::projects::{self, ECHO, SPIN};
use a2z_harness::scripted::{READ, ScriptedNode, UNSAFE};
use a2z_harness::xcute::ProWeb;
use a2z_harness::{Client, Process, Site, peers, wait_until};
use serde_json::Value;
use std::{fs, process::Command, time::SystemTime};

const CONFIG: &str = include_str!("../../../dashboards/prometheus/prometheus.yml");

struct Prometheus {
    process: Process,
    address: String,
    started: u64,
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

fn panels(dashboard: &str) -> Vec<Value> {
    let dashboard: Value = serde_json::from_str(dashboard).unwrap();
    dashboard["panels"].as_array().unwrap().iter().filter(|panel| panel["type"] != "row").cloned().collect()
}

/// The values of `$node`, `$project` and `$coordinator`.
type Choice<'a> = [&'a str; 3];
const ALL: Choice = [".*"; 3];

/// A panel's queries as Grafana would send them, each with its legend.
fn queries(panel: &Value, choice: Choice) -> Vec<(String, Value)> {
    let variables = ["$node", "$project", "$coordinator"].into_iter().zip(choice).chain([("$__rate_interval", "1m")]);
    let filled = |query: &str| variables.clone().fold(query.into(), |text: String, (name, to)| text.replace(name, to));
    let targets = panel["targets"].as_array().unwrap().iter();
    targets.map(|target| (filled(target["expr"].as_str().unwrap()), target["legendFormat"].clone())).collect()
}

impl Prometheus {
    /// With the shipped files, but for their addresses and intervals.
    fn start(sites: [&Site; 2]) -> Self {
        let (folder, address) = (sites[0].path("prometheus"), peers::free_address());
        fs::create_dir(&folder).unwrap();
        fs::copy(sites[0].token_file("metrics"), folder.join("metrics-token")).unwrap();
        fs::write(folder.join("a2z-alerts.yml"), RULES.replace("for: 1m", "for: 500ms")).unwrap();
        fs::write(folder.join("prometheus.yml"), CONFIG).unwrap();
        promtool(&["check", "config", "prometheus.yml"], &folder, None);
        let targets = format!("{:?}", sites.map(|site| &site.admin));
        let config = CONFIG.replace("15s", "500ms").replace(r#"["127.0.0.1:8421"]"#, &targets);
        assert!(config.contains(&targets));
        fs::write(folder.join("prometheus.yml"), config).unwrap();
        let mut command = Command::new("prometheus");
        command.current_dir(&folder).args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
        let process = Process::start(command.args(["--web.listen-address", &address]));
        process.wait_for_line(&["ready to receive web requests"]);
        Self { process, address, started: now() }
    }

    /// `call` ends with the name of the parameter that takes `query`.
    fn ask(&self, call: &str, query: &str) -> Value {
        let encoded: String = query.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let reply = Client::default().get(&format!("http://{}/api/v1/{call}={encoded}", self.address));
        assert_eq!(reply.status, 200, "{query}: {}", reply.text());
        serde_json::from_slice::<Value>(&reply.body).unwrap()["data"].take()
    }

    /// The sum of what the query gives now.
    fn value(&self, query: &str) -> Option<f64> {
        self.ask("query?query", &format!("sum({query})"))["result"][0]["value"][1].as_str()?.parse().ok()
    }

    /// Whether the query has given a number at any time.
    fn has_data(&self, query: &str) -> bool {
        let call = format!("query_range?start={}&end={}&step=0.5&query", self.started, now() + 1);
        self.ask(&call, &format!("({query}) > -Inf < Inf"))["result"][0].is_object()
    }

    /// Waits until a panel shows this. `title` may end with `/` and the legend of one of its queries.
    #[track_caller]
    fn shows(&self, dashboard: &str, title: &str, choice: Choice, expected: f64) {
        let (title, legend) = title.split_once('/').map_or((title, None), |(title, legend)| (title, Some(legend)));
        let panel = panels(dashboard).into_iter().find(|panel| panel["title"] == title).expect(title);
        let mut queries = queries(&panel, choice).into_iter();
        let (query, _) = queries.find(|(_, given)| legend.is_none_or(|legend| given == legend)).expect(title);
        wait_until(&format!("{title} to show {expected}: {query}"), || self.value(&query) == Some(expected));
    }

    #[track_caller]
    fn fires(&self, alert: &str, labels: &str) {
        let query = format!(r#"ALERTS{{alertstate="firing", alertname="{alert}", {labels}}}"#);
        wait_until(&query, || self.value(&query) == Some(1.));
    }
}

#[test]
#[ignore = "needs prometheus and etcd-server"]
fn prometheus_sees_each_fault_and_every_panel_has_data() {
    let mut etcd = Etcd::start(1);
    let [site, mut other] = etcd.pair(&["--timeout", "2", "--max-request", "4"]);
    let (z, drained) = (site.node("Z", 2), site.node("W", 1));
    // Only the holder of the shared folder knows of this one.
    let _old = ProWeb::start(&site.path("share"), 'a', &["Old"]);
    site.wait_for_state("A", "alive");
    other.wait_for_state("Z", "alive");
    site.order(&["drain", "W"]);
    drop(drained);
    site.wait_for_state("W", "down");
    let prometheus = Prometheus::start([&site, &other]);
    let (one, overview) = (["Z", "Lab", &*site.admin], |title, value| prometheus.shows(OVERVIEW, title, ALL, value));

    wait_until("both to be scraped", || prometheus.value(r#"up{job="a2z"}"#) == Some(2.));
    assert_eq!([&site, &other].map(|site| site.get(ECHO).status), [200; 2]);
    wait_until("both requests to be counted", || prometheus.value("a2z_requests_total") == Some(2.));
    for title in ["Coordinators down", "Nodes down", "Unserved projects", "Saves refused", "Timeouts", "Abnormal ends"]
    {
        overview(title, 0.);
    }
    overview("Shared folder", 1.);
    overview("etcd", 1.);
    overview("Running and waiting/workers", 2. + site.node_status("A")["workers"].as_f64().unwrap());
    let coordinator = |admin: &str, legend: &str, value| {
        prometheus.shows(OVERVIEW, &format!("Coordinator $coordinator/{legend}"), [".*", ".*", admin], value)
    };
    for (site, share, nodes) in [(&site, 1., 2.), (&other, 2., 1.)] {
        coordinator(&site.admin, "Shared folder", share);
        coordinator(&site.admin, "Nodes up", nodes);
        coordinator(&site.admin, "Numbers left", site.status()["etcd"]["numbers_left"].as_f64().unwrap());
    }
    prometheus.shows(DETAIL, "Timeouts", one, 0.);
    prometheus.shows(DETAIL, "Nodes", ["W", ".*", ".*"], 2.);
    wait_until("no alert", || prometheus.value("ALERTS").is_none());

    assert_eq!(site.get(SPIN).status, 504);
    prometheus.fires("A2zTimeouts", r#"project="Lab", node="Z""#);
    prometheus.fires("A2zAbnormalEnds", r#"project="Lab", node="Z""#);
    overview("Timeouts", 1.);
    prometheus.shows(DETAIL, "Timeouts", one, 1.);
    prometheus.shows(DETAIL, "Timeouts", ["W", "Lab", ".*"], 0.);

    wait_until("the work to be cancelled", || site.node_status("Z")["running"] == 0);
    let lock = projects::lock_lab(&z.projects);
    let visitors = [(); 6].map(|()| site.ask("P=Lab&WriteReport=Patient", b""));
    prometheus.fires("A2zQueueFilling", r#"project="Lab""#);
    overview("Fullest queue", 1.);
    prometheus.shows(DETAIL, "Busy workers/busy", one, 2.);
    assert_eq!(site.get(ECHO).status, 503);
    drop(lock);
    assert_eq!(visitors.map(|visitor| visitor.join().unwrap().unwrap().status), [200; 6]);

    let [mut y, mut x] = ["Y", "X"].map(|letter| ScriptedNode::join_saving_to(&site, letter, Some(letter)));
    prometheus.fires("A2zSavesRefused", r#"project="Play""#);
    overview("Saves refused", 1.);
    let (visitor, _) = (site.ask(READ, b""), y.receive());
    drop(y);
    let moved = x.receive().number;
    x.reply(moved, "page");
    assert_eq!(visitor.join().unwrap().unwrap().by(), (200, "X"));
    drop(x);
    prometheus.fires("A2zNodeDown", r#"node="Y""#);
    prometheus.fires("A2zProjectWithoutNode", r#"project="Play""#);
    assert_eq!(prometheus.value(r#"ALERTS{node="W"}"#), None);
    wait_until("the failover", || prometheus.value(r#"a2z_failovers_total{node="Y"}"#) == Some(1.));
    overview("Nodes down", 2.);
    overview("Unserved projects", 1.);
    prometheus.shows(DETAIL, "Nodes", ["Y", ".*", ".*"], 0.);
    prometheus.shows(DETAIL, "Fewest nodes", [".*", "Play", ".*"], 0.);

    fs::rename(site.path("share"), site.path("away")).unwrap();
    prometheus.fires("A2zShareUnheld", "");
    overview("Shared folder", 0.);

    // Paused, so that this write's counter is never seen at 0.
    prometheus.process.signal("STOP");
    let mut v = ScriptedNode::join(&other, "V");
    let _lost = (other.ask(UNSAFE, b""), v.receive());
    other.coordinator.kill();
    prometheus.process.signal("CONT");
    prometheus.fires("A2zCoordinatorDown", &format!("instance={:?}", other.admin));
    coordinator(&other.admin, "State", 0.);
    coordinator(&site.admin, "State", 1.);
    prometheus.fires("A2zCoordinatorLost", "");
    overview("Coordinators down", 1.);
    // With nobody to pass the folder to, the one that is left keeps it.
    prometheus.fires("A2zShareLost", &format!("instance={:?}", site.admin));

    etcd.members.clear();
    prometheus.fires("A2zEtcdUnreachable", &format!("instance={:?}", site.admin));
    overview("etcd", 0.);
    fs::remove_file(other.path("data/etcd-numbers.json")).unwrap();
    other.restart();
    prometheus.fires("A2zNumbersRunningOut", &format!("instance={:?}", other.admin));
    coordinator(&other.admin, "Numbers left", 0.);
    prometheus.fires("A2zAbnormalEnds", r#"project="Play", node="V""#);
    overview("Abnormal ends", 2.);

    for alert in values(RULES, "- alert: ") {
        assert!(prometheus.has_data(&format!(r#"ALERTS{{alertstate="firing", alertname="{alert}"}}"#)), "{alert}");
    }
    for dashboard in [OVERVIEW, DETAIL] {
        for (panel, choice) in panels(dashboard).iter().flat_map(|panel| [(panel, ALL), (panel, one)]) {
            for (query, _) in queries(panel, choice) {
                assert!(prometheus.has_data(&query), "{}: {query}", panel["title"]);
            }
        }
        let dashboard: Value = serde_json::from_str(dashboard).unwrap();
        for variable in dashboard["templating"]["list"].as_array().unwrap().iter().filter(|it| it["type"] == "query") {
            let call = variable["query"].as_str().unwrap().strip_prefix("label_values(").unwrap();
            let (series, label) = call.trim_end_matches(')').rsplit_once(", ").unwrap();
            let options = prometheus.ask(&format!("label/{label}/values?match%5B%5D"), series);
            assert!(options.as_array().unwrap().iter().any(|option| one.iter().any(|it| option == it)), "{call}");
        }
    }
    fs::write(site.path("scrape"), site.admin_get("/metrics").body).unwrap();
    promtool(&["check", "metrics"], &site.path(""), Some(site.path("scrape")));
}
