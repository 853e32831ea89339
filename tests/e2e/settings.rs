//! `proles.ini`, and the request options that it and XCute's addresses carry.

use a2z_harness::projects::{self, ECHO};
use a2z_harness::xcute::old_procgi;
use a2z_harness::{Client, PATIENCE, Process, Site, a2z, wait_for};
use std::fs;

fn site_with(ini: &[u8], flags: &[&str]) -> Site {
    let folder = Site::new_folder();
    fs::write(folder.path().join("proles.ini"), ini).unwrap();
    Site::start_in(folder, &[flags, &["--config", "proles.ini"]].concat())
}

#[test]
fn a_real_proles_ini_sets_up_both_programs_and_a_differing_node_is_flagged() {
    // 共有 and a comment, in Shift_JIS.
    let ini = b"; \x8e\xc0\x8d\x73\x83\x54\x81\x5b\x83\x6f\x82\xcc\x90\xdd\x92\xe8\r\n[cgi]\r\ncgi_path=.\\\x8b\xa4\x97\x4c\\\r\n\
        PROWEBA2Z = s\r\nUnknown=C:\\new\r\nTimeOut=45 ; seconds\r\n[Proweb]\r\nScalable=1\r\n";
    let mut site = site_with(ini, &[]);
    site.coordinator.kill();
    site.coordinator = Process::start(site.coordinator_command().env_remove("A2Z_CGI_PATH"));
    site.coordinator.wait_for_line(&["coordinator ready"]);
    fs::write(site.path("other.ini"), "\u{feff}ProWebA2Z=Ｔ\nTimeOut=６０\nScalable=1\n").unwrap();
    let _nodes = [("S", "proles.ini"), ("T", "other.ini")].map(|(letter, ini)| {
        let mut node = a2z();
        node.args(["node", "--coordinator", &site.link, "--config"]).arg(site.path(ini));
        site.node_from(
            letter,
            node.env("A2Z_TOKEN_FILE", site.token_file("node")).env("A2Z_PROJECTS", site.projects(letter)),
        )
    });
    site.wait_for_files("../共有/alive", &["Lab_s.alv", "Lab_t.alv"]);
    let differing = ["S", "T"].map(|letter| site.node_status(letter)["differing_settings"].to_string());
    assert_eq!(differing, ["[]", r#"["TimeOut"]"#]);
    assert!(fs::read(site.path("proles.ini")).unwrap() == ini);
}

#[test]
fn a_bad_value_names_its_key_and_line() {
    let folder = tempfile::tempdir().unwrap();
    for (command, line) in [("coordinator", "TimeOut=soon"), ("coordinator", "Charset=EBCDIC"), ("node", "ProWebA2Z=7")]
    {
        fs::write(folder.path().join("proles.ini"), format!("[CGI]\r\n\r\n{line}\r\n")).unwrap();
        let mut refused = Process::start(a2z().current_dir(&folder).args([command, "--config", "proles.ini"]));
        let expected = format!("proles.ini line 3: {}", line.split('=').next().unwrap());
        assert!(!refused.wait_for_exit().success() && refused.log().contains(&expected), "{expected}");
    }
}

#[test]
fn charset_debug_and_max_request_take_effect_and_a_flag_beats_the_file() {
    let site = site_with(b"Charset=sjis\nDebug=1\nMaxRequest=1\nTimeOut=7200\nScalable=-1;off", &["--timeout", "30"]);
    let z = site.node("Z", 1);
    assert_eq!(site.get("P=Lab&WriteReport=Echo&v=%95%5C").cells(), ["表"]);
    assert!(site.get("P=Lab&WriteReport=BadSql").text().contains("no such table"));
    site.wait_for_files("alive", &["Lab_z.alv"]);
    let page = old_procgi(&site.path("share"), "Lab", b"P=Lab&WriteReport=Echo&v=\x95\x5c", PATIENCE).unwrap();
    assert!(page.windows(4).any(|cell| cell == b">\x95\x5c<") && String::from_utf8_lossy(&page).contains("Shift_JIS"));

    let lock = projects::lock_lab(&z.projects);
    let accepted = [(); 2].map(|()| site.ask(ECHO, b""));
    site.wait_for_in_flight(2);
    assert_eq!(site.get(ECHO).status, 503);
    drop(lock);
    assert_eq!(accepted.map(|asking| asking.join().unwrap().unwrap().status), [200; 2]);
}

#[test]
fn deny_conti_request_cancels_only_the_earlier_of_two_identical_requests() {
    let site = site_with(b"DenyContiRequest=1", &[]);
    let z = site.node("Z", 1);
    let lock = projects::lock_lab(&z.projects);
    let (earlier, different) = (site.ask(ECHO, b""), site.ask(ECHO, b"v=other"));
    site.wait_for_in_flight(2);
    let url = site.url(ECHO);
    let another =
        std::thread::spawn(move || Client::default().send("GET", &url, &[("x-forwarded-for", "192.0.2.1")], b""));
    site.wait_for_in_flight(3);
    let later = site.ask(ECHO, b"");
    assert_eq!(earlier.join().unwrap().unwrap().status, 409);
    drop(lock);
    assert_eq!(
        [later, different, another].map(|asking| asking.join().unwrap().unwrap().cells()),
        [["hello"], ["other"], ["hello"]]
    );
}

#[test]
fn no_time_out_shows_a_waiting_page_until_the_result_is_ready_for_its_requester() {
    let site = Site::start(&["--timeout", "0.3"]);
    let z = site.node("Z", 2);
    let lock = projects::lock_lab(&z.projects);
    let waiting = site.get(&format!("{ECHO}&NoTimeOut=1"));
    let again = site.url(waiting.header("refresh").strip_prefix("1; url=?").unwrap());
    let cookie = waiting.header("set-cookie").split(';').next().unwrap();
    let look = |cookie: &str| Client::default().send("GET", &again, &[("cookie", cookie)], b"").unwrap();
    assert_eq!(site.get(ECHO).status, 504);
    assert!(look(cookie).text().contains("処理中"));

    drop(lock);
    let result = wait_for("the result", || Some(look(cookie)).filter(|reply| reply.header("refresh").is_empty()));
    assert_eq!((result.by(), result.number(), result.cells()), ((200, "Z"), waiting.number(), vec!["hello".into()]));
    assert_eq!(
        [look(""), look(&format!("a2z_visitor={}", "0".repeat(64))), look(cookie)].map(|reply| reply.status),
        [404, 404, 200]
    );
    assert_eq!(site.get("P=None&NoTimeOut=1").status, 404);
}
