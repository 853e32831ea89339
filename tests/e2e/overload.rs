//! Bursts, floods, and clients that are slow or silent.

use a2z_harness::projects::{self, ECHO};
use a2z_harness::{Site, raw_exchange};
use std::io::{Read, Write};
use std::net::TcpStream;

fn send(site: &Site, query: &str) -> TcpStream {
    let mut stream = TcpStream::connect(&site.listen).unwrap();
    stream.set_read_timeout(Some(a2z_harness::PATIENCE)).unwrap();
    stream.write_all(format!("GET /procgi.exe?{query} HTTP/1.1\r\nconnection: close\r\n\r\n").as_bytes()).unwrap();
    stream
}

#[test]
fn a_burst_of_a_thousand_is_served_by_default() {
    rlimit::increase_nofile_limit(4096).unwrap();
    let site = Site::start(&[]);
    let z = site.node("Z", 1);
    let lock = projects::lock_lab(&z.projects);
    let visitors: Vec<_> = (0..1000).map(|_| send(&site, ECHO)).collect();
    site.wait_for_in_flight(1000);
    drop(lock);
    assert!(visitors.into_iter().all(|visitor| std::io::read_to_string(visitor).unwrap().starts_with("HTTP/1.1 200")));
}

#[test]
fn a_full_queue_refuses_its_own_project_only() {
    let site = Site::start(&["--max-request", "3"]);
    projects::lab(&site.projects("Y"), "Other");
    std::fs::remove_dir_all(site.projects("Y").join("Lab")).unwrap();
    let (z, _y) = (site.node("Z", 1), site.node("Y", 1));
    let lock = projects::lock_lab(&z.projects);
    let accepted = [(); 4].map(|()| site.ask(ECHO, b""));
    site.wait_for_in_flight(4);
    let refused = site.get(ECHO);
    assert_eq!((refused.status, refused.header("retry-after")), (503, "2"));
    assert_eq!(site.get("P=Other&WriteReport=Echo").status, 200);
    drop(lock);
    assert_eq!(accepted.map(|asking| asking.join().unwrap().unwrap().status), [200; 4]);
}

#[test]
fn slow_and_silent_clients_are_cut_off_and_hold_up_nobody() {
    let site = Site::start(&["--client-timeout", "0.5"]);
    let _z = site.node("Z", 1);
    let mut not_reading = send(&site, "P=Lab&WriteReport=Rows&n=40000");
    not_reading.read_exact(&mut [0; 1]).unwrap();
    assert_eq!(site.get(ECHO).status, 200);

    assert_eq!(raw_exchange(&site.listen, b""), "");
    assert_eq!(raw_exchange(&site.listen, b"GET /procgi.exe HTTP/1.1\r\nhalf"), "");
    assert_eq!(raw_exchange(&site.admin, b"GET /"), "");
    let stalled = raw_exchange(&site.listen, b"POST /procgi.exe HTTP/1.1\r\ncontent-length: 9\r\n\r\nP=");
    assert!(stalled.starts_with("HTTP/1.1 408"), "{stalled}");
    let mut received = Vec::new();
    let _ = not_reading.read_to_end(&mut received);
    assert!(received.len() < 40_000 * 500);
}
