//! The shared folder vanishes or hangs, in a cluster of agents and old run servers.

use a2z_harness::load::under_load;
use a2z_harness::projects::ECHO;
use a2z_harness::xcute::{ProWeb, old_procgi};
use a2z_harness::{PATIENCE, Site, wait_until};
use std::collections::HashSet;
use std::path::Path;
use std::{fs, thread};

const ALIVE: [&str; 4] = ["Lab_y.alv", "Lab_z.alv", "Old_w.alv", "Old_x.alv"];

fn wait_for_share(site: &Site, state: &str) {
    wait_until(&format!("the share to be {state}"), || site.status()["share"]["state"] == state);
    site.coordinator.wait_for_line(&[if state == "ok" { "[3036]" } else { "[3037]" }]);
    assert_eq!(site.metric("a2z_share_up"), if state == "ok" { 1. } else { 0. });
}

/// Each of four visitors asks the old servers, and each of two old clients asks the agents. All get their own pages.
fn mixed_traffic(site: &Site, share: &Path, round: &str, each: usize) {
    ["W", "X"].into_iter().for_each(|letter| site.wait_for_state(letter, "alive"));
    site.wait_for_files("alive", &ALIVE);
    thread::scope(|threads| {
        for visitor in 0..6 {
            threads.spawn(move || {
                for mark in (0..each).map(|index| format!("{round}-{visitor}-{index}-")) {
                    let page = match visitor {
                        0..4 => site.get(&format!("P=Old&pause={visitor}&v={mark}")).body,
                        _ => old_procgi(share, "Lab", format!("{ECHO}{mark}").as_bytes(), PATIENCE).unwrap(),
                    };
                    let page = String::from_utf8_lossy(&page);
                    assert!(page.contains(&mark) && page.trim_end().ends_with("</html>"), "{mark}: {page}");
                }
            });
        }
    });
}

/// `share` is where the old programs find the folder.
fn survives(site: &Site, share: &Path, each: usize, outage: impl FnOnce(&ProWeb)) {
    let (_z, _y) = (site.node("Z", 2), site.node("Y", 2));
    let servers = ['x', 'w'].map(|letter| ProWeb::start(share, letter, &["Old"]));
    let tally = under_load(&site.url(ECHO), "hello", 2, |_| {
        mixed_traffic(site, share, "before", each);
        outage(&servers[0]);
        wait_for_share(site, "ok");
        mixed_traffic(site, share, "after", each);
    });
    assert!(tally.failures.is_empty(), "{tally:?}");
    let received = servers.map(|server| server.received()).concat();
    assert_eq!((received.len(), received.iter().collect::<HashSet<_>>().len()), (8 * each, 8 * each));
    site.wait_for_files("temp", &[]);
}

#[test]
fn a_mixed_cluster_serves_through_the_loss_of_the_share() {
    let site = Site::start(&[]);
    survives(&site, &site.path("share"), 50, |_| {
        fs::rename(site.path("share"), site.path("away")).unwrap();
        wait_for_share(&site, "lost");
        assert_eq!((site.get("P=Old").status, site.get(ECHO).status), (503, 200));
        assert!(!site.path("share").exists());
        ALIVE.into_iter().for_each(|name| fs::remove_file(site.path("away/alive").join(name)).unwrap());
        fs::rename(site.path("away"), site.path("share")).unwrap();
    });
}

#[test]
fn a_share_that_is_not_mounted_at_a_restart_is_not_made_on_the_local_disk() {
    let mut site = Site::start(&[]);
    let _z = site.node("Z", 1);
    site.wait_for_files("alive", &["Lab_z.alv"]);
    site.coordinator.kill();
    fs::rename(site.path("share"), site.path("away")).and_then(|()| fs::create_dir(site.path("share"))).unwrap();
    site.restart();
    wait_for_share(&site, "lost");
    site.wait_for_state("Z", "alive");
    assert_eq!((site.get(ECHO).status, fs::read_dir(site.path("share")).unwrap().count()), (200, 0));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root and bindfs"]
fn a_share_that_sends_no_events_and_then_hangs_is_survived_too() {
    let folder = Site::new_folder();
    let behind = folder.path().join("behind");
    fs::create_dir(&behind).unwrap();
    let mount = a2z_harness::mount::Mount::share(&behind, &folder.path().join("share"));
    let site = Site::start_in(folder, &["--timeout", "4"]);
    let unmounted_first = mount;
    let server = unmounted_first.server.as_ref().unwrap();
    survives(&site, &behind, 3, |x| {
        server.signal("STOP");
        let overdue = site.ask("P=Old&v=overdue", b"");
        wait_for_share(&site, "lost");
        assert_eq!((overdue.join().unwrap().unwrap().status, site.get(ECHO).status), (504, 200));
        server.signal("CONT");
        wait_for_share(&site, "ok");
        assert!(!x.received().iter().any(|query| query.ends_with(b"overdue")));
    });
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root, to mount a small disk"]
fn a_full_share_is_lost_once_and_its_request_fails_at_once() {
    let folder = Site::new_folder();
    let disk = a2z_harness::mount::Mount::small_disk(&folder.path().join("small"));
    let site = Site::start_in(folder, &["--cgi-path", "small"]);
    let _unmounted_first = disk;
    let _x = ProWeb::start(&site.path("small"), 'x', &["Old"]);
    site.wait_for_state("X", "alive");
    assert!(fs::write(site.path("small/filler"), vec![0; 5 << 20]).is_err());
    // The second waits two seconds for a node, through several attempts to reach the share.
    assert_eq!([(); 2].map(|()| site.get("P=Old").status), [503; 2]);
    assert_eq!(["[3037]", "[3036]"].map(|code| site.coordinator.log().matches(code).count()), [1, 0]);
    fs::remove_file(site.path("small/filler")).unwrap();
    wait_for_share(&site, "ok");
    assert_eq!(site.get("P=Old").status, 200);
}
