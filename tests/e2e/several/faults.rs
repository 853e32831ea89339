//! A coordinator or an etcd member is lost while visitors read and save through the shim, and old clients through files.

use super::wait_for_share;
use a2z_harness::databases::Server;
use a2z_harness::etcd::Etcd;
use a2z_harness::hosts::Host;
use a2z_harness::orders::{self, ORDER, SAVE};
use a2z_harness::projects::ECHO;
use a2z_harness::xcute::old_procgi;
use a2z_harness::{PATIENCE, Reply, Site, shim, wait_until};
use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// The promise: no visitor waits longer for the other coordinator.
const TAKEOVER: Duration = Duration::from_secs(3);
/// A load ends by itself after this long.
const LONGEST: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Way {
    Read,
    Form,
    /// A save with no form, which the other coordinator could not know again.
    Url,
    /// The same in a start file.
    File,
}
const WAYS: [Way; 4] = [Way::Read, Way::Form, Way::Url, Way::File];

#[derive(Debug, Default)]
struct Tally {
    done: usize,
    unknown: usize,
    slowest: Duration,
}

type Tallies = BTreeMap<Way, Tally>;

#[derive(Default)]
struct Records {
    tallies: Tallies,
    numbers: HashSet<String>,
    saved: Vec<String>,
    wrong: Vec<String>,
}

struct Crowd {
    /// A shim that asks the first coordinator first.
    shim: Command,
    share: PathBuf,
    records: Mutex<Records>,
}

impl Crowd {
    fn ask(&self, query: &str, body: &[u8]) -> Reply {
        let mut command = Command::new(self.shim.get_program());
        command.envs(self.shim.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let reply = shim::run(command.env("QUERY_STRING", query), body);
        let records = &mut *self.records.lock().unwrap();
        if !reply.number().is_empty() && !records.numbers.insert(reply.number().into()) {
            records.wrong.push(format!("the number {} again", reply.number()));
        }
        reply
    }

    fn visit(&self, way: Way, note: String) {
        let (started, save) = (Instant::now(), orders::query_to_save(&note, &[1]));
        let page = match way {
            Way::Read => self.ask(ECHO, b"").text(),
            Way::Url => self.ask(&save, b"").text(),
            Way::Form => {
                let mut form = self.ask(ORDER, b"").form("?");
                orders::fill(&mut form, &note, &[1]);
                self.ask(&form.action[1..], &form.encoded(SAVE).1).text()
            }
            Way::File => old_procgi(&self.share, "Desk", save.as_bytes(), PATIENCE)
                .map_or("no machine answered".into(), |page| String::from_utf8_lossy(&page).into()),
        };
        let records = &mut *self.records.lock().unwrap();
        let tally = records.tallies.entry(way).or_default();
        tally.slowest = tally.slowest.max(started.elapsed());
        tally.done += 1;
        match way {
            Way::Read if page.contains(">hello<") => {}
            _ if page.contains("保存しました") => records.saved.push(note),
            Way::Url | Way::File if page.contains("保存されている可能性") => tally.unknown += 1,
            _ => records.wrong.push(format!("{way:?}: {}", page.rsplit("</style>").next().unwrap())),
        }
    }

    /// Until each way has been used some more.
    fn go_on(&self) {
        let done = || WAYS.map(|way| self.records.lock().unwrap().tallies.get(&way).map_or(0, |tally| tally.done));
        let before = done();
        wait_until("more visits to end", || done().iter().zip(before).all(|(now, before)| *now >= before + 20));
    }
}

/// Checks that nothing failed, that each save is there once if it was said to be, and never twice.
fn among_a_crowd(mut sites: [Site; 2], faults: impl FnOnce(&mut [Site; 2], &Crowd)) -> Tallies {
    let database = Server::postgres();
    orders::create_tables(&database);
    let _nodes = ["Z", "Y"].map(|letter| orders::node(&sites[0], letter, 4, &database.url()));
    sites[0].wait_for_files("alive", &["Desk_y.alv", "Desk_z.alv", "Lab_y.alv", "Lab_z.alv"]);
    let mut shim = shim::command(&sites[0], "");
    shim.env("A2Z_COORDINATOR", &sites[0].links);
    let crowd = Crowd { shim, share: sites[0].path("share"), records: Mutex::default() };
    let (stop, started) = (AtomicBool::new(false), Instant::now());
    std::thread::scope(|threads| {
        for (visitor, way) in WAYS.into_iter().chain(WAYS).enumerate() {
            let (crowd, goes_on) = (&crowd, |_: &u32| !stop.load(Relaxed) && started.elapsed() < LONGEST);
            threads.spawn(move || {
                (0..).take_while(goes_on).for_each(|turn| crowd.visit(way, format!("n{visitor}-{turn}")))
            });
        }
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            crowd.go_on();
            faults(&mut sites, &crowd);
            crowd.go_on();
        }));
        stop.store(true, Relaxed);
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    });
    let Records { tallies, saved, wrong, .. } = crowd.records.into_inner().unwrap();
    println!("{tallies:?}");
    assert!(wrong.is_empty(), "{} went wrong: {:?}", wrong.len(), &wrong[..wrong.len().min(3)]);
    let rows = database.query("SELECT note FROM orders").concat();
    let stored: HashSet<_> = rows.iter().collect();
    assert!(stored.len() == rows.len() && saved.iter().all(|note| stored.contains(note)));
    assert!(sites[1].status()["nodes"].as_array().unwrap().iter().all(|node| node["kind"] == "agent"));
    tallies
}

