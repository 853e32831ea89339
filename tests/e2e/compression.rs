//! gzip, for browsers that ask for it.

use a2z_harness::projects::{self, ECHO};
use a2z_harness::{Client, Reply, Site, peers, wait_for, xcute};
use std::io::Read;

const ROWS: &str = "P=Lab&WriteReport=Rows&n=300";
const GZIP: (&str, &str) = ("accept-encoding", "br, GZip;q=0.5");

fn send(method: &str, url: &str, headers: &[(&str, &str)]) -> Reply {
    Client::default().send(method, url, &[headers, &[("connection", "close")]].concat(), b"").unwrap()
}

#[track_caller]
fn unpacked(reply: &Reply) -> Vec<u8> {
    assert_eq!((reply.status, reply.header("content-encoding")), (200, "gzip"));
    assert!(reply.header("vary").eq_ignore_ascii_case("accept-encoding"));
    let mut page = Vec::new();
    flate2::read::GzDecoder::new(&reply.body[..]).read_to_end(&mut page).unwrap();
    page
}

/// `url` lacks only its query.
fn only_text_that_was_asked_for_is_compressed_once(site: &Site, url: &str) {
    let (rows, plain) = (format!("{url}{ROWS}"), site.get(ROWS).body);
    let (packed, head) = (send("GET", &rows, &[GZIP]), send("HEAD", &rows, &[GZIP]));
    assert!(unpacked(&packed) == plain && packed.body.len() < plain.len() / 4);
    assert_eq!((head.status, head.header("content-encoding"), head.body.len()), (200, "gzip", 0));
    assert!(["", packed.header("content-length")].contains(&head.header("content-length")));
    let csv = format!("{ROWS}&Format=csv");
    assert!(unpacked(&send("GET", &format!("{url}{csv}"), &[GZIP])) == site.get(&csv).body);
    for refusal in ["gzip;q=0", "gzip; q=0.000, br", "identity"] {
        assert!(send("GET", &rows, &[("accept-encoding", refusal)]).body == plain, "{refusal}");
    }
    let book = send("GET", &format!("{rows}&Format=xlsx"), &[GZIP]);
    assert!(book.body.starts_with(b"PK") && book.header("content-encoding").is_empty());
}

#[test]
fn pages_are_compressed_for_a_browser_that_asks() {
    let site = Site::start(&[]);
    let z = site.node("Z", 1);
    only_text_that_was_asked_for_is_compressed_once(&site, &site.url(""));
    let plain = site.get(ROWS).body;
    assert!(send("GET", &site.url(ROWS), &[GZIP, ("sec-fetch-site", "cross-site")]).body == plain);

    let long = ECHO.to_owned() + &"o".repeat(2000);
    let (plain, lock) = (site.get(&long).body, projects::lock_lab(&z.projects));
    let waiting = send("GET", &site.url(&format!("{long}&NoTimeOut=1")), &[GZIP]);
    drop(lock);
    let cookie = ("cookie", waiting.header("set-cookie").split(';').next().unwrap());
    let url = site.url(waiting.header("refresh").split_once('?').unwrap().1);
    let result = wait_for("the result", || {
        Some(send("GET", &url, &[GZIP, cookie])).filter(|it| it.header("refresh").is_empty())
    });
    assert!(unpacked(&result) == plain);

    site.wait_for_files("alive", &["Lab_z.alv"]);
    let file = xcute::old_procgi(&site.path("share"), "Lab", ROWS.as_bytes(), a2z_harness::PATIENCE).unwrap();
    assert!(String::from_utf8_lossy(&file).contains("row 000"));
}

#[test]
#[ignore = "needs lighttpd and apache2-bin"]
fn web_servers_pass_a_compressed_page_on_as_it_is() {
    let site = Site::start(&[]);
    let _z = site.node("Z", 1);
    // A site's folder has room for one server's shim.
    let other = Site::start(&[]);
    let _y = other.node("Y", 1);
    let (lighttpd, apache) = (peers::lighttpd(&site), peers::apache(&other));
    let url = |address| format!("http://{address}/procgi/procgi.exe?");
    only_text_that_was_asked_for_is_compressed_once(&site, &url(&lighttpd.1));
    only_text_that_was_asked_for_is_compressed_once(&other, &url(&apache.1));
    // a2z leaves this page alone, so this shows that mod_deflate is at work.
    assert_eq!(
        send("GET", &(url(&apache.1) + ROWS), &[GZIP, ("sec-fetch-site", "cross-site")]).header("content-encoding"),
        "gzip"
    );
}
