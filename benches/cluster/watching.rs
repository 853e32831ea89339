//! What a scrape and a status call cost in the largest cluster, and whether visitors notice them.

use a2z_harness::projects::{self, ECHO, SPIN};
use a2z_harness::{Client, Site};
use std::time::{Duration, Instant};
use std::{io::Write, net::TcpStream, thread};

const PROJECTS: usize = 50;
const HISTORY: usize = 10_000;
const CALLS: [&str; 2] = ["/metrics", "/api/status"];
const BUDGET: Duration = Duration::from_millis(50);

pub fn run() {
    let mut site = Site::start(&["--timeout", "600"]);
    let letters: Vec<_> = ('A'..='Z').map(String::from).collect();
    for letter in &letters {
        (1..PROJECTS).for_each(|index| projects::lab(&site.projects(letter), &format!("Project{index}")));
    }
    fill_history(&mut site);
    let _nodes: Vec<_> = letters.iter().map(|letter| site.node(letter, 1)).collect();
    assert_eq!(site.metric("a2z_project_nodes"), (letters.len() * PROJECTS) as f64);

    println!("| Call | KB | p50 | p99 | Slowest |\n|---|---|---|---|---|");
    let slowest = CALLS.map(|path| {
        let times = time(&format!("http://{}{path}", site.admin), Duration::ZERO);
        println!("| `{path}` | {} | {} |", site.admin_get(path).body.len() / 1024, spread(&times));
        times[times.len() - 1]
    });

    println!("\n| Both are called | One visitor's requests | p50 | p99 | Slowest |\n|---|---|---|---|---|");
    let second = Duration::from_secs(1);
    for (name, pause) in [("Never", None), ("Every second", Some(second)), ("Without a pause", Some(Duration::ZERO))] {
        let times = thread::scope(|threads| {
            for (url, pause) in CALLS.iter().filter_map(|path| Some((format!("http://{}{path}", site.admin), pause?))) {
                threads.spawn(move || time(&url, pause));
            }
            time(&site.url(ECHO), Duration::ZERO)
        });
        println!("| {name} | {} | {} |", times.len(), spread(&times));
    }
    assert!(cfg!(debug_assertions) || slowest.iter().all(|time| *time < BUDGET), "a call took over {BUDGET:?}");
}

/// Kills the coordinator with long queues. All of the history is then recent, which is a scrape's worst case.
fn fill_history(site: &mut Site) {
    const ROUND: usize = 2500;
    rlimit::increase_nofile_limit(2 * ROUND as u64).unwrap();
    for _ in 0..HISTORY / ROUND {
        let _z = site.node("Z", 1);
        let visit = |index| {
            let query = SPIN.replace("Lab", &format!("Project{}", 1 + index % (PROJECTS - 1)));
            let mut visitor = TcpStream::connect(&site.listen).unwrap();
            visitor.write_all(format!("GET /procgi.exe?{query} HTTP/1.1\r\n\r\n").as_bytes()).unwrap();
            visitor
        };
        let _visitors: Vec<_> = (0..ROUND).map(visit).collect();
        site.wait_for_in_flight(ROUND);
        // Until the last of them is stored.
        thread::sleep(Duration::from_millis(500));
        site.restart();
    }
    assert_eq!(site.metric("a2z_recent_abnormal_ends"), HISTORY as f64);
}

/// Asks for five seconds. Returns the times, sorted.
fn time(url: &str, pause: Duration) -> Vec<Duration> {
    let (client, started, mut times) = (Client::default(), Instant::now(), Vec::new());
    while started.elapsed() < Duration::from_secs(5) {
        let asked = Instant::now();
        assert_eq!(client.get(url).status, 200);
        times.push(asked.elapsed());
        thread::sleep(pause);
    }
    times.sort_unstable();
    times
}

fn spread(sorted: &[Duration]) -> String {
    [50, 99, 100].map(|percent| format!("{:.2?}", sorted[(sorted.len() - 1) * percent / 100])).join(" | ")
}
