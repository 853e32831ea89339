//! The main job: a page from the highest live letter, with the shared folder, status and metrics following.

use a2z_harness::projects::{self, ECHO};
use a2z_harness::{Client, Process, Site, wait_until};
use std::fs;

#[test]
fn z_serves_then_y_when_z_is_busy_or_stopped() {
    let site = Site::start(&[]);
    let (_y, mut z) = (site.node("Y", 1), site.node("Z", 1));
    site.wait_for_files("alive", &["Lab_y.alv", "Lab_z.alv"]);
    let reply = site.get(ECHO);
    assert_eq!((reply.by(), reply.cells()), ((200, "Z"), vec!["hello".into()]));

    let lock = projects::lock_lab(&z.projects);
    let slow = site.ask(ECHO, b"");
    site.wait_for_in_flight(1);
    assert_eq!(site.get(ECHO).by(), (200, "Y"));
    drop(lock);
    assert_eq!(slow.join().unwrap().unwrap().by(), (200, "Z"));

    z.process.kill();
    site.wait_for_files("alive", &["Lab_y.alv"]);
    assert_eq!((site.get(ECHO).by(), site.metric("a2z_node_up")), ((200, "Y"), 1.));
    let _z = site.node("Z", 1);
    site.wait_for_files("alive", &["Lab_y.alv", "Lab_z.alv"]);
    assert_eq!(site.get(ECHO).by(), (200, "Z"));
}

