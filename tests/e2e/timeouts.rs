//! Abnormal End, as the manual describes it.

use a2z_harness::projects::{self, ECHO, SPIN};
use a2z_harness::scripted::{READ, SAVE, ScriptedNode};
use a2z_harness::{Site, wait_until};
use std::{io::Write, net::TcpStream};

#[test]
fn a_timeout_takes_the_project_off_the_node_until_its_late_result() {
    let site = Site::start(&["--timeout", "0.5"]);
    let (mut z, mut y) = (ScriptedNode::join(&site, "Z"), ScriptedNode::join(&site, "Y"));
    let (timed_out, late) = (site.get(SAVE), z.receive().number);
    assert!(timed_out.status == 504 && timed_out.text().contains("保存されている可能性"));
    site.wait_for_files("alive", &["Play_y.alv"]);
    assert_eq!(site.node_status("Z")["projects"][0]["state"], "abnormal_end");
    assert_eq!(site.status()["abnormal_ends"][0]["number"], timed_out.number());
    for counter in ["timeouts", "abnormal_ends"] {
        assert_eq!(site.metric(&format!(r#"a2z_{counter}_total{{node="Z",project="Play"}}"#)), 1.);
    }

    // The save is not sent again: the next that Y sees is this read.
    let (asking, next) = (site.ask(READ, b""), y.receive());
    y.reply(next.number, "page");
    assert_eq!(asking.join().unwrap().unwrap().number(), next.number.to_string());
    assert_eq!(z.receive_cancel(), late);
    z.reply(late, "late");
    site.wait_for_files("alive", &["Play_y.alv", "Play_z.alv"]);
    assert_eq!(site.node_status("Z")["projects"][0]["state"], "alive");
}

#[test]
fn endless_sql_is_cancelled_and_free_workers_serve_meanwhile() {
    let site = Site::start(&["--timeout", "1"]);
    let z = site.node("Z", 2);
    let timed_out = site.get(SPIN);
    assert_eq!((timed_out.status, site.get(ECHO).by()), (504, (200, "Z")));
    z.process.wait_for_line(&[timed_out.number(), "cancelled"]);
    wait_until("Z to recover", || site.node_status("Z")["projects"][0]["state"] == "alive");
    assert_eq!(site.node_status("Z")["running"], 0);
}

#[test]
fn a_report_with_its_own_timeout_outlasts_the_common_one() {
    let site = Site::start(&["--timeout", "0.3"]);
    let z = site.node("Z", 2);
    let lock = projects::lock_lab(&z.projects);
    let patient = site.ask("P=Lab&WriteReport=Patient", b"");
    site.wait_for_in_flight(1);
    assert_eq!(site.get(ECHO).status, 504);
    drop(lock);
    assert_eq!(patient.join().unwrap().unwrap().cells(), ["done"]);
}

#[test]
fn a_visitor_who_hangs_up_gives_the_worker_back() {
    let site = Site::start(&["--timeout", "600"]);
    let _z = site.node("Z", 1);
    let mut visitor = TcpStream::connect(&site.listen).unwrap();
    write!(visitor, "GET /procgi.exe?{SPIN} HTTP/1.1\r\n\r\n").unwrap();
    site.wait_for_in_flight(1);
    drop(visitor);
    assert_eq!((site.get(ECHO).by(), site.metric("a2z_abnormal_ends_total")), ((200, "Z"), 0.));
    assert_eq!(site.metric(r#"a2z_requests_total{project="Lab",status="abandoned"}"#), 1.);
}
