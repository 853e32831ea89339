//! The shared folder changes hands.

use super::{readiness, wait_for_share};
use a2z_harness::etcd::Etcd;
use a2z_harness::scripted::{READ, ScriptedNode};
use a2z_harness::xcute::ProWeb;
use a2z_harness::{Site, names_in, wait_until};
use std::fs;

fn old_server(holder: &Site, other: &Site) -> ProWeb {
    let server = ProWeb::start(&holder.path("share"), 'X', &["Old"]);
    wait_until("the other to hear of X", || other.get("P=Old").by() == (200, "X"));
    server
}

#[test]
#[ignore = "needs etcd"]
fn a_holder_that_is_stopping_finishes_with_the_folder_and_hands_it_over_before_its_other_work_ends() {
    let etcd = Etcd::start(1);
    let [a, b] = etcd.pair(&[]);
    let (x, mut z) = (old_server(&a, &b), ScriptedNode::join(&a, "Z"));
    let _y = b.node("Y", 1);
    let (slow, number, old) = (a.ask(READ, b""), z.receive().number, a.ask("P=Old&pause=1000", b""));
    wait_until("X to have it", || x.received().len() == 2);
    a.coordinator.signal("TERM");
    assert_eq!(old.join().unwrap().unwrap().by(), (200, "X"));
    wait_for_share(&b, "ok");
    assert_eq!(b.get("P=Old").by(), (200, "X"));
    z.reply(number, "slow page");
    assert_eq!(slow.join().unwrap().unwrap().text(), "slow page");
}

#[test]
#[ignore = "needs etcd"]
fn a_successor_withdraws_what_a_dead_holder_gave_an_old_run_server() {
    let etcd = Etcd::start(1);
    let [mut a, b] = etcd.pair(&[]);
    let x = old_server(&a, &b);
    x.set_hung(true);
    let _asking = a.ask("P=Old&ReadReport=Save", b"");
    wait_until("the start file", || names_in(&a.path("share/temp")).iter().any(|name| name.ends_with(".srt")));
    a.coordinator.kill();
    b.wait_for_files("temp", &[]);
    assert!(matches!(&names_in(&b.path("share/log"))[..], [name] if name.ends_with(".ABND")));
}

#[test]
#[ignore = "needs etcd"]
fn a_successor_whose_share_is_not_mounted_makes_no_folder_in_its_place() {
    let etcd = Etcd::start(1);
    let [mut a, b] = etcd.pair(&[]);
    wait_until("the other to know of the folder", || b.path("data/shared-folder").exists());
    fs::remove_file(b.path("share")).and_then(|()| fs::create_dir(b.path("share"))).unwrap();
    a.coordinator.kill();
    wait_for_share(&b, "lost");
    assert!(names_in(&b.path("share")).is_empty());
}

#[test]
#[ignore = "needs etcd"]
fn with_etcd_down_old_run_servers_make_nobody_ready() {
    let mut etcd = Etcd::start(1);
    let [a, b] = etcd.pair(&[]);
    let _x = old_server(&a, &b);
    etcd.members.clear();
    wait_until("both to say so", || [&a, &b].map(readiness) == [503; 2]);
}
