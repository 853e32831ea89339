//! Ten million requests, to see that memory, the data folder and open files stay flat.

use crate::wrk;
use a2z_harness::Site;
use a2z_harness::projects::ECHO;
use std::{fs, path::Path};

pub fn run() {
    let site = Site::start(&[]);
    let _z = site.node("Z", 4);
    println!("| Requests | Coordinator MB | Data folder KB | Open files |\n|---|---|---|---|");
    let mut total = 0;
    for round in 0.. {
        // With a long queue, requests live long enough to be stored and mirrored.
        total += wrk::run(&site.url(ECHO), [64, 900][round % 2], 10).requests;
        // Until the connections that wrk left have closed.
        std::thread::sleep(std::time::Duration::from_millis(300));
        let (memory, files) = (site.coordinator.megabytes("VmRSS"), site.coordinator.open_files());
        println!("| {total} | {memory:.0} | {} | {files} |", bytes_in(&site.path("data")) / 1024);
        if total >= 10_000_000 {
            break;
        }
    }
}

fn bytes_in(folder: &Path) -> u64 {
    let size = |path: &Path| if path.is_dir() { bytes_in(path) } else { path.metadata().map_or(0, |file| file.len()) };
    fs::read_dir(folder).unwrap().flatten().map(|entry| size(&entry.path())).sum()
}
