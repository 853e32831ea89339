//! What the shared folder and the shim cost.

use a2z_harness::projects::ECHO;
use a2z_harness::xcute::{ProWeb, old_procgi};
use a2z_harness::{Client, PATIENCE, Site, shim};
use std::process::{Command, Stdio};
use std::time::Instant;

/// The median and the 99th percentile of each job in ms. The jobs take turns, so that they meet the same noise.
fn measure<const N: usize>(rounds: usize, jobs: [&mut dyn FnMut(); N]) -> [[f64; 2]; N] {
    let mut times = [(); N].map(|()| Vec::new());
    for index in (0..rounds * N).map(|turn| turn % N) {
        let started = Instant::now();
        jobs[index]();
        times[index].push(started.elapsed().as_secs_f64() * 1000.);
    }
    times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        [times[rounds / 2], times[rounds * 99 / 100]]
    })
}

pub fn files() {
    println!("| Stale files | Path | Median ms | p99 ms |\n|---|---|---|---|");
    for stale in [0, 10_000] {
        let (site, client) = (Site::start(&[]), Client::default());
        let (_z, share) = (site.node("Z", 2), site.path("share"));
        site.wait_for_files("alive", &["Lab_z.alv"]);
        for index in 0..stale {
            let extension = ["srt", "htmp", "end"][index % 3];
            std::fs::write(share.join(format!("temp/Gone_q{}.{extension}", 1_594_106_150_000 + index)), ECHO).unwrap();
        }
        let show = |path, [[median, p99]]: [[f64; 2]; 1]| println!("| {stale} | {path} | {median:.2} | {p99:.2} |");
        show("HTTP to an agent", measure(500, [&mut || assert_eq!(client.get(&site.url(ECHO)).status, 200)]));
        show(
            "Old client to an agent",
            measure(500, [&mut || drop(old_procgi(&share, "Lab", ECHO.as_bytes(), PATIENCE).unwrap())]),
        );
        let _x = ProWeb::start(&share, 'x', &["Old"]);
        site.wait_for_state("X", "alive");
        show("HTTP to an old server", measure(500, [&mut || assert_eq!(client.get(&site.url("P=Old")).status, 200)]));
    }
}

pub fn shim() {
    let site = Site::start(&[]);
    let _z = site.node("Z", 2);
    let (mut empty, mut relaying) = (Command::new(shim::plain_cgi()), shim::command(&site, ECHO));
    assert_eq!(shim::run(&mut relaying, b"").cells(), ["hello"]);
    // Web servers give a CGI program a small environment, and Cargo's library path would slow both.
    let run = |command: &mut Command| {
        assert!(
            command
                .env_remove("LD_LIBRARY_PATH")
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .status()
                .unwrap()
                .success()
        );
    };
    let mut choosing = shim::command(&site, ECHO);
    choosing.env("A2Z_COORDINATOR", format!("{0},{0}", site.listen));
    let [[empty, _], [one, _], [two, _]] =
        measure(3000, [&mut || run(&mut empty), &mut || run(&mut relaying), &mut || run(&mut choosing)]);
    println!(
        "An empty Rust CGI program: {empty:.3} ms. The shim, with its request served: {one:.3} ms ({:.2}×).",
        one / empty
    );
    println!("With two addresses: {two:.3} ms ({:.2}×).", two / empty);
}
