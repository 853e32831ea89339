//! Old run servers as nodes, reached through the shared folder alone.

use a2z_harness::projects::{self, ECHO};
use a2z_harness::xcute::{PAGE_START, ProWeb};
use a2z_harness::{Client, Process, Site, names_in, shim, wait_until};
use std::fs;

const OLD: &str = "P=Old&WriteReport=List";

fn old_server(site: &Site, letter: char, projects: &[&str]) -> ProWeb {
    let proweb = ProWeb::start(&site.path("share"), letter, projects);
    site.wait_for_state(&letter.to_uppercase().to_string(), "alive");
    proweb
}

#[test]
fn an_old_server_gets_the_query_untouched_and_its_page_is_relayed_whole() {
    let site = Site::start(&[]);
    fs::create_dir(site.path("share/temp1")).unwrap();
    let x = old_server(&site, 'X', &["Old"]);
    assert_eq!(site.node_status("X")["kind"], "legacy");
    let query = "p=old&WriteReport=List&q=%95%5c+%FF&pause=300";
    let reply = site.get(query);
    assert_eq!((reply.by(), reply.header("content-type")), ((200, "X"), "text/html; charset=Shift_JIS"));
    assert_eq!(reply.body, [PAGE_START, query.as_bytes(), b"</html>\r\n"].concat());
    site.wait_for_files("temp", &[]);
    site.wait_for_files("temp1", &[&format!("Old_x{}.srt", reply.number())]);

    assert!(site.get("P=Old&pause=100&bare").text().ends_with("bare"));
    assert_eq!(site.ask(OLD, b"Set_R2C2=1").join().unwrap().unwrap().status, 200);
    assert_eq!(shim::run(&mut shim::command(&site, "P=Old&q=東京 <%41>"), b"").status, 200);
    let file = b"--b\r\nContent-Disposition: form-data; name=f; filename=a\r\n\r\nfile\r\n--b--";
    let kind = [("content-type", "multipart/form-data; boundary=b")];
    let upload = Client::default().send("POST", &site.url(OLD), &kind, file);
    assert_eq!(upload.unwrap().status, 415);
    assert_eq!(x.received()[2..], [format!("{OLD}&Set_R2C2=1").as_bytes(), "P=Old&q=東京 <%41>".as_bytes()]);
}

#[test]
fn an_old_server_has_the_workers_that_are_set() {
    let site = Site::start(&["--legacy-workers", "2"]);
    let (z, _y) = (old_server(&site, 'z', &["Old"]), old_server(&site, 'y', &["Old"]));
    z.set_hung(true);
    let held = [(); 2].map(|()| site.ask(OLD, b""));
    site.wait_for_in_flight(2);
    assert_eq!(site.get(OLD).by(), (200, "Y"));
    z.set_hung(false);
    held.into_iter().for_each(|asking| assert_eq!(asking.join().unwrap().unwrap().by(), (200, "Z")));
}

#[test]
fn a_moved_project_never_goes_back_to_an_old_server_unless_it_opts_in() {
    let mut site = Site::start(&[]);
    let z = old_server(&site, 'z', &["Lab"]);
    assert_eq!(site.get(ECHO).by(), (200, "Z"));
    let mut y = site.node("Y", 1);
    assert_eq!(site.get(ECHO).by(), (200, "Y"));
    site.order(&["resume", "Y"]);
    y.process.kill();
    site.restart();
    site.wait_for_state("Z", "alive");
    assert_eq!((site.get(ECHO).status, z.received().len()), (503, 1));

    let manifest = y.projects.join("Lab/project.toml");
    fs::write(&manifest, format!("allow_legacy = true\n{}", fs::read_to_string(&manifest).unwrap())).unwrap();
    let _y = site.node("Y", 1);
    assert_eq!(site.get(ECHO).by(), (200, "Z"));
}

#[test]
fn a_foreign_alv_on_an_agents_letter_is_a_clash() {
    let site = Site::start(&[]);
    let (_z, _y, _x) = (site.node("Z", 1), site.node("Y", 1), old_server(&site, 'x', &["Old"]));
    let mut late = Process::start(&mut site.node_command("X", 1));
    assert!(!late.wait_for_exit().success() && late.log().contains("letter X") && late.log().contains("W is free"));

    site.wait_for_files("alive", &["Lab_y.alv", "Lab_z.alv", "Old_x.alv"]);
    let intruder = ProWeb::start(&site.path("share"), 'z', &["Lab"]);
    site.coordinator.wait_for_line(&["node paused", "W is free"]);
    assert!(site.get(ECHO).by() == (200, "Y") && site.node_status("Z")["clash"].is_string());
    assert!(fs::read(site.path("share/alive/Lab_z.alv")).unwrap().is_empty() && intruder.received().is_empty());
    drop(intruder);
    site.wait_for_state("Z", "alive");
    assert_eq!(site.get(ECHO).by(), (200, "Z"));
}

