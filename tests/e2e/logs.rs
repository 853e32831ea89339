//! Log formats, the log folder and the access log.

use a2z_harness::projects::ECHO;
use a2z_harness::{Client, Site, a2z, names_in, shim, wait_for, wait_until};
use serde_json::Value;
use std::{fs, path::Path, process::Stdio};

fn text_in(folder: &Path) -> String {
    names_in(folder).iter().map(|name| fs::read_to_string(folder.join(name)).unwrap()).collect()
}

#[test]
fn one_number_finds_a_request_in_both_logs_and_nothing_secret_is_there() {
    let site = Site::start(&["--access-log"]);
    let (folder, mut command) = (site.path("ログ"), site.node_command("Z", 1));
    command.envs([("A2Z_LOG_FORMAT", "JSON"), ("A2Z_ACCESS_LOG", "1")]).env("A2Z_LOG_DIR", &folder);
    let z = a2z_harness::Process::start(&mut command);
    site.wait_for_state("Z", "alive");
    let y = site.node("Y", 1);
    let headers = [("cookie", "s=Hush"), ("authorization", "Bearer Hush")];
    for (query, status) in [
        ("P=Lab&WriteReport=Echo&v=Hush", 200),
        ("P=Lab&WriteReport=BadSql&v=Hush", 500),
        ("v=Hush", 400),
        ("P=None&v=Hush", 404),
    ] {
        let reply = Client::default().send("GET", &site.url(query), &headers, b"").unwrap();
        site.coordinator.wait_for_line(&["answered", reply.number(), "client=127.", &format!("status={status}")]);
        if status / 100 != 4 {
            let line = wait_for("the line", || {
                text_in(&folder).lines().find(|it| it.contains(reply.number())).map(String::from)
            });
            let line: Value = serde_json::from_str(&line).unwrap();
            assert!(line["request"] == reply.number() && line["status"] == status, "{line}");
        }
    }
    let refused = shim::run(shim::command(&site, "v=Hush").env("REMOTE_ADDR", "192.0.2.7"), b"");
    site.coordinator.wait_for_line(&["answered", refused.number(), "client=192.0.2.7", "status=400"]);
    let all = site.coordinator.log() + &text_in(&folder);
    assert!(!all.contains("Hush") && !all.contains(&site.token("node")) && z.log().is_empty());

    site.order(&["drain", "Z"]);
    let (served, failed) = (site.get(ECHO), site.get("P=Lab&WriteReport=BadSql"));
    y.process.wait_for_line(&[failed.number()]);
    assert!(served.by() == (200, "Y") && !y.process.log().contains(served.number()));
}

#[test]
fn a_failure_to_start_reaches_the_folder_and_the_console() {
    let place = tempfile::tempdir().unwrap();
    let fail = |flags: &[&str]| {
        let output = a2z().current_dir(&place).args(["node", "--letter", "Z"]).args(flags).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(fail(&["--log-dir", "logs"]).contains("node-token"));
    assert!(text_in(&place.path().join("logs")).contains("node-token"));
    assert_eq!(serde_json::from_str::<Value>(&fail(&["--log-format", "json"])).unwrap()["level"], "ERROR");
    fs::write(place.path().join("file"), "").unwrap();
    assert!(fail(&["--log-dir", "file"]).contains("cannot write to --log-dir file"));
}

#[test]
fn a_console_that_is_stalled_or_full_does_not_stop_serving() {
    let full = fs::File::options().write(true).open("/dev/full").ok().map(Stdio::from);
    for console in [Stdio::piped()].into_iter().chain(full) {
        let mut site = Site::start(&["--access-log"]);
        site.coordinator.kill();
        let mut coordinator = site.coordinator_command().stderr(console).spawn().unwrap();
        let (client, url) = (Client::default(), site.url(""));
        let is_answered = || client.send("GET", &url, &[], b"").is_ok();
        wait_until("the coordinator", is_answered);
        // Several times what a pipe holds.
        let served = (0..1500).all(|_| is_answered());
        coordinator.kill().and_then(|()| coordinator.wait()).unwrap();
        assert!(served);
    }
}
