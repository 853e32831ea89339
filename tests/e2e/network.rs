//! Across a network: encryption with only the token, and partitions.

use a2z_harness::hosts::Host;
use a2z_harness::load::under_load;
use a2z_harness::projects::ECHO;
use a2z_harness::scripted::{READ, ScriptedNode};
use a2z_harness::{Client, Process, Site, raw_exchange, shim, wait_until};
use std::process::Command;

#[test]
#[ignore = "needs root, iproute2 and tcpdump"]
fn another_machine_needs_only_the_token_and_nothing_crosses_in_the_clear() {
    let host = Host::create();
    let address = format!("{}:0", host.near);
    let site = Site::start(&["--link", &address, "--listen", &address]);
    let capture = Process::start(&mut host.wrap(Command::new("tcpdump").args(["-lnAi", "cable", "--immediate-mode"])));
    capture.wait_for_line(&["listening on cable"]);
    let _z = site.node_from("Z", &mut host.wrap(&site.node_command("Z", 1)));
    let query = "P=Lab&WriteReport=Echo&v=confidential";
    for coordinator in [&site.link, &site.listen] {
        let mut far = host.wrap(shim::command(&site, query).env("A2Z_COORDINATOR", coordinator));
        assert_eq!(shim::run(&mut far, b"").cells(), ["confidential"]);
        assert_eq!(shim::run(far.env("A2Z_TOKEN_FILE", site.token_file("node")), b"").status, 403);
    }
    let mut stranger =
        Process::start(host.wrap(&site.node_command("Y", 1)).env("A2Z_TOKEN_FILE", site.token_file("cgi")));
    assert!(!stranger.wait_for_exit().success() && stranger.log().contains("node-token"));
    wait_until("the capture", || capture.log().contains("cgi.a2z.invalid"));
    for secret in ["confidential", "WriteReport", &site.token("node"), &site.token("cgi")] {
        assert!(!capture.log().contains(secret), "{secret}");
    }
    assert_eq!(raw_exchange(&site.link, b"A2Z\x02"), "");
    let in_the_clear = Client::default().send("GET", &site.url(ECHO), &[("x-a2z-token", &site.token("cgi"))], b"");
    assert_eq!(in_the_clear.unwrap().status, 403);
}

#[test]
#[ignore = "needs root and iproute2"]
fn another_machine_is_believed_or_shown_the_status_only_with_a_token() {
    let host = Host::create();
    let address = format!("{}:0", host.near);
    let site = Site::start(&["--listen", &address, "--admin", &address]);
    let mut z = ScriptedNode::join(&site, "Z");
    let mut far = host.wrap(shim::command(&site, READ).env("REMOTE_USER", "clerk"));
    let asking = std::thread::spawn(move || shim::run(&mut far, b""));
    let got = z.receive();
    assert_eq!((got.request.client, got.request.user.as_deref()), ("192.0.2.7".parse().ok(), Some("clerk")));
    z.reply(got.number, "page");
    assert_eq!(asking.join().unwrap().status, 200);

    assert_eq!(["/healthz", "/metrics", "/api/status"].map(|path| site.admin_get(path).status), [200, 403, 403]);
    let bearer = format!("Bearer {}", site.token("metrics"));
    let scrape =
        Client::default().send("GET", &format!("http://{}/metrics", site.admin), &[("authorization", &bearer)], b"");
    assert_eq!(scrape.unwrap().status, 200);
}

#[test]
#[ignore = "needs root, iproute2 and nftables"]
fn a_partition_fails_no_request_and_the_node_rejoins() {
    let host = Host::create();
    let site = Site::start(&["--link", &format!("{}:0", host.near)]);
    let (z, _y) = (site.node_from("Z", &mut host.wrap(&site.node_command("Z", 2))), site.node("Y", 2));
    let tally = under_load(&site.url(ECHO), "hello", 8, |_| {
        host.cut_off();
        site.wait_for_state("Z", "down");
        z.process.wait_for_line(&["link lost"]);
        host.reconnect();
        site.wait_for_state("Z", "alive");
    });
    assert!(tally.failures.is_empty() && site.metric("a2z_failovers_total") > 0., "{tally:?}");
    assert_eq!(site.get(ECHO).by(), (200, "Z"));
}