/// The first coordinator is lost twice: once as the holder of the shared folder, and once when the other holds it.
fn lose_twice(sites: [Site; 2], lose: impl Fn(&mut Site), mend: impl Fn(&mut Site)) -> Tallies {
    among_a_crowd(sites, |[first, second], crowd| {
        let state = |serves: bool| {
            let all = second.status()["coordinators"].as_array().unwrap().clone();
            all.iter().any(|it| it["this"] == false && it["serves"] == serves && it["holds_share"] == false)
        };
        for _ in 0..2 {
            lose(first);
            wait_until("the other to miss it", || state(false) && second.metric("a2z_coordinators_down") == 1.);
            wait_for_share(second, "ok");
            crowd.go_on();
            mend(first);
            wait_until("the other to see it back", || state(true));
            crowd.go_on();
        }
    })
}

/// The machine itself can stall for longer than the margin, so a run that is only slow gets two more tries.
fn in_time(run: impl Fn() -> Tallies) {
    assert!((0..3).any(|_| run().values().all(|tally| tally.slowest < TAKEOVER)));
}

#[test]
#[ignore = "needs root, etcd and PostgreSQL"]
fn a_killed_coordinator_is_replaced() {
    in_time(|| lose_twice(Etcd::start(3).pair(&[]), |site| site.coordinator.kill(), Site::restart));
}

#[test]
#[ignore = "needs root, etcd and PostgreSQL"]
fn a_frozen_coordinator_is_replaced_and_leaves_the_share_alone_when_it_wakes() {
    let wake = |site: &mut Site| {
        site.coordinator.signal("CONT");
        site.coordinator.wait_for_line(&["the shared folder is left alone"]);
    };
    in_time(|| lose_twice(Etcd::start(3).pair(&[]), |site| site.coordinator.signal("STOP"), wake));
}

/// It still reaches the folder, and nothing else.
#[test]
#[ignore = "needs root, etcd, PostgreSQL, iproute2 and nftables"]
fn a_coordinator_that_is_cut_off_is_replaced_and_leaves_the_share_alone() {
    let host = Host::create();
    let reconnect = |site: &mut Site| {
        site.coordinator.wait_for_line(&["the shared folder is left alone"]);
        host.reconnect();
    };
    in_time(|| lose_twice(Etcd::start_on(&host.near, 3).pair_across(&host), |_| host.cut_off(), reconnect));
}

#[test]
#[ignore = "needs root, etcd and PostgreSQL"]
fn losing_one_etcd_member_costs_nothing() {
    in_time(lose_members);
}

fn lose_members() -> Tallies {
    let mut etcd = Etcd::start(3);
    let tallies = among_a_crowd(etcd.pair(&[]), |sites, crowd| {
        for (member, signal) in [(Some(0), "STOP"), (None, "KILL"), (None, "STOP")] {
            let member = member.unwrap_or_else(|| etcd.leader());
            etcd.members[member].signal(signal);
            std::thread::sleep(2 * TAKEOVER);
            crowd.go_on();
            etcd.members[member].kill();
            etcd.members[member] = etcd.member(member);
            etcd.members[member].wait_for_line(&["ready to serve client requests"]);
        }
        assert_eq!(sites.each_ref().map(|site| site.coordinator.log().matches("taking over").count()), [1, 0]);
    });
    assert!(tallies.values().all(|tally| tally.unknown == 0));
    tallies
}