#[test]
fn with_scalable_a_timeout_deletes_the_alv_and_leaves_an_abnd_to_replay() {
    let site = Site::start(&["--timeout", "1"]);
    let (z, y) = (old_server(&site, 'z', &["Old"]), old_server(&site, 'y', &["Old"]));
    z.set_hung(true);
    let timed_out = site.get(OLD);
    let abnd = format!("Old_z{}.ABND", timed_out.number());
    site.wait_for_files("alive", &["Old_y.alv"]);
    site.wait_for_files("log", &[&abnd]);
    assert_eq!((timed_out.status, site.metric(r#"a2z_timeouts_total{node="Z""#)), (504, 1.));
    assert_eq!((site.get(OLD).by(), y.received().len()), ((200, "Y"), 1));

    z.set_hung(false);
    site.wait_for_state("Z", "alive");
    assert_eq!((site.get(OLD).by(), z.received().len()), ((200, "Z"), 1));
    fs::copy(site.path("share/log").join(&abnd), site.path("share/copy")).unwrap();
    fs::rename(site.path("share/copy"), site.path("share/temp").join(abnd).with_extension("srt")).unwrap();
    wait_until("the replay", || z.received() == [OLD.as_bytes(); 2]);
    // The replay's files are the operator's, and stay through the next exchange.
    assert_eq!(site.get("P=Old&pause=300").status, 200);
    site.wait_for_files(
        "temp",
        &["Old_Z{}.htmp", "Old_z{}.srt"]
            .map(|name| name.replace("{}", timed_out.number()))
            .each_ref()
            .map(String::as_str),
    );
}

#[test]
fn without_scalable_a_dead_machine_keeps_getting_requests() {
    let folder = Site::new_folder();
    fs::write(folder.path().join("proles.ini"), "[Proweb]\r\nScalable=0\r\nTimeOut=0.5\r\n").unwrap();
    let site = Site::start_in(folder, &["--config", "proles.ini"]);
    let (z, y) = (old_server(&site, 'z', &["Old"]), old_server(&site, 'y', &["Old"]));
    z.set_hung(true);
    assert_eq!(([(); 2].map(|()| site.get(OLD).status), y.received().len()), ([504; 2], 0));
    assert_eq!(names_in(&site.path("share/alive")), ["Old_y.alv", "Old_z.alv"]);
}

#[test]
fn a_late_reply_is_cleaned_up() {
    let site = Site::start(&["--timeout", "0.3"]);
    let _z = old_server(&site, 'z', &["Old"]);
    assert_eq!(site.get("P=Old&pause=1000").status, 504);
    site.wait_for_files("temp", &[]);
    wait_until("the Abnormal End to clear", || site.node_status("Z")["projects"][0]["state"] == "alive");
}

#[test]
fn after_a_crash_our_own_start_file_is_withdrawn_and_never_run_by_an_agent() {
    let mut site = Site::start(&[]);
    let z = old_server(&site, 'z', &["Lab"]);
    z.set_hung(true);
    let asking = site.ask(ECHO, b"");
    wait_until("the start file", || names_in(&site.path("share/temp")).iter().any(|name| name.ends_with(".srt")));
    site.coordinator.kill();
    drop((z, asking.join()));
    site.restart();
    let z = site.node("Z", 1);
    let _locked = projects::lock_lab(&z.projects);
    site.wait_for_files("temp", &[]);
    assert_eq!((names_in(&site.path("share/log")).len(), &site.node_status("Z")["running"]), (1, &0.into()));
}

#[test]
#[cfg(target_os = "linux")]
fn a_reply_that_is_still_open_is_not_taken_at_an_early_end_tag() {
    use std::io::Write;
    let site = Site::start(&[]);
    let z = old_server(&site, 'z', &["Old"]);
    z.set_hung(true);
    let asking = site.ask(OLD, b"");
    let start = a2z_harness::wait_for("the start file", || {
        names_in(&site.path("share/temp")).into_iter().find(|name| name.ends_with(".srt"))
    });
    let mut htmp = fs::File::create(site.path("share/temp").join(start).with_extension("htmp")).unwrap();
    for part in ["<html>1</html>", "<html>2</html>"] {
        htmp.write_all(part.as_bytes()).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(800));
    }
    drop(htmp);
    assert_eq!(asking.join().unwrap().unwrap().text(), "<html>1</html><html>2</html>");
}
