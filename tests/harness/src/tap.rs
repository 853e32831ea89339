//! Stands between nodes and PostgreSQL, and can hold a save just before or just after its commit.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::{fs, thread, time::Duration};

/// Only a transaction with this in one of its values is held, so a node's housekeeping is never taken for a save.
pub const MARK: &str = "save-";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    /// The node has sent `COMMIT`, and the database has not got it.
    BeforeCommit,
    /// The database has committed, and the node has not heard.
    AfterCommit,
}

type Armed = Mutex<Option<(Moment, Sender<Held>)>>;

pub struct Tap {
    pub port: u16,
    armed: Arc<Armed>,
}

pub struct Trap(Receiver<Held>);

/// Dropping it cuts the connection.
pub struct Held {
    release: Sender<()>,
    /// The two ports of the node's connection, its own first.
    ports: [u16; 2],
}

impl Tap {
    pub fn before(server_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let tap = Self { port: listener.local_addr().unwrap().port(), armed: Arc::default() };
        let armed = Arc::downgrade(&tap.armed);
        thread::spawn(move || {
            for node in listener.incoming().flatten() {
                let Some(armed) = armed.upgrade() else { return };
                let Ok(server) = TcpStream::connect(("127.0.0.1", server_port)) else { continue };
                let (ends, is_save) = (Arc::new([node, server]), Arc::new(AtomicBool::new(false)));
                for (from, moment) in [(0, Moment::BeforeCommit), (1, Moment::AfterCommit)] {
                    let (ends, is_save, armed) = (ends.clone(), is_save.clone(), armed.clone());
                    thread::spawn(move || {
                        pass(&ends[from], &ends[1 - from], moment, &is_save, &armed);
                        ends.iter().for_each(|end| drop(end.shutdown(Shutdown::Both)));
                    });
                }
            }
        });
        tap
    }

    /// For the next save that comes to this moment.
    pub fn arm(&self, moment: Moment) -> Trap {
        let (sender, receiver) = channel();
        *self.armed.lock().unwrap() = Some((moment, sender));
        Trap(receiver)
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        // The listener ends at the first connection that finds the tap gone.
        self.armed = Arc::default();
        drop(TcpStream::connect(("127.0.0.1", self.port)));
    }
}

impl Trap {
    pub fn sprung_within(self, wait: Duration) -> Option<Held> {
        self.0.recv_timeout(wait).ok()
    }

    #[track_caller]
    pub fn sprung(self) -> Held {
        self.sprung_within(crate::PATIENCE).expect("a save comes to its commit")
    }
}

impl Held {
    pub fn release(self) {
        self.release.send(()).unwrap();
    }

    /// Whether this process sent the save, on Linux.
    pub fn is_from(&self, process: &crate::Process) -> bool {
        let [own, tap] = self.ports;
        let table = fs::read_to_string("/proc/net/tcp").unwrap();
        let lines = table.lines().filter(|line| line.contains(&format!(":{own:04X} 0100007F:{tap:04X} ")));
        let sockets: Vec<_> =
            lines.map(|line| format!("socket:[{}]", line.split_whitespace().nth(9).unwrap())).collect();
        let files = fs::read_dir(format!("/proc/{}/fd", process.id())).unwrap().flatten();
        files.filter_map(|file| fs::read_link(file.path()).ok()).any(|it| sockets.contains(&it.display().to_string()))
    }
}

/// The statement and the tag that answers it are spelt alike, and each is sent in one small write.
fn pass(mut from: &TcpStream, mut to: &TcpStream, moment: Moment, is_save: &AtomicBool, armed: &Armed) {
    let mut buffer = [0; 16 << 10];
    let _ = to.set_nodelay(true);
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        let text = String::from_utf8_lossy(&buffer[..length]);
        if moment == Moment::BeforeCommit {
            is_save.store(text.contains(MARK) || is_save.load(SeqCst) && !text.contains("BEGIN "), SeqCst);
        }
        if is_save.load(SeqCst) && text.contains("COMMIT\0") {
            let (trap, (release, released)) = (armed.lock().unwrap().take_if(|(at, _)| *at == moment), channel());
            let node = if moment == Moment::BeforeCommit { from } else { to };
            let ports = [node.peer_addr(), node.local_addr()].map(|address| address.map_or(0, |it| it.port()));
            if trap.is_some_and(|(_, trap)| trap.send(Held { release, ports }).is_ok()) && released.recv().is_err() {
                return;
            }
        }
        if to.write_all(&buffer[..length]).is_err() {
            return;
        }
    }
}
