//! `a2z status`, `drain`, `resume` and `replay`.

use a2z_harness::projects::{self, ECHO};
use a2z_harness::scripted::{READ, ScriptedNode, ToCoordinator, UNSAFE};
use a2z_harness::{Process, Reply, Site, a2z, wait_until, workbook};
use a2z_protocol::Failure;
use serde_json::Value;
use std::fs;

fn start(site: &Site, door: Option<&str>, arguments: &[&str]) -> Process {
    let token = door.map(|door| ("A2Z_ADMIN_TOKEN_FILE", site.token_file(door)));
    Process::start(a2z().args(arguments).env("A2Z_ADMIN", &site.admin).envs(token))
}

#[track_caller]
fn ends(mut process: Process, code: i32, words: &str) -> String {
    assert_eq!(process.wait_for_exit().code(), Some(code));
    assert!(process.log().contains(words));
    process.log()
}

#[track_caller]
fn wait_until_kept(site: &Site, timed_out: &Reply) {
    assert_eq!(timed_out.status, 504);
    wait_until("the request to be kept", || {
        let ended = &site.status()["abnormal_ends"][0];
        ended["number"] == timed_out.number() && ended["replay"] != "not_kept"
    });
}

#[test]
fn status_puts_faults_first_and_lines_up_japanese_names() {
    let site = Site::start(&[]);
    ends(start(&site, None, &["status"]), 0, "No node has joined");
    for name in ["Lab", "販売管理"] {
        workbook::project(&site.projects("Z"), name, "[reports.Echo]", &[("Echo", &["text"])]);
    }
    let z = site.node("Z", 2);
    assert_eq!(site.get(ECHO).status, 200);
    let table = ends(start(&site, None, &["status"]), 0, "No faults.");
    assert!(table.contains("\nPROJECT   NODES  RUNNING  WAITING  SERVED\n"), "{table}");
    assert!(table.contains("\nLab       1      0        0        1\n") && table.contains("\n販売管理  1      0 "));

    projects::lab(&site.projects("Y"), "Broken");
    fs::write(site.projects("Y").join("Broken/project.toml"), "=").unwrap();
    let _y = site.node("Y", 1);
    drop(z);
    site.wait_for_state("Z", "down");
    let table = ends(start(&site, None, &["status"]), 0, "FAULTS");
    for fault in ["販売管理 has no node", "Node Z is down", "Broken on Y did not load", "Lab on Y has a problem"] {
        assert!(table.split("\n\n").next().unwrap().contains(fault), "{table}");
    }
    let json: Value = serde_json::from_str(&ends(start(&site, Some("metrics"), &["status", "--json"]), 0, "")).unwrap();
    assert_eq!(json["nodes"][0]["state"], "down");
    ends(start(&site, None, &["status", "--admin", &site.listen]), 1, "is not an admin address");
}

#[test]
fn drain_waits_and_warns_of_a_project_that_it_leaves_with_no_node() {
    let mut site = Site::start(&[]);
    let (mut z, _y) = (ScriptedNode::join(&site, "Z"), site.node("Y", 1));
    ends(start(&site, Some("metrics"), &["drain", "Z"]), 1, "admin-token");
    ends(start(&site, Some("admin"), &["drain", "Q"]), 1, "no node Q");
    let (_asking, running) = (site.ask(READ, b""), z.receive());
    let draining = start(&site, Some("admin"), &["drain", "ｚ"]);
    draining.wait_for_line(&["Z is finishing 1"]);
    z.reply(running.number, "page");
    let told = ends(draining, 0, "Z is drained");
    assert!(told.contains("no node is left to serve Play") && !told.contains("Lab"));
    site.order(&["resume", "Z"]);
    assert_eq!(site.node_status("Z")["state"], "alive");
    site.coordinator.kill();
    ends(start(&site, None, &["status"]), 1, "Check that the coordinator is running");
}

#[test]
fn a_read_is_replayed_and_an_unsafe_write_only_by_force() {
    let site = Site::start(&["--timeout", "2"]);
    let mut z = ScriptedNode::join(&site, "Z");
    ends(start(&site, Some("admin"), &["replay", "１７００００００００５０１"]), 1, "no abnormal end");
    for (query, flags) in [(READ, &[][..]), (UNSAFE, &["--force"])] {
        let (timed_out, first) = (site.get(query), z.receive().number);
        wait_until_kept(&site, &timed_out);
        assert!(ends(start(&site, None, &["status"]), 0, timed_out.number()).contains("Play on Z is in Abnormal End"));
        assert_eq!(z.receive_cancel(), first);
        z.reply(first, "late");
        let replay = |flags: &[&str]| start(&site, Some("admin"), &[&["replay", timed_out.number()], flags].concat());
        if query == UNSAFE {
            ends(replay(&[]), 1, "--force");
            assert_eq!(site.node_status("Z")["running"], 0);
        }
        let (failing, again) = (replay(flags), z.receive());
        z.send(ToCoordinator::Failed(again.number, Failure::Internal, String::new()), b"");
        ends(failing, 1, &again.number.to_string());
        let (working, again) = (replay(flags), z.receive());
        assert_eq!(again.request.query, query);
        z.reply(again.number, "page");
        ends(working, 0, "status 200");
    }
}

#[test]
fn a_save_that_is_replayed_twice_is_applied_once() {
    let site = Site::start(&["--timeout", "2"]);
    let manifest = "database = 'sqlite:../Lab/data.db'\n[reports.Note.tables.t]\none = true\nsave_to = 'notes'\n\
                    key = ['id']\nsql = 'SELECT id, note FROM notes WHERE id = :id'";
    workbook::project(&site.projects("Z"), "Memo", manifest, &[("Note", &["メモ | {{t.note}} @text 20"])]);
    let database = rusqlite::Connection::open(site.projects("Z").join("Lab/data.db")).unwrap();
    database.execute_batch("CREATE TABLE notes (id INTEGER PRIMARY KEY, note TEXT)").unwrap();
    let count = || database.query_row("SELECT count(*) FROM notes", [], |row| row.get::<_, i64>(0)).unwrap();
    let z = site.node("Z", 1);
    let (mut form, lock) = (site.form("P=Memo&WriteReport=Note"), projects::lock_lab(&z.projects));
    let timed_out = form.set("メモ", 0, "一度だけ").press("保存");
    wait_until_kept(&site, &timed_out);
    drop(lock);
    wait_until("Z to be idle", || site.node_status("Z")["running"] == 0);
    for _ in 0..2 {
        site.order(&["replay", timed_out.number()]);
        assert_eq!(count(), 1);
    }
}
