//! The coordinator beside HAProxy and nginx, each on one thread, relaying the same bytes from a back end of 64 slots.
//!
//! The peers' back end is nginx with the page in a file. Ours is a stand-in that answers from memory, as cheaply, and
//! then a real node.

use crate::measure::{Contender, Table, alternate};
use crate::stand_in;
use a2z_harness::{Client, Process, Site, hosts::Host, peers, wait_until, workbook};
use a2z_protocol::Token;
use std::{fs, process::Command};

const SLOTS: u16 = 64;
const ONE_THREAD: &[&str] = &["--threads", "1"];
const PAGE: &str = "P=Bench&WriteSheet=Page";

pub fn nginx(site: &Site, name: &str, server: &str) -> (Process, String) {
    let address = peers::free_address();
    let config = format!(
        "daemon off; master_process off; pid {name}.pid; events {{ worker_connections 4096; }}
         http {{ access_log off; keepalive_requests 1000000000; {} }}",
        server.replace("LISTEN", &format!("listen {address}"))
    );
    fs::write(site.path(&format!("{name}.conf")), config).unwrap();
    let mut command = Command::new("nginx");
    command.args(["-e", "stderr", "-c", &format!("{name}.conf"), "-p"]).arg(site.path(""));
    (peers::listening(&mut command, &address), address)
}

/// Splicing saves it two copies of a large page, and costs it system calls on a small one.
fn haproxy(site: &Site, back_end: &str, splices: bool) -> (Process, String) {
    let address = peers::free_address();
    let config = format!(
        "global\n nbthread 1\n maxconn 1000\n tune.pipesize 1048576\n\
         defaults\n mode http\n timeout connect 5s\n timeout client 30s\n timeout server 30s\n\
         listen page\n bind {address}\n http-reuse always\n {}\n server one {back_end} maxconn {SLOTS}\n",
        if splices { "option splice-response" } else { "" }
    );
    fs::write(site.path("haproxy.cfg"), config).unwrap();
    (peers::listening(Command::new("haproxy").args(["-db", "-f"]).arg(site.path("haproxy.cfg")), &address), address)
}

/// A cluster whose node shows a sheet of about this many bytes.
fn real_cluster(site: Site, bytes: usize) -> (Site, a2z_harness::Node, Vec<u8>) {
    let row = ["0123456789abcdefghi"; 8].join(" | ");
    let rows = vec![&*row; (bytes.saturating_sub(1500) / 350).max(1)];
    workbook::project(&site.projects("Z"), "Bench", "", &[("Page", &rows)]);
    let node = site.node("Z", SLOTS);
    let page = site.get(PAGE).body;
    (site, node, page)
}

fn stand_ins(site: &Site, letters: u16, workers: u16, projects: usize, page: &[u8]) {
    stand_in::start(&site.link, &Token::read(&site.token_file("node")).unwrap(), letters, workers, projects, page);
    wait_until("the stand-ins to join", || site.status()["nodes"][usize::from(letters) - 1].is_object());
}

fn ours(name: &str, site: &Site) -> Contender {
    Contender::new(name, site.url(PAGE), [&site.coordinator])
}

pub fn peers() {
    let table = Table::new("Page, connections");
    for (bytes, connections) in [(1024, 64), (4096, 64), (4096, 1), (1 << 20, 8)] {
        let ((real, _node, page), alone) = (real_cluster(Site::start(ONE_THREAD), bytes), Site::start(ONE_THREAD));
        stand_ins(&alone, 1, SLOTS, 1, &page);
        fs::write(alone.path("procgi.exe"), &page).unwrap();
        let files = "sendfile on; tcp_nopush on; open_file_cache max=10; server { LISTEN; root .; }";
        let (_back_end, back_end) = nginx(&alone, "files", files);
        let relay = format!(
            "upstream back {{ server {back_end}; keepalive {SLOTS}; keepalive_requests 1000000000; }}
             server {{ LISTEN; location / {{ proxy_pass http://back; proxy_http_version 1.1; proxy_set_header Connection \"\";
             proxy_buffer_size {0}; proxy_buffers 8 {0}; proxy_max_temp_file_size 0; }} }}",
            if bytes > 8192 { "256k" } else { "8k" }
        );
        let (haproxy, nginx) = (haproxy(&alone, &back_end, bytes > 8192), nginx(&alone, "relay", &relay));
        let peers = [("HAProxy", &haproxy), ("nginx", &nginx)].map(|(name, (process, address))| {
            Contender::new(name, format!("http://{address}/procgi.exe?{PAGE}"), [process])
        });
        let all: Vec<_> = [ours("a2z", &alone), ours("a2z, real node", &real)].into_iter().chain(peers).collect();
        assert!(all.iter().all(|contender| Client::default().get(&contender.url).body == page));
        table.add(&format!("{:.1} KB, {connections}", page.len() as f64 / 1024.0), &alternate(&all, connections));
    }
}

/// What the mirror, a large cluster and a second thread add.
pub fn extras() {
    let (.., page) = real_cluster(Site::start(ONE_THREAD), 4096);
    let cases = [
        ("No mirror", Site::without_share(ONE_THREAD), 1, SLOTS, 1),
        ("Mirror", Site::start(ONE_THREAD), 1, SLOTS, 1),
        ("26 nodes of 64 workers, 50 projects", Site::start(ONE_THREAD), 26, SLOTS, 50),
        ("26 nodes of 8 workers, 50 projects", Site::start(ONE_THREAD), 26, 8, 50),
        ("2 threads", Site::start(&["--threads", "2"]), 1, SLOTS, 1),
    ];
    cases
        .iter()
        .for_each(|(_, site, letters, workers, projects)| stand_ins(site, *letters, *workers, *projects, &page));
    let all: Vec<_> = cases.iter().map(|(name, site, ..)| ours(name, site)).collect();
    Table::new("Page, connections").add("4 KB, 64", &alternate(&all, 64));
}

/// What TLS adds, which a node uses as soon as its coordinator's address is not loopback.
pub fn encrypted() {
    let (host, table) = (Host::create(), Table::new("Page, connections"));
    for (bytes, connections) in [(4096, 64), (1 << 20, 8)] {
        let sites = ["127.0.0.1", &host.near].map(|ip| Site::start(&["--threads", "1", "--link", &format!("{ip}:0")]));
        let [plain, secure] = sites.map(|site| real_cluster(site, bytes));
        let all = [ours("Plain link", &plain.0), ours("Encrypted link", &secure.0)];
        table.add(&format!("{} KB, {connections}", bytes / 1024), &alternate(&all, connections));
    }
}

/// One of two coordinators on three members of etcd, beside one that is alone.
#[cfg(unix)]
pub fn together() {
    use crate::measure::{ROUNDS, alternate_for};
    let etcd = a2z_harness::etcd::Etcd::start(3);
    let [first, _second] = etcd.pair(ONE_THREAD);
    let [alone, paired] = [Site::start(ONE_THREAD), first].map(|site| real_cluster(site, 4096));
    let all = [ours("Alone", &alone.0), ours("One of two", &paired.0)];
    let is_within_5_percent = |_| {
        let figures = alternate_for(4 * ROUNDS + 1, &all, 64);
        Table::new("Page, connections").add("4 KB, 64", &figures);
        println!("\nOne of two serves {:.3} times as many requests a second.", figures[1].ratios[0]);
        figures[1].ratios[0] >= 0.95
    };
    // A busy machine can spoil a try.
    assert!((0..3).any(is_within_5_percent));
}
