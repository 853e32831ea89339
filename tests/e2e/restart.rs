//! The coordinator's own stops, pauses and storage faults.

use a2z_harness::projects::{self, ECHO};
use a2z_harness::scripted::{ScriptedNode, UNSAFE};
use a2z_harness::{Process, Site};
use std::fs;

#[test]
fn after_kill_9_nodes_drains_and_history_come_back() {
    let mut site = Site::start(&[]);
    let (_z, y, mut x) = (site.node("Z", 1), site.node("Y", 1), ScriptedNode::join(&site, "X"));
    site.order(&["drain", "Z"]);
    let lock = projects::lock_lab(&y.projects);
    let read = site.ask(ECHO, b"");
    site.wait_for_in_flight(1);
    let read_number = site.status()["in_flight"][0]["number"].as_str().unwrap().to_owned();
    site.wait_for_files("temp", &[&format!("Lab_y{read_number}.srt")]);
    // A write is on record before its node sees it, so the kill may come at once.
    let (write, write_number) = (site.ask(UNSAFE, b""), x.receive().number.to_string());
    site.coordinator.kill();
    drop(lock);
    assert!(read.join().unwrap().is_err() && write.join().unwrap().is_err());
    fs::write(site.path("share/temp/notes.txt"), "not ours").unwrap();

    for _ in 0..2 {
        site.restart();
        let reply = site.get(ECHO);
        assert!(reply.by() == (200, "Y") && *reply.number() > *write_number);
        let status = site.status();
        let ended: Vec<_> = status["abnormal_ends"].as_array().unwrap().iter().map(|end| &end["number"]).collect();
        assert!(ended.len() <= 3 && [&read_number, &write_number].iter().all(|n| ended.iter().any(|end| end == n)));
        assert_eq!(site.node_status("X")["state"], "down");
        site.wait_for_state("Z", "draining");
        site.wait_for_files("alive", &["Lab_y.alv"]);
        site.wait_for_files("temp", &["notes.txt"]);
    }
    site.order(&["resume", "Z"]);
    assert_eq!(site.get(ECHO).by(), (200, "Z"));
}

#[test]
#[cfg(unix)]
fn sigterm_answers_what_is_under_way_first() {
    let mut site = Site::start(&[]);
    let z = site.node("Z", 1);
    let lock = projects::lock_lab(&z.projects);
    let asking = [(); 2].map(|()| site.ask(ECHO, b""));
    site.wait_for_in_flight(2);
    site.coordinator.signal("TERM");
    site.coordinator.wait_for_line(&["stopping"]);
    drop(lock);
    assert_eq!(asking.map(|asking| asking.join().unwrap().unwrap().status), [200; 2]);
    assert!(site.coordinator.wait_for_exit().success());
    site.wait_for_files("alive", &[]);
    site.restart();
    assert_eq!(site.status()["abnormal_ends"], serde_json::json!([]));
}

#[test]
#[cfg(unix)]
fn a_paused_coordinator_does_not_condemn_its_nodes() {
    let site = Site::start(&["--timeout", "3"]);
    let z = site.node("Z", 1);
    let lock = projects::lock_lab(&z.projects);
    let asking = site.ask(ECHO, b"");
    site.wait_for_in_flight(1);
    site.coordinator.signal("STOP");
    drop(lock);
    std::thread::sleep(std::time::Duration::from_secs(4));
    site.coordinator.signal("CONT");
    assert_eq!((asking.join().unwrap().unwrap().by(), site.get(ECHO).by()), ((200, "Z"), (200, "Z")));
    assert!(!site.coordinator.log().contains("node lost") && !z.process.log().contains("link lost"));
}

#[test]
fn a_damaged_or_shared_store_stops_the_start() {
    let mut site = Site::start(&[]);
    let refusal = |site: &Site| {
        let mut refused = Process::start(&mut site.coordinator_command());
        assert!(!refused.wait_for_exit().success());
        refused.log()
    };
    assert!(refusal(&site).contains("another coordinator is using this data folder"));
    site.coordinator.kill();
    fs::write(site.path("data/store/db"), "damaged ".repeat(1000)).unwrap();
    assert!(refusal(&site).contains("it is damaged") && refusal(&site).contains("it is damaged"));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root, to mount a small disk"]
fn a_full_disk_stops_the_coordinator_with_the_cause_and_loses_nothing() {
    let folder = Site::new_folder();
    let disk = a2z_harness::mount::Mount::small_disk(&folder.path().join("data"));
    let mut site = Site::start_in(folder, &[]);
    let _unmounted_first = disk;
    let (_z, _y) = (site.node("Z", 1), site.node("Y", 1));
    site.order(&["drain", "Z"]);
    assert!(fs::write(site.path("data/filler"), vec![0; 5 << 20]).is_err());
    let write = || site.ask("P=Lab&ReadReport=Unannounced", b"").join().unwrap();
    assert!((0..5000).any(|_| !write().is_ok_and(|reply| reply.by().1 == "Y")));
    assert!(!site.coordinator.wait_for_exit().success());
    site.coordinator.wait_for_line(&["a2z: cannot write the store", "No space left"]);

    fs::remove_file(site.path("data/filler")).unwrap();
    site.restart();
    assert_eq!((site.get(ECHO).by(), &site.node_status("Z")["drained"]), ((200, "Y"), &true.into()));
}

#[test]
#[cfg(unix)]
fn a_connection_made_just_before_sigterm_is_served_and_a_long_job_goes_on_record() {
    use std::io::Write;
    let mut site = Site::start(&["--timeout", "1"]);
    let _z = site.node("Z", 2);
    let job = site.get(&format!("{}&NoTimeOut=5", projects::SPIN));
    site.coordinator.signal("STOP");
    let mut visitor = std::net::TcpStream::connect(&site.listen).unwrap();
    write!(visitor, "GET /procgi.exe?{ECHO} HTTP/1.1\r\n\r\n").unwrap();
    ["TERM", "CONT"].into_iter().for_each(|signal| site.coordinator.signal(signal));
    assert!(std::io::read_to_string(visitor).unwrap().starts_with("HTTP/1.1 200"));
    assert!(site.coordinator.wait_for_exit().success());
    site.restart();
    assert_eq!(site.status()["abnormal_ends"][0]["number"], job.number());
}