#[test]
fn a_running_request_shows_everywhere_without_its_values() {
    let site = Site::start(&["--log-level", "debug"]);
    let z = site.node_from("Z", site.node_command("Z", 1).args(["--log-level", "debug"]));
    let lock = projects::lock_lab(&z.projects);
    let requests = [1, 2].map(|count| {
        let request = site.ask("P=Lab&WriteReport=Echo&v=confidential", b"");
        site.wait_for_in_flight(count);
        request
    });
    let status = site.status();
    let number = status["in_flight"][0]["number"].as_str().unwrap();
    assert_eq!(
        (&status["in_flight"][0]["node"], &status["nodes"][0]["projects"][0]["running"]),
        (&"Z".into(), &1.into())
    );
    assert_eq!((site.metric("a2z_in_flight_requests"), site.metric("a2z_queued_requests")), (1., 1.));
    let file = format!("Lab_z{number}.srt");
    site.wait_for_files("temp", &[&file]);
    let mirrored = fs::read_to_string(site.path("share/temp").join(file)).unwrap();
    assert!(mirrored.contains("Lab WriteReport Echo") && !mirrored.contains('='), "{mirrored}");

    drop(lock);
    let [first, _] = requests.map(|request| request.join().unwrap().unwrap());
    assert_eq!((first.number(), first.cells()), (number, vec!["confidential".into()]));
    site.wait_for_files("temp", &[]);
    let service = &site.node_status("Z")["projects"][0];
    assert_eq!((&service["served"], &service["waited"]), (&2.into(), &1.into()));
    assert_eq!(site.metric(r#"a2z_requests_total{project="Lab",status="2xx"}"#), 2.);
    site.coordinator.wait_for_line(&[number]);
    z.process.wait_for_line(&[number]);
    for text in [site.coordinator.log(), z.process.log(), status.to_string(), site.admin_get("/metrics").text()] {
        assert!(!text.contains("confidential") && !text.contains(&site.token("node")), "{text}");
    }
}

#[test]
fn every_metric_exists_before_its_first_event() {
    let site = Site::start(&[]);
    let _z = site.node("Z", 1);
    assert_eq!(site.admin_get("/healthz").status, 200);
    for name in ["timeouts", "abnormal_ends", "failovers"] {
        assert_eq!(site.metric(&format!(r#"a2z_{name}_total{{node="Z",project="Lab"}}"#)), 0.);
    }
    for name in ["requests_total", "in_flight_requests", "queued_requests", "request_duration_seconds_count"] {
        assert_eq!(site.metric(&format!(r#"a2z_{name}{{project="Lab""#)), 0.);
    }
}

#[test]
fn any_prefix_case_and_method_reaches_the_page() {
    let site = Site::start(&[]);
    let (_z, client) = (site.node("Z", 1), Client::default());
    let url = format!("http://{}/procgi14/procgi/ProCGI.exe", site.listen);
    assert_eq!(client.get(&format!("{url}?p=LAB&writereport=echo&V=%E6%9D%B1%E4%BA%AC+1")).cells(), ["東京 1"]);
    assert_eq!(client.send("POST", &url, &[], ECHO.as_bytes()).unwrap().cells(), ["hello"]);
    let head = client.send("HEAD", &site.url(ECHO), &[], b"").unwrap();
    assert_eq!(head.header("content-length"), site.get(ECHO).body.len().to_string());
    assert!(head.number().parse::<u64>().unwrap() % 1000 > 500);
}

#[test]
fn text_stays_text() {
    let site = Site::start(&[]);
    let _z = site.node("Z", 1);
    assert_eq!(site.get("P=Lab&WriteSheet=%E3%81%8A%E7%9F%A5%E3%82%89%E3%81%9B").cells(), ["&lt;b&gt;&amp;"]);
    assert_eq!(site.get("P=Lab&WriteReport=Echo&v=%3Cscript%3E").cells(), ["&lt;script&gt;"]);
    assert_eq!(site.get("P=Lab&WriteReport=Echo&v=%3D1%2B1").cells(), ["=1+1"]);
    let posing = site.get("P=Lab&WriteReport=One&id=1&user=boss");
    assert_eq!((posing.status, posing.cells().len()), (200, 0));
}

#[test]
fn large_bodies_cross_the_link_whole_both_ways() {
    let site = Site::start(&[]);
    let _z = site.node("Z", 1);
    let body = format!("padding={}&n=9000", "x".repeat(3_000_000));
    let cells = site.ask("P=Lab&WriteReport=Rows", body.as_bytes()).join().unwrap().unwrap().cells();
    assert!(cells.into_iter().eq((1..=9000).map(|row| format!("row {row:0500}"))));
}

#[test]
fn a_second_node_with_the_letter_or_a_wrong_token_is_refused() {
    let site = Site::start(&[]);
    let _z = site.node("Z", 1);
    let twin = Process::start(&mut site.node_command("z", 1));
    let stranger = Process::start(site.node_command("Y", 1).env("A2Z_TOKEN_FILE", site.token_file("cgi")));
    let lost = Process::start(site.node_command("X", 1).env("A2Z_COORDINATOR", &site.admin));
    for (mut node, reason) in [(twin, "Z is already in use"), (stranger, "node-token"), (lost, "--link")] {
        assert!(!node.wait_for_exit().success() && node.log().contains(reason), "{reason}");
    }
    assert_eq!((site.get(ECHO).by(), site.status()["nodes"].as_array().unwrap().len()), ((200, "Z"), 1));
}

#[test]
fn changed_new_and_removed_projects_are_noticed() {
    let site = Site::start(&[]);
    let z = site.node("Z", 1);
    projects::lab(&z.projects, "販売");
    site.wait_for_files("alive", &["Lab_z.alv", "販売_z.alv"]);
    let notice = "P=%E8%B2%A9%E5%A3%B2&WriteSheet=%E3%81%8A%E7%9F%A5%E3%82%89%E3%81%9B";
    projects::write_lab_workbook(&z.projects.join("販売/販売.xlsx"), "changed");
    wait_until("the new text", || site.get(notice).cells() == ["changed"]);
    fs::remove_dir_all(z.projects.join("販売")).unwrap();
    site.wait_for_files("alive", &["Lab_z.alv"]);
    assert_eq!(site.get(notice).status, 404);
}

#[test]
fn each_token_is_private_and_opens_only_its_own_door() {
    let site = Site::start(&[]);
    let _z = site.node("Z", 1);
    for door in ["node", "cgi", "metrics", "admin"] {
        #[cfg(unix)]
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&site.token_file(door).metadata().unwrap()) & 0o777, 0o600);
        let send = |url: &str, header| Client::default().send("POST", url, &[header], b"").unwrap().status;
        let resume = format!("http://{}/api/nodes/Z/resume", site.admin);
        let ordered = send(&resume, ("authorization", &format!("Bearer {}", site.token(door))));
        let relayed = Client::default().send("GET", &site.url(ECHO), &[("x-a2z-token", &site.token(door))], b"");
        assert_eq!((ordered == 403, relayed.unwrap().status == 403), (door != "admin", door != "cgi"), "{door}");
    }
}

#[test]
fn a_broken_save_leaves_the_last_good_version_serving_and_shows_in_status() {
    let site = Site::start(&[]);
    let z = site.node("Z", 1);
    let (lab, service) = (z.projects.join("Lab"), || site.node_status("Z")["projects"][0].clone());
    let manifest = fs::read_to_string(lab.join("project.toml")).unwrap();
    let later = manifest.replace(":v || '' AS v FROM one", "later AS v FROM one");
    fs::write(lab.join("~$Lab.xlsx"), "Excel's lock").unwrap();
    for (file, broken, cause) in [
        ("Lab.xlsx", "half a save", "Lab.xlsx"),
        ("project.toml", "[reports", "line 1"),
        ("project.toml", "", "empty"),
        ("project.toml", &later, "no such column: later"),
    ] {
        let good = fs::read(lab.join(file)).unwrap();
        fs::write(lab.join(file), broken).unwrap();
        wait_until(cause, || service()["last_good"] == true && service()["problems"].to_string().contains(cause));
        assert_eq!(site.get(ECHO).cells(), ["hello"]);
        fs::write(lab.join(file), good).unwrap();
        wait_until("the mended save", || service()["last_good"] == false);
    }

    fs::write(lab.join("project.toml"), later).unwrap();
    wait_until("the save to be held back", || service()["problems"].to_string().contains("later"));
    let database = rusqlite::Connection::open(lab.join("data.db")).unwrap();
    database.execute_batch("BEGIN EXCLUSIVE").unwrap();
    std::thread::sleep(std::time::Duration::from_millis(2500));
    assert_eq!(service()["last_good"], true);
    database.execute_batch("ALTER TABLE one ADD later DEFAULT 'migrated'; COMMIT").unwrap();
    wait_until("the save to be taken", || site.get(ECHO).cells() == ["migrated"]);
}

#[test]
fn nodes_whose_copies_differ_are_flagged() {
    let site = Site::start(&[]);
    let file = |letter, name| site.projects(letter).join("Lab").join(name);
    let share_workbook = || fs::copy(file("Z", "Lab.xlsx"), file("Y", "Lab.xlsx")).unwrap();
    let manifest = fs::read_to_string(file("Y", "project.toml")).unwrap();
    fs::write(
        file("Y", "project.toml"),
        format!("# Y's\n{manifest}").replace('\n', "\r\n").replace(":data", ":./data"),
    )
    .unwrap();
    share_workbook();
    let _nodes = ["Z", "Y"].map(|letter| site.node(letter, 1));
    let differ = || ["Z", "Y"].map(|letter| site.node_status(letter)["projects"][0]["differs"] == true);
    assert_eq!(differ(), [false; 2]);
    projects::write_lab_workbook(&file("Z", "Lab.xlsx"), "changed");
    wait_until("the flag", || differ() == [true; 2]);
    site.coordinator.wait_for_line(&["copies of the project differ"]);
    share_workbook();
    wait_until("the flag to go", || differ() == [false; 2]);
}

/// Each project keeps a database connection, and with it whatever its last request left there.
#[test]
fn one_worker_serves_many_projects_in_turn() {
    let site = Site::start(&[]);
    let names = ["A", "B", "C", "D", "E"];
    names.iter().for_each(|name| a2z_harness::projects::lab(&site.projects("Z"), name));
    let _z = site.node("Z", 1);
    assert_eq!(names.map(|name| site.get(&ECHO.replace("Lab", name)).status), [200; 5]);
}
