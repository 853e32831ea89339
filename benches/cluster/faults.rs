//! What visitors see when the first server is killed, frozen or cut off: a2z, and HAProxy under the same faults.

use a2z_harness::hosts::Host;
use a2z_harness::load::{Tally, under_load};
use a2z_harness::{Process, Site, peers, projects};
use std::time::{Duration, Instant};
use std::{fs, process::Command, thread};

const QUERY: &str = "P=Sales&WriteReport=List&n=20";
const ROUNDS: usize = 3;

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    Freeze,
    Partition,
}

pub fn run() {
    println!("| Fault | Server | Requests | Failed | Slowest |\n|---|---|---|---|---|");
    for fault in [Fault::Kill, Fault::Freeze, Fault::Partition] {
        for (name, trial) in [("a2z", ours as fn(Fault) -> Tally), ("HAProxy", haproxy)] {
            let tallies = [(); ROUNDS].map(|()| trial(fault));
            let failed: usize = tallies.iter().map(|tally| tally.failures.len()).sum();
            let served: usize = tallies.iter().flat_map(|tally| tally.served.values()).sum();
            let slowest = tallies.iter().map(|tally| tally.slowest).max().unwrap();
            println!("| {fault:?} | {name} | {} | {failed} | {} ms |", served + failed, slowest.as_millis());
        }
    }
    let mut site = sales_site(&[]);
    let _z = site.node("Z", 2);
    // Until the new node is stored, or the restarted coordinator would not wait for it.
    std::thread::sleep(std::time::Duration::from_millis(100));
    let restart = |_| {
        let killed = Instant::now();
        site.restart();
        assert_eq!(site.get(QUERY).status, 200);
        killed.elapsed()
    };
    println!(
        "\nFrom `kill -9` of the coordinator to its next page, worst of 10: {:.0?}",
        (0..10).map(restart).max().unwrap()
    );
}

fn sales_site(flags: &[&str]) -> Site {
    let site = Site::start(flags);
    ["Z", "Y"].into_iter().for_each(|letter| projects::sales(&site.projects(letter)));
    site
}

fn suffer(fault: Fault, url: &str, victim: &mut Process, host: &Host) -> Tally {
    under_load(url, "</table>", 32, |_| {
        match fault {
            Fault::Kill => victim.kill(),
            Fault::Freeze => victim.signal("STOP"),
            Fault::Partition => host.cut_off(),
        }
        thread::sleep(Duration::from_secs(3));
    })
}

fn ours(fault: Fault) -> Tally {
    let host = Host::create();
    let site = sales_site(&["--link", &format!("{}:0", host.near)]);
    let (mut z, _y) = (site.node_from("Z", &mut host.wrap(&site.node_command("Z", 2))), site.node("Y", 2));
    suffer(fault, &site.url(QUERY), &mut z.process, &host)
}

/// Two lighttpd servers hold the same page as a file. HAProxy gives up on a reply after one second, which is what
/// lets it leave a frozen server, and which a site with slow pages could not do.
fn haproxy(fault: Fault) -> Tally {
    let (host, folder) = (Host::create(), tempfile::tempdir().unwrap());
    projects::sales(folder.path());
    let page = a2z_harness::a2z().arg("render").arg(folder.path().join("Sales")).arg(QUERY).output().unwrap();
    fs::write(folder.path().join("page"), page.stdout).unwrap();
    let server = |program: &str, flags: &str, name: &str, config: String| {
        fs::write(folder.path().join(name), config).unwrap();
        let mut command = Command::new(program);
        command.args(flags.split(' ')).arg(folder.path().join(name));
        command
    };
    let lighttpd = |name, at: &str| server("lighttpd", "-Df", name, peers::lighttpd_base(folder.path(), at));
    let (z, y, front) = (format!("{}:8080", host.far), peers::free_address(), peers::free_address());
    let mut first = peers::listening(&mut host.wrap(&lighttpd("z.conf", &z)), &z);
    let _second = peers::listening(&mut lighttpd("y.conf", &y), &y);
    let config = format!(
        "listen web\n mode http\n bind {front}\n balance first\n retries 3\n option redispatch 1\n\
         retry-on all-retryable-errors\n option httpchk GET /page\n timeout client 30s\n timeout connect 250ms\n\
         timeout check 250ms\n timeout server 1s\n default-server check inter 250ms fall 2 rise 1 maxconn 32\n\
         server z {z}\n server y {y}\n"
    );
    let _haproxy = peers::listening(&mut server("haproxy", "-db -f", "haproxy.cfg", config), &front);
    suffer(fault, &format!("http://{front}/page"), &mut first, &host)
}
